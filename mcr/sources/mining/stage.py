"""`mcr mine`: a dataset from the history of a local git repository."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from mcr.datasets.dataset import Dataset
from mcr.datasets.manifest import Provenance
from mcr.datasets.versions import BUILT, MANIFEST, latest
from mcr.errors import McrError
from mcr.labels.corrections.corrections import publish_corrected
from mcr.labels.store import chosen_model, prompts_used
from mcr.models.models import Model, resolve_model
from mcr.models.session import Calls
from mcr.records.tasks import DatasetRow
from mcr.settings.mining import FixSettings, MiningSettings
from mcr.sources.mining.annotators import OFFLINE, STAGE, MineSettings, annotate
from mcr.sources.mining.controls import choose_controls
from mcr.sources.mining.format_1 import adopt_labels
from mcr.sources.mining.history import History
from mcr.sources.mining.outcomes import DUPLICATE, KEPT, OUTCOMES, FixCandidate, Judged, MineSummary
from mcr.sources.mining.pairs import Fix, find_fixes
from mcr.sources.mining.repositories import MinedRepository, MinedSoFar, own_name
from mcr.sources.mining.sources import Sources
from mcr.sources.mining.tasks import commit_row, fix_diffs
from mcr.storage.files import write_json, write_records
from mcr.storage.workspace import Workspace, folder_name

ORIGIN = "mined"
_RECORDED = {*FixSettings.model_fields, *MiningSettings.model_fields, "max_lines", "seed", "since"}


def mine(settings: MineSettings, path: Path, calls: Calls) -> MineSummary:
    if not settings.annotator:
        raise McrError("choose who checks the bugs: --model PROVIDER/NAME, or --model offline for rules alone")
    model = None if settings.annotator == OFFLINE else resolve_model(settings, "annotator", settings.annotator)
    history = History(path)
    name = settings.dataset or own_name(history.root)
    with settings.workspace.lock(f"mining into {folder_name(name)}"):
        return _mine(settings, history, name, model, calls)


def _mine(settings: MineSettings, history: History, name: str, model: Model | None, calls: Calls) -> MineSummary:
    workspace, annotator = settings.workspace, settings.annotator or OFFLINE
    last = _last_version(workspace, name)
    so_far, candidates_file = MinedSoFar(name, last, history), settings.dir / ORIGIN / name / "candidates.jsonl"
    adopt_labels(workspace, candidates_file, last, chosen_model(model.reply_settings) if model else None)
    sources = Sources(history, settings.skip_path)
    fixes = find_fixes(history, sources, settings)
    labelled = annotate(history, [pair for fix in fixes for pair in fix.pairs], settings, model, calls)
    judged = [
        Judged(each.pair, DUPLICATE) if each.outcome == KEPT and each.pair.commit.sha in so_far.taken else each
        for each in labelled.judged
    ]
    bugs = defaultdict(list)
    for result in judged:
        if result.outcome == KEPT:
            bugs[result.pair.commit.sha].append(result)
    controls = choose_controls(history, sources, settings, fixes, judged) - so_far.taken
    candidates = [each.replace(annotator=annotator) for each in _candidates(fixes, judged)]
    counts = Counter(candidate.outcome for candidate in candidates)
    funnel = {outcome: counts[outcome] for outcome in OUTCOMES if counts[outcome] or outcome == KEPT}
    summary = MineSummary(
        repository=history.root,
        annotator=annotator,
        commits=len(history.commits),
        fixes=len(fixes),
        candidates=len(candidates),
        funnel=funnel,
        defects=funnel[KEPT],
        tasks=len(bugs) + len(controls),
        controls=len(controls),
        unjudged=len(labelled.unanswered),
        first_error=next((result.detail for result in labelled.unanswered), None),
        spend=calls.spend(STAGE) if model else None,
    )
    if so_far.repo != name:
        candidates_file = candidates_file.parent / so_far.repo / candidates_file.name
    write_records(candidates_file, candidates)
    if not bugs:
        return summary.replace(candidates_file=candidates_file)
    repositories = so_far.repositories | {
        so_far.repo: MinedRepository(
            repository=str(history.root),
            head=history.head,
            funnel=funnel,
            annotator=annotator,
            prompt_hashes=labelled.prompt_hashes,
            finished=not labelled.unanswered,
        )
    }
    rows = so_far.merged(_rows(so_far.repo, history, sources, bugs, controls))
    made, draft = _provenance(settings, model, repositories), not all(each.finished for each in repositories.values())
    dataset = publish_corrected(workspace, name, rows, made, draft=draft)
    _remember_places(dataset, made)
    return summary.replace(dataset=dataset.label, candidates_file=candidates_file, repositories=len(repositories))


def _last_version(workspace: Workspace, name: str) -> Dataset | None:
    """The name is checked before any call is paid for."""
    if folder_name(name) != name:
        raise McrError(f"{name!r} cannot name a dataset; give --dataset letters, digits, '.', '-' and '_'")
    last = latest(workspace, name)
    if name == BUILT or (last and last.manifest.provenance.origin != ORIGIN):
        raise McrError(f"the name {name!r} belongs to a dataset that was not mined; choose another with --dataset")
    return last


def _remember_places(dataset: Dataset, now: Provenance) -> None:
    """A repository that has moved gives the same rows, and so the old version with its old manifest."""
    made = dataset.manifest.provenance
    if [*made.places.values()] != [*now.places.values()]:
        moved = made.replace(
            details=made.details | {name: now.details[name] for name in ("repository", "repositories")}
        )
        write_json(dataset.folder / MANIFEST, dataset.manifest.replace(provenance=moved))


def _candidates(fixes: list[Fix], judged: list[Judged]) -> Iterator[FixCandidate]:
    results = iter(judged)
    for fix in fixes:
        candidate = FixCandidate(fix_sha=fix.commit.sha, fix_title=fix.commit.subject, outcome=fix.why_no_pair)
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


def _provenance(settings: MineSettings, model: Model | None, repositories: dict[str, MinedRepository]) -> Provenance:
    mined = list(repositories.values())
    funnel = {outcome: sum(each.funnel.get(outcome, 0) for each in mined) for outcome in OUTCOMES}
    return Provenance(
        origin=ORIGIN,
        annotator=", ".join(sorted({each.annotator for each in mined})),
        prompt_hashes=prompts_used(each.prompt_hashes for each in mined),
        settings=settings.model_dump(mode="json", include=_RECORDED) | (model.reply_settings if model else {}),
        details={
            "repository": mined[0].repository,
            "head": mined[0].head,
            "funnel": {outcome: count for outcome, count in funnel.items() if count or outcome == KEPT},
            "repositories": {repo: each.model_dump() for repo, each in repositories.items()},
        },
    )
