"""Finding the annotations that mcr 0.1.0 stored.

Their addresses hashed that release's prompts and every field of the rounds, and the records name no pull request. So
the address is worked out again from the values of that time, which are fixed here for good.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

from mcr.building.annotation.pipeline import Annotation, pull_fingerprint
from mcr.building.annotation.protocol import Annotator
from mcr.building.filters.rules import whole_history
from mcr.datasets.versions import BUILT, open_version, versions
from mcr.records.hashing import digest
from mcr.records.listed_fields import listed_fields
from mcr.records.pulls import PullRequest
from mcr.records.tasks import AnswerKey, DatasetRow, PullHistory
from mcr.storage.files import read_json
from mcr.storage.workspace import Workspace

_VERSION = "0.1.0"
_PROMPT_HASHES = {"extract": "ce29d908cd5f15ff", "link": "d5b5c91cfa6bf738"}
_OFFLINE_FINGERPRINT = "775c0036eb6ea4077e1f280e89b21dbc"


class Format1Annotations:
    def __init__(self, workspace: Workspace, annotator: Annotator, runs: int) -> None:
        self._workspace, self._table = workspace, workspace.table("annotations", Annotation)
        self._prompt_hashes = _PROMPT_HASHES if (chosen := annotator.settings) else {}
        own = digest(chosen["model"], _PROMPT_HASHES, chosen["budget"]) if chosen else _OFFLINE_FINGERPRINT
        self._fingerprint = digest(own, runs, _VERSION)
        self._is_empty = next(self._table.values(), None) is None

    def of(self, history: PullHistory) -> Annotation | None:
        for address in () if self._is_empty else self._addresses(history):
            if annotation := self._table.get(address):
                return annotation.replace(prompt_hashes=self._prompt_hashes)
        return None

    def _addresses(self, history: PullHistory) -> Iterator[str]:
        """Today's rounds may be worded otherwise, so the published ones and those with all their text are tried too."""
        yield self._address(history.rounds)
        fingerprint = pull_fingerprint(history.rounds)
        yield from self._published.get((history.pr, fingerprint), ())
        if (path := self._workspace.pull_file(history.repo, history.pr_number)).exists():
            whole = whole_history(read_json(path, PullRequest))
            if whole and pull_fingerprint(whole.rounds) == fingerprint:
                yield self._address(whole.rounds)

    @cached_property
    def _published(self) -> dict[tuple[str, str], list[str]]:
        addresses: dict[tuple[str, str], list[str]] = {}
        for version in reversed(versions(self._workspace, BUILT)):
            dataset = open_version(self._workspace, BUILT, version)
            for rows in () if dataset.damage else dataset.pulls():
                addresses.setdefault((rows[0].pr, pull_fingerprint(rows)), []).append(self._address(rows))
        return addresses

    def _address(self, rows: Sequence[DatasetRow]) -> str:
        return digest(self._fingerprint, [listed_fields(_unlabelled(row)) for row in rows])


def _unlabelled(row: DatasetRow) -> DatasetRow:
    empty = AnswerKey(defects=(), discussion=row.ground_truth.discussion)
    return row.replace(annotator=None, schema_version=1, ground_truth=empty)
