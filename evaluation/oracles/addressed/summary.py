"""What `mcr evaluate --oracle addressed` shows."""

from collections import Counter

from mcr.display.summary import WORK_MISSING, Summary, paragraphs, plain, table
from mcr.evaluation.oracles.addressed.scores import AddressedRun
from mcr.evaluation.oracles.rates import share_text, unscored_notes
from mcr.evaluation.scoring.samples import Share
from mcr.evaluation.scoring.tables import span
from mcr.models.spend import Spend

FLOOR = "random changed lines"
_LEFT_OUT = {
    "last_round": "made on a pull request's last head",
    "reported_resolved": "reported as resolved",
    "not_merged": "on a pull request that was not merged",
    "diff_gone": "on a head whose diff the crawl does not hold (`mcr crawl --bot-reviews` fetches them)",
}


class AddressedSummary(Summary):
    oracle: str = "addressed"
    dataset: str | None
    dataset_hash: str | None
    judge: str
    offline: bool
    runs: tuple[AddressedRun, ...]
    floor: Share
    findings_file: str
    spend: Spend

    @property
    def exit_status(self) -> int:
        return WORK_MISSING if any(run.unscored for run in self.runs) else 0

    def markdown(self) -> str:
        return paragraphs(
            f"Findings that a later change addressed, in {self.dataset or 'the crawl'}, judged by {plain(self.judge)}",
            self._table(),
            "\n".join(f"- {note}" for note in self._notes()),
            f"Each finding's outcome: {self.findings_file}",
            None if self.offline else self.spend.markdown(),
        )

    def _table(self) -> str:
        headers = ["reviewer", "addressed", "95% interval", "findings", "floor", "tasks", "unscored", "failed"]
        rows = [
            (
                f"{run.reviewer} (bot)" if run.is_bot and "[bot]" not in run.reviewer else run.reviewer,
                *(run.addressed_rate, span(run.interval) or None, f"{run.addressed} of {run.findings}"),
                *(run.floor_rate, run.tasks, run.unscored, run.failed),
            )
            for run in self.runs
        ]
        floor = (FLOOR, self.floor.rate, span(self.floor.interval), None, None, self.floor.of, None, None)
        return table(headers, [*rows, floor])

    def _notes(self) -> list[str]:
        left_out = sum((Counter(run.left_out) for run in self.runs), Counter[str]())
        notes = unscored_notes(self.runs)
        notes += [f"{count} findings left out: {_LEFT_OUT[cause]}." for cause, count in left_out.most_common()]
        if any(run.on_shared_tasks and run.on_shared_tasks.of != run.findings for run in self.runs):
            rates = (f"{plain(run.reviewer)} {text}" for run in self.runs if (text := share_text(run.on_shared_tasks)))
            notes.append(f"Ranked on the tasks that were scored for every reviewer: {', '.join(rates) or 'none'}.")
        if any(run.is_bot for run in self.runs):
            notes.append("Developers saw the bots' comments but not the stored runs', so the two do not compare.")
        if self.offline:
            return [*notes, "Offline: a later change within three lines counts. No model read these findings."]
        return [*notes, "The floor counts any later change within three lines, which is a laxer test than the judge's."]
