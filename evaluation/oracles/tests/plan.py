"""All that one command works from, checked before any code runs or any call is paid for."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from mcr.datasets.dataset import Dataset
from mcr.datasets.versions import open_dataset
from mcr.errors import McrError
from mcr.evaluation.checkouts.source import CodeSource
from mcr.evaluation.oracles.reviews import StoredReviews
from mcr.evaluation.oracles.tests.commands import commands_for
from mcr.evaluation.oracles.tests.defects import RaisedDefect, defects_by_task
from mcr.evaluation.oracles.tests.environments import Environments
from mcr.evaluation.oracles.tests.fixers import Fixer, choose_fixer
from mcr.evaluation.oracles.tests.records import Fate, Store
from mcr.evaluation.oracles.tests.settings import TestsSettings
from mcr.evaluation.oracles.tests.supplied import Supplied, read_supplied
from mcr.evaluation.oracles.tests.writer import Writer
from mcr.evaluation.runs.results import Identity
from mcr.models.models import resolve_model
from mcr.programs.sandbox import Sandbox, choose_sandbox
from mcr.records.tasks import DatasetRow


@dataclass(frozen=True)
class Plan:
    settings: TestsSettings
    dataset: Dataset
    stored: StoredReviews
    store: Store
    code: CodeSource
    supplied: Supplied
    writer: Writer | None
    fixer: Fixer
    fixer_version: Identity  # Its revisions are stored under this, which may have an earlier prompt.
    sandbox: Sandbox
    environments: Environments

    @classmethod
    def of(cls, settings: TestsSettings) -> "Plan":
        dataset = open_dataset(settings.workspace, settings.dataset)
        if not settings.fixer:
            raise McrError("the tests oracle needs a coding agent: give --fixer PROVIDER/NAME or --fixer command:CMD")
        annotator = None if (settings.annotator or "").lower() == "offline" else settings.annotator
        if not (annotator or settings.tests):
            raise McrError(
                "give --annotator PROVIDER/NAME to write the tests (`offline` cannot), or your own with --tests"
            )
        code = CodeSource.of(settings, dataset)
        if not code.has_code:
            raise McrError("the tests oracle needs the code: give --clone or --local-repo")
        supplied = read_supplied(settings.tests, dataset) if settings.tests else {}
        writer = Writer(resolve_model(settings, "annotator", annotator), code, settings.redo) if annotator else None
        sandbox = sandbox_for_tests(settings, code.local.values())
        fixer = choose_fixer(settings.fixer, settings, sandbox)
        stored, store = StoredReviews(settings, dataset), Store(settings.workspace, dataset)
        environments = Environments(settings, code, sandbox)
        version = store.recognise_fixer(fixer.identity, redo=settings.redo)
        return cls(settings, dataset, stored, store, code, supplied, writer, fixer, version, sandbox, environments)

    @property
    def has_earlier_prompt(self) -> bool:
        return self.fixer_version.prompt_hash != self.fixer.identity.prompt_hash

    def defects(self) -> Iterator[tuple[DatasetRow, list[RaisedDefect]]]:
        by_task = defects_by_task(self.dataset, self.settings.selection)
        return ((row, defects) for row, defects in by_task if not self.stored.leaks(row))

    def writer_of(self, row: DatasetRow, raised: RaisedDefect) -> Writer | None:
        """No model is asked where the user supplied a test."""
        return None if (row.task_id, raised.defect.defect_id) in self.supplied else self.writer

    def why_not_tried(self, row: DatasetRow, raised: RaisedDefect) -> Fate | None:
        if not raised.fixed_sha:
            return "never_fixed"
        commands = commands_for(row, self.settings)
        if not (commands.test and commands.test_file):
            return "no_commands"
        if not self.writer and (row.task_id, raised.defect.defect_id) not in self.supplied:
            return "no_test"
        may_clone = self.code.mirrors and row.repo
        return None if row.head_sha and (may_clone or self.code.repository(row.repo)) else "no_code"


def sandbox_for_tests(settings: TestsSettings, repositories: Iterable[Path] = ()) -> Sandbox:
    """The sandbox hides the repositories, which hold the fixes, and the workspace, which holds the tests."""
    tables = sorted(settings.environments.items(), key=lambda entry: entry[0] != "*")
    image = next((table.image for _, table in tables if table.image), "")
    return choose_sandbox(settings, [settings.dir, *repositories, *filter(None, [settings.tests])], image)
