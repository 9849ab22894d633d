"""Every head that was reviewed, by a stored run or by a bot, with its reviews and its sequel."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from mcr.datasets.versions import BUILT, dataset_names, open_dataset
from mcr.evaluation.oracles.addressed.bot_reviews import bot_findings, reviewed_by_bots
from mcr.evaluation.oracles.addressed.sequels import Sequel
from mcr.evaluation.results import Case, Results, Run
from mcr.evaluation.reviewers import run_name
from mcr.files import read_json
from mcr.records.labels import State
from mcr.records.pulls import PullRequest
from mcr.records.reviews import Finding, Review
from mcr.settings import Settings

LAST_ROUND, NOT_MERGED, DIFF_GONE, ASKS_NOTHING = "last_round", "not_merged", "diff_gone", "reported_resolved"


class Entrant(NamedTuple):
    name: str
    is_bot: bool = False


@dataclass(frozen=True)
class ReviewedHead:
    pr: str
    id: str  # the task's, or for bots PR@SHA
    reviews: Sequence[tuple[Entrant, Review]]  # one for each repeat
    left_out: str | None  # why it has no sequel
    build_sequel: Callable[[], Sequel]

    @cached_property
    def sequel(self) -> Sequel:
        return self.build_sequel()


def requests(review: Review) -> list[Finding]:
    """A finding that reports a problem as gone asks for no change."""
    return [finding for finding in review.findings if finding.state not in (State.RESOLVED, State.NOT_PRESENT)]


@dataclass(frozen=True)
class Heads:
    """All that a command covers. It streams, and can be gone through again."""

    settings: Settings
    results: Results | None  # None in a workspace with no dataset
    runs: Sequence[Run]
    bot_files: Sequence[Path]

    @classmethod
    def of(cls, settings: Settings) -> "Heads":
        workspace, results, runs = settings.workspace, None, []
        if settings.dataset or dataset_names(workspace):
            results = Results(workspace, open_dataset(workspace, settings.dataset))
            names = [run_name(spec) for spec in settings.reviewer]
            if settings.dry_run:  # it stored no run for a new reviewer
                runs = [run for run in results.runs() if not names or run.name in names]
            else:
                runs = results.runs(names)
        crawled = results is None or results.dataset.name == BUILT
        return cls(settings, results, runs, reviewed_by_bots(settings) if crawled else [])

    def __iter__(self) -> Iterator[ReviewedHead]:
        if self.runs:
            yield from self.tasks()
        for path in self.bot_files:
            yield from _bot_heads(read_json(path, PullRequest), self.settings)

    def tasks(self) -> Iterator[ReviewedHead]:
        if not (results := self.results):
            return
        covered = {run.name: results.covered(run) for run in self.runs}
        missing = Review(status="unscored", reason="no review yet; run `mcr review`")
        for rounds in results.dataset.pulls(self.settings.selection):
            rounds.sort(key=lambda row: row.round)
            for at, case in enumerate(map(Case, rounds)):
                reviews = [
                    (Entrant(run.name), results.review(run, case, repeat) or missing)
                    for run in self.runs
                    for repeat in range(run.repeats if case.row.pr in covered[run.name] else 0)
                ]
                left_out = LAST_ROUND if at == len(rounds) - 1 else None
                yield ReviewedHead(case.row.pr, case.row.task_id, reviews, left_out, partial(Sequel.of, rounds[at:]))


def _bot_heads(pull: PullRequest, settings: Settings) -> Iterator[ReviewedHead]:
    found = bot_findings(pull, settings.bots)
    for sha in dict.fromkeys(sha for sha, _ in found):
        reviews = [
            (Entrant(bot, is_bot=True), Review(findings=tuple(findings)))
            for (head, bot), findings in found.items()
            if head == sha
        ]
        diffs = [diff.files for each in (sha, pull.head_sha) if (diff := pull.diffs.get(each or ""))]
        causes = {NOT_MERGED: not pull.merged, LAST_ROUND: sha == pull.head_sha, DIFF_GONE: len(diffs) < 2}
        left_out = next((cause for cause, holds in causes.items() if holds), None)
        yield ReviewedHead(
            pull.key, f"{pull.key}@{sha or 'unknown'}", reviews, left_out, partial(Sequel.between, diffs)
        )
