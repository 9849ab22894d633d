"""Making a release, verifying one, and taking one into a workspace."""

import math
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from datetime import date
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import RootModel

from mcr import __version__
from mcr.datasets.dataset import with_cases_among
from mcr.datasets.manifest import Manifest, file_hash, today
from mcr.datasets.removals import Removal, Removals
from mcr.datasets.versions import MANIFEST, dataset_names
from mcr.display.commands import suggested
from mcr.display.summary import CHECK_FAILED, Summary, paragraphs, plain, table
from mcr.errors import McrError
from mcr.evaluation.releases import archive
from mcr.evaluation.releases.archive import (
    DATASET,
    DERIVED,
    ORACLE_SCORES,
    REPORT,
    SCORES,
    Amendment,
    Release,
    installation_hash,
    release_hash,
    unpacked,
)
from mcr.evaluation.releases.contents import (
    in_scratch_workspace,
    install,
    released_rankings,
    score_and_report,
    write_contents,
)
from mcr.evaluation.report.results import HUMAN, other_rankings
from mcr.evaluation.reviewers import run_name
from mcr.evaluation.runs.privacy import public_identity
from mcr.evaluation.runs.results import Results, Run
from mcr.evaluation.runs.snapshots import with_served_models
from mcr.evaluation.scoring.settings import ScoringSettings
from mcr.evaluation.scoring.tables import fixed
from mcr.records.base import Record
from mcr.settings.judging import JudgeSettings
from mcr.settings.reviewing import ReviewSettings
from mcr.settings.scoring import ScoreSettings
from mcr.settings.workspace import DatasetSettings, WorkspaceSettings
from mcr.storage.files import atomic_write, copy_text, read_json
from mcr.storage.workspace import Workspace

# A later mcr may word these otherwise.
_WORDING = {
    "opening",
    "caveats",
    "unranked",
    "manifest",
    "unscored_reasons",
    "errors",
}
_NAMES = ("reviewer", "judge")  # These may hold spaces, and yet are no sentences.
_CHOICES = {"settings", "runs", "judges"}
_MOST_PROBLEMS = 10


class ReleaseSettings(DatasetSettings, ReviewSettings, JudgeSettings, ScoreSettings):
    pass


class _RunFigures(Record):
    reviewer: str
    rank: int | None
    ranked_on: float | None
    unscored: int


class _Frozen(Record):
    """The little of `scores.json` that a summary shows."""

    dataset: str
    ranked_by: str
    runs: tuple[_RunFigures, ...]

    def figures(self) -> dict[str, float | None]:
        return {run.reviewer: run.ranked_on for run in self.runs}


class ReleaseSummary(Summary):
    release: str
    file: Path
    hash: str
    date: date
    dataset: str
    judges: tuple[str, ...]
    ranked_by: str
    ranks: dict[str, int | None]
    figures: dict[str, float | None]  # These are of the measure that ranks.
    unscored: int
    oracles: tuple[str, ...]  # These are the oracles that it holds beside human review.
    removals: tuple[Amendment, ...]
    next_step: str | None = None

    @classmethod
    def of(cls, release: Release, folder: Path, file: Path) -> "ReleaseSummary":
        frozen = read_json(folder / SCORES, _Frozen)
        return cls(
            release=release.name,
            file=file,
            hash=release_hash(folder),
            date=release.date,
            dataset=frozen.dataset,
            judges=[judge.name for judge in release.judges],
            ranked_by=frozen.ranked_by,
            ranks={run.reviewer: run.rank for run in frozen.runs},
            figures=frozen.figures(),
            unscored=sum(run.unscored for run in frozen.runs),
            oracles=list(read_json(folder / ORACLE_SCORES, RootModel[dict[str, Any]]).root),
            removals=release.amendments,
        )

    def markdown(self) -> str:
        judged = f", judged by {', '.join(self.judges)}" if self.judges else ""
        rows = [(name, self.ranks[name], fixed(figure)) for name, figure in self.figures.items()]
        return paragraphs(
            plain(f"Release {self.release} of {self.date} is {self.file}: {self.dataset}{judged}."),
            table(["Reviewer", "Rank", f"F-score ({plain(self.ranked_by)})"], rows),
            plain(f"It also holds the figures of these oracles: {', '.join(self.oracles)}.") if self.oracles else None,
            f"Tasks that were unscored when it was made: {self.unscored}." if self.unscored else None,
            *(
                plain(
                    f"The removal {each.removal} of {each.date} took {each.pull_requests} of its pull requests out. "
                    f"Until then its hash was {each.earlier_hash}, and its figures were: "
                    + ", ".join(f"{name} {fixed(figure)}" for name, figure in each.earlier_figures.items())
                    + "."
                )
                for each in self.removals
            ),
            f"Cite it by its hash: {self.hash}",
            self.next_step and plain(self.next_step),
        )


