"""`evaluate --until-decided`: reviewing growing samples, with fewer reviewers each time."""

import logging
from collections.abc import Callable
from typing import Literal

from mcr.display.summary import WORK_MISSING, Summary, paragraphs, plain, table
from mcr.errors import McrError
from mcr.evaluation.oracles import outcomes_of
from mcr.evaluation.reviewers.summary import ReviewSummary
from mcr.evaluation.runs.results import Results
from mcr.evaluation.scoring.race import Ending, batch_ends, look
from mcr.evaluation.scoring.ranking import Ranking
from mcr.evaluation.scoring.settings import ScoringSettings
from mcr.models.session import Calls
from mcr.models.spend import Spend
from mcr.records.base import Record
from mcr.settings import Settings
from mcr.settings.parts import names_a_baseline

log = logging.getLogger(__name__)


class Entrant(Record):
    reviewer: str
    pull_requests: int
    behind: str | None = None  # It was dropped because of this reviewer's lead.


class RaceSummary(Summary):
    outcome: Ending | Literal["undecided", "unfinished"]
    winner: str | None
    margin: float
    pull_requests: int
    available: int
    reviewers: tuple[Entrant, ...]
    spend: Spend

    @property
    def exit_status(self) -> int:
        return WORK_MISSING if self.outcome == "unfinished" else 0

    def markdown(self) -> str:
        left = ", ".join(each.reviewer for each in self.reviewers if not each.behind)
        verdicts = {
            "best": f"{self.winner} is the best",
            "within-margin": f"{self.winner} leads, and no other is better by {self.margin:g} or more",
            "undecided": f"the data cannot tell which is best of {left}",
            "unfinished": "some tasks have no score yet, so nothing more was decided; run the same command again",
        }
        rows = [
            (each.reviewer, each.pull_requests, f"dropped, behind {each.behind}" if each.behind else "kept")
            for each in self.reviewers
        ]
        return paragraphs(
            plain(f"After {self.pull_requests} of {self.available} pull requests, {verdicts[self.outcome]}."),
            table(["Reviewer", "Pull requests", "Fate"], rows),
            self.spend.markdown(),
        )


def is_contender(spec: str) -> bool:
    return not names_a_baseline(spec.strip().lower())


def until_decided(settings: Settings, calls: Calls, work: Callable[[Settings], dict[str, Summary]]) -> RaceSummary:
    """`work` reviews and judges a selection. Each sample holds the one before, so nothing is asked twice."""
    specs = list(dict.fromkeys(settings.reviewer))
    available = len(Results.open(settings).dataset.chosen(settings.selection))
    ends = batch_ends(available)
    fates: dict[str, Entrant] = {}

    def decision(outcome: Ending | Literal["undecided", "unfinished"], winner: str | None = None) -> RaceSummary:
        return RaceSummary(
            outcome=outcome,
            winner=winner,
            margin=settings.margin,
            pull_requests=max(each.pull_requests for each in fates.values()),
            available=available,
            reviewers=tuple(fates.values()),
            spend=calls.spend(),
        )

    for end in ends:
        batch = settings.replace(reviewer=tuple(specs), limit=end or None)
        spec_of = _specs_by_run(specs, work(batch)["review"])
        fates |= {name: Entrant(reviewer=name, pull_requests=end) for name in spec_of}
        scoring = ScoringSettings.of(batch.replace(reviewer=tuple(name for name in spec_of if is_contender(name))))
        ranking = Ranking(outcomes_of(settings.oracle, scoring))
        if calls.spend().remaining.calls or {each.name for each in ranking.ranked} != set(scoring.reviewer):
            return decision("unfinished")
        measure = ranking.table.headline
        estimates = {each.name: each.estimate(measure) for each in ranking.ranked}
        seen = look(estimates, measure.direction, settings.margin, ends)
        for name, better in seen.dropped.items():
            log.info("After %d pull requests, %s is clearly behind %s, and is dropped.", end, name, better)
            fates[name] = fates[name].replace(behind=better)
            specs.remove(spec_of[name])
        if seen.ending:
            return decision(seen.ending, seen.leader)
    return decision("undecided")


def _specs_by_run(specs: list[str], reviewed: Summary) -> dict[str, str]:
    assert isinstance(reviewed, ReviewSummary)
    if len(reviewed.runs) != len(specs):
        raise McrError("--until-decided: two of the reviewers are the same; name each once")
    return {run.reviewer: spec for run, spec in zip(reviewed.runs, specs, strict=True)}
