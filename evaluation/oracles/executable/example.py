"""A made-up example of the tests oracle, which needs no key and no network."""

import shlex
import shutil
import tomllib
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from mcr.calls.session import Calls
from mcr.datasets.manifest import Provenance
from mcr.datasets.versions import publish
from mcr.evaluation.oracles.executable.records import Kind
from mcr.evaluation.oracles.executable.stage import evaluate
from mcr.evaluation.oracles.executable.summary import TestsSummary
from mcr.evaluation.oracles.executable.supplied import SuppliedTest
from mcr.evaluation.results import Case, Identity, Results, Run
from mcr.files import write_records, write_text
from mcr.git import git
from mcr.records.base import Record
from mcr.records.labels import State
from mcr.records.reviews import Finding, Review
from mcr.records.tasks import AnswerKey, CodeDiff, DatasetRow, Defect, Location
from mcr.settings import Settings
from mcr.settings.oracles import EnvironmentCommands

NAME = "tests-example"
_REPO = "made-up/shop"
_DATA = files("mcr.dataset") / "tests_example"


class _Defect(Record):
    line: int
    comment: str
    kind: Kind
    test: str


class _Pull(Record):
    title: str
    path: str
    reviewed: str
    fixed: tuple[tuple[str, str], ...]
    defects: tuple[_Defect, ...]
    findings: dict[str, tuple[str, ...]]


def run_example(settings: Settings) -> TestsSummary:
    """Adds the dataset `tests-example` to the workspace. Of the settings, only the sandbox's apply."""
    folder = settings.dir.resolve() / "oracles" / "tests" / NAME / "inputs"
    pulls = [_Pull(**pull) for pull in tomllib.loads((_DATA / "example.toml").read_text(encoding="utf-8"))["pulls"]]
    with settings.workspace.lock(NAME):
        rows = list(_commit(pulls, folder / "repository"))
    details = {"repository": str(folder / "repository")}
    dataset = publish(settings.workspace, NAME, rows, Provenance(origin="made up", details=details))
    results = Results(settings.workspace, dataset)
    tests = []
    for pull, row in zip(pulls, rows, strict=True):
        for reviewer, remarks in pull.findings.items():
            run = results.save_run(Run(reviewer=Identity(name=reviewer)))
            review = Review(findings=tuple(Finding(description=remark) for remark in remarks))
            results.save_review(results.review_key(run, Case(row)), review)
        tests += [
            SuppliedTest(task_id=row.task_id, defect_id=defect.defect_id, kind=given.kind, code=given.test)
            for given, defect in zip(pull.defects, row.ground_truth.defects, strict=True)
        ]
    write_records(folder / "tests.jsonl", tests)
    write_text(folder / "fixer.py", (_DATA / "fixer.txt").read_text(encoding="utf-8"))
    own = Settings(
        **settings.model_dump(include={"dir", "sandbox_memory", "sandbox_mount", "allow_unsandboxed"}),
        dataset=NAME,
        tests=folder / "tests.jsonl",
        fixer=f"command:python3 {shlex.quote(str(folder / 'fixer.py'))}",
        environments={_REPO: EnvironmentCommands(test="python3 {test}")},
    )
    with Calls(own) as calls:
        return evaluate(own, calls).replace(made_up=True)


def _commit(pulls: list[_Pull], repository: Path) -> Iterator[DatasetRow]:
    """The same commits every time."""
    shutil.rmtree(repository, ignore_errors=True)
    repository.mkdir(parents=True)
    git(repository, "init", "--quiet")

    def commit(path: str, text: str, message: str) -> str:
        write_text(repository / path, text)
        git(repository, "add", path)
        git(repository, "commit", "--quiet", "-m", message)
        return git(repository, "rev-parse", "HEAD").strip()

    base = commit("README", "A made-up shop.\n", "Start")
    for number, pull in enumerate(pulls, 1):
        head = commit(pull.path, text := pull.reviewed, pull.title)
        for old, new in pull.fixed:
            text = text.replace(old, new)
        fixed = commit(pull.path, text, "Answer the review")
        defects = tuple(
            Defect(
                defect_id=f"DEFECT-{place}",
                title=defect.comment,
                description=defect.comment,
                state=State.NEW,
                previous_state=State.NOT_PRESENT,
                location=Location.at(pull.path, defect.line),
                fix_sha=fixed,
            )
            for place, defect in enumerate(pull.defects, 1)
        )
        diff = git(repository, "diff", base, head)
        yield DatasetRow(
            task_id=f"made-up__shop-{number}_round1",
            repo=_REPO,
            pr_number=number,
            language="py",
            head_sha=head,
            base_sha=base,
            pr_title=pull.title,
            code_diff=CodeDiff(diff=diff),
            cumulative_diff=diff,
            ground_truth=AnswerKey(defects=defects, defects_count=len(defects)),
        )
        base = fixed
