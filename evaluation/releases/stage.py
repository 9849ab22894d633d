"""Making a release, verifying one, and taking one into a workspace."""

import math
import re
import shutil
from collections.abc import Iterator, Sequence, Set
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import RootModel

from mcr import __version__
from mcr.datasets.manifest import Manifest, file_hash, today
from mcr.datasets.removals import Removal, Removals
from mcr.datasets.versions import MANIFEST, dataset_names
from mcr.display.commands import suggested
from mcr.display.summary import CHECK_FAILED, Summary, paragraphs, plain, table
from mcr.errors import McrError
from mcr.evaluation.releases import archive
from mcr.evaluation.releases.archive import DATASET, REPORT, SCORES, Amendment, Release, release_hash, unpacked
from mcr.evaluation.releases.contents import in_scratch_workspace, install, score_and_report, write_contents
from mcr.evaluation.releases.privacy import public_identity
from mcr.evaluation.reviewers import run_name
from mcr.evaluation.runs.results import Results
from mcr.evaluation.runs.snapshots import with_served_models
from mcr.evaluation.scoring.tables import fixed
from mcr.records.base import Record
from mcr.settings.judging import JudgeSettings
from mcr.settings.reviewing import ReviewSettings
from mcr.settings.scoring import ScoreSettings
from mcr.settings.workspace import DatasetSettings, WorkspaceSettings
from mcr.storage.files import atomic_write, copy_text, read_json
from mcr.storage.workspace import Workspace

_WORDING = {"opening", "caveats", "unranked", "manifest", "unscored_reasons"}  # A later mcr may word these otherwise.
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
    figures: dict[str, float | None]  # of the measure that ranks
    unscored: int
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
            removals=release.amendments,
        )

    def markdown(self) -> str:
        judged = f", judged by {', '.join(self.judges)}" if self.judges else ""
        rows = [(name, self.ranks[name], fixed(figure)) for name, figure in self.figures.items()]
        return paragraphs(
            plain(f"Release {self.release} of {self.date} is {self.file}: {self.dataset}{judged}."),
            table(["Reviewer", "Rank", f"F-score ({plain(self.ranked_by)})"], rows),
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
        settings=ScoreSettings.of(settings),
        runs=[run.replace(reviewer=public_identity(run.reviewer)) for run in runs],
        judges=[public_identity(judge, is_judge=True) for judge in judges],
    )
    with settings.workspace.lock("release"), TemporaryDirectory(prefix="mcr-release-") as scratch:
        write_contents(results, release, folder := Path(scratch), anonymise=anonymise)
        if not path.exists():
            archive.write_archive(release, folder, path)
        with unpacked(path) as (stored, files):
            if stored.files != archive.hashes_in(folder):
                raise McrError(f"the release {name} exists, and never changes; give this one another name")
            return ReleaseSummary.of(stored, files, path)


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
            else "but another version of mcr drew its report, so that page is not checked"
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
    """By default every release of the workspace. `output` is a folder for the frozen report and scores."""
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
            for name in (REPORT, SCORES) if output and not checked[-1].problems else ():
                written.append(Path(output or "", name))
                copy_text(folder / name, written[-1])
    return VerifySummary(verified=not any(each.problems for each in checked), releases=checked, files=written)


def _verification(release: Release, folder: Path, path: Path) -> Verification:
    problems, same_report = [f"{name} was changed" for name in archive.altered_files(release, folder)], False
    if not problems:
        with in_scratch_workspace(release, folder) as results:
            score_and_report(release, results)
            frozen, again = (read_json(each / SCORES, RootModel[Any]).root for each in (folder, results.workspace.root))
            problems = list(_differences(frozen, again, SCORES))[:_MOST_PROBLEMS]
            same_report = file_hash(results.workspace.root / REPORT) == release.files[REPORT]
        if not same_report and release.tool_version == __version__:
            problems.append(f"{REPORT} is not the page that its reviews and verdicts give")
    summary = ReleaseSummary.of(release, folder, path)
    return Verification(**dict(summary), problems=problems, report_reproduced=same_report)


def _differences(frozen: Any, again: Any, place: str) -> Iterator[str]:
    """A figure that a later mcr adds is no difference."""
    if isinstance(frozen, dict) and isinstance(again, dict):
        for name in (name for name in frozen if name not in _WORDING):
            yield from _differences(frozen[name], again.get(name), f"{place}: {name}")
    elif isinstance(frozen, list) and isinstance(again, list) and len(frozen) == len(again):
        for number, pair in enumerate(zip(frozen, again, strict=True), 1):
            yield from _differences(pair[0], pair[1], f"{place} {number}")
    elif frozen != again and not (type(frozen) is type(again) is float and math.isclose(frozen, again, abs_tol=1e-9)):
        yield f"{place} is {frozen!r:.80}, but its reviews and verdicts give {again!r:.80}"


def import_release(settings: DatasetSettings, path: Path) -> ReleaseSummary:
    """Only into an empty workspace, where a stranger's verdicts and corrections can meet no results of the user's."""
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
        amended = release.replace(amendments=(*release.amendments, amendment), tool_version=__version__)
        with in_scratch_workspace(release, folder) as results:
            write_contents(results, amended, Path(scratch), pulls)
        archive.write_archive(amended, Path(scratch), path)
