"""Writes a release's files from a workspace, and installs them into another."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic_core import to_json

from mcr.datasets.anonymiser import Anonymiser
from mcr.datasets.card import CARD, card
from mcr.datasets.dataset import Dataset
from mcr.datasets.manifest import Manifest, describe, row_files
from mcr.datasets.versions import MANIFEST, rewritten, version_folder
from mcr.errors import McrError
from mcr.evaluation.oracles.human.stage import score
from mcr.evaluation.releases.archive import (
    DATASET,
    DERIVED,
    INDEX,
    ORACLE_SCORES,
    OUTCOMES,
    PAIR_LABELS,
    REVIEWS,
    Release,
)
from mcr.evaluation.releases.outcomes import ReleasedOracles
from mcr.evaluation.report.stage import PageSettings, report
from mcr.evaluation.runs.privacy import public_identity, public_provenance, public_review, public_verdict
from mcr.evaluation.runs.results import Case, PairLabel, Results
from mcr.evaluation.runs.versions import Identity, JudgeSeries, Run, RunSeries
from mcr.evaluation.scoring.leaderboard import Leaderboard
from mcr.evaluation.scoring.ranking import Ranking
from mcr.evaluation.scoring.settings import ScoringSettings
from mcr.labels.checks.stage import with_known_leaks
from mcr.labels.lives import WholeKey
from mcr.records.base import Record
from mcr.records.hashing import digest
from mcr.records.reviews import Review, Verdict
from mcr.records.tasks import DatasetRow
from mcr.storage.files import copy_text, read_json, read_numbered, read_records, write_json, write_records, write_text
from mcr.storage.workspace import Workspace, folder_name

MOST_REPEATS = 100


class ReleasedReview(Record):
    """It carries no address. That is worked out when it is read, so it can only ever answer its own task."""

    run: int  # This is the run's position in the release's index.
    task_id: str
    repeat: int
    review: Review
    verdicts: tuple[Verdict, ...]  # There is one for each judge.


def write_contents(
    results: Results,
    release: Release,
    others: Mapping[str, Ranking],
    folder: Path,
    without: Set[str] = frozenset(),
    *,
    anonymise: bool = False,
) -> None:
    """The dataset, reviews and verdicts of the release's runs and judges, and the figures and report of those."""
    whole = Dataset(results.dataset.folder, results.dataset.manifest)
    manifest = rewritten(whole, folder / DATASET, without)
    anonymiser = Anonymiser(whole) if anonymise else None
    if anonymiser:
        for path in row_files(folder / DATASET):
            write_records(path, (anonymiser.record(row, row.pr) for row in read_records(path, DatasetRow)))
        manifest = manifest.replace(**dict(describe(row_files(folder / DATASET))))
    removals = tuple(dict.fromkeys([*manifest.removals, *(each.removal for each in release.amendments)]))
    manifest = manifest.replace(provenance=public_provenance(manifest.provenance), removals=removals)
    write_json(folder / DATASET / MANIFEST, manifest)
    write_text(folder / DATASET / CARD, card(Dataset(folder / DATASET, manifest), {}) + "\n")
    kept = manifest.pulls.keys()
    pulls = ((rounds, _reviews(results, release, rounds)) for rounds in results.dataset.pulls_of(kept))
    by_pull = (_anonymised(anonymiser, rounds, reviews) if anonymiser else reviews for rounds, reviews in pulls)
    write_records(folder / REVIEWS, chain.from_iterable(by_pull))
    labels = ((label, row.pr) for row in whole.rows_of(kept) for label in results.pair_labels(row.task_id))
    write_records(folder / PAIR_LABELS, (anonymiser.record(label, pr) if anonymiser else label for label, pr in labels))
    write_json(folder / OUTCOMES, ReleasedOracles.of(others, Dataset(folder / DATASET, manifest)))
    with in_scratch_workspace(release, folder) as scratch:
        score_and_report(release, folder, scratch)
        for name in DERIVED:
            copy_text(scratch.workspace.root / name, folder / name)


def _reviews(results: Results, release: Release, rounds: Sequence[DatasetRow]) -> Iterator[ReleasedReview]:
    for case in map(Case, rounds):
        for place, run in enumerate(release.runs):
            for repeat in range(run.repeats):
                address = results.review_address(run, case, repeat)
                if review := results.stored_review(address) if address else None:
                    verdicts = (results.verdict(judge, case.row.task_id, review) for judge in release.judges)
                    yield ReleasedReview(
                        run=place,
                        task_id=case.row.task_id,
                        repeat=repeat,
                        review=public_review(review),
                        verdicts=tuple(map(public_verdict, verdicts)),
                    )


def _anonymised(
    anonymiser: Anonymiser, rounds: Sequence[DatasetRow], reviews: Iterable[ReleasedReview]
) -> Iterator[ReleasedReview]:
    """A verdict names defects, findings and changes by hashes of their words, so it must follow the new words."""
    pr = rounds[0].pr
    entries = [entry for life in WholeKey(rounds).lives for entry in life.entries]
    hashes = {entry.content_hash: anonymiser.record(entry, pr).content_hash for entry in entries}
    hashes |= {row.change_hash: anonymiser.record(row, pr).change_hash for row in rounds}

    def moved(old: str) -> str:
        return hashes.get(old, old)

    def followed(verdict: Verdict) -> Verdict:
        verdict = verdict.replace(
            judged=tuple(map(moved, verdict.judged)),
            compared=verdict.compared and tuple(map(moved, verdict.compared)),
            matches=tuple(match.replace(defect=moved(match.defect)) for match in verdict.matches),
            links=tuple(link.replace(earlier=moved(link.earlier)) for link in verdict.links),
            rulings=tuple(ruling.replace(change=ruling.change and moved(ruling.change)) for ruling in verdict.rulings),
        )
        return anonymiser.record(verdict, pr)

    for each in reviews:
        review = anonymiser.record(each.review, pr)
        pairs = zip(each.review.findings, review.findings, strict=True)
        hashes |= {old.content_hash: new.content_hash for old, new in pairs}
        yield each.replace(review=review, verdicts=tuple(map(followed, each.verdicts)))


