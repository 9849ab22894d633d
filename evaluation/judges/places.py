"""Matching by place, for a defect whose words cannot be compared."""

import re
from collections import Counter
from collections.abc import Sequence

from mcr.evaluation.judges.own_words import TaskText, file_of, is_long_list
from mcr.evaluation.judges.protocol import wording
from mcr.labels.similarity import terms_of
from mcr.records.reviews import Finding
from mcr.records.tasks import Location

# A review may point at this many of the added lines or at this share of them, whichever is more.
FEW_LINES, SHARE_OF_LINES = 3, 0.25
WIDEST_FINDING = 10  # This is in lines.
LEAST_TERMS = 2


def overlaps(one: Location | None, other: Location | None) -> bool:
    if not (one and other and file_of(one) and file_of(one) == file_of(other)):
        return False
    return any(start <= last and first <= end for start, end in one.spans() for first, last in other.spans())


def pointed_findings(findings: Sequence[Finding], task: TaskText) -> list[int]:
    """Returns the findings whose place counts as evidence.

    Each makes its own claim about a few lines, in a review that does not point at most of the change.
    """
    added = task.added_lines()
    covered = sum(any(overlaps(finding.location, line) for finding in findings) for line in added)
    if covered > max(FEW_LINES, SHARE_OF_LINES * len(added)):
        return []
    texts = [task.own_words(wording(finding)) for finding in findings]
    # Digits are dropped, because remarks that differ only in a number say the same thing.
    said = [terms_of(re.sub(r"\d", "", wording(finding))) for finding in findings]
    times = Counter(said)
    return [
        at
        for at, finding in enumerate(findings)
        if finding.location
        and sum(end - start + 1 for start, end in finding.location.spans()) <= WIDEST_FINDING
        and len(task.claimed(texts[at], finding.location)) >= LEAST_TERMS
        and times[said[at]] == 1
        and not is_long_list(texts[at])
    ]
