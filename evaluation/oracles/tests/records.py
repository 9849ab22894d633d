"""What the tests oracle stores, and the addresses that it is stored at."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict

from mcr.datasets.dataset import Dataset
from mcr.datasets.versions import read_manifest, versions
from mcr.evaluation.oracles.tests.settings import fixers_table
from mcr.evaluation.runs.results import Case, Identity
from mcr.records.base import Record
from mcr.records.hashing import digest
from mcr.records.reviews import Finding
from mcr.records.tasks import DatasetRow
from mcr.settings.selection import Selection
from mcr.storage.subjects import Subjects
from mcr.storage.workspace import Workspace


def _spelled(kind: object) -> object:
    return kind.strip().lower().replace("behavioral", "behavioural") if isinstance(kind, str) else kind


Kind = Annotated[Literal["behavioural", "structural"], BeforeValidator(_spelled)]
KINDS: tuple[Kind, ...] = ("behavioural", "structural")

Fate = Literal[
    "never_fixed",
    "no_code",
    "no_commands",
    "no_test",
    "untestable",
    "rejected",
    "code_unavailable",
    "broken_environment",
    "no_answer",
    "kept",
]
UNFINISHED: tuple[Fate, ...] = ("code_unavailable", "broken_environment", "no_answer")


class DefectTest(Record):
    defect_id: str
    kind: Kind
    path: str
    code: str
    source: str  # This is the model that wrote it, or "supplied".


class Execution(Record):
    """`error`: the test reached no verdict. `broken`: through no fault of the code, so it is run again."""

    status: Literal["passed", "failed", "error", "broken"]
    output: str = ""
    cases: tuple[str, ...] = ()  # The cases are named where the runner writes a report.

    @property
    def passed(self) -> bool:
        return self.status == "passed"


class Validation(Record):
    # This is None if the test failed twice on the reviewed head and passed twice on the fixed one.
    problem: str | None = None
    output: str = ""

    @property
    def explained(self) -> str:
        return f"a test was rejected: {self.problem}. {self.output.strip()[-300:]}".strip()


class Draft(Record):
    """One try of the test writer."""

    reasoning: str
    testable: bool
    kind: Kind
    code: str


class Drafts(Record):
    tries: tuple[Draft, ...] = ()
    prompt_hash: str | None = None  # This is the last try's prompt. An earlier release did not record it.


class DefectFate(Record):
    defect_id: str
    fate: Fate
    detail: str | None = None
    tries: int = 0
    tests: tuple[DefectTest, ...] = ()  # These are the tests that were kept.


class Suite(Record):
    """What became of each defect that was raised in one task."""

    conditions: str = ""  # This is a hash of the commands and limits that the tests run under.
    fates: tuple[DefectFate, ...] = ()

    @property
    def tests(self) -> list[DefectTest]:
        return [test for defect in self.fates for test in defect.tests]

    @property
    def unfinished(self) -> bool:
        return any(defect.fate in UNFINISHED for defect in self.fates)


class RevisedCode(Record):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    files: dict[str, bytes | None] = {}  # A deleted file is None.
    error: str | None = None  # This says why there is no revision yet. The next command tries again.


class Store:
    """Every address is a hash of what its record depends on, except that of a task's latest suite."""

    def __init__(self, workspace: Workspace, dataset: Dataset) -> None:
        self._dataset, self._dataset_hash = dataset, dataset.manifest.hash
        self._workspace = workspace
        self._suites = workspace.table("oracle_test_suites", Suite)
        self._fixers = fixers_table(workspace)
        self.subjects = Subjects(workspace)
        self.drafts = workspace.table("oracle_test_drafts", Drafts)
        self.validations = workspace.table("oracle_test_validations", Validation)
        self.revisions = workspace.table("oracle_test_revisions", RevisedCode)
        self.outcomes = workspace.table("oracle_test_outcomes", Execution)

    def suite(self, task_id: str) -> Suite | None:
        return self._suites.get(f"{self._dataset_hash}/{task_id}")

    def suites(self, selection: Selection | None = None) -> Iterator[tuple[DatasetRow, Suite]]:
        return ((row, suite) for row in self._dataset.rows(selection) if (suite := self.suite(row.task_id)))

    def finished_revision(self, address: str) -> RevisedCode | None:
        revision = self.revisions.get(address)
        return revision if revision and revision.error is None else None

    def save_suite(self, task_id: str, suite: Suite) -> None:
        self._suites.put(f"{self._dataset_hash}/{task_id}", suite)

    def fixer(self) -> Identity | None:
        """Returns the fixer that was last used on this dataset."""
        return self._fixers.get(self._dataset_hash)

    def recognise_fixer(self, fixer: Identity, *, redo: bool) -> Identity:
        """Returns the version that has worked on any version of this dataset, or else a new one."""
        name = self._dataset.name
        hashes = (read_manifest(self._workspace, name, version).hash for version in versions(self._workspace, name))
        stored = [*self._fixers.values(f"{name}/"), *filter(None, map(self._fixers.get, hashes))]
        own = (each for each in stored if each.name == fixer.name)
        # Once a redo has begun, it goes on without the flag.
        todays_first = sorted(own, key=lambda each: each.prompt_hash != fixer.prompt_hash)
        return fixer.replace(own_prompt=()).matching_version(todays_first, redo=redo).replace(own_prompt=None)

    def save_fixer(self, fixer: Identity) -> None:
        for each in filter(None, (self.fixer(), fixer)):
            self._fixers.put(f"{self._dataset.name}/{each.fingerprint}", each)
        self._fixers.put(self._dataset_hash, fixer)


def revision_address(fixer: Identity, case: Case, findings: Sequence[Finding]) -> str:
    """The address holds no reviewer's name, so equal findings are revised once and score the same."""
    return digest(fixer.fingerprint, case.task_hash, [finding.content_hash for finding in findings])


def outcome_address(case: Case, suite: Suite, test: DefectTest, revision: RevisedCode) -> str:
    return digest(case.row.head_sha, suite.conditions, test.path, test.code, revision.to_json())
