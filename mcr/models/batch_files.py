"""Requests and answers as files, in the JSON Lines formats of OpenAI's Batch API."""

import json
import logging
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Final, Self

from pydantic import model_validator

from mcr.errors import McrError
from mcr.models.models import Model
from mcr.models.replies import Completion, Reply
from mcr.models.requests import Request
from mcr.models.server_errors import Filtered, classify
from mcr.records.base import Record
from mcr.storage.files import atomic_write, read_records
from mcr.storage.store import Table
from mcr.storage.workspace import folder_name

log = logging.getLogger(__name__)

URL: Final = "/v1/chat/completions"
REQUESTS_SUFFIX = ".requests.jsonl"
MOST_REQUESTS = 50_000
MOST_BYTES = 200_000_000


@dataclass
class RequestFile:
    """One batch's worth: one stage and one model. It waits on disk, under no name."""

    stage: str
    model: Model
    content: IO[bytes] = field(default_factory=tempfile.TemporaryFile)
    keys: list[str] = field(default_factory=list)


class Submission(Record):
    """A request file that the provider has, and whose answers we have yet to collect."""

    stage: str
    model: Model
    keys: tuple[str, ...]
    file_id: str
    uploaded_at: int = 0
    batch_id: str | None = None


class RequestFiles:
    def __init__(self) -> None:
        self._files: dict[tuple[str, str], list[RequestFile]] = {}

    def add(self, request: Request) -> None:
        row = {"custom_id": request.key, "method": "POST", "url": URL, "body": request.body}
        line = json.dumps(row).encode() + b"\n"
        files = self._files.setdefault((request.stage, request.model.to_json()), [])
        if not files or len(files[-1].keys) >= MOST_REQUESTS or files[-1].content.tell() + len(line) > MOST_BYTES:
            files.append(RequestFile(request.stage, request.model))
        files[-1].content.write(line)
        files[-1].keys.append(request.key)

    def take(self) -> list[RequestFile]:
        files, self._files = self._files, {}
        return [file for group in sorted(files) for file in files[group]]


def write_requests(files: list[RequestFile], folder: Path) -> None:
    """Afterwards the folder holds exactly the requests that are still unanswered."""
    folder.mkdir(parents=True, exist_ok=True)
    stale = set(folder.glob(f"*{REQUESTS_SUFFIX}"))
    for number, file in enumerate(files, 1):
        path = folder / f"{number:03}-{folder_name(file.stage)}-{folder_name(file.model.name)}{REQUESTS_SUFFIX}"
        with file.content, atomic_write(path) as target:
            file.content.seek(0)
            shutil.copyfileobj(file.content, target.buffer)
        stale.discard(path)
    for path in stale:
        path.unlink()
    if files:
        count = sum(len(file.keys) for file in files)
        log.info("Requests written to %s: %d. Answer them, and run again with --read-answers.", folder, count)


class _Response(Record):
    status_code: int = 200
    body: Any = None


class AnswerRow(Record):
    """A row of a batch's output or error file, or only `custom_id` and `content`."""

    custom_id: str
    response: _Response | None = None
    error: Any = None
    content: str | dict[str, Any] | list[Any] | None = None

    @model_validator(mode="after")
    def _holds_an_answer(self) -> Self:
        if not self.model_fields_set & {"response", "error", "content"}:
            raise ValueError("an answer needs `content`, or `response` as in a batch's output")
        return self

    def reply(self) -> Reply | None:
        if self.response:
            try:
                return Completion.model_validate(self.response.body).reply()
            except ValueError:
                return None
        if self.content is None:
            return None
        return Reply(content=self.content if isinstance(self.content, str) else json.dumps(self.content))

    def outcome(self, model: Model, key: str | None = None) -> Reply | Exception:
        """Its reply, or else what its error means. An expired request has no status of its own."""
        if reply := self.reply():
            return reply
        status, body = (self.response.status_code, self.response.body) if self.response else (408, self.error)
        error = classify(model, status, body, {}, key)
        return Reply(refusal=str(error)) if isinstance(error, Filtered) else error


class AnswerFiles:
    """The rows of a user's answer files, by request. Of two replies to one request, the newer file's counts."""

    def __init__(self, path: Path, requests_folder: Path | None) -> None:
        self._path, self._scratch = path, tempfile.TemporaryDirectory(prefix="mcr-answers-")
        self._rows = Table(Path(self._scratch.name, "answers.sqlite"), "answers", AnswerRow)
        self._any_rows = self._any_asked_for = False
        for file in _paths(path, requests_folder):
            for row in read_records(file, AnswerRow):
                self._any_rows = True
                if row.reply() or not self._rows.get(row.custom_id):
                    self._rows.put(row.custom_id, row)

    def get(self, key: str) -> AnswerRow | None:
        row = self._rows.get(key)
        self._any_asked_for |= row is not None
        return row

    def close(self, calls_remain: bool) -> None:
        self._scratch.cleanup()
        if calls_remain and self._any_rows and not self._any_asked_for:
            log.warning("%s answers none of the open requests. Were they written with other settings?", self._path)


def _paths(path: Path, requests_folder: Path | None) -> list[Path]:
    if not path.is_dir():
        if not (path.exists() or requests_folder):  # the first exchange has no answers yet
            raise McrError(f"--read-answers: there is no file or folder {path}")
        return [path] if path.exists() else []
    files = set(path.glob("[!.]*.jsonl"))
    if requests_folder and requests_folder.resolve() == path.resolve():
        files -= set(path.glob(f"*{REQUESTS_SUFFIX}"))
    return sorted(files, key=lambda file: (file.stat().st_mtime_ns, file.name))
