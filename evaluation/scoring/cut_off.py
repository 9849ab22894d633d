"""Each run's score before and after a date, such as a model's training cut-off."""

from datetime import date
from typing import Self

from mcr.evaluation.intervals import Interval
from mcr.evaluation.scoring.ranking import Ranking
from mcr.evaluation.scoring.samples import Sample, Share, share_cell
from mcr.evaluation.scoring.tables import Cell, FigureTable, Row
from mcr.records.base import Record
from mcr.settings.parts import names_a_baseline


class BeforeAndAfter(Record):
    before: Share
    after: Share
    difference: float | None  # This is the figure after the date minus the figure before it.
    interval: Interval | None


class CutOff(Record):
    """A pull request is after the cut-off if its first push was on that day or later, so its rounds stay together."""

    day: date
    measure: str  # This is the label of the measure that ranks.
    prs_before: int
    prs_after: int
    prs_undated: int  # These are on neither side.
    runs: dict[str, BeforeAndAfter]

    @classmethod
    def of(cls, ranking: Ranking) -> Self | None:
        scope, measure = ranking.table.scope, ranking.table.headline
        if not (day := scope.cut_off):
            return None
        is_after = {task.pr: pushed >= day for task in ranking.table.tasks if (pushed := scope.date_of(task.pr))}

        def sides(sample: Sample) -> BeforeAndAfter:
            before, after = (
                sample.on({task.task_id for task in sample.tasks if is_after.get(task.pr) is side})
                for side in (False, True)
            )
            change = after.change_from(before, measure) if before.tasks and after.tasks else None
            return BeforeAndAfter(
                before=before.share(measure),
                after=after.share(measure),
                difference=change.value if change else None,
                interval=change.interval() if change else None,
            )

        pulls = [is_after.get(pr) for pr in {task.pr for task in ranking.covered_tasks}]
        return cls(
            day=day,
            measure=measure.label,
            prs_before=pulls.count(False),
            prs_after=pulls.count(True),
            prs_undated=pulls.count(None),
            runs={sample.name: sides(sample) for sample in ranking.samples},
        )


def cut_off_tables(cut_off: CutOff | None) -> list[FigureTable]:
    if not cut_off:
        return []

    def cells(run: BeforeAndAfter) -> list[Cell]:
        change = Cell("-" if run.difference is None else f"{run.difference:+.3f}", interval=run.interval)
        return [share_cell(run.before, None), share_cell(run.after, None), change]

    note = (
        "Pull requests are in brackets, by the day of their first push; that day itself counts as after. The two sides "
        "are different pull requests, so hold a model's change against that of a reviewer with no training."
    )
    if cut_off.prs_undated:
        note += f" Pull requests with no date, which are on neither side: {cut_off.prs_undated}."
    headers = [f"Before ({cut_off.prs_before})", f"After ({cut_off.prs_after})", "Change"]
    rows = [Row(name, cells(run), names_a_baseline(name)) for name, run in cut_off.runs.items()]
    return [FigureTable(f"{cut_off.measure} before and after {cut_off.day}", headers, rows, note)]
