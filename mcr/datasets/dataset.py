"""One version of a dataset, and the part of it that a selection covers."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import groupby
from pathlib import Path

from mcr.changes.languages import check_languages
from mcr.datasets.coverage import Coverage
from mcr.datasets.manifest import Manifest, PullEntry
from mcr.datasets.packing import is_packed, packed_rows
from mcr.errors import McrError, unknown
from mcr.records.hashing import seeded_fraction
from mcr.records.tasks import DatasetRow
from mcr.settings.selection import Selection
from mcr.storage.files import read_records
from mcr.storage.masking import masked_command

_PLACE_IN_REPOSITORY = re.compile(r"#.*|-[0-9a-f]{40,64}$")  # This finds a pull request's number, or a mined commit.


@dataclass(frozen=True)
class Dataset:
    folder: Path
    manifest: Manifest
    # For each language, this describes a file that could not be restored.
    damage: Mapping[str, str] = field(default_factory=dict)
    # These tasks are passed over. Each is given with its pull request.
    leaking: Mapping[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def label(self) -> str:
        return self.manifest.label

    def require_intact(self, languages: Iterable[str]) -> None:
        if damage := next((self.damage[language] for language in languages if language in self.damage), None):
            raise McrError(
                f"{damage} after {self.label} was published, and the workspace holds no other copy of it. Put the "
                "original back, or run the command that made the dataset again; stored labels are not paid for twice."
            )

    def chosen(self, selection: Selection | None = None) -> set[str]:
        """The pull requests that a selection covers."""
        if selection is None:
            return set(self.manifest.pulls)
        check_languages(selection.language, self.manifest.files)
        chosen = choose(self.manifest.pulls, selection)
        for name in selection.pr + selection.task:
            self._check_case(name, chosen, is_task=bool(selection.task))
        return chosen

    def _check_case(self, name: str, chosen: Set[str], *, is_task: bool) -> None:
        fitting = [pr for pr in self.manifest.pulls if _is_named(pr, {_spelt_one_way(name, is_task=is_task)})]
        if name in self.leaking:
            raise McrError(f"{name} gives away its answer, so it is never run; see `mcr check`")
        if is_task and not any(row.task_id == name for row in self.rows_of(set(fitting))):
            raise McrError(unknown("task", name, (row.task_id for row in self.rows_of(set(fitting or self._few)))))
        if not fitting:
            close = get_close_matches(name, self.manifest.pulls, n=1)
            raise McrError(unknown("pull request", name, close or self._few))
        if len(fitting) > 1:
            raise McrError(f"{name} fits several pull requests; choose one: {', '.join(fitting)}")
        if fitting[0] not in chosen:
            raise McrError(f"--language, --split or --limit would leave out {name}")

    @property
    def _few(self) -> list[str]:
        """Enough pull requests to show how they are named."""
        return list(self.manifest.pulls)[:3]

    def coverage(self, selection: Selection) -> Coverage:
        return Coverage.over(self.chosen(selection), self.manifest.pulls, selection)

    def count(self, selection: Selection | None = None) -> int:
        if selection and selection.task:
            return sum(1 for _ in self.rows(selection))
        return sum(self.manifest.pulls[pr].tasks for pr in self.chosen(selection)) - len(self.left_out(selection))

    def left_out(self, selection: Selection | None = None) -> list[str]:
        """The selection's tasks that leak their answers."""
        chosen = self.chosen(selection)
        return [task_id for task_id, pr in self.leaking.items() if pr in chosen and not (selection and selection.task)]

    def rows(self, selection: Selection | None = None) -> Iterator[DatasetRow]:
        """Rows are streamed by language, then pull request, then round."""
        rows = self.rows_of(self.chosen(selection))
        yield from (row for row in rows if not selection or selection.has_task(row.task_id))

    def rows_of(self, chosen: Set[str]) -> Iterator[DatasetRow]:
        entries = self.manifest.pulls
        languages = sorted({entries[pr].language for pr in chosen})
        self.require_intact(languages)
        for language in languages:
            if is_packed(self.folder):
                names = [pr for pr, entry in entries.items() if pr in chosen and entry.language == language]
                rows: Iterator[DatasetRow] = (
                    row for pr in names for row in packed_rows(self.folder, self.manifest, pr)
                )
            else:
                rows = read_records(self.folder / f"{language}.jsonl", DatasetRow)
            yield from (_masked(row) for row in rows if row.pr in chosen and row.task_id not in self.leaking)

    def pulls(self, selection: Selection | None = None) -> Iterator[list[DatasetRow]]:
        """All the rounds of one pull request at a time, even where the selection names single tasks."""
        yield from self.pulls_of(self.chosen(selection))

    def pulls_of(self, chosen: Set[str]) -> Iterator[list[DatasetRow]]:
        return (list(rounds) for _, rounds in groupby(self.rows_of(chosen), key=lambda row: row.pr))


