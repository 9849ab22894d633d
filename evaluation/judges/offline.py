"""A judge that compares words and places. It needs no model, and understands no code."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from mcr.evaluation.judges.protocol import Offered, SamePairs, wording
from mcr.evaluation.runs.results import Identity
from mcr.labels.similarity import SAME_PROBLEM, similarities
from mcr.records.reviews import Finding, Link, Match
from mcr.records.tasks import Defect, Location

OFFLINE = "offline"
OFFLINE_NOTE = "The offline judge compares words and places; no model read these findings."
REASON = "offline: alike in words and place."
# Raise it with any change to the scores, here or in mcr.labels.similarity, so that stored verdicts are redone.
METHOD = 1
SAME_AS_EARLIER = 0.5  # A wrong link joins two problems into one, so a link needs more than a match does.
NEAR_LINES = 3
SAME_LINES, OTHER_FILE = 0.75, 1.4  # powers of a similarity, which so stays between 0 and 1


@dataclass(frozen=True)
class OfflineJudge:
    closest: float = SAME_PROBLEM  # what the finding that is closest to an entry must score
    further: float = 0.6  # and any other: a review's remarks on the same code share many words

    @property
    def identity(self) -> Identity:
        return Identity(name=OFFLINE, settings={"method": METHOD, "closest": self.closest, "further": self.further})

    async def match(
        self, findings: Sequence[Finding], offered: Sequence[Offered], earlier: Sequence[Finding], caller: object
    ) -> SamePairs:
        entries = [each.entry for each in offered]
        matches = [
            Match(finding=place, defect=entry.content_hash, confidence=round(row[place], 4), reason=REASON)
            for entry, row in zip(entries, scores(findings, entries), strict=True)
            for place in self.chosen(row)
        ]
        return SamePairs(matches, list(self._links(findings, earlier)))

    def _links(self, findings: Sequence[Finding], earlier: Sequence[Finding]) -> Iterator[Link]:
        """Findings in different files are never linked: a linter says the same words about many places."""
        files = [_file_of(finding.location) for finding in findings]
        by_file = defaultdict(list)
        for before in earlier:
            by_file[_file_of(before.location)].append(before)
        for file, of_file in by_file.items():
            places = [place for place, own in enumerate(files) if own == file or not (own and file)]
            rows = scores([findings[place] for place in places], of_file) if places else []
            for before, row in zip(of_file, rows, strict=False):
                for at in (at for at in self.chosen(row) if row[at] >= SAME_AS_EARLIER):
                    yield Link(finding=places[at], earlier=before.content_hash, confidence=round(row[at], 4))

    def chosen(self, row: Sequence[float]) -> list[int]:
        """The places of the findings that match, given each one's score against one entry."""
        needed = max(self.closest, min(max(row), self.further))
        return [place for place, score in enumerate(row) if score >= needed]


def build(name: str, settings: object) -> OfflineJudge:
    return OfflineJudge()


def scores(findings: Sequence[Finding], entries: Sequence[Defect | Finding]) -> list[list[float]]:
    """A row for each entry. No row depends on another, so an answer key that grew is judged as a whole one would be."""
    alike = similarities([wording(entry) for entry in entries], [wording(finding) for finding in findings]).tolist()
    return [
        [score ** _power(entry.location, finding.location) for finding, score in zip(findings, row, strict=True)]
        for entry, row in zip(entries, alike, strict=True)
    ]


def _power(one: Location | None, other: Location | None) -> float:
    """A place strengthens or weakens the words, but never decides alone: one line can hold several problems."""
    if not (one and one.file and other and other.file):
        return 1
    if _file_of(one) != _file_of(other):
        return OTHER_FILE
    gaps = (max(start - last, first - end) for start, end in one.spans() for first, last in other.spans())
    return SAME_LINES if any(gap <= NEAR_LINES for gap in gaps) else 1


def _file_of(location: Location | None) -> str:
    """Its name alone, since reviewers give paths with more or fewer folders. Empty where there is none."""
    return PurePosixPath((location.file or "").replace("\\", "/")).name.lower() if location else ""
