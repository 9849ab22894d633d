"""How far each run has come."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from mcr.evaluation.runs.results import Case, Identity, Results, Run, unjudged
from mcr.records.reviews import Review, Verdict

_ANSWER_FILES = "waiting for answer files"  # Every release has stored this reason.


@dataclass
class RunProgress:
    """Each repeat of a task counts as a task."""

    run: Run
    pulls: set[str]
    statuses: Counter[str] = field(default_factory=Counter)
    cost: float | None = None  # This is in US dollars, and None where no review has a price.
    unreviewed_pulls: set[str] = field(default_factory=set)
    with_findings: int = 0
    unjudged: Counter[str] = field(default_factory=Counter)  # This is counted by the judge's fingerprint.
    awaits_answer_files: set[str] = field(default_factory=set)  # This holds "review", or the names of judges.

    def add(self, case: Case, review: Review | None) -> None:
        self.statuses[review.status if review else "unscored"] += 1
        if not review or review.status == "unscored":
            self.unreviewed_pulls.add(case.row.pr)
        if review and _ANSWER_FILES in (review.reason or ""):
            self.awaits_answer_files.add("review")
        if review and review.usage and review.usage.cost is not None:
            self.cost = (self.cost or 0) + review.usage.cost
        self.with_findings += bool(review and review.findings)

    def add_verdict(self, case: Case, review: Review, judge: Identity, verdict: Verdict) -> None:
        self.unjudged[judge.fingerprint] += bool(verdict.error or unjudged(case.row, review, verdict))
        if _ANSWER_FILES in (verdict.error or ""):
            self.awaits_answer_files.add(judge.name)


def progress_of(results: Results, runs: Sequence[Run], judges: Sequence[Identity] = ()) -> list[RunProgress]:
    """Reads the dataset only once."""
    counted = [(RunProgress(run, results.covered(run)), results.unasked(run)) for run in runs]
    for case in map(Case, results.dataset.rows_of({pr for progress, _ in counted for pr in progress.pulls})):
        for progress, unasked in counted:
            is_asked = case.row.pr in progress.pulls and case.row.task_id not in unasked
            for repeat in range(progress.run.repeats if is_asked else 0):
                progress.add(case, review := results.review(progress.run, case, repeat))
                if review and review.findings:
                    for judge in judges:
                        progress.add_verdict(case, review, judge, results.verdict(judge, case.row.task_id, review))
    return [progress for progress, _ in counted]
