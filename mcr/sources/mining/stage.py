"""`mcr mine`: a dataset from the histories of local git repositories."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from mcr.datasets.dataset import Dataset
from mcr.datasets.manifest import Provenance
from mcr.datasets.removals import Removals, commit_mark
from mcr.datasets.versions import BUILT, MANIFEST, latest
from mcr.errors import McrError
from mcr.labels.corrections.corrections import publish_corrected
from mcr.labels.store import chosen_model, prompts_used
from mcr.models.models import Model, resolve_model
from mcr.models.session import Calls
from mcr.records.tasks import DatasetRow
from mcr.settings.mining import FixSettings, MiningSettings
from mcr.sources.mining.annotators import OFFLINE, STAGE, MineSettings, PairAnnotator
from mcr.sources.mining.controls import choose_controls
from mcr.sources.mining.format_1 import adopt_labels
from mcr.sources.mining.history import GitHistory
from mcr.sources.mining.outcomes import DUPLICATE, KEPT, FixCandidate, Judged, MinedCounts, MineSummary, in_funnel_order
from mcr.sources.mining.pairs import Fix, find_fixes
from mcr.sources.mining.repositories import MinedRepository, MinedSoFar, own_name
from mcr.sources.mining.sources import Sources
from mcr.sources.mining.tasks import commit_row, fix_diffs
from mcr.storage.files import write_json, write_records
from mcr.storage.workspace import Workspace, folder_name

ORIGIN = "mined"
_RECORDED = {*FixSettings.model_fields, *MiningSettings.model_fields, "max_lines", "seed", "since"}


class _RepositoryResult(NamedTuple):
    """What one repository gave."""

    counts: MinedCounts
    record: MinedRepository
    rows: Iterator[DatasetRow]
    first_error: str | None


def mine(settings: MineSettings, paths: Sequence[Path], calls: Calls) -> MineSummary:
    """All the repositories make one new version. Each is opened before any call is paid for."""
    if not settings.annotator:
        raise McrError("choose who checks the bugs: --model PROVIDER/NAME, or --model offline for rules alone")
    model = None if settings.annotator == OFFLINE else resolve_model(settings, "annotator", settings.annotator)
    histories = list({history.root: history for history in map(GitHistory, paths)}.values())
    name = settings.dataset or (own_name(histories[0].root) if len(histories) == 1 else ORIGIN)
    with settings.workspace.lock(f"mining into {folder_name(name)}"):
        return _mine(settings, histories, name, model, calls)


def _mine(
    settings: MineSettings, histories: list[GitHistory], name: str, model: Model | None, calls: Calls
) -> MineSummary:
    workspace, last = settings.workspace, _last_version(settings.workspace, name)
    adopt_labels(
        workspace, _candidates_file(settings, name, name), last, chosen_model(model.reply_settings) if model else None
    )
    so_far, annotator = MinedSoFar(name, last, histories), PairAnnotator(settings, model, calls)
    names = [*so_far.histories, *(own_name(history.root) for history in histories)]
    if removed := next(filter(Removals(workspace).has_repository, names), None):
        raise McrError(f"{removed} was removed from {workspace.root} for good; leave it out")
    harvests = {
        repo: _harvest(settings, so_far, repo, annotator, _candidates_file(settings, name, repo))
        for repo in so_far.histories
    }
    summary = _summary(settings, harvests).replace(spend=calls.spend(STAGE) if model else None)
    if not summary.unjudged:
        annotator.finish()
    if not (fruitful := {repo: each for repo, each in harvests.items() if each.counts.defects}):
        return summary
    repositories = so_far.repositories | {repo: each.record for repo, each in fruitful.items()}
    rows = so_far.merged({repo: each.rows for repo, each in fruitful.items()})
    draft = bool(summary.unjudged) or not all(each.finished for each in repositories.values())
    made = _provenance(settings, model, repositories)
    dataset = publish_corrected(workspace, name, rows, made, draft=draft)
    _remember_places(dataset, made)
    return summary.replace(dataset=dataset.label, repositories=len(repositories))


def _candidates_file(settings: MineSettings, dataset_name: str, repo: str) -> Path:
    return settings.dir / ORIGIN / dataset_name / ("" if repo == dataset_name else repo) / "candidates.jsonl"


def _harvest(
    settings: MineSettings, so_far: MinedSoFar, repo: str, annotator: PairAnnotator, candidates_file: Path
) -> _RepositoryResult:
    history, taken = so_far.histories[repo], so_far.taken_from(repo)
    sources = Sources(history, settings.skip_path)
    fixes, removals = find_fixes(history, sources, settings), Removals(settings.workspace)
    for fix in fixes:
        fix.pairs = [pair for pair in fix.pairs if not removals.has(commit_mark(pair.commit.sha))]
    labelled = annotator.annotate(history, [pair for fix in fixes for pair in fix.pairs])
    judged = [
        Judged(each.pair, DUPLICATE) if each.outcome == KEPT and each.pair.commit.sha in taken else each
        for each in labelled.judged
    ]
    bugs = defaultdict(list)
    for result in judged:
        if result.outcome == KEPT:
            bugs[result.pair.commit.sha].append(result)
    controls = choose_controls(history, sources, settings, fixes, judged) - taken
    if bugs:
        so_far.replace_commits(repo, {*bugs, *controls})
    candidates = [each.replace(annotator=settings.annotator) for each in _candidates(fixes, judged)]
    write_records(candidates_file, candidates)
    funnel = in_funnel_order([Counter(candidate.outcome for candidate in candidates)])
    counts = MinedCounts(
        repository=history.root,
        commits=len(history.commits),
        fixes=len(fixes),
        candidates=len(candidates),
        funnel=funnel,
        defects=funnel[KEPT],
        tasks=len(bugs) + len(controls),
        controls=len(controls),
        unjudged=len(labelled.unanswered),
        candidates_file=candidates_file,
    )
    record = MinedRepository(
        repository=str(history.root),
        head=history.head,
        funnel=funnel,
        annotator=settings.annotator or OFFLINE,
        prompt_hashes=labelled.prompt_hashes,
        finished=not labelled.unanswered,
    )
    first_error = next((result.detail for result in labelled.unanswered), None)
    return _RepositoryResult(counts, record, _rows(repo, history, sources, bugs, controls), first_error)


def _summary(settings: MineSettings, harvests: dict[str, _RepositoryResult]) -> MineSummary:
    counts = [each.counts for each in harvests.values()]
    totals = {name: sum(getattr(each, name) for each in counts) for name, value in counts[0] if isinstance(value, int)}
    return MineSummary(
        **dict(counts[0]) | totals | {"funnel": in_funnel_order(each.funnel for each in counts)},
        annotator=settings.annotator or OFFLINE,
        by_repository={repo: each.counts for repo, each in harvests.items()},
        first_error=next((each.first_error for each in harvests.values() if each.first_error), None),
    )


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
    name: str, history: GitHistory, sources: Sources, bugs: dict[str, list[Judged]], controls: set[str]
) -> Iterator[DatasetRow]:
    """Rows come in the order of their shas, which mixes the controls in."""
    shas = sorted({*bugs, *controls})
    fixes = fix_diffs(history, [result.pair for sha in shas for result in bugs.get(sha, ())])
    for sha, diff, code in sources.read(shas):
        yield commit_row(name, history.commits[sha], diff, code, [(bug, next(fixes)) for bug in bugs.get(sha, ())])


def _provenance(settings: MineSettings, model: Model | None, repositories: dict[str, MinedRepository]) -> Provenance:
    mined = list(repositories.values())
    return Provenance(
        origin=ORIGIN,
        annotator=", ".join(sorted({each.annotator for each in mined})),
        prompt_hashes=prompts_used(each.prompt_hashes for each in mined),
        settings=settings.model_dump(mode="json", include=_RECORDED) | (model.reply_settings if model else {}),
        details={
            "repository": mined[0].repository,
            "head": mined[0].head,
            "funnel": in_funnel_order(each.funnel for each in mined),
            "repositories": {repo: each.model_dump() for repo, each in repositories.items()},
        },
    )
