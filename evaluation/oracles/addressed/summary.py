from collections import Counter

from mcr.calls.spend import Spend
from mcr.evaluation.oracles.addressed.heads import ASKS_NOTHING, DIFF_GONE, LAST_ROUND, NOT_MERGED
from mcr.evaluation.oracles.addressed.rates import AddressedRun, Rate
from mcr.evaluation.scoring.intervals import Interval
from mcr.summary import WORK_MISSING, Summary, paragraphs, plain, table

FLOOR = "random changed lines"
_LEFT_OUT = {
    LAST_ROUND: "made on a pull request's last head",
    ASKS_NOTHING: "reported as resolved",
    NOT_MERGED: "on a pull request that was not merged",
    DIFF_GONE: "on a head whose diff the crawl does not hold (`mcr crawl --bot-reviews` fetches them)",
}


class AddressedSummary(Summary):
    oracle: str = "addressed"
    dataset: str | None
    judge: str
    offline: bool
    runs: tuple[AddressedRun, ...]
    floor: Rate
    findings_file: str | None
    spend: Spend
    dry_run: bool

    @property
    def exit_status(self) -> int:
        return WORK_MISSING if any(run.unscored for run in self.runs) and not self.dry_run else 0

    def markdown(self) -> str:
        if self.dry_run:
            return self.spend.markdown()
        return paragraphs(
            f"Findings that a later change addressed, in {self.dataset or 'the crawl'}, judged by {plain(self.judge)}",
            self._table(),
            "\n".join(f"- {note}" for note in self._notes()),
            f"Each finding's outcome: {self.findings_file}",
            None if self.offline else self.spend.markdown(),
        )

    def _table(self) -> str:
        rows: list[tuple[object, ...]] = [
            (
                f"{run.reviewer} (bot)" if run.is_bot and "[bot]" not in run.reviewer else run.reviewer,
                *(run.addressed_rate, _span(run.interval), f"{run.addressed} of {run.findings}"),
                *(run.floor_rate, run.tasks, run.unscored, run.failed),
            )
            for run in self.runs
        ]
        rows.append((FLOOR, self.floor.rate, _span(self.floor.interval), None, None, self.floor.count, None, None))
        return table(
            ["reviewer", "addressed", "95% interval", "findings", "floor", "tasks", "unscored", "failed"], rows
        )

    def _notes(self) -> list[str]:
        errors = sum((Counter(run.errors) for run in self.runs), Counter[str]())
        left_out = sum((Counter(run.left_out) for run in self.runs), Counter[str]())
        notes = [f"{count} unscored: {plain(error)}" for error, count in errors.most_common(5)]
        notes += [f"{count} left out: {_LEFT_OUT[cause]}." for cause, count in left_out.most_common()]
        shared = [(run, run.on_shared_tasks) for run in self.runs if run.on_shared_tasks]
        if any(common.count != run.findings for run, common in shared):
            rates = ", ".join(f"{plain(run.reviewer)} {each.rate:.3f}" for run, each in shared if each.rate is not None)
            notes.append(f"Ranked on the tasks that were scored for every reviewer: {rates or 'there are none'}.")
        if any(run.is_bot for run in self.runs):
            notes.append("Developers saw the bots' comments but not the stored runs', so the two do not compare.")
        if self.offline:
            notes.append("Offline: a later change within three lines counts. No model read these findings.")
        else:
            notes.append(
                "The floor counts any later change within three lines, which is a laxer test than the judge's."
            )
        return notes


def _span(interval: Interval | None) -> str | None:
    return f"{interval[0]:.3f} to {interval[1]:.3f}" if interval else None
