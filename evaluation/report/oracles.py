"""Each reviewer under every oracle, side by side. They measure different things, so they are never averaged."""

from collections.abc import Sequence
from itertools import combinations

from mcr.evaluation.oracles.standings import OracleStanding, StandingRow, oracle_standings
from mcr.evaluation.scoring.ranking import kendall_tau
from mcr.evaluation.scoring.scores import Scores
from mcr.evaluation.scoring.tables import Cell, Row, Table, fixed, rate_cell
from mcr.records.base import Record
from mcr.settings import Settings


class OracleAgreement(Record):
    oracles: tuple[str, str]
    reviewers: int  # ranked by both
    tau: float | None


def all_standings(scores: Scores, settings: Settings) -> list[OracleStanding]:
    """The answer key's own first."""
    mined = scores.manifest.dataset_provenance.origin == "mined"
    key = "the bugs that later commits fixed" if mined else "the defects raised in review"
    controls = {run.name for run in scores.manifest.reviewers if run.is_control}
    own = OracleStanding(
        oracle="later fix" if mined else "human review",
        measures=f"{scores.measure} against {key}.",
        offline=scores.offline,
        rows=[
            StandingRow(
                reviewer=run.reviewer,
                rate=run.f_beta,
                interval=run.intervals["f_beta"],
                count=run.scored,
                is_control=run.reviewer in controls,
            )
            for run in scores.runs
            if run.rank
        ],
    )
    return [own, *oracle_standings(settings)]


def agreements(standings: Sequence[OracleStanding]) -> list[OracleAgreement]:
    rankings = {
        standing.oracle: {
            row.reviewer: row.rate for row in standing.rows if not row.is_control and row.rate is not None
        }
        for standing in standings
    }
    return [
        OracleAgreement(
            oracles=(a, b),
            reviewers=len(rankings[a].keys() & rankings[b].keys()),
            tau=kendall_tau(rankings[a], rankings[b]),
        )
        for a, b in combinations(rankings, 2)
    ]


def oracle_tables(standings: Sequence[OracleStanding]) -> list[Table]:
    if len(standings) < 2:
        return []
    by_oracle = [{row.reviewer: row for row in standing.rows} for standing in standings]
    rows = [
        Row(
            name,
            [_cell(rows.get(name), linked=rows is by_oracle[0]) for rows in by_oracle],
            is_baseline=any(rows[name].is_control for rows in by_oracle if name in rows),
        )
        for name in dict.fromkeys(name for rows in by_oracle for name in rows)
    ]
    headers = [standing.oracle + " (offline)" * standing.offline for standing in standings]
    meanings = " ".join(f"{header}: {one.measures}" for header, one in zip(headers, standings, strict=True))
    pairs = [
        Row(" and ".join(pair.oracles), [Cell(fixed(pair.tau, 2)), Cell(str(pair.reviewers))])
        for pair in agreements(standings)
    ]
    note = (
        "1 is the same order and -1 the reverse. Floors and ceilings are left out. With few reviewers it says little."
    )
    return [
        Table("Under each oracle", headers, rows, f"They measure different things, so there is no average. {meanings}"),
        Table("Agreement of the rankings", ["Kendall's tau", "Reviewers"], pairs, note, first_header="Oracles"),
    ]


def _cell(row: StandingRow | None, *, linked: bool) -> Cell:
    if row is None:
        return Cell("-")
    return rate_cell(row.rate, {"reviewer": row.reviewer} if linked else None, row.interval, f"Out of {row.count}")
