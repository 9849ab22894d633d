"""`mcr mine`: a dataset from the history of a local git repository."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from mcr.datasets.card import write_card
from mcr.datasets.dataset import Dataset
from mcr.datasets.manifest import Provenance
from mcr.datasets.versions import BUILT, MANIFEST, latest, publish
from mcr.errors import McrError
from mcr.labels.corrections.corrections import apply_corrections
from mcr.models.models import Model, resolve_model
from mcr.models.session import Calls
from mcr.prompts import template_hash
from mcr.records.tasks import DatasetRow
from mcr.settings import Settings
from mcr.settings.mining import FixSettings, MiningSettings
from mcr.sources.mining.annotators import STAGE, TEMPLATE, annotate
from mcr.sources.mining.controls import choose_controls
from mcr.sources.mining.history import History
from mcr.sources.mining.outcomes import KEPT, OUTCOMES, UNJUDGED, Candidate, Judged, MineSummary
from mcr.sources.mining.pairs import Fix, find_fixes
from mcr.sources.mining.sources import Sources
from mcr.sources.mining.tasks import commit_row, fix_diffs
from mcr.storage.files import write_json, write_records
from mcr.storage.workspace import folder_name

ORIGIN = "mined"
_SHAPING = {*FixSettings.model_fields, *MiningSettings.model_fields, "max_lines", "seed", "since"}

log = logging.getLogger(__name__)


def mine(settings: Settings, path: Path, calls: Calls) -> MineSummary:
    if not settings.annotator:
        raise McrError("choose who checks the bugs: --model openai/NAME, or --model offline for rules alone")
    model = None if settings.annotator == "offline" else resolve_model(settings, "annotator", settings.annotator)
    history = History(path)
    name = _dataset_name(settings, history.root)
    sources = Sources(history, settings.skip_path)
    fixes = find_fixes(history, sources, settings)
    judged = annotate(history, [pair for fix in fixes for pair in fix.pairs], settings, model, calls)
    bugs = defaultdict(list)
    for result in judged:
        if result.outcome == KEPT:
            bugs[result.pair.commit.sha].append(result)
    controls = choose_controls(history, sources, settings, fixes, judged)
    candidates = list(_candidates(fixes, judged))
    counts = Counter(candidate.outcome for candidate in candidates)
    funnel = {outcome: counts[outcome] for outcome in OUTCOMES if counts[outcome] or outcome == KEPT}
    summary = MineSummary(
        repository=history.root,
        annotator=settings.annotator,
        commits=len(history.commits),
        fixes=len(fixes),
        candidates=len(candidates),
        funnel=funnel,
        defects=funnel[KEPT],
        tasks=len(bugs) + len(controls),
        controls=len(controls),
        unjudged=counts[UNJUDGED],
        first_error=next((result.detail for result in judged if result.outcome == UNJUDGED), None),
        spend=calls.spend(STAGE) if model else None,
    )
    candidates_file = settings.dir / ORIGIN / name / "candidates.jsonl"
    write_records(candidates_file, candidates)
    if not bugs:
        return summary.replace(candidates_file=candidates_file)
    rows = apply_corrections(settings.workspace, name, _rows(name, history, sources, bugs, controls))
    provenance = _provenance(settings, model, history, funnel)
    dataset = publish(settings.workspace, name, rows, provenance, draft=bool(summary.unjudged))
    _remember_place(dataset, history.root)
    write_card(settings.workspace, dataset)
    return summary.replace(dataset=dataset.label, candidates_file=candidates_file)


def _dataset_name(settings: Settings, root: Path) -> str:
    """Checked before any call is paid for."""
    name = settings.dataset or folder_name(root.name.removesuffix(".git"))
    if folder_name(name) != name:
        raise McrError(f"{name!r} cannot name a dataset; give --dataset letters, digits, '.', '-' and '_'")
    last = latest(settings.workspace, name)
    if name == BUILT or (last and last.manifest.provenance.origin != ORIGIN):
        raise McrError(f"the name {name!r} belongs to a dataset that was not mined; choose another with --dataset")
    if last and (earlier := last.manifest.provenance.details.get("repository")) != str(root):
        log.warning("%s was mined from %s. To keep two repositories apart, give --dataset.", last.label, earlier)
    return name


def _remember_place(dataset: Dataset, root: Path) -> None:
    """A repository that has moved gives the same rows, and so the old version with its old manifest."""
    made = dataset.manifest.provenance
    if made.details.get("repository") != str(root):
        moved = made.replace(details=made.details | {"repository": str(root)})
        write_json(dataset.folder / MANIFEST, dataset.manifest.replace(provenance=moved))


def _candidates(fixes: list[Fix], judged: list[Judged]) -> Iterator[Candidate]:
    results = iter(judged)
    for fix in fixes:
        candidate = Candidate(fix_sha=fix.commit.sha, fix_title=fix.commit.subject, outcome=fix.why_no_pair)
        if not fix.pairs:
            yield candidate
        for pair, outcome, detail, _ in islice(results, len(fix.pairs)):
            yield candidate.replace(
                head_sha=pair.commit.sha, location=str(pair.location), outcome=outcome, detail=detail
            )


def _rows(
    name: str, history: History, sources: Sources, bugs: dict[str, list[Judged]], controls: set[str]
) -> Iterator[DatasetRow]:
    """In the order of their shas, which mixes the controls in."""
    shas = sorted({*bugs, *controls})
    fixes = fix_diffs(history, [result.pair for sha in shas for result in bugs.get(sha, ())])
    for sha, diff, code in sources.read(shas):
        yield commit_row(name, history.commits[sha], diff, code, [(bug, next(fixes)) for bug in bugs.get(sha, ())])


def _provenance(settings: Settings, model: Model | None, history: History, funnel: dict[str, int]) -> Provenance:
    shaping = settings.model_dump(mode="json", include=_SHAPING)
    return Provenance(
        origin=ORIGIN,
        annotator=settings.annotator,
        prompt_hashes={TEMPLATE: template_hash(TEMPLATE)} if model else {},
        settings=shaping | (model.shaping if model else {}),
        details={"repository": str(history.root), "head": history.head, "funnel": funnel},
    )
