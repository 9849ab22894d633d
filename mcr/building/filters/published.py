"""Keeping published tasks as they are.

A later release may find rounds, diffs and lines otherwise, or withhold more text. If a refresh applied that to
published tasks, their labels and reviews would be paid for again.
"""

from collections.abc import Iterator, Sequence
from typing import IO

from pydantic import TypeAdapter

from mcr.building.filters.rules import whole_history
from mcr.building.rounds.rows import SHOWN_UNDATED, WITHHELD
from mcr.changes.diffs import parse_diff
from mcr.datasets.versions import BUILT, open_version, versions
from mcr.records.hashing import digest
from mcr.records.pulls import PullRequest
from mcr.records.tasks import DatasetRow, Event, PullHistory
from mcr.storage.files import read_records
from mcr.storage.workspace import Workspace

_ROWS = TypeAdapter(tuple[DatasetRow, ...])
_WORKED_OUT = ("file_path", "line_start", "line_end", "patch")  # Our own rules decide these fields of an event.


class Published:
    """The rows of the latest version. They wait in `scratch`, so that memory does not grow with them."""

    def __init__(self, workspace: Workspace, scratch: IO[bytes]) -> None:
        self._scratch, self._offsets = scratch, dict[str, list[int]]()
        for rows in _pulls(workspace):
            self._offsets.setdefault(rows[0].pr, []).insert(0, scratch.tell())
            scratch.write(_ROWS.dump_json(tuple(rows), exclude_unset=True) + b"\n")

    def forms(self, pr: str) -> list[tuple[DatasetRow, ...]]:
        """Its rows as they were filtered, and then as they stand in the dataset, perhaps edited by hand."""
        forms = []
        for offset in self._offsets.get(pr, ()):
            self._scratch.seek(offset)
            forms.append(_ROWS.validate_json(self._scratch.readline()))
        return forms


def _pulls(workspace: Workspace) -> Iterator[Sequence[DatasetRow]]:
    if not (numbers := versions(workspace, BUILT)):
        return
    dataset = open_version(workspace, BUILT, numbers[-1])
    yield from () if dataset.damage else dataset.pulls()
    for path in map(workspace.filtered_file, dataset.manifest.files):
        histories = read_records(path, PullHistory) if path.exists() else ()
        yield from (history.rounds for history in histories if history.pr in dataset.manifest.pulls)


def with_shown_text(
    history: PullHistory, published: Sequence[DatasetRow], pull: PullRequest, bots: tuple[str, ...]
) -> PullHistory:
    """Undated text stays only in the very wording that was published. A task whose text has changed is withheld."""
    hashes = {(row.task_id, _text_hash(row)) for row in published if not set(SHOWN_UNDATED).isdisjoint(row.caveats)}
    heads = [row.head_sha or "" for row in history.rounds]
    is_affected = hashes and any(WITHHELD in row.caveats for row in history.rounds)
    if not (whole := whole_history(pull, bots, heads) if is_affected else None):
        return history
    pairs = zip(history.rounds, whole.rounds, strict=True)
    rounds = (shown if (row.task_id, _text_hash(shown)) in hashes else row for row, shown in pairs)
    return history.replace(rounds=tuple(rounds))


def _text_hash(row: DatasetRow) -> str:
    return digest(row.pr_title, row.pr_description, row.linked_issues, [each.body for each in row.events_up_to_round])


def with_published_diffs(history: PullHistory, published: Sequence[DatasetRow]) -> PullHistory:
    """Each round keeps its diffs and its comments' lines, for as long as the rounds have the same commits."""
    rounds = list(history.rounds)
    for at, (row, old) in enumerate(zip(history.rounds, published, strict=False)):
        if (row.task_id, row.head_sha, row.base_sha) != (old.task_id, old.head_sha, old.base_sha):
            break
        if parse_diff(row.cumulative_diff) != parse_diff(old.cumulative_diff):  # The source itself has changed.
            break
        key = row.ground_truth
        rounds[at] = row.replace(
            code_diff=row.code_diff.replace(diff=old.code_diff.diff),
            cumulative_diff=old.cumulative_diff,
            events_up_to_round=_as_before(row.events_up_to_round, old.events_up_to_round),
            ground_truth=key.replace(discussion=_as_before(key.discussion, old.ground_truth.discussion)),
        )
    return history.replace(rounds=tuple(rounds))


def _as_before(events: Sequence[Event], published: Sequence[Event]) -> tuple[Event, ...]:
    before = {event.event_id: event.model_dump(include={*_WORKED_OUT}, exclude_unset=True) for event in published}
    return tuple(event.replace(**before.get(event.event_id, {})) for event in events)
