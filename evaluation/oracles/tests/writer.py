"""Asking a model to turn a defect into a test."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mcr.changes.diffs import parse_diff, touched_lines, with_files_first
from mcr.errors import McrError
from mcr.evaluation.checkouts.source import CodeSource, CodeUnavailable
from mcr.evaluation.oracles.tests.commands import Commands
from mcr.evaluation.oracles.tests.defects import RaisedDefect, human_comment
from mcr.evaluation.oracles.tests.excerpts import clipped, excerpt, named_lines
from mcr.evaluation.oracles.tests.records import Draft, Drafts, Validation
from mcr.models.caller import Caller
from mcr.models.models import Model
from mcr.models.questions import CallError, Question
from mcr.programs.git import git
from mcr.prompts import render, template_hash
from mcr.records.hashing import digest
from mcr.records.tasks import DatasetRow

STAGE = "write tests"
_FILE_CHARACTERS = 20_000
_FIX_CHARACTERS = 15_000
_MOST_FILES = 3
_FIRST_PROMPT_HASH = "2fb939eed53688b3"  # It stays in every address, so that a reworded prompt finds the same tests.

Rejected = Sequence[tuple[Draft, Validation]]


@dataclass(frozen=True)
class Writer:
    model: Model
    code: CodeSource
    redo: bool = False

    @property
    def name(self) -> str:
        return self.model.spec

    @property
    def prompt_hash(self) -> str:
        return template_hash("write_test")

    def kept_tries(self, stored: Drafts | None) -> Sequence[Draft]:
        """A defect keeps its stored tests, as a dataset keeps its labels. `--redo` drops those of an earlier prompt."""
        if not stored or (self.redo and (stored.prompt_hash or _FIRST_PROMPT_HASH) != self.prompt_hash):
            return ()
        return stored.tries

    def address(self, row: DatasetRow, raised: RaisedDefect, commands: Commands) -> str:
        """Leaves out the set-up and the limits: when they change, the drafts are run again, not written again."""
        defect = (raised.defect.content_hash, human_comment(row, raised.defect), row.head_sha, raised.fixed_sha)
        runner = (commands.test_file, commands.given.test, commands.notes)
        return digest(self.model.reply_settings, _FIRST_PROMPT_HASH, defect, runner)

    def prompt(self, row: DatasetRow, raised: RaisedDefect, commands: Commands, rejected: Rejected) -> str:
        repository, _, head = self._commits(row)
        _, parent, fixed = self._commits(row.replace(head_sha=raised.fixed_sha, base_sha=None))
        location = raised.defect.location
        own_file = [location.file] if location and location.file else []
        paths = [*own_file, *raised.fixed_paths, *(file.path for file in parse_diff(row.whole_diff))]
        since_review = _diff(repository, head, fixed, paths)
        # A fix found in history may be years later, and only its own commit is about the defect.
        fix = _diff(repository, parent, fixed, []) if raised.defect.fix_sha and parent else since_review
        patches = {file.previous_path or file.path: file.patch for file in parse_diff(since_review)}
        files: dict[str, str] = {}
        for path in list(dict.fromkeys([*own_file, *(file.path for file in parse_diff(fix))]))[:_MOST_FILES]:
            if text := _file_at(repository, head, path):
                focus = named_lines(location) if path in own_file else []
                room = _FILE_CHARACTERS // (4 if files else 1)
                files[path] = excerpt(text, focus or touched_lines(patches.get(path)), room)
        return render(
            "write_test",
            commands=commands,
            defect=raised.defect,
            comments=clipped(human_comment(row, raised.defect).description, _FIX_CHARACTERS),
            fix=clipped(with_files_first(fix, own_file), _FIX_CHARACTERS),
            files=files,
            rejected=rejected,
        )

    def _commits(self, row: DatasetRow) -> tuple[Path, str | None, str]:
        if not (commits := self.code.commits(row)):
            raise CodeUnavailable(f"there is no code for {row.task_id}")
        return commits


def _diff(repository: Path, before: str, after: str, paths: list[str]) -> str:
    literal = [f":(literal){path}" for path in paths if not path.startswith("/") and ".." not in path.split("/")]
    return git(repository, "diff", "--no-ext-diff", "--no-textconv", before, after, "--", *literal)


def _file_at(repository: Path, commit: str, path: str) -> str | None:
    try:
        return git(repository, "cat-file", "blob", f"{commit}:{path}")
    except McrError:
        return None


def _has_code(draft: Draft) -> None:
    if draft.testable and not draft.code.strip():
        raise ValueError("the test has no code")


async def write_draft(item: tuple[str, Model, str], caller: Caller) -> tuple[str, Draft | str]:
    """The draft, or why there is none."""
    address, model, prompt = item
    try:
        return address, (await caller.ask(model, Question(STAGE, prompt, Draft, check=_has_code))).value
    except CallError as error:
        return address, str(error)
