"""A made-up example of the tests oracle, reported beside the other two. It needs no API key or network."""

import shlex
import shutil
import tomllib
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from mcr.datasets.manifest import Provenance
from mcr.datasets.versions import publish
from mcr.display.summary import paragraphs, plain
from mcr.evaluation.judges.choice import JudgingSettings
from mcr.evaluation.judges.stage import judge_reviews
from mcr.evaluation.oracles.addressed.settings import AddressedSettings
from mcr.evaluation.oracles.addressed.stage import evaluate as evaluate_addressed
from mcr.evaluation.oracles.tests.plan import Plan
from mcr.evaluation.oracles.tests.settings import TestsSettings
from mcr.evaluation.oracles.tests.stage import carry_out
from mcr.evaluation.oracles.tests.summary import TestsSummary
from mcr.evaluation.oracles.tests.supplied import SuppliedTest
from mcr.evaluation.report.stage import PageSettings, report
from mcr.evaluation.runs.results import Case, Identity, Results, Run
from mcr.models.session import Calls
from mcr.programs.git import git
from mcr.records.base import Record
from mcr.records.labels import State
from mcr.records.reviews import Finding, Review
from mcr.records.tasks import AnswerKey, CodeDiff, DatasetRow, Defect, Location
from mcr.settings import Settings
from mcr.settings.oracles import EnvironmentCommands
from mcr.storage.files import write_records, write_text

NAME = "tests-example"
_REPO = "made-up/shop"
_DATA = files("mcr.dataset") / "tests_example"


class _ExampleDefect(Record):
    line: int
    comment: str
    kind: str
    test: str


class _ExamplePull(Record):
    title: str
    path: str
    reviewed: str
    fixed: str
    defects: tuple[_ExampleDefect, ...]
    findings: dict[str, tuple[tuple[int, str], ...]]  # Each reviewer has a line and a remark for each finding.


class ExampleSummary(TestsSummary):
    made_up: bool = True
    report: str

    def markdown(self) -> str:
        return paragraphs(
            super().markdown(),
            f"The oracles side by side: {plain(self.report)}",
            "This example is made up: its code, reviews and fixer are scripted, and measure nothing.",
        )


def run_example(settings: Settings) -> ExampleSummary:
    """Adds the dataset `tests-example` to the workspace. Of the settings, only the sandbox's apply."""
    folder = settings.dir.resolve() / "oracles" / "tests" / NAME / "inputs"
    own = Settings(
        **settings.model_dump(include={"dir", "sandbox_memory", "sandbox_mount", "allow_unsandboxed"}),
        dataset=NAME,
        judge="offline",
        tests=folder / "tests.jsonl",
        fixer=f"command:python3 -S {shlex.quote(str(folder / 'fixer.py'))}",
        environments={_REPO: EnvironmentCommands(test="python3 -S {test}")},
    )
    with settings.workspace.lock(NAME), Calls(own) as calls:
        _write_inputs(own, folder)
        summary = carry_out(Plan.of(TestsSettings.of(own)), calls)
        judge_reviews(JudgingSettings.of(own), calls)
        evaluate_addressed(AddressedSettings.of(own), calls)
    written = report(PageSettings.of(own).replace(oracle="tests", judge=()))
    return ExampleSummary(**dict(summary), report=str(written.report))


def _write_inputs(settings: Settings, folder: Path) -> None:
    pulls = [
        _ExamplePull(**pull) for pull in tomllib.loads((_DATA / "example.toml").read_text(encoding="utf-8"))["pulls"]
    ]
    rounds = list(_commit(pulls, folder / "repository"))
    made = Provenance(origin="made up", details={"repository": str(folder / "repository")})
    results = Results(settings.workspace, publish(settings.workspace, NAME, [row for _, row in rounds], made))
    tests = []
    for pull, row in rounds:
        for reviewer, remarks in pull.findings.items():
            run = results.save_run(Run(reviewer=Identity(name=reviewer)))
            findings = [Finding(description=text, location=Location.at(pull.path, line)) for line, text in remarks]
            results.add_review(run, Case(row), Review(findings=findings if row.round == 1 else ()))
        if row.round == 1:
            for given, defect in zip(pull.defects, row.ground_truth.defects, strict=True):
                tests.append(
                    SuppliedTest(task_id=row.task_id, defect_id=defect.defect_id, kind=given.kind, code=given.test)
                )
    write_records(folder / "tests.jsonl", tests)
    write_text(folder / "fixer.py", (_DATA / "fixer.txt").read_text(encoding="utf-8"))


def _commit(pulls: list[_ExamplePull], repository: Path) -> Iterator[tuple[_ExamplePull, DatasetRow]]:
    """Commits the two rounds of each pull request, with the same shas every time."""
    shutil.rmtree(repository, ignore_errors=True)
    repository.mkdir(parents=True)
    git(repository, "init", "--quiet")

    def commit(path: str, text: str) -> str:
        write_text(repository / path, text)
        git(repository, "add", path)
        git(repository, "commit", "--quiet", "-m", f"Write {path}")
        return git(repository, "rev-parse", "HEAD").strip()

    head = commit("README", "A made-up shop.\n")
    for number, pull in enumerate(pulls, 1):
        base = head
        for round, (text, state) in enumerate([(pull.reviewed, State.NEW), (pull.fixed, State.RESOLVED)], 1):
            before, head = head, commit(pull.path, text)
            defects = [
                Defect(
                    defect_id=f"DEFECT-{at}",
                    title=each.comment,
                    state=state,
                    location=Location.at(pull.path, each.line),
                )
                for at, each in enumerate(pull.defects, 1)
            ]
            row = DatasetRow(
                task_id=f"made-up__shop-{number}_round{round}",
                repo=_REPO,
                pr_number=number,
                round=round,
                language="py",
                head_sha=head,
                base_sha=base,
                pr_title=pull.title,
                code_diff=CodeDiff(diff=git(repository, "diff", before, head)),
                cumulative_diff=git(repository, "diff", base, head),
                ground_truth=AnswerKey(defects=defects),
            )
            yield pull, row
