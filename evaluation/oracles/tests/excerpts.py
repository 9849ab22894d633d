"""As much of a file as a prompt has room for, nearest the lines that matter."""

from bisect import bisect_left
from collections.abc import Iterable

from mcr.records.tasks import Location

_FILE_HEAD = 30  # This many lines are shown from the top, for the imports.
_LONGEST_LINE = 500


def clipped(text: str, characters: int) -> str:
    return text if len(text) <= characters else f"{text[:characters]}\n[the rest is left out]"


def named_lines(location: Location | None) -> list[int]:
    return [line for span in location.spans() for line in span] if location else []


def excerpt(text: str, focus: Iterable[int], characters: int) -> str:
    """Numbered lines, with a mark wherever some are left out."""
    if "\0" in text:
        return "[not a text file]"
    lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
    numbered = {number: f"{number}|{line[:_LONGEST_LINE]}" for number, line in enumerate(lines, 1)}
    centres = sorted(set(focus)) or [1]

    def distance(number: int) -> int:
        after = bisect_left(centres, number)
        nearest = min(abs(centre - number) for centre in centres[max(0, after - 1) : after + 1])
        return min(nearest, _FILE_HEAD) if number <= _FILE_HEAD else nearest

    kept = set()
    for number in sorted(numbered, key=distance):
        if (characters := characters - len(numbered[number]) - 1) < 0:
            break
        kept.add(number)
    shown = (number for number in numbered if number in kept or number - 1 in kept or number == 1)
    return "\n".join(numbered[number] if number in kept else "[lines left out]" for number in shown)
