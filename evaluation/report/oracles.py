"""Each reviewer under every oracle, side by side. They measure different things, so they are never averaged."""

from collections.abc import Sequence
from itertools import combinations

from mcr import registry
from mcr.evaluation.oracles import load_oracle, outcomes_of
from mcr.evaluation.scoring.leaderboard import Leaderboard
from mcr.evaluation.scoring.ranking import Ranking, kendall_tau
from mcr.evaluation.scoring.samples import Sample
from mcr.evaluation.scoring.settings import ScoringSettings
from mcr.evaluation.scoring.tables import Cell, FigureTable, Row, fixed, rate_cell
from mcr.records.base import Record


class OracleAgreement(Record):
    oracles: tuple[str, str]
    reviewers: int  # ranked by both
    tau: float | None


def other_rankings(settings: ScoringSettings, chosen: str) -> list[Ranking]:
    """Of each oracle with stored results, but for human review. `--judge` is the judge of the chosen oracle."""
    tables = (
        outcomes_of(name, settings) if name == chosen else load_oracle(name).outcomes(settings.replace(judge=()))
        for name in registry.names("oracle")
        if name != "human"
    )
    return [Ranking(table) for table in tables if table and any(run.scored for run in table.runs)]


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
    """The first is the one whose tasks the page lists. Each of the others also gets its own tables."""
    if len(standings) < 2:
        return []
    by_oracle = [{sample.name: sample for sample in (*one.samples, *one.references)} for one in standings]
    rows = [
        Row(
            name,
            [
                _cell(samples.get(name), ranking, linked=ranking is standings[0])
                for samples, ranking in zip(by_oracle, standings, strict=True)
            ],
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
        *(table for ranking in standings[1:] for table in Leaderboard.of(ranking).tables()),
    ]


def _cell(sample: Sample | None, ranking: Ranking, *, linked: bool) -> Cell:
    if sample is None or not (sample in ranking.ranked or sample in ranking.references):
        return Cell("-")
    share = sample.share(ranking.table.headline)
    return rate_cell(
        share.rate, {"reviewer": sample.name} if linked else None, share.interval, f"{len(sample.tasks)} tasks"
    )
