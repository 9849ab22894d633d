"""Every head that was reviewed, by a stored run or by a bot, with its reviews and what changed after it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain

from mcr.building.filters.rules import main_language
from mcr.datasets.dataset import Dataset
from mcr.datasets.versions import BUILT, dataset_names, open_dataset
from mcr.evaluation.oracles.addressed.bot_reviews import bot_findings, reviewed_by_bots
from mcr.evaluation.oracles.addressed.later_changes import LaterChanges
from mcr.evaluation.oracles.reviews import StoredReviews
from mcr.evaluation.runs.results import Case
from mcr.evaluation.scoring.outcome_table import TaskInfo
from mcr.evaluation.scoring.settings import ScoringSettings
from mcr.records.pulls import PullRequest
from mcr.records.reviews import Review
from mcr.storage.files import read_json


@dataclass(frozen=True)
class ReviewedHead:
    task: TaskInfo  # For bots, the task's id is PR@SHA.
    reviews: Sequence[tuple[str, Sequence[Review]]]  # This holds each reviewer's repeats.
    left_out: str | None  # This says why there are no later changes to judge by.
    find_later: Callable[[], LaterChanges]

    @cached_property
    def later(self) -> LaterChanges:
        return self.find_later()


def dataset_of(settings: ScoringSettings) -> Dataset | None:
    """Bots are scored from the crawl, so a workspace need hold no dataset."""
    has_dataset = settings.dataset or dataset_names(settings.workspace)
    return open_dataset(settings.workspace, settings.dataset) if has_dataset else None


class Heads:
    """All the heads that a command covers. They are read one by one, and can be iterated again."""

    def __init__(self, settings: ScoringSettings) -> None:
        self.settings = settings
        self.dataset = dataset_of(settings)
        self.dataset_name = self.dataset.name if self.dataset else BUILT
        self.stored = StoredReviews(settings, self.dataset) if self.dataset else None
        self.runs = self.stored.runs if self.stored else []
        self.bot_files = reviewed_by_bots(settings) if self.dataset_name == BUILT else []

    def __iter__(self) -> Iterator[ReviewedHead]:
        return chain(self._of_tasks(), self._of_bots())

    def _of_tasks(self) -> Iterator[ReviewedHead]:
        if not self.stored:
            return
        for rounds in self.stored.dataset.pulls(self.settings.selection):
            rounds.sort(key=lambda row: row.round)
            for at, row in enumerate(rounds):
                reviews = list(self.stored.by_run(Case(row)))
                left_out = "last_round" if row is rounds[-1] else None
                yield ReviewedHead(TaskInfo.of(row), reviews, left_out, partial(LaterChanges.of, rounds[at:]))

    def _of_bots(self) -> Iterator[ReviewedHead]:
        for pull in (read_json(path, PullRequest) for path in self.bot_files):
            for sha, by_bot in bot_findings(pull, self.settings.bots).items():
                reviews = [(bot, [Review(findings=tuple(findings))]) for bot, findings in by_bot.items()]
                diffs = [diff.files for each in (sha, pull.head_sha) if (diff := pull.diffs.get(each or ""))]
                causes = {
                    "not_merged": not pull.merged,
                    "last_round": sha == pull.head_sha,
                    "diff_gone": len(diffs) < 2,
                }
                left_out = next((cause for cause, holds in causes.items() if holds), None)
                later = partial(LaterChanges.between, diffs)
                task = TaskInfo(f"{pull.pr_id}@{sha or 'unknown'}", pull.pr_id, main_language(pull) or "unknown", 0)
                yield ReviewedHead(task, reviews, left_out, later)
