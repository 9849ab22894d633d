"""MCR-Bench's states, categories and severities, and the legal life of a defect."""

import re
from enum import StrEnum
from typing import Self


def _letters(label: str) -> str:
    return re.sub(r"[\W_]", "", label).lower()


class _LabelEnum(StrEnum):
    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        """Accept any letter case and separator."""
        return next((label for label in cls if _letters(label) == _letters(str(value))), None)


class State(_LabelEnum):
    NOT_PRESENT = "NotPresent"
    NEW = "New"
    OPEN = "Open"
    RESOLVED = "Resolved"
    REOPENED = "Reopened"


class Severity(_LabelEnum):
    TRIVIAL = "Trivial"
    MINOR = "Minor"
    NORMAL = "Normal"
    MAJOR = "Major"
    BLOCKER = "Blocker"
    CRITICAL = "Critical"


class Category(_LabelEnum):
    TEXTUAL = "E.1.1"
    LANGUAGE_SUPPORTED = "E.1.2"
    VISUAL = "E.2"
    ORGANIZATION = "E.3.1"
    SOLUTION_APPROACH = "E.3.2"
    VERIFICATION = "E.4"
    INTERFACE = "F.1"
    LOGIC = "F.2"
    RESOURCE = "F.3"
    CHECK = "F.4"
    SUPPORT = "F.5"
    PERFORMANCE = "F.6"
    SECURITY = "F.7"


class Visibility(_LabelEnum):
    """What it takes to see a defect. This label is ours: MCR-Bench has none."""

    DIFF = "diff"
    TASTE = "taste"
    REPOSITORY = "repository"


VISIBILITY_NAMES = {
    Visibility.DIFF.value: "Can be seen in the diff",
    Visibility.TASTE.value: "A matter of taste",
    Visibility.REPOSITORY.value: "Needs the rest of the repository",
}
CATEGORY_NAMES = {category.value: f"{category} {category.name.replace('_', ' ').lower()}" for category in Category}

NEXT_STATES = {
    State.NOT_PRESENT: {State.NEW},
    State.NEW: {State.OPEN, State.RESOLVED},
    State.OPEN: {State.OPEN, State.RESOLVED},
    State.REOPENED: {State.OPEN, State.RESOLVED},
    State.RESOLVED: {State.REOPENED},
}
