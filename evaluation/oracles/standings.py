"""Each oracle's headline figure for each reviewer, in one shape, so that a report can set them side by side."""

from mcr.evaluation.oracles import ORACLES, load_oracle
from mcr.evaluation.runs.results import Identity
from mcr.evaluation.scoring.samples import Share
from mcr.records.base import Record
from mcr.settings import Settings


class StandingRow(Record):
    reviewer: str
    rate: float | None
    interval: tuple[float, float] | None = None
    count: int  # the rate's denominator
    is_control: bool = False  # a floor or a ceiling, which is shown but not ranked

    @classmethod
    def of(cls, reviewer: str, share: Share, *, is_control: bool = False) -> "StandingRow":
        return cls(reviewer=reviewer, rate=share.rate, interval=share.interval, count=share.of, is_control=is_control)


class OracleStanding(Record):
    oracle: str
    measures: str  # a sentence
    offline: bool = False
    rows: tuple[StandingRow, ...]


def oracle_standings(settings: Settings) -> list[OracleStanding]:
    """Of the oracles that have stored results for this dataset. Calls no model and runs no test."""
    have_run = (
        name for name, listed in ORACLES.items() if any(settings.workspace.table(listed.table, Identity).values())
    )
    found = (load_oracle(name).standing(settings) for name in have_run)
    return [standing for standing in found if standing and standing.rows]
