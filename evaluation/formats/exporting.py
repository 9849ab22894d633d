"""A dataset of the workspace becomes a folder in another tool's format."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from mcr.datasets.anonymiser import Anonymiser
from mcr.datasets.coverage import Coverage
from mcr.datasets.dataset import Dataset
from mcr.datasets.versions import open_dataset
from mcr.display.summary import Summary, paragraphs, plain, table
from mcr.errors import McrError, unknown
from mcr.evaluation.formats import huggingface, mcr_bench
from mcr.evaluation.runs.privacy import public_review
from mcr.evaluation.runs.responses import ResponseRow
from mcr.evaluation.runs.results import Case, Results
from mcr.evaluation.runs.snapshots import response_of, responses_names
from mcr.records.reviews import Review
from mcr.settings.base import at_home
from mcr.settings.selection import Selection
from mcr.settings.workspace import DatasetSettings
from mcr.sources.repo_list import HEADINGS
from mcr.storage.files import folder_name, read_cells, record_writers

HUGGING_FACE = "huggingface"
_FORMATS = ("mcr-bench", HUGGING_FACE)
_RUNS = "generated_results"
_NOT_ASKED = Review(status="unscored")
_MOST_NAMED = 5
_ANONYMISED = (
    "Logins, authors' names, mentions and e-mail addresses are replaced by pseudonyms. Repositories and pull request "
    "numbers stay, so anyone can still look up who wrote what."
)


_Responses = dict[tuple[str, str, int], Path]  # Each file is under its run, language and repeat.


class ExportSettings(DatasetSettings, Selection):
    pass


class ExportSummary(Summary):
    dataset: str
    covers: Coverage
    tasks: int
    files: dict[str, int]  # This counts the rows of each file.
    anonymised: bool
    runs: dict[str, Path]  # This is the folder of each run's responses.
    without_licence: tuple[str, ...]  # The card gives no licence for these repositories.

    def markdown(self) -> str:
        lacking = self.without_licence
        named = ", ".join(lacking[:_MOST_NAMED]) + (" and others" if len(lacking) > _MOST_NAMED else "")
        return paragraphs(
            f"Exported {self.dataset}. {self.covers.sentence}",
            table(["file", "tasks"], self.files.items()),
            _ANONYMISED if self.anonymised else None,
            table(["run", "responses, for --reviewer file:PATH"], ((name, str(at)) for name, at in self.runs.items()))
            if self.runs
            else None,
            plain(f"Repositories with no licence in the card: {len(lacking)} ({named}). Give theirs with --licence.")
            if lacking
            else None,
        )


def export_dataset(
    settings: ExportSettings,
    format: str,
    folder: Path,
    *,
    anonymise: bool = False,
    with_runs: bool | None = None,
    licences: Sequence[str] = (),
) -> ExportSummary:
    """By default, runs are exported only with an anonymised dataset, because the stored responses no longer fit its
    tasks.
    """
    format, workspace = format.lower(), settings.workspace
    if format not in _FORMATS:
        raise McrError(unknown("format", format, _FORMATS))
    if licences and format != HUGGING_FACE:
        raise McrError(f"--licence has no effect on {format}, which has no card")
    whole = open_dataset(workspace, settings.dataset)
    if folder.resolve() == workspace.root.resolve() or folder.resolve().is_relative_to(workspace.datasets.resolve()):
        raise McrError(f"{folder} is where the workspace keeps its datasets; export to another folder")
    if folder.is_file():
        raise McrError(f"{folder} is a file; name a folder, which gets the files of each language")
    dataset, covers = _part(whole, settings.selection, licences), whole.coverage(settings.selection)
    if not dataset.manifest.pulls:
        raise McrError(f"the selection holds no pull request of {whole.label}, so there is nothing to export")
    if format == HUGGING_FACE:
        huggingface.check_target(folder)
    results = Results.open(settings) if (anonymise if with_runs is None else with_runs) else None
    if results and with_runs:
        results.chosen_runs()
    responses = _response_files(folder / _RUNS, results, dataset) if results else {}
    if anonymise:
        _refuse_leftovers(folder, format, dataset, responses)
    anonymiser = Anonymiser(whole) if anonymise else None
    if format == HUGGING_FACE:
        rows = (anonymiser.record(row, row.pr) if anonymiser else row for row in dataset.rows())
        files = huggingface.write_folder(folder, dataset, rows, covers, [_ANONYMISED] * anonymise)
    else:
        files = mcr_bench.write_folder(folder, dataset, workspace, anonymiser)
    if results and responses:
        _write_responses(responses, results, dataset, anonymiser)
    known = dataset.manifest.provenance.details["licenses"]
    return ExportSummary(
        dataset=whole.label,
        covers=covers,
        tasks=sum(files.values()),
        files=files,
        anonymised=anonymise,
        runs={name: path.parent.parent for (name, *_), path in responses.items()},
        without_licence=[repo for repo, licence in known.items() if not licence and format == HUGGING_FACE],
    )


def _refuse_leftovers(folder: Path, format: str, dataset: Dataset, responses: _Responses) -> None:
    """An earlier export's file that this one would not replace may still hold names."""
    replaced, patterns = set(responses.values()), ["*.jsonl", f"{_RUNS}/*/*/*.jsonl"]
    if format != HUGGING_FACE:  # The Hugging Face export clears its own old files.
        replaced |= {folder / f"{entry.language}.jsonl" for entry in dataset.manifest.pulls.values()}
        patterns.append(huggingface.FILES)
    if left := {path for pattern in patterns for path in folder.glob(pattern)} - replaced:
        raise McrError(f"{min(left)} is no part of this export, and may hold people's names; export to an empty folder")


