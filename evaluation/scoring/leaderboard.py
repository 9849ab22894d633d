"""The scores of any oracle, as `mcr score --oracle NAME` prints them and the report shows them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, Self

from pydantic import ConfigDict, Field, InstanceOf, SerializeAsAny

from mcr.datasets.coverage import Coverage
from mcr.display.summary import WORK_MISSING, Summary, paragraphs, plain
from mcr.evaluation.intervals import Interval
from mcr.evaluation.scoring.cut_off import CutOff, cut_off_tables
from mcr.evaluation.scoring.opening import opening
from mcr.evaluation.scoring.outcome_table import OutcomeTable, TaskInfo
from mcr.evaluation.scoring.ranking import Ranking, Standing, rank_cell, run_marks
from mcr.evaluation.scoring.samples import TASK_COLUMNS, Sample, Share, in_order, share_cell
from mcr.evaluation.scoring.tables import Cell, FigureTable, Row, count_cell, fixed

FEW_PULLS = 10
FEW_IN_A_LANGUAGE = 5
MOST_REASONS = 20
_NO_ROUND = "0"  # A head that a bot reviewed has this in place of a round.
SLICE_COLUMNS = (*TASK_COLUMNS, "severity", "category", "visibility")


class OracleRun(Standing):
    """The oracle's measures and counts are further fields, on all of this run's scored tasks."""

    model_config = ConfigDict(extra="allow")

    reviewer: str
    history: str
    is_control: bool
    unsandboxed: bool
    interval: Interval | None  # This and the next field are of the measure that ranks.
    intervals: dict[str, Interval | None]
    on_own_tasks: Share
    # This is on the tasks that the ranking covers. It is None for a run that is listed apart.
    on_shared_tasks: Share | None
    slices: dict[str, dict[str, Share]]  # These are slices of the figure that is shown.
    tasks: int
    scored: int
    unscored: int
    failed: int
    errors: dict[str, int]  # This counts the unscored tasks by reason.

    @classmethod
    def of(cls, ranking: Ranking, sample: Sample, **further: Any) -> Self:
        run, own, headline = sample.run, ranking.own[sample.name], ranking.table.headline
        standing, share = ranking.standing(sample.name), own.share(headline)
        slices = {
            column: {
                label: figure
                for label, part in sample.slices(column).items()
                if label != _NO_ROUND and (figure := part.share(headline)).of
            }
            for column in SLICE_COLUMNS
        }
        return cls(
            **dict(standing),
            **own.figures(),
            reviewer=run.name,
            history=run.history,
            is_control=run.is_control,
            unsandboxed=run.unsandboxed,
            interval=share.interval,
            on_own_tasks=share,
            on_shared_tasks=sample.share(headline) if standing.rank or sample in ranking.references else None,
            slices={column: parts for column, parts in slices.items() if parts},
            tasks=(len(run.scored) + len(run.unscored)) * own.times,
            unscored=len(run.unscored) * own.times,
            failed=sum(review.failed for _, review in own.reviews()) if own.times > 1 else run.failed,
            errors=dict(Counter([*run.unscored.values()] * own.times).most_common(MOST_REASONS)),
            **run.further,
            **further,
        )

    @property
    def shown(self) -> Share:
        return self.on_shared_tasks or self.on_own_tasks


class Leaderboard(Summary):
    opening: str
    oracle: str
    measure: str  # This is the JSON name of the measure that ranks.
    measures: str  # This sentence explains that measure.
    labels: dict[str, str] = Field(exclude=True)  # This is the label of each measure.
    dataset: str | None
    dataset_hash: str | None
    covers: Coverage
    judge: str | None
    offline: bool
    ranked_tasks: int
    runs: tuple[SerializeAsAny[OracleRun], ...]  # The best run comes first, and those that are listed apart come last.
    references: dict[str, Share]  # This is the measure that ranks, for each floor or ceiling that is not a reviewer.
    cut_off: CutOff | None
    caveats: tuple[str, ...]
    further_tables: tuple[InstanceOf[FigureTable], ...] = Field((), exclude=True)

    @classmethod
    def of(cls, ranking: Ranking, **further: Any) -> Self:
        table = ranking.table
        if "runs" not in further:
            further["runs"] = [OracleRun.of(ranking, sample) for sample in ranking.samples]
        return cls(
            opening=opening(ranking),
            oracle=table.oracle,
            measure=next(iter(table.measures)),
            measures=table.meaning,
            labels={name: measure.label for name, measure in table.measures.items()},
            dataset=table.dataset,
            dataset_hash=table.dataset_hash,
            covers=ranking.coverage,
            cut_off=CutOff.of(ranking),
            judge=next((run.judge for run in table.runs), None),
            offline=table.offline,
            ranked_tasks=len(ranking.tasks),
            references={sample.name: sample.share(table.headline) for sample in ranking.references},
            caveats=(*table.caveats, *on_size(table, ranking.tasks), *ranking.caveats()),
            further_tables=table.further_tables,
            **further,
        )

    @property
    def exit_status(self) -> int:
        return WORK_MISSING if any(run.unscored for run in self.runs) else 0

    @property
    def heading(self) -> str:
        judged = f", judged by {self.judge}" if self.judge else ""
        return f"Scores of the {self.oracle} oracle on {self.dataset or 'the crawl'}{judged}. {self.covers.sentence}"

    def markdown(self) -> str:
        return paragraphs(
            plain(self.opening),
            plain(self.heading),
            *(table.markdown() for table in self.tables()),
            "\n".join(f"- {plain(note)}" for note in self.notes()),
        )

    def notes(self) -> list[str]:
        errors = sum((Counter(run.errors) for run in self.runs), Counter[str]())
        return [*(f"{count} unscored: {error[:400]}" for error, count in errors.most_common(5)), *self.caveats]

    def tables(self) -> list[FigureTable]:
        """The leaderboard, and each slice that has two or more parts."""
        slices = map(self._by_slice, SLICE_COLUMNS)
        return [self._leaderboard(), *self.further_tables, *cut_off_tables(self.cut_off), *slices]

    def _leaderboard(self) -> FigureTable:
        others = [name for name in self.labels if name != self.measure]
        counts = ["tasks", *(name for name in ("unscored", "failed") if any(getattr(run, name) for run in self.runs))]
        rows = [
            Row(
                run.reviewer,
                [
                    *(rank_cell(run), share_cell(run.shown, None), Cell(_fraction(run.shown))),
                    *(Cell(fixed(getattr(run, name))) for name in others),
                    *(count_cell(getattr(run, name)) for name in counts),
                ],
                is_baseline=run.is_control,
                marks=run_marks(run, run.history, (each.history for each in self.runs), unsandboxed=run.unsandboxed),
            )
            for run in self.runs
        ]
        for name, share in self.references.items():
            cells = [Cell("-"), share_cell(share, None), Cell(_fraction(share)), *[Cell("-")] * len(others + counts)]
            rows.append(Row(name, cells, is_baseline=True))
        labels = [self.labels[name] for name in others]
        headers = ["Rank", self.labels[self.measure], "Count", *labels, *map(str.capitalize, counts)]
        is_rate = all(0 <= (row.cells[1].rate or 0) <= 1 for row in rows)
        title, note = f"Leaderboard of the {self.oracle} oracle", f"{self.measures} Intervals are 95%."
        return FigureTable(title, headers, rows, note, gauged=headers[1] if is_rate else None)

    def _by_slice(self, column: str) -> FigureTable:
        labels = in_order(label for run in self.runs for label in run.slices.get(column, ()))
        rows = [
            Row(run.reviewer, [share_cell(run.slices[column].get(label, Share()), None) for label in labels])
            for run in self.runs
            if len(labels) > 1 and column in run.slices
        ]
        return FigureTable(f"{self.labels[self.measure]} by {column}", labels, rows, shaded=True)


def _fraction(share: Share) -> str:
    return f"{round(share.count, 1):g} of {round(share.of, 1):g}"


def on_size(table: OutcomeTable, tasks: Iterable[TaskInfo]) -> Iterator[str]:
    by_language = Counter({task.pr: task.language for task in tasks}.values())
    pulls = by_language.total()
    thin = [language for language, count in by_language.items() if count < FEW_IN_A_LANGUAGE]
    if pulls == 1:
        yield "One pull request gives no interval."
    elif 1 < pulls < FEW_PULLS:
        yield f"With only {pulls} pull requests, the intervals are wide and rough."
    elif thin and table.headline.by_language:
        yield (
            f"Each language weighs the same under this rule, even those with under {FEW_IN_A_LANGUAGE} pull requests "
            f"({', '.join(thin)}), which widens the intervals. --rule micro pools them."
        )
