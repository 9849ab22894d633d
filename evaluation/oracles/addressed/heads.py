"""Every head that was reviewed, by a stored run or by a bot, with its reviews and what changed after it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from mcr.datasets.versions import BUILT, dataset_names, open_dataset
from mcr.evaluation.oracles.addressed.bot_reviews import bot_findings, reviewed_by_bots
from mcr.evaluation.oracles.addressed.later_changes import LaterChanges
from mcr.evaluation.oracles.reviews import StoredReviews
from mcr.evaluation.runs.results import Case
from mcr.records.pulls import PullRequest
from mcr.records.reviews import Review
from mcr.settings import Settings
from mcr.storage.files import read_json


@dataclass(frozen=True)
class ReviewedHead:
    pr: str
    id: str  # the task's, or for bots PR@SHA
    reviews: Sequence[tuple[str, Review]]  # by reviewer, one for each repeat
    left_out: str | None  # why there are no later changes to judge by
    find_later: Callable[[], LaterChanges]

    @cached_property
    def later(self) -> LaterChanges:
        return self.find_later()


class Heads:
    """All that a command covers. They stream, and can be gone through again."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        has_dataset = settings.dataset or dataset_names(settings.workspace)
        self.dataset = open_dataset(settings.workspace, settings.dataset) if has_dataset else None
        self.dataset_name = self.dataset.name if self.dataset else BUILT
        self.stored = StoredReviews(settings, self.dataset) if self.dataset else None
        self.reviewers = self.stored.reviewers if self.stored else []
        self.bot_files = reviewed_by_bots(settings) if self.dataset_name == BUILT else []

    def of_tasks(self) -> Iterator[ReviewedHead]:
        if not self.stored:
            return
        for rounds in self.stored.dataset.pulls(self.settings.selection):
            rounds.sort(key=lambda row: row.round)
            for at, row in enumerate(rounds):
                reviews = [(reviewer, review) for reviewer, _, review in self.stored.of(Case(row))]
                left_out = "last_round" if row is rounds[-1] else None
                yield ReviewedHead(row.pr, row.task_id, reviews, left_out, partial(LaterChanges.of, rounds[at:]))

    def of_bots(self) -> Iterator[ReviewedHead]:
        for pull in (read_json(path, PullRequest) for path in self.bot_files):
            for sha, by_bot in bot_findings(pull, self.settings.bots).items():
                reviews = [(bot, Review(findings=tuple(findings))) for bot, findings in by_bot.items()]
                diffs = [diff.files for each in (sha, pull.head_sha) if (diff := pull.diffs.get(each or ""))]
                causes = {
                    "not_merged": not pull.merged,
                    "last_round": sha == pull.head_sha,
                    "diff_gone": len(diffs) < 2,
                }
                left_out = next((cause for cause, holds in causes.items() if holds), None)
                later = partial(LaterChanges.between, diffs)
                yield ReviewedHead(pull.key, f"{pull.key}@{sha or 'unknown'}", reviews, left_out, later)