@contextmanager
def in_scratch_workspace(release: Release, folder: Path) -> Iterator[Results]:
    with TemporaryDirectory(prefix="mcr-verify-") as root:
        results = install(release, folder, Workspace(Path(root)))
        with with_known_leaks(results.workspace, results.dataset, release.leaking):
            yield results


def released_rankings(release: Release, folder: Path, dataset: Dataset) -> dict[str, Ranking]:
    """Those of the oracles other than human review."""
    settings = ScoringSettings(**dict(release.settings))
    return read_json(folder / OUTCOMES, ReleasedOracles).rankings(dataset, settings, folder / OUTCOMES)


def score_and_report(release: Release, folder: Path, results: Results) -> None:
    """Writes the derived files into the workspace."""
    judges = tuple(judge.name for judge in release.judges) if len(release.judges) > 1 else ()
    chosen = dict(release.settings) | {"dir": results.workspace.root, "judge": judges}
    others = released_rankings(release, folder, results.dataset)
    report(PageSettings(**chosen), others=others)
    score(ScoringSettings(**chosen))
    boards = {name: Leaderboard.of(ranking) for name, ranking in others.items()}
    write_text(results.workspace.root / ORACLE_SCORES, to_json(boards, indent=2).decode() + "\n")


def install(release: Release, folder: Path, workspace: Workspace, salt: str = "") -> Results:
    """With `salt`, no reviewer that runs there later can be given the release's reviews by a forged fingerprint."""
    if any(not 1 <= run.repeats <= MOST_REPEATS for run in release.runs):
        raise McrError(f"{folder / INDEX}: a run must have from 1 to {MOST_REPEATS} repeats")
    results = Results(workspace, dataset := _install_dataset(folder / DATASET, workspace))
    with with_known_leaks(workspace, dataset, release.leaking):
        rows = iter(map(Case, results.dataset.rows()))
    runs = [_as_stored(run, salt) for run in release.runs]
    judges = [public_identity(judge, is_judge=True) for judge in release.judges]
    _list(results, runs, judges)
    case = next(rows, None)
    for line, each in read_numbered(folder / REVIEWS, ReleasedReview):
        while case and case.row.task_id != each.task_id:
            case = next(rows, None)
        fits = 0 <= each.run < len(runs) and len(each.verdicts) == len(judges) and _places_exist(each)
        if not (case and fits and (address := results.review_address(runs[each.run], case, each.repeat))):
            raise McrError(f"{folder / REVIEWS}:{line}: it fits no task, run or judge of this release")
        results.save_review(address, each.review)
        for judge, verdict in zip(judges, each.verdicts, strict=True):
            if verdict != Verdict():
                results.save_verdict(results.verdict_address(judge, each.task_id, each.review), verdict)
    for label in read_records(folder / PAIR_LABELS, PairLabel):
        results.save_pair_label(label)
    return results


def _places_exist(each: ReleasedReview) -> bool:
    parts = (part for one in each.verdicts for parts in (one.matches, one.links, one.rulings) for part in parts)
    return all(0 <= part.finding < len(each.review.findings) for part in parts)


def _as_stored(run: Run, salt: str) -> Run:
    reviewer = public_identity(run.reviewer)
    if salt:
        reviewer = reviewer.replace(stored_fingerprint=digest(salt, reviewer.fingerprint))
    return run.replace(reviewer=reviewer, served_by=None, names_snapshot=False, part=None)


def _install_dataset(source: Path, workspace: Workspace) -> Dataset:
    manifest, contents = read_json(source / MANIFEST, Manifest), describe(row_files(source))
    if folder_name(manifest.name) != manifest.name or manifest.version < 1:
        raise McrError(f"{source / MANIFEST}: {manifest.label[:200]!r} cannot name a version of a dataset")
    if any(getattr(manifest, name) != value for name, value in contents):
        raise McrError(f"{source / MANIFEST}: it does not describe the rows beside it")
    manifest = manifest.replace(provenance=public_provenance(manifest.provenance))
    target = version_folder(workspace, manifest.name, manifest.version)
    for path in (*row_files(source), source / CARD):
        copy_text(path, target / path.name)
    write_json(target / MANIFEST, manifest)
    return Dataset(target, manifest)


def _list(results: Results, runs: Sequence[Run], judges: Sequence[Identity]) -> None:
    dataset, by_series = results.dataset, defaultdict(list)
    for run in sorted(runs, key=lambda run: (not run.superseded, run.extra)):
        by_series[run.series_name].append(run)
    for name, series in by_series.items():
        listed = RunSeries(runs=series, listed={dataset.manifest.version: series})
        results.workspace.table("runs", RunSeries).put(f"{dataset.name}/{name}", listed)
    for judge in judges:
        results.workspace.table("judges", JudgeSeries).put(
            f"{dataset.name}/{judge.name}", JudgeSeries(versions=[judge])
        )
