"""A dry run is the real run, on a copy of the workspace, with a caller that counts calls and makes up answers."""

import json
import os
import shutil
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mcr.models.caller import JobCaller
from mcr.models.cost.prices import cost_of
from mcr.models.models import Model
from mcr.models.providers.interface import provider_of
from mcr.models.questions import A, Answer, Deferred, Question, Unusable
from mcr.models.reading import read_answer
from mcr.models.replies import PROMPT_CUT, Reply
from mcr.models.requests import Request, strict_schema
from mcr.models.tokens import BYTES
from mcr.records.hashing import digest
from mcr.records.reviews import Finding, Review, Usage
from mcr.settings.calls import CallSettings
from mcr.storage.store import Table

USUAL_OUTPUT_TOKENS = 600
USUAL_ITEMS = 3
_MOST_ITEMS = 100
_SAMPLE = 2000  # Addresses are hashes, so the first replies are a fair sample.
COPY_PREFIX = ".dry-run-"
_SENTENCE = "This made-up sentence is about as long as one that a model would write about a problem in the code"


class CountingCaller(JobCaller):
    """Stored replies are read as usual. A made-up answer lets the later steps build their prompts, and be counted."""

    counts_only = True

    async def ask(self, model: Model, question: Question[A]) -> Answer[A]:
        try:
            return await super().ask(model, question)
        except Deferred:
            if question.typical:
                return Answer(question.typical, Usage())
            answer_type: type = question.answer_type
            mark = digest(model.reply_settings, question.prompt, question.repeat)[:8]
            for items in (USUAL_ITEMS, *range(_MOST_ITEMS + 1)):  # The question's check may want a certain number.
                with suppress(Unusable):
                    content = json.dumps(_made_up(strict_schema(answer_type), items, mark))
                    return read_answer(Reply(content=content), question)
            raise


def _made_up(schema: dict[str, Any], items: int, mark: str, number: int = 1) -> Any:
    """The outer lists get `items` entries. Texts hold `mark`, so that two answers never share a later call."""
    if "anyOf" in schema:
        nullable = any(option.get("type") == "null" for option in schema["anyOf"])
        return None if nullable else _made_up(schema["anyOf"][0], items, mark, number)
    if "enum" in schema:
        return schema["enum"][0]
    if schema["type"] == "object":
        return {name: _made_up(part, items, mark, number) for name, part in schema["properties"].items()}
    if schema["type"] == "array":
        return [_made_up(schema["items"], 1, mark, number + place) for place in range(items)]
    return {"string": f"{_SENTENCE} {mark}{number}", "boolean": True}.get(schema["type"], number)


def made_up_review(*asked: object) -> Review:
    """What a dry run takes a program's review to be, so that the judge's calls on it are counted."""
    mark = digest(*asked)[:8]
    return Review(findings=[Finding(title=f"{mark}{place}", description=_SENTENCE * 2) for place in range(USUAL_ITEMS)])


@dataclass
class _TotalUsed:
    """The sums over the stored replies of one stage and model."""

    replies: int = 0
    output: int = 0
    input: int = 0
    estimated_input: int = 0


class ExpectedUsage:
    """What a call that was not sent would use."""

    def __init__(self, settings: CallSettings, tokenizer: str, replies: Table[Reply]) -> None:
        self._settings, self._tokenizer, self._replies = settings, tokenizer, replies

    def of(self, request: Request) -> Usage:
        model, rules = request.model, provider_of(request.model).cache_rules(request.model)
        billed = self._billed.get((request.stage, model.name), _TotalUsed())

        def cacheable(end: int) -> int:
            tokens = self._input_tokens(request, billed, end) if end else 0
            return tokens if tokens >= rules.least_tokens else 0

        if rules.takes_breakpoints:
            read = cacheable(max((end for end in request.cache_ends if end <= request.repeated), default=0))
            written = max(0, cacheable(max(request.cache_ends, default=0)) - read)
        else:
            read, written = cacheable(request.repeated), 0
        output = billed.output // billed.replies if billed.replies else USUAL_OUTPUT_TOKENS
        usage = Usage(
            input_tokens=self._input_tokens(request, billed),
            cached_tokens=read,
            cache_write_tokens=written,
            output_tokens=min(output, model.max_output_tokens or output),
        )
        return usage.replace(cost=cost_of(usage, model, self._settings))

    def _input_tokens(self, request: Request, billed: _TotalUsed, end: int | None = None) -> int:
        """Each maker has its own tokenizer, so what the model has billed tells more than any count of ours."""
        if billed.estimated_input:
            return request.input_tokens(BYTES, end) * billed.input // billed.estimated_input
        # Only a dry run is worth a download.
        return request.input_tokens(self._tokenizer if self._settings.dry_run else BYTES, end)

    @cached_property
    def _billed(self) -> dict[tuple[str, str], _TotalUsed]:
        totals = defaultdict[tuple[str, str], _TotalUsed](_TotalUsed)
        for reply in islice(self._replies.values(), _SAMPLE):
            if reply.metered:
                billed = totals[reply.stage, reply.model]
                billed.replies += 1
                billed.output += reply.usage.output_tokens
                if reply.estimated_input and reply.finish_reason != PROMPT_CUT:
                    billed.input += reply.usage.input_tokens
                    billed.estimated_input += reply.estimated_input
        return totals


@contextmanager
def copy_of(workspace: Path) -> Iterator[Path]:
    """A workspace whose changes are thrown away. It lies inside the real one, so that files can be linked."""
    inside = workspace if os.access(workspace, os.W_OK) else None
    with TemporaryDirectory(prefix=COPY_PREFIX, dir=inside) as folder:

        def left_out(parent: str, names: list[str]) -> set[str]:
            idle = {".locks", "prefect"} if Path(parent) == workspace else set()
            return idle | {name for name in names if name.startswith(COPY_PREFIX) or name.endswith(("-wal", "-shm"))}

        if workspace.is_dir():
            shutil.copytree(
                workspace,
                folder,
                ignore=left_out,
                copy_function=_copy,
                dirs_exist_ok=True,
                ignore_dangling_symlinks=True,
            )
        yield Path(folder)


def _copy(source: str, target: str) -> None:
    """A database is changed in place, so it is copied. Other files are only ever replaced, so a link will do."""
    if source.endswith(".sqlite"):
        with closing(sqlite3.connect(source)) as database, closing(sqlite3.connect(target)) as copy:
            database.backup(copy)
        return
    try:
        os.link(source, target)
    except FileNotFoundError:  # Another command has just replaced its temporary file.
        return
    except OSError:
        shutil.copy2(source, target)
