"""The public tables as DataFrames, and the tables of the MCR-Bench paper. pandas is an extra, imported on use."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from mcr.datasets.coverage import Coverage
from mcr.errors import McrError, require_extra
from mcr.evaluation.oracles.human.scores import RunScore, Scores
from mcr.evaluation.report.results import HUMAN, Reported
from mcr.evaluation.report.sheet_files import data_frame
from mcr.evaluation.report.spreadsheets import sheets
from mcr.evaluation.scoring.samples import in_order
from mcr.evaluation.scoring.settings import ScoringSettings
from mcr.records.labels import CATEGORY_NAMES

if TYPE_CHECKING:
    from pandas import DataFrame

_OVERALL = "overall"
_RATES = {"Precision": "precision", "Recall": "recall", "F1": "f1"}


@dataclass(frozen=True)
class Tables:
    """The stored results as DataFrames. All are read at once, so later work in the workspace changes none."""

    covers: Coverage
    runs: "DataFrame" = field(repr=False)  # These are under the oracle that was asked for.
    outcomes: "DataFrame" = field(repr=False)  # These are of every oracle that has results.
    _frames: Mapping[str, "DataFrame"] = field(repr=False)
    _oracle: str = field(repr=False)
    _scores: Scores | None = field(repr=False)

    @property
    def tasks(self) -> "DataFrame":
        return self._sheet("tasks")

    @property
    def findings(self) -> "DataFrame":
        return self._sheet("findings")

    @property
    def defects(self) -> "DataFrame":
        return self._sheet("defects")

    @property
    def slices(self) -> "DataFrame":
        return self._sheet("slices")

    @cached_property
    def by_language(self) -> "DataFrame":
        """Gives precision, recall and F1 for each language."""

        def figures(run: RunScore) -> dict[Any, float | None]:
            parts = run.slices.language | {_OVERALL: run}
            return {(at, label): getattr(part, name) for at, part in parts.items() for label, name in _RATES.items()}

        return self._paper_table("Precision, recall and F1 by language", figures)

    @cached_property
    def by_round(self) -> "DataFrame":
        """Gives F1 for each round."""
        return self._paper_table(
            "F1 by round", lambda run: {at: part.f1 for at, part in (run.slices.round | {_OVERALL: run}).items()}
        )

    @cached_property
    def by_category(self) -> "DataFrame":
        """Gives only recall for each category, since a finding that matches nothing has no category."""
        return self._paper_table(
            "Recall by category", lambda run: {at: part.rate for at, part in run.slices.category.items()}
        ).rename(columns=CATEGORY_NAMES)

    @cached_property
    def by_severity(self) -> "DataFrame":
        """Gives recall for each severity."""
        return self._paper_table(
            "Recall by severity", lambda run: {at: part.rate for at, part in run.slices.severity.items()}
        )

    @cached_property
    def state_accuracy(self) -> "DataFrame":
        """Gives the state accuracy for each language."""
        return self._paper_table(
            "State accuracy by language",
            lambda run: {at: part.state_accuracy for at, part in (run.slices.language | {_OVERALL: run}).items()},
        )

    def _repr_html_(self) -> str:
        return self.runs.dropna(axis="columns", how="all").to_html(index=False, float_format="{:.3f}".format)

    def _judged(self) -> Scores:
        if not self._scores:
            raise McrError("this table needs reviews that were judged against the answer key; see `mcr status`")
        return self._scores

    def _sheet(self, name: str) -> "DataFrame":
        if (own := f"{self._oracle}-{name}") in self._frames:
            return self._frames[own]
        self._judged()
        return self._frames[name]

    def _paper_table(self, title: str, figures: Callable[[RunScore], Mapping[Any, float | None]]) -> "DataFrame":
        """The table's corner says what it covers, and a run that is not ranked is marked, since both must reach the
        paper.
        """
        import pandas as pd

        scores = self._judged()
        by_run = {f"{run.reviewer}{' (not ranked)' * bool(run.unranked)}": figures(run) for run in scores.runs}
        frame = pd.DataFrame(list(by_run.values()), index=list(by_run), dtype=float)
        heads = [column[0] if isinstance(column, tuple) else column for column in frame.columns]
        order = [*in_order(set(heads) - {_OVERALL}), _OVERALL]
        frame = frame.iloc[:, sorted(range(len(heads)), key=lambda place: order.index(heads[place]))]
        corner = f"{scores.covers.label}{', offline' * scores.offline}"
        columns: list[Any] = list(frame.columns)
        if any(isinstance(column, tuple) for column in columns):
            frame.columns = pd.MultiIndex.from_tuples(columns, names=[corner, None])
        else:
            frame.columns.name = corner
        frame.attrs["caption"] = f"{title}, round by round by the {scores.rule} rule. {scores.covers.sentence}"
        return frame


def read_tables(settings: ScoringSettings, oracle: str) -> Tables:
    require_extra("tables", "mcr.tables()", "pandas", "pyarrow")
    reported = Reported.read(settings, oracle)
    frames = {name: data_frame(sheet) for name, sheet in sheets(reported).items()}
    runs = frames["runs" if oracle == HUMAN else oracle]
    return Tables(reported.rankings[oracle].coverage, runs, frames["outcomes"], frames, oracle, reported.scores)
