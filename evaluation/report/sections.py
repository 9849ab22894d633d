"""The report's tables under their headings, with those that are too large for a terminal."""

from collections.abc import Sequence

from mcr.display.summary import paragraphs, plain
from mcr.evaluation.oracles.human import views
from mcr.evaluation.oracles.human.grading import MISSED
from mcr.evaluation.oracles.human.scores import RunScore, Scores
from mcr.evaluation.report.oracles import oracle_tables
from mcr.evaluation.scoring.ranking import Ranking
from mcr.evaluation.scoring.settings import ScoringSettings
from mcr.evaluation.scoring.tables import Cell, FigureTable, Row, count_cell, whole
from mcr.records.labels import State

Sections = dict[str, list[FigureTable]]


def sections(scores: Scores, standings: Sequence[Ranking]) -> Sections:
    """Only those that have something to show."""
    multi_round = any(run.tracking.recall.of for run in scores.runs)
    slices = [
        *(views.by_slice(scores, kind) for kind in ("language", "round")),
        *(views.by_slice(scores, kind, states=True) for kind in ("language", "round") if multi_round),
        *(views.by_slice(scores, kind) for kind in ("severity", "state", "category")),
    ]
    every = {
        "Leaderboard": [*views.leaderboards(scores), views.habits(scores), views.variants(scores)],
        "Oracles": oracle_tables(standings),
        "Discovery": [views.lifecycle(scores), _finds(scores)],
        "States": [_confusion(run) for run in scores.runs],
        "Slices": slices,
        "Noise and cost": [views.noise(scores), views.controls(scores), views.cost(scores)],
        "Agreement": [views.judges(scores), views.repeats(scores)],
        "Method": [views.remarks(scores), _provenance(scores)],
    }
    return {title: shown for title, tables in every.items() if (shown := [table for table in tables if table.rows])}


def _provenance(scores: Scores) -> FigureTable:
    """Settings of models are left out: they can name private servers, and the report is for publishing."""
    manifest, made = scores.manifest, scores.manifest.dataset_provenance
    identities = [("reviewer", run.reviewer) for run in manifest.reviewers]
    identities += [("judge", judge) for judge in manifest.judges]
    rows = [
        (scores.dataset, f"dataset, {made.origin}", made.annotator, None, scores.dataset_hash),
        *((one.name, role, one.model, one.prompt_hash, one.fingerprint) for role, one in identities),
    ]
    defaults = ScoringSettings().model_dump(mode="json", include=set(manifest.settings))
    chosen = ", ".join(f"{name} = {value}" for name, value in manifest.settings.items() if value != defaults[name])
    headers = ["Role", "Model", "Prompt hash", "Fingerprint"]
    return FigureTable(
        "Provenance",
        headers,
        [Row(name, [Cell(text or "-") for text in texts]) for name, *texts in rows],
        f"Scored by mcr {manifest.tool_version}, with {chosen or 'the default settings'}.",
        first_header="Name",
        wordy=headers,
    )


def as_markdown(scores: Scores, parts: Sections) -> str:
    caveats = "\n".join(f"- {plain(caveat)}" for caveat in scores.caveats)
    tables = (table.markdown() for tables in parts.values() for table in tables)
    return paragraphs("# Code review scores", plain(scores.heading), caveats, *tables) + "\n"


def _confusion(run: RunScore) -> FigureTable:
    matrix, link = run.tracking.confusion, views.link_to(run)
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
    return FigureTable(f"States given by {run.reviewer}", [*answers, MISSED], rows, first_header="Truth")


def _finds(scores: Scores) -> FigureTable:
    if not (overlap := scores.overlap):
        return FigureTable("Together and alone", [], [])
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
        note += f" {overlap.for_free} were found for free, by reviewers that cost nothing: {', '.join(free)}."
    return FigureTable("Together and alone", headers, rows, note, wordy=["Best partner"])
