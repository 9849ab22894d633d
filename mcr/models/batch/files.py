"""Requests and answers as files, in the JSON Lines formats of OpenAI's Batch API."""

import json
import logging
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from mcr.errors import McrError
from mcr.models.models import Model
from mcr.models.providers.chat_format import AnswerRow, request_row
from mcr.models.providers.interface import Provider
from mcr.models.requests import Request
from mcr.storage.files import atomic_write, read_records
from mcr.storage.store import Table
from mcr.storage.workspace import folder_name

log = logging.getLogger(__name__)

REQUESTS_SUFFIX = ".requests.jsonl"
MOST_REQUESTS = 50_000
MOST_BYTES = 200_000_000


@dataclass
class RequestFile:
    """The requests of one batch, for one stage and one model. They wait in a temporary file."""

    stage: str
    model: Model
    content: IO[bytes] = field(default_factory=tempfile.TemporaryFile)
    addresses: list[str] = field(default_factory=list)
    output_caps: dict[str, int] = field(default_factory=dict)


class RequestFiles:
    def __init__(self) -> None:
        self._files: dict[tuple[str, str], list[RequestFile]] = {}

    def add(self, request: Request, provider: Provider | None = None) -> None:
        """The request is written in the form of the provider's batches or, with no provider, in that of request
        files.
        """
        row = provider.batch_line(request) if provider else request_row(request.address, request.chat_body())
        most, most_bytes = (provider.BATCH_REQUESTS, provider.BATCH_BYTES) if provider else (MOST_REQUESTS, MOST_BYTES)
        line = json.dumps(row).encode() + b"\n"
        files = self._files.setdefault((request.stage, request.model.to_json()), [])
        if not files or len(files[-1].addresses) >= most or files[-1].content.tell() + len(line) > most_bytes:
            files.append(RequestFile(request.stage, request.model))
        files[-1].content.write(line)
        files[-1].addresses.append(request.address)
        if request.output_cap:
            files[-1].output_caps[request.address] = request.output_cap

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
        count = sum(len(file.addresses) for file in files)
        log.info("Requests written to %s: %d. Answer them, and run again with --read-answers.", folder, count)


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

    def get(self, address: str) -> AnswerRow | None:
        row = self._rows.get(address)
        self._any_asked_for |= row is not None
        return row

    def close(self, calls_remain: bool) -> None:
        self._scratch.cleanup()
        if calls_remain and self._any_rows and not self._any_asked_for:
            log.warning("%s answers none of the open requests. Were they written with other settings?", self._path)


def _paths(path: Path, requests_folder: Path | None) -> list[Path]:
    if not path.is_dir():
        if not (path.exists() or requests_folder):  # The first exchange has no answers yet.
            raise McrError(f"--read-answers: there is no file or folder {path}")
        return [path] if path.exists() else []
    files = set(path.glob("[!.]*.jsonl"))
    if requests_folder and requests_folder.resolve() == path.resolve():
        files -= set(path.glob(f"*{REQUESTS_SUFFIX}"))
    return sorted(files, key=lambda file: (file.stat().st_mtime_ns, file.name))
