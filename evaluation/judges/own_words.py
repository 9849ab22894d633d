"""What a finding says itself, as opposed to what it copies from its task. Only that can be a claim."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import PurePosixPath

from mcr.changes.diffs import Line, parse_diff, patch_lines
from mcr.labels.similarity import terms_of
from mcr.records.tasks import Location

QUOTED_RUN = 4  # So many words in the task's order are a quotation. Fewer may be a name or a turn of phrase.
NEAR_LINES = 3
LONG_LIST = 8  # A list is long from this many items, or from twice as many sentences.

_WORD = re.compile(r"[^\W\d]\w*")  # Numbers are passed over, since a quotation may have line numbers.
_ITEM = re.compile(r"^[ \t]*(?:[-*\u2022]|\d+[.)])\s+\w|\w;\s+\w", re.MULTILINE)
_SENTENCE = re.compile(r"\w[.?!](?:\s|$)")
# These words doubt, blame or ask, and so fit any code.
_EMPTY_TERMS = terms_of(
    "not no all sure maybe perhaps possible probably potential seem look think like please consider reconsider review "
    "verify ensure make need necessary want right correct incorrect wrong bad good better improve clearer work "
    "case problem issue bug fix change code line thing something why how what really suggestion nit"
)


def file_of(location: Location | None) -> str:
    """Returns the file's name alone, since reviewers give paths with more or fewer folders.

    It is empty where there is no file.
    """
    return PurePosixPath((location.file or "").replace("\\", "/")).name.lower() if location else ""


def is_long_list(text: str) -> bool:
    return max(len(_ITEM.findall(text)), len(_SENTENCE.findall(text)) // 2) >= LONG_LIST


def _runs(words: list[str]) -> list[tuple[str, ...]]:
    return [tuple(words[start : start + QUOTED_RUN]) for start in range(len(words) - QUOTED_RUN + 1)]


@dataclass(frozen=True)
class TaskText:
    """The text of a task."""

    diffs: tuple[str, ...] = ()
    description: str = ""

    @cached_property
    def _files(self) -> dict[str, list[Line]]:
        files: dict[str, list[Line]] = defaultdict(list)
        for file in (file for diff in self.diffs for file in parse_diff(diff)):
            files[file_of(Location(file=file.path))] += patch_lines(file.patch)
        return files

    @cached_property
    def _quotations(self) -> set[tuple[str, ...]]:
        """Each whole line, and each run of words in the old code, the new code, the diff and the description."""
        found = set(_runs(_WORD.findall(self.description.lower())))
        for lines in self._files.values():
            worded = [(line.kind, _WORD.findall(line.text.lower())) for line in lines]
            found.update(tuple(words) for _, words in worded)
            for left_out in ("+", "-", None):
                found.update(_runs([word for kind, words in worded if kind != left_out for word in words]))
        return found

    def added_lines(self) -> list[Location]:
        places = {(file, line.new) for file, lines in self._files.items() for line in lines if line.kind == "+"}
        return [Location.at(*place) for place in places]

    def own_words(self, text: str) -> str:
        words = list(_WORD.finditer(text))
        runs = enumerate(_runs([word[0].lower() for word in words]))
        quoted = {words[at + step].start() for at, run in runs if run in self._quotations for step in range(QUOTED_RUN)}
        for line in re.finditer(".+", text):
            of_line = list(_WORD.finditer(text, *line.span()))
            if tuple(word[0].lower() for word in of_line) in self._quotations:
                quoted.update(word.start() for word in of_line)
        return _WORD.sub(lambda word: "" if word.start() in quoted else word[0], text)

    def claimed(self, own_words: str, location: Location | None) -> frozenset[str]:
        """The terms that say something of the code, and do not merely name it."""
        return terms_of(own_words) - self._terms_at(location) - _EMPTY_TERMS

    def _terms_at(self, location: Location | None) -> frozenset[str]:
        """The terms of the code at a place. Where it has no lines, those of its file."""
        lines, spans = self._files.get(file_of(location), []), location.spans() if location else []
        near = (
            line.text
            for line in lines
            if not spans or any(start - NEAR_LINES <= line.new <= end + NEAR_LINES for start, end in spans)
        )
        return terms_of("\n".join(near))


cached_task_text = lru_cache(maxsize=8)(TaskText)  # The reviews of one task come together.