def _part(whole: Dataset, selection: Selection, licences: Sequence[str]) -> Dataset:
    """The selected pull requests as a dataset, with the licence of each of their repositories."""
    chosen, made = whole.chosen(selection), whole.manifest.provenance
    repos = {row.pr: row.repo for row in whole.rows() if row.repo}
    spelt, known = {repo.lower(): repo for repo in repos.values()}, dict(made.details.get("licenses") or {})
    for place, repo, licence in _given_licences(licences):
        if repo.lower() not in spelt:
            raise McrError(f"{place}: {unknown('repository', repo, spelt.values())}")
        known[spelt[repo.lower()]] = licence
    own = {repo: known.get(repo) for repo in sorted({repo for pr, repo in repos.items() if pr in chosen})}
    manifest = whole.manifest.replace(
        pulls={pr: entry for pr, entry in whole.manifest.pulls.items() if pr in chosen},
        provenance=made.replace(details=made.details | {"licenses": own}),
    )
    return Dataset(whole.folder, manifest, whole.damage)


def _given_licences(given: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """Each is `OWNER/NAME=LICENCE`, or a file with a repository and its licence on each line."""
    for each in given:
        is_file = "=" not in each or at_home(each).is_file()
        if is_file and not at_home(each).is_file():
            raise McrError(f"--licence {each}: no such file; give OWNER/NAME=LICENCE, or a file of such lines")
        if not is_file:
            yield _licence_of("--licence", [each])
            continue
        lines = [(number, cells) for number, cells in read_cells(at_home(each)) if cells[0].lower() not in HEADINGS]
        if not lines:
            raise McrError(f"{each}:1: names no licence; write OWNER/NAME=LICENCE on each line")
        yield from (_licence_of(f"{each}:{number}", cells) for number, cells in lines)


def _licence_of(place: str, cells: list[str]) -> tuple[str, str, str]:
    """A further column is refused, because it could as well be a second licence as a remark."""
    repo, *rest = (part.strip("\"' ") for part in re.split(r"[\s=]+", cells[0].strip(), maxsplit=1))
    licences = list(filter(None, [*rest, *cells[1:]]))
    if len(licences) != 1:
        fault = "more than one further column" if licences else "no licence"
        raise McrError(f"{place}: {repo[:100]!r} has {fault}; write OWNER/NAME=LICENCE, and join licences with OR")
    return place, repo, licences[0]


def _response_files(root: Path, results: Results, dataset: Dataset) -> _Responses:
    """The files are laid out as in the workspace. Baselines are left out, since anyone can run them."""
    pulls, files = dataset.manifest.pulls, {}
    for run in (run for run in results.runs() if "baseline" not in run.reviewer.settings):
        languages = sorted({pulls[pr].language for pr in results.covered(run) & pulls.keys()})
        for name, language, repeat in product(responses_names(run).values(), languages, range(run.repeats)):
            file = f"{language}_responses{f'.repeat{repeat + 1}' if repeat else ''}.jsonl"
            files[name, language, repeat] = root / folder_name(name) / language / file
    return files


def _write_responses(files: _Responses, results: Results, dataset: Dataset, anonymiser: Anonymiser | None) -> None:
    """A task that a run was never given is written as unscored, since one that is left out would count as failed."""
    runs = {name: (run, snapshot) for run in results.runs() for snapshot, name in responses_names(run).items()}
    with record_writers() as writer_of:
        for case in map(Case, results.dataset.rows_of(dataset.manifest.pulls.keys())):
            row = case.row
            for (name, language, repeat), path in files.items():
                if language == row.language:
                    run, snapshot = runs[name]
                    review = public_review(response_of(run, snapshot, results.review(run, case, repeat) or _NOT_ASKED))
                    review = anonymiser.record(review, row.pr) if anonymiser else review
                    writer_of(path).write(ResponseRow.of(row.task_id, row.round, review))
