"""Each reviewer under every oracle, side by side. They measure different things, so they are never averaged."""

from collections.abc import Sequence
from itertools import combinations

from mcr.evaluation.scoring.ranking import Ranking, kendall_tau
from mcr.evaluation.scoring.samples import Sample
from mcr.evaluation.scoring.tables import Cell, FigureTable, Row, fixed, rate_cell
from mcr.records.base import Record


class OracleAgreement(Record):
    oracles: tuple[str, str]
    reviewers: int  # Both oracles rank this many reviewers.
    tau: float | None


def agreements(standings: Sequence[Ranking]) -> list[OracleAgreement]:
    rankings = {ranking.table.oracle: ranking.contenders() for ranking in standings}
    return [
        OracleAgreement(
            oracles=(a, b),
            reviewers=len(rankings[a].keys() & rankings[b].keys()),
            tau=kendall_tau(rankings[a], rankings[b]),
        )
        for a, b in combinations(rankings, 2)
    ]


def oracle_tables(standings: Sequence[Ranking]) -> list[FigureTable]:
    if len(standings) < 2:
        return []
    by_oracle = [{sample.name: sample for sample in (*one.samples, *one.references)} for one in standings]
    rows = [
        Row(
            name,
            [_cell(samples.get(name), ranking) for samples, ranking in zip(by_oracle, standings, strict=True)],
            is_baseline=any(samples[name].run.is_control for samples in by_oracle if name in samples),
        )
        for name in dict.fromkeys(sample.name for one in standings for sample in (*one.ranked, *one.references))
    ]
    headers = [one.table.oracle + " (offline)" * one.table.offline for one in standings]
    meanings = " ".join(f"{header}: {one.table.meaning}" for header, one in zip(headers, standings, strict=True))
    pairs = [
        Row(" and ".join(pair.oracles), [Cell(fixed(pair.tau, 2)), Cell(str(pair.reviewers))])
        for pair in agreements(standings)
    ]
    note = (
        "1 is the same order and -1 the reverse. Floors and ceilings are left out. With few reviewers it says little."
    )
    return [
        FigureTable(
            "Under each oracle", headers, rows, f"They measure different things, so there is no average. {meanings}"
        ),
        FigureTable("Agreement of the rankings", ["Kendall's tau", "Reviewers"], pairs, note, first_header="Oracles"),
    ]


def _cell(sample: Sample | None, ranking: Ranking) -> Cell:
    if sample is None or not (sample in ranking.ranked or sample in ranking.references):
        return Cell("-")
    share = sample.share(ranking.table.headline)
    return rate_cell(share.rate, None, share.interval, f"{len(sample.tasks)} tasks")
