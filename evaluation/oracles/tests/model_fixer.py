"""A model as the coding agent: it is shown the files that matter, may ask for more, and answers with edits."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mcr.changes.diffs import changed_lines, parse_diff
from mcr.evaluation.oracles.tests.excerpts import clipped, excerpt, named_lines
from mcr.evaluation.oracles.tests.trees import inside, write_files
from mcr.evaluation.runs.results import Identity
from mcr.models.caller import Caller
from mcr.models.models import Model
from mcr.models.questions import Question
from mcr.prompts import render, template_hash
from mcr.records.base import Record
from mcr.records.reviews import Finding
from mcr.records.tasks import Task

STAGE = "revise"
DIFF_CHARACTERS = 30_000
_CODE_CHARACTERS = 60_000
_FILE_CHARACTERS = 24_000
_MOST_FILES = 12


class Edit(Record):
    path: str
    old: str
    new: str


class Reading(Record):
    path: str
    line: int | None = None


class FixerReply(Record):
    reasoning: str = ""
    read: tuple[Reading, ...] = ()
    edits: tuple[Edit, ...]


@dataclass(frozen=True)
class ModelFixer:
    model: Model
    most_calls: int

    @property
    def identity(self) -> Identity:
        settings = self.model.reply_settings | {"most_calls": self.most_calls}
        name = self.model.spec
        return Identity(name=name, model=self.model.name, prompt_hash=template_hash("revise"), settings=settings)

    async def revise(self, task: Task, findings: Sequence[Finding], checkout: Path, caller: Caller) -> None:
        def must_be_final(reply: FixerReply) -> None:
            if reply.read and not reply.edits:
                raise ValueError("the fixer was still reading after --fixer-calls calls")
            edited(checkout, reply.edits)

        diff, files = clipped(task.whole_diff, DIFF_CHARACTERS), _first_files(task, findings, checkout)
        turns: list[dict[str, str]] = []
        for calls_left in reversed(range(self.most_calls)):
            prompt = render("revise", diff=diff, findings=findings, files=files, turns=turns, is_last=not calls_left)
            check = None if calls_left else must_be_final
            question = Question(STAGE, prompt, FixerReply, check=check, typical=FixerReply(edits=()))
            reply = (await caller.ask(self.model, question)).value
            if reply.read and not reply.edits:
                wanted = {reading.path: [reading.line or 1] for reading in reply.read}
                result = "\n\n".join(f"{path}\n{text}" for path, text in _shown(wanted, checkout).items())
            else:
                try:
                    write_files(checkout, edited(checkout, reply.edits))
                    return
                except ValueError as error:
                    result = f"No edit was made, so give them all again: {error}"
            turns.append({"reply": reply.to_json(), "result": result})


def edited(checkout: Path, edits: Sequence[Edit]) -> dict[str, bytes]:
    """The files as they would be. Raises ValueError, in words for the model, unless every edit fits."""
    files: dict[str, bytes] = {}
    for edit in edits:
        place = inside(checkout, edit.path)
        path = place.relative_to(checkout.resolve()).as_posix()
        if place.is_dir() or any(parent.is_file() for parent in place.parents):
            raise ValueError(f"{path} cannot be a file")
        content = files.get(path, place.read_bytes() if place.exists() else b"")
        old, new = edit.old.encode(), edit.new.encode()
        if b"\r\n" in content and b"\r" not in old + new and (b"\n" not in old or old not in content):
            old, new = old.replace(b"\n", b"\r\n"), new.replace(b"\n", b"\r\n")
        if content and not old:
            raise ValueError(f"{path} exists, so `old` cannot be empty")
        if (times := content.count(old)) != 1:
            raise ValueError(f"{edit.old[:80]!r} occurs {times} times in {path}, and must occur once")
        files[path] = content.replace(old, new)
    return files


def _first_files(task: Task, findings: Sequence[Finding], checkout: Path) -> dict[str, str]:
    """Returns the files that the findings name. If a finding names none, the change's other files are added."""
    focus: dict[str, list[int]] = defaultdict(list)
    changed = {file.path: file.patch for file in parse_diff(task.whole_diff) if file.status != "removed"}
    paths = [finding.location.file if finding.location else None for finding in findings]
    for path, finding in zip(paths, findings, strict=True):
        if path:
            focus[path] += named_lines(finding.location) or changed_lines(changed.get(path))
    if not paths or not all(path in changed for path in paths):
        focus |= {path: list(changed_lines(patch)) for path, patch in changed.items() if path not in focus}
    return _shown(focus, checkout)


def _shown(focus: dict[str, list[int]], checkout: Path) -> dict[str, str]:
    paths = list(focus)[:_MOST_FILES]
    room = min(_FILE_CHARACTERS, _CODE_CHARACTERS // max(1, len(paths)))
    return {path: _view(checkout, path, focus[path], room) for path in paths}


def _view(checkout: Path, path: str, focus: list[int], room: int) -> str:
    try:
        place = checkout if path.strip("/") in (".", "") else inside(checkout, path)
        if place.is_dir():
            return clipped("\n".join(sorted(entry.name for entry in place.iterdir() if entry.name != ".git")), room)
        return excerpt(place.read_bytes().decode(errors="replace"), focus, room)
    except (ValueError, OSError):
        return "[there is no such file in the repository]"