def make_release(settings: ReleaseSettings, name: str, *, anonymise: bool = False) -> ReleaseSummary:
    if not re.fullmatch(archive.NAME, name):
        raise McrError(f"{name!r} cannot name a release; use up to 80 letters, digits, '.', '-' and '_'")
    results, path = Results.open(settings), archive.release_file(settings.workspace, name)
    if results.dataset.manifest.draft:
        raise McrError(f"{results.dataset.label} is a draft; finish the command that made it, and then release it")
    runs = results.chosen_runs(map(run_name, settings.reviewer))
    judges = with_served_models(results, results.chosen_judges(settings.judge, runs))
    if len(judges) == 1:  # An earlier version is the only one here, so it takes the name that a colleague can give.
        judges = [judges[0].replace(name=judges[0].name.removesuffix(f"@{judges[0].version}"))]
    release = Release(
        name=name,
        date=today(),
        installation=installation_hash(),
        leaking=results.dataset.leaking,
        settings=ScoreSettings.of(settings),
        runs=[
            run.replace(reviewer=public_identity(run.reviewer)) for run in _among(runs, results.dataset.manifest.pulls)
        ],
        judges=[public_identity(judge, is_judge=True) for judge in judges],
    )
    others = other_rankings(
        ScoringSettings(dir=settings.dir, dataset=results.dataset.label, reviewer=settings.reviewer), HUMAN
    )
    with settings.workspace.lock("release"), TemporaryDirectory(prefix="mcr-release-") as scratch:
        write_contents(results, release, others, folder := Path(scratch), anonymise=anonymise)
        if not path.exists():
            archive.write_archive(release, folder, path)
        with unpacked(path) as (stored, files):
            changed = set(archive.altered_files(stored, folder)) - set(DERIVED)
            if changed or stored.model_dump_json(include=_CHOICES) != release.model_dump_json(include=_CHOICES):
                raise McrError(f"the release {name} exists, and never changes; give this one another name")
            return ReleaseSummary.of(stored, files, path)


def _among(runs: Iterable[Run], pulls: Collection[str]) -> list[Run]:
    """A run's `--pr` and `--task` must name no pull request that the release does not hold, as no removal finds it."""
    return [run.replace(scopes=with_cases_among(run.scopes, pulls)) for run in runs]


class Verification(ReleaseSummary):
    problems: tuple[str, ...]
    report_reproduced: bool

    def markdown(self) -> str:
        if self.problems:
            problems = "\n".join(f"- {plain(problem)}" for problem in self.problems)
            return paragraphs(plain(f"Release {self.release} ({self.file}) does NOT verify:"), problems)
        report = (
            "and so does its report, byte for byte"
            if self.report_reproduced
            else "and its report is unchanged. Only the installation that drew that page can draw it again"
        )
        return paragraphs(super().markdown(), f"Verified: its reviews and verdicts give its figures, {report}.")


class VerifySummary(Summary):
    verified: bool
    releases: tuple[Verification, ...]
    files: tuple[Path, ...] = ()

    @property
    def exit_status(self) -> int:
        return 0 if self.verified else CHECK_FAILED

    def markdown(self) -> str:
        return paragraphs(*(each.markdown() for each in self.releases), *(plain(f"Wrote {it}") for it in self.files))


def verify(settings: WorkspaceSettings, wanted: Sequence[str], output: Path | None = None) -> VerifySummary:
    """By default, every release of the workspace is verified. `output` is a folder for the frozen report and scores."""
    workspace = settings.workspace
    paths = [archive.find_release(workspace, each) for each in wanted] or archive.release_files(workspace)
    if not paths:
        raise McrError(f"{workspace.root} holds no release; give a release's file, or run `mcr release NAME`")
    if output and len(paths) > 1:
        raise McrError("--output takes the files of one release; name it")
    checked, written = [], []
    for path in paths:
        with unpacked(path) as (release, folder):
            checked.append(_verification(release, folder, path))
            for name in DERIVED if output and not checked[-1].problems else ():
                written.append(Path(output or "", name))
                copy_text(folder / name, written[-1])
    return VerifySummary(verified=not any(each.problems for each in checked), releases=checked, files=written)


