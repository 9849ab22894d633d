"""What the review stage reports."""

from collections import Counter

from mcr.datasets.coverage import Coverage
from mcr.display.summary import WORK_MISSING, Summary, paragraphs, plain, table
from mcr.labels.checks.stage import leak_notice
from mcr.models.spend import Spend
from mcr.records.base import Record
from mcr.records.tasks import History


class ReviewedRun(Record):
    """Each repeat of a task counts as a task."""

    reviewer: str
    history: History
    tasks: int
    reused: int  # An earlier command had stored this many answers.
    findings: int
    failed: int
    unscored: int
    errors: dict[str, int]


class ReviewSummary(Summary):
    dataset: str
    covers: Coverage
    runs: tuple[ReviewedRun, ...]
    leaking: int = 0  # This many tasks leak their answer, so no reviewer was shown them.
    spend: Spend

    @property
    def exit_status(self) -> int:
        return WORK_MISSING if any(run.unscored for run in self.runs) else self.spend.exit_status

    @property
    def reuse(self) -> str:
        runs = (run for run in self.runs if run.reused)
        return "\n".join(f"- {plain(run.reviewer)}: {run.reused} of {run.tasks} answers were reused." for run in runs)

    def markdown(self) -> str:
        rows = [(run.reviewer, run.tasks, run.findings, run.failed, run.unscored) for run in self.runs]
        causes = (
            f"- {plain(run.reviewer)}, on {count} of {run.tasks} tasks: {plain(error)}"
            for run in self.runs
            for error, count in Counter(run.errors).most_common(3)
        )
        return paragraphs(
            f"Reviews of {self.dataset}. {self.covers.sentence}",
            table(["Reviewer", "Tasks", "Findings", "Failed", "Unscored"], rows),
            self.reuse,
            "\n".join(causes),
            leak_notice(self.leaking),
            self.spend.markdown(),
        )
