"""The report's tables under their headings, for the page and for Markdown."""

from collections.abc import Sequence

from mcr.evaluation.oracles.standings import OracleStanding
from mcr.evaluation.report import breakdowns
from mcr.evaluation.report.oracles import oracle_tables
from mcr.evaluation.scoring import views
from mcr.evaluation.scoring.scores import Scores
from mcr.evaluation.scoring.tables import Cell, Row, Table
from mcr.settings import Settings
from mcr.summary import paragraphs, plain

Sections = dict[str, list[Table]]


def sections(scores: Scores, standings: Sequence[OracleStanding]) -> Sections:
    """Only those that have something to show."""
    multi_round = any(run.tracking.recall.of for run in scores.runs)
    slices = [
        *(views.task_slice(scores, kind) for kind in ("language", "round")),
        *(views.task_slice(scores, kind, states=True) for kind in ("language", "round") if multi_round),
        *(breakdowns.defect_slice(scores, kind) for kind in ("severity", "state", "category")),
    ]
    every = {
        "Leaderboard": [views.leaderboard(scores), views.variants(scores)],
        "Oracles": oracle_tables(standings),
        "Discovery": [views.lifecycle(scores), breakdowns.finds(scores)],
        "States": [breakdowns.confusion(run) for run in scores.runs],
        "Slices": [table for table in slices if len(table.headers) > 1],
        "Noise and cost": [views.noise(scores), views.controls(scores), views.cost(scores)],
        "Agreement": [views.judges(scores), views.repeats(scores)],
        "Method": [views.remarks(scores), _provenance(scores)],
    }
    return {title: shown for title, tables in every.items() if (shown := [table for table in tables if table.rows])}


def _provenance(scores: Scores) -> Table:
    """Settings of models are left out: they can name private servers, and the report is for publishing."""
    manifest, made = scores.manifest, scores.manifest.dataset_provenance
    identities = [("reviewer", run.reviewer) for run in manifest.reviewers] + [
        ("judge", one) for one in manifest.judges
    ]
    rows = [
        (scores.dataset, f"dataset, {made.origin}", made.annotator, None, scores.dataset_hash),
        *((one.name, role, one.model, one.prompt_hash, one.fingerprint) for role, one in identities),
    ]
    defaults = Settings().model_dump(mode="json", include=set(manifest.settings))
    chosen = ", ".join(f"{name} = {value}" for name, value in manifest.settings.items() if value != defaults[name])
    headers = ["Role", "Model", "Prompt hash", "Fingerprint"]
    return Table(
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