def _verification(release: Release, folder: Path, path: Path) -> Verification:
    """Any installation must get the same figures. Only the one that made it must also get the same bytes."""
    problems, differing = [f"{name} was changed" for name in archive.altered_files(release, folder)], [REPORT]
    if not problems:
        with in_scratch_workspace(release, folder) as results:
            score_and_report(release, folder, results)
            root = results.workspace.root
            for name in (SCORES, ORACLE_SCORES):
                frozen, again = (read_json(each / name, RootModel[Any]).root for each in (folder, root))
                problems += islice(_differences(frozen, again, name), _MOST_PROBLEMS)
            differing = [name for name in DERIVED if file_hash(root / name) != release.files[name]]
        if release.installation == installation_hash() and not problems:
            problems = [f"{name} is not what its reviews and verdicts give" for name in differing]
    summary = ReleaseSummary.of(release, folder, path)
    return Verification(**dict(summary), problems=problems, report_reproduced=REPORT not in differing)


def _differences(frozen: Any, again: Any, place: str) -> Iterator[str]:
    """A later mcr may add a figure, reword a sentence, or list tied runs in another order."""
    frozen, again = _by_reviewer(frozen), _by_reviewer(again)
    if isinstance(frozen, dict) and isinstance(again, dict):
        for name in (name for name in frozen if not _is_wording(name, frozen[name])):
            yield from _differences(frozen[name], again.get(name), f"{place}: {name}")
    elif isinstance(frozen, list) and isinstance(again, list) and len(frozen) == len(again):
        for number, pair in enumerate(zip(frozen, again, strict=True), 1):
            yield from _differences(pair[0], pair[1], f"{place} {number}")
    elif frozen != again and not (type(frozen) is type(again) is float and math.isclose(frozen, again, abs_tol=1e-9)):
        yield f"{place} is {frozen!r:.80}, but its reviews and verdicts give {again!r:.80}"


def _is_wording(name: str, value: Any) -> bool:
    return name in _WORDING or (isinstance(value, str) and " " in value and name not in _NAMES)


def _by_reviewer(runs: Any) -> Any:
    is_runs = isinstance(runs, list) and runs and all(isinstance(run, dict) and "reviewer" in run for run in runs)
    return sorted(runs, key=lambda run: [str(run.get(name)) for name in _NAMES]) if is_runs else runs


def import_release(settings: DatasetSettings, path: Path) -> ReleaseSummary:
    """The workspace must be empty, so that a stranger's verdicts and corrections never mix with the user's results."""
    workspace = settings.workspace
    if dataset_names(workspace):
        raise McrError(f"{workspace.root} already holds a dataset; give the release a workspace of its own with --dir")
    with unpacked(path) as (release, folder):
        if problems := _verification(release, folder, path).problems:
            raise McrError(f"{path} does not verify: {plain(problems[0])}")
        if any(map(Removals(workspace).has_pull, manifest_in(folder).pulls)):
            raise McrError(f"{path} holds a pull request that was removed for good from {workspace.root}")
        with workspace.lock("publish"):
            install(release, folder, workspace, salt=release_hash(folder))
            with path.open("rb") as source, atomic_write(archive.release_file(workspace, release.name)) as copy:
                shutil.copyfileobj(source, copy.buffer)
        return ReleaseSummary.of(release, folder, path).replace(next_step=_how_to_enter(release, workspace))


def _how_to_enter(release: Release, workspace: Workspace) -> str:
    flags: dict[str, object] = {"judge": [judge.name for judge in release.judges]}
    flags |= {name: value for name, value in release.settings if value != ScoreSettings.model_fields[name].default}
    evaluate = suggested("evaluate", dir=workspace.root, reviewer="NAME", **flags)
    return f"To add a reviewer: {evaluate}, then {suggested('report', dir=workspace.root, **flags)}."


def manifest_in(folder: Path) -> Manifest:
    return read_json(folder / DATASET / MANIFEST, Manifest)


def amend(path: Path, pulls: Set[str], removal: Removal) -> None:
    """Write the release again without these pull requests. It then names the removal, and what it said before."""
    with unpacked(path) as (release, folder), TemporaryDirectory(prefix="mcr-release-") as scratch:
        amendment = Amendment(
            removal=removal.id,
            date=removal.date,
            pull_requests=len(pulls & manifest_in(folder).pulls.keys()),
            earlier_hash=release_hash(folder),
            earlier_figures=read_json(folder / SCORES, _Frozen).figures(),
        )
        amended = release.replace(
            amendments=(*release.amendments, amendment),
            tool_version=__version__,
            installation=installation_hash(),
            leaking={task_id: pr for task_id, pr in release.leaking.items() if pr not in pulls},
            runs=tuple(_among(release.runs, manifest_in(folder).pulls.keys() - pulls)),
        )
        with in_scratch_workspace(release, folder) as results:
            write_contents(results, amended, released_rankings(release, folder, results.dataset), Path(scratch), pulls)
        archive.write_archive(amended, Path(scratch), path)