def _masked(row: DatasetRow) -> DatasetRow:
    """An earlier release credited a pooled defect to a run by its whole command, API key included."""
    answer_key = row.ground_truth
    if not any(defect.contributors for defect in answer_key.defects):
        return row
    defects = []
    for defect in answer_key.defects:
        names = tuple(masked_command(name) if name.startswith("command:") else name for name in defect.contributors)
        defects.append(defect if names == defect.contributors else defect.replace(contributors=names))
    return row.replace(ground_truth=answer_key.replace(defects=tuple(defects)))


def choose(pulls: Mapping[str, PullEntry], selection: Selection) -> set[str]:
    named = {_spelt_one_way(name, is_task=bool(selection.task)) for name in selection.pr + selection.task}
    chosen = [
        pr
        for pr, entry in pulls.items()
        if (not selection.language or entry.language in selection.language)
        and (not named or _is_named(pr, named))
        and (not selection.split or split_of(pr, entry, selection) == selection.split)
    ]
    if selection.limit:
        chosen = sorted(chosen, key=lambda pr: seeded_fraction("sample", selection.seed, pr))[: selection.limit]
    return set(chosen)


def with_cases_among(scopes: Iterable[Selection], pulls: Collection[str]) -> tuple[Selection, ...]:
    """The selections without each `--pr` and `--task` that names none of these pull requests, however it is spelt."""
    kept = []
    for scope in scopes:
        names = tuple(
            name
            for name in scope.pr + scope.task
            if any(_is_named(pr, {_spelt_one_way(name, is_task=bool(scope.task))}) for pr in pulls)
        )
        if names or not (scope.pr or scope.task):
            kept.append(scope.replace(task=names) if scope.task else scope.replace(pr=names))
    return tuple(kept)


def _spelt_one_way(name: str, *, is_task: bool = False) -> str:
    """A pull request's name, URL and task ids all come to `owner__name-12`."""
    name = re.sub(r"_round\d+$", "", name) if is_task else re.sub(r"^https?://[^/]+/(.+?)/pull/(\d+).*", r"\1#\2", name)
    return name.removeprefix("#").lower().replace("/", "__").replace("#", "-")


def _is_named(pr: str, names: Set[str]) -> bool:
    return _spelt_one_way(pr) in names or pr.rpartition("#")[2] in names


def split_of(pr: str, entry: PullEntry, selection: Selection) -> str:
    """The split depends on the pull request alone, so a refresh never moves one to another split."""
    if selection.split_by == "date":
        if entry.first_push is None or selection.split_date is None:
            raise McrError(f"{pr} has no date; use --split-by pr or repo")
        held_out = entry.first_push >= selection.split_date
    else:
        unit = pr if selection.split_by == "pr" else _PLACE_IN_REPOSITORY.sub("", pr)
        held_out = seeded_fraction("split", selection.split_seed, unit) < selection.held_out_share
    return "held-out" if held_out else "dev"
