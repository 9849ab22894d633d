"""The tables that are too large for a terminal."""

from collections import Counter

from mcr.evaluation.scoring.lifecycle import MISSED
from mcr.evaluation.scoring.runs import RunScore
from mcr.evaluation.scoring.samples import Share
from mcr.evaluation.scoring.scores import Scores
from mcr.evaluation.scoring.slices import in_order
from mcr.evaluation.scoring.tables import (
    Cell,
    Row,
    Table,
    count_cell,
    share_cell,
    whole,
)
from mcr.evaluation.scoring.views import Link, link_to, run_rows
from mcr.records.labels import Category, State


def defect_slice(scores: Scores, kind: str) -> Table:
    """`kind` is severity, category or state."""
    sizes: Counter[str] = Counter()
    for run in scores.runs:
        sizes |= {label: share.of for label, share in getattr(run.slices, kind).items()}
    labels = in_order(sizes)

    def cells(run: RunScore, link: Link) -> list[Cell]:
        shares = getattr(run.slices, kind)
        return [share_cell(shares.get(label, Share()), link(**{kind: label})) for label in labels]

    names = {category.value: f"{category} {category.name.replace('_', ' ').lower()}" for category in Category}
    headers = [f"{names.get(label, label)} ({whole(sizes[label])})" for label in labels]
    rows = run_rows(scores, cells, with_parrot=True) if labels else []
    return Table(f"Recall by {kind}", headers, rows, "Defects are in brackets, counted in each of their rounds.")


def confusion(run: RunScore) -> Table:
    matrix, link = run.tracking.confusion, link_to(run)
    answers = [state for state in State if state != State.NOT_PRESENT or any(state in row for row in matrix.values())]
    rows = [
        Row(
            truth,
            [
                Cell(whole(count), link(state=truth, answer=answer) if count else None, count / sum(row.values()))
                for answer in (*answers, MISSED)
                for count in [row.get(answer, 0)]
            ],
        )
        for truth, row in matrix.items()
        if run.tracking.recall.of
    ]
    return Table(f"States given by {run.reviewer}", [*answers, MISSED], rows, first_header="Truth")


def finds(scores: Scores) -> Table:
    if not (overlap := scores.overlap):
        return Table("Together and alone", [], [])
    free = [run.reviewer for run in scores.runs if run.cost.free]
    rows = []
    for one in overlap.reviewers:
        team = next(pair for pair in overlap.pairs if one.reviewer in pair.reviewers)
        where = {"reviewer": one.reviewer, "scope": "counted", "state": State.NEW}
        cells = [
            count_cell(one.found, where | {"answer": "found"}),
            count_cell(one.alone, where | {"answer": "found alone"}),
            Cell(next(name for name in team.reviewers if name != one.reviewer)),
            count_cell(team.either),
        ]
        rows.append(Row(one.reviewer, cells + [count_cell(one.beyond_free)] * (overlap.for_free is not None)))
    headers = ["New defects found", "Found by it alone", "Best partner", "Found by the two"]
    note = f"Of {overlap.defects} new defects, any reviewer found {overlap.by_any} and all found {overlap.by_all}."
    if overlap.for_free is not None:
        headers.append("Not found for free")
        note += f" {overlap.for_free} were found for free, by reviewers that report no model cost: {', '.join(free)}."
    return Table("Together and alone", headers, rows, note, wordy=["Best partner"])
