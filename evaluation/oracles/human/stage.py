"""The score stage."""

import logging
from contextlib import suppress
from pathlib import Path

from mcr.display.summary import WORK_MISSING, Summary, paragraphs, plain
from mcr.errors import McrError
from mcr.evaluation.oracles.human import views
from mcr.evaluation.oracles.human.grades import read_grades
from mcr.evaluation.oracles.human.scores import Scores, compute
from mcr.evaluation.oracles.human.trend import trend_tables
from mcr.evaluation.scoring.cut_off import cut_off_tables
from mcr.evaluation.scoring.settings import ScoringSettings
from mcr.evaluation.scoring.tables import FigureTable
from mcr.records.base import Record
from mcr.storage.files import read_json, write_json

log = logging.getLogger(__name__)


class ScoreSummary(Scores, Summary):
    def markdown(self) -> str:
        most_columns = {"language": 6, "repo": 4, "severity": 6, "visibility": 4}  # Repositories have long names.
        caught = (views.caught_by(self, kind).in_parts(most) for kind, most in most_columns.items())
        leading, other = views.leaderboards(self)
        return self._account(
            leading,
            *cut_off_tables(self.cut_off),
            *trend_tables(self.trend, self.measure),
            views.habits(self),
            *(part.without_intervals() for parts in caught for part in parts),
            other,
            views.variants(self),
            views.lifecycle(self).without_intervals(),
            *(views.by_slice(self, kind).without_intervals() for kind in ("language", "round")),
            *(view(self) for view in (views.noise, views.controls, views.cost, views.repeats, views.judges)),
            *self.filtering_tables(),
            views.remarks(self),
        )

    def in_brief(self) -> str:
        return self._account(
            views.leaderboards(self)[0],
            *cut_off_tables(self.cut_off),
            views.habits(self),
            *trend_tables(self.trend[-3:], self.measure),
        )

    def _account(self, *tables: FigureTable) -> str:
        caveats = "\n".join(f"- {plain(caveat)}" for caveat in self.caveats)
        return paragraphs(plain(self.opening), *(table.markdown() for table in tables), plain(self.heading), caveats)

    @property
    def exit_status(self) -> int:
        return WORK_MISSING if self.work_missing else 0


class _Earlier(Record):
    dataset: str
    dataset_hash: str


def score(settings: ScoringSettings) -> ScoreSummary:
    """Also written to `scores.json` in the workspace, with its manifest."""
    summary = ScoreSummary(**dict(compute(read_grades(settings))[0]))
    path = settings.dir / "scores.json"
    _warn_of_new_version(path, summary)
    write_json(path, summary)
    return summary


def _warn_of_new_version(path: Path, scores: Scores) -> None:
    with suppress(FileNotFoundError, McrError):  # The file is only ever an output, so a damaged one is replaced.
        earlier = read_json(path, _Earlier)
        same_name = earlier.dataset.partition("@")[0] == scores.dataset.partition("@")[0]
        if same_name and earlier.dataset_hash != scores.dataset_hash:
            log.warning("The last scores were of another version of the dataset (%s): do not compare.", earlier.dataset)
