"""A task as a list of rounds, each of which reads the same in every later task of its pull request."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile
from typing import NamedTuple

from mcr.changes.diffs import Line, format_diff, numbered, parse_diff, patch_lines
from mcr.records.tasks import Event, Task

_HUNK_START = re.compile(r"\n(?=@@ )")
_SHORTEST_PASSAGE = 6  # Fewer lines are easier to read than a pointer to them.


class ShownRound(NamedTuple):
    number: int
    messages: tuple[str, ...]
    change: str
    comments: tuple[Event, ...] = ()

    @property
    def diff(self) -> str:
        return numbered(self.change)


def shown_rounds(task: Task) -> list[ShownRound]:
    rounds = []
    by_round = sorted(task.events_up_to_round, key=lambda event: event.round_id)
    for number, of_round in groupby(by_round, lambda event: event.round_id):
        events = list(of_round)
        commits = [event for event in events if event.event_type == "commit"]
        messages = tuple(filter(None, (commit.commit_message or commit.body for commit in commits)))
        change = "\n".join(commit.patch.removesuffix("\n") for commit in commits if commit.patch)
        comments = tuple(event for event in events if event.event_type != "commit")
        rounds.append(ShownRound(number, messages, change, comments))
    messages = tuple(commit.message for commit in task.code_diff.commits if commit.message)
    change = task.code_diff.diff or (task.round == 1 and task.cumulative_diff) or ""
    return [*rounds, ShownRound(task.round, messages, change.removesuffix("\n"))]


def whole_diff(task: Task, rounds: Sequence[ShownRound], *, abridged: bool) -> str:
    """Returns the diff with line numbers. If `abridged`, a passage that one of the pushes shows is only pointed at."""
    files = parse_diff(task.cumulative_diff) if abridged else []
    if not files:
        return numbered(task.cumulative_diff or "")
    shown = defaultdict[str, _ShownFile](_ShownFile)
    for round in rounds:
        for file in parse_diff(round.change):
            shown[file.path].add(round.number, file.patch)
    lines = []
    for file in files:
        lines.append(format_diff([file.replace(patch=None)]).removesuffix("\n"))
        for hunk in _hunks(file.patch):
            lines += shown[file.path].abridge(hunk)
    return "\n".join(lines)


class _ShownFile:
    """What the pushes show of one file."""

    def __init__(self) -> None:
        # The passages are listed by their first lines.
        self._passages: dict[tuple[str, ...], tuple[int, list[Line], int]] = {}
        self._removed: set[str] = set()

    def add(self, round: int, patch: str | None) -> None:
        for hunk in map(patch_lines, _hunks(patch)):
            self._removed |= {line.text for line in hunk if line.kind == "-"}
            kept = [line for line in hunk if line.kind != "-"]
            texts = tuple(line.text for line in kept)
            for start in reversed(range(len(kept) - _SHORTEST_PASSAGE + 1)):
                self._passages[texts[start : start + _SHORTEST_PASSAGE]] = round, kept, start

    def abridge(self, hunk: str) -> list[str]:
        lines = patch_lines(hunk)
        pointers = dict(self._pointers([line for line in lines if line.kind != "-"]))
        pointer_at = {number: pointer for numbers, pointer in pointers.items() for number in numbers}
        header, *body = (text for text in numbered(hunk).split("\n") if not text.startswith("\\"))
        abridged = [] if all(line.new in pointer_at for line in lines) else [header]
        for line, text in zip(lines, body, strict=False):
            if line.new not in pointer_at or (line.kind == "-" and line.text not in self._removed):
                abridged.append(text)
            elif abridged[-1:] != [pointer_at[line.new]]:
                abridged.append(pointer_at[line.new])
        return abridged

    def _pointers(self, kept: list[Line]) -> Iterator[tuple[range, str]]:
        at, texts = 0, tuple(line.text for line in kept)
        while at < len(kept):
            length = 1
            if found := self._passages.get(texts[at : at + _SHORTEST_PASSAGE]):
                round, earlier, start = found
                pairs = zip(kept[at:], earlier[start:], strict=False)
                length = len(list(takewhile(lambda pair: pair[0].text == pair[1].text, pairs)))
                now, then = (f"{first.new}-{first.new + length - 1}" for first in (kept[at], earlier[start]))
                moved = "" if now == then else f", there {then}"
                yield (
                    range(kept[at].new, kept[at].new + length),
                    f"[lines {now}: as in the push of round {round}{moved}]",
                )
            at += length


def _hunks(patch: str | None) -> list[str]:
    return _HUNK_START.split(patch) if patch else []
