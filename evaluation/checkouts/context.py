"""Code to show beside a diff: the changed files, then the functions that call what they change."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from pathlib import Path

from mcr.changes.diffs import changed_lines, parse_diff, patch_lines
from mcr.changes.languages import language_of, related_languages, suffixes_of
from mcr.changes.syntax import LARGEST_FILE, Call, Syntax
from mcr.errors import McrError
from mcr.evaluation.checkouts.source import CodeSource
from mcr.models.tokens import count_tokens
from mcr.programs.git import git
from mcr.records.pulls import FileDiff
from mcr.records.tasks import Task

FILES_SHARE = 0.75  # The changed files get this share of the budget, where there are callers to show as well.
AROUND = 6  # At least this many lines are shown on either side.
MOST_NAMES = 40
MOST_CALLS = 40  # A name that is called more often is too common to point at callers.
MOST_MENTIONS = 200  # A name that is mentioned more often is not worth parsing for.
LONGEST_CALLER = 60  # Of a function with more lines than this, only the call is shown.
LONGEST_LINE = 400

_NOT_NAMES = re.compile(r"__\w+|\w\w?|constructor|init(ialize)?|main|test\w*")


class _SourceFile:
    def __init__(self, path: str, text: str) -> None:
        self.path, self.syntax = path, Syntax(path, text)
        self.lines = [line[:LONGEST_LINE] for line in text.removesuffix("\n").split("\n")] if text else []

    def whole(self, centres: set[int]) -> set[int]:
        return set(range(1, len(self.lines) + 1))

    def functions(self, centres: set[int], longest: float = inf) -> set[int]:
        """The function around each of these lines, or else the lines near it."""
        shown = set()
        for centre in centres:
            found = self.syntax.enclosing(centre)
            fits = found and found.is_function and found.last_line - found.first_line < longest
            shown |= set(range(found.first_line, found.last_line + 1)) if found and fits else self.near({centre})
        return shown

    def near(self, centres: set[int]) -> set[int]:
        """Returns the lines near these, and the first line of the definition that each is in."""
        headings = {found.first_line for found in map(self.syntax.enclosing, centres) if found}
        return headings | {centre + step for centre in centres for step in range(-AROUND, AROUND + 1)}

    def section(self, why: str, shown: set[int]) -> str:
        body = [
            f"{number} {line}" if number in shown else "..."
            for number, line in enumerate(self.lines, 1)
            if number in shown or number - 1 in shown
        ]
        return "\n".join([f"### {self.path} ({why})", *body, ""])


@dataclass(frozen=True)
class _CommitFiles:
    repository: Path
    sha: str | None

    def file(self, path: str) -> _SourceFile:
        """The file is empty where it is absent, binary or huge."""
        with suppress(McrError):
            if self.sha and int(git(self.repository, "cat-file", "-s", f"{self.sha}:{path}")) <= LARGEST_FILE:
                text = git(self.repository, "cat-file", "blob", f"{self.sha}:{path}")
                return _SourceFile(path, "" if "\0" in text else text)
        return _SourceFile(path, "")

    def mentions(self, names: Iterable[str], suffixes: Iterable[str]) -> Iterator[tuple[str, int, str]]:
        search = ["grep", "-znIwFo", "--full-name", "--no-column", "-f", "-", str(self.sha), "--"]
        with suppress(McrError):  # Git fails where nothing matches.
            found = git(self.repository, *search, *(f":/*{suffix}" for suffix in suffixes), input="\n".join(names))
            for path, line, name in re.findall(rf"{self.sha}:([^\0]+)\0(\d+)\0(.*)\n", found):
                yield path, int(line), name


def code_context(source: CodeSource, task: Task, token_budget: int, tokenizer: str) -> str:
    """Returns untrusted text, all from the task's own head, or nothing where there is no code.

    Raises CodeUnavailable.
    """
    if not (found := source.commits(task)):
        return ""
    base, head = _CommitFiles(found[0], found[1]), _CommitFiles(found[0], found[2])
    changes = [(diff, head.file(diff.path)) for diff in parse_diff(task.whole_diff)]
    callers = list(_callers(base, head, changes))

    def cost(sections: Iterable[str]) -> int:
        return sum(count_tokens(section + "\n", tokenizer) for section in sections)

    for_files = token_budget - min(cost(callers), int(token_budget * (1 - FILES_SHARE)))
    for extent in (_SourceFile.whole, _SourceFile.functions, _SourceFile.near):
        changed = [
            file.section("changed", extent(file, changed_lines(diff.patch)))
            for diff, file in changes
            if file.lines and diff.patch
        ]
        if cost(changed) <= for_files:
            break
    shown = []
    for section in changed + callers:
        if (needed := cost([section])) <= token_budget:
            shown.append(section)
            token_budget -= needed
    return "\n".join(shown)


def _callers(base: _CommitFiles, head: _CommitFiles, changes: list[tuple[FileDiff, _SourceFile]]) -> Iterator[str]:
    """Callers are found by name, since no types are known. Files that call the rarest names come first."""
    changed = (name for diff, file in changes for name in _changed_names(base, diff, file))
    names = list(dict.fromkeys(changed))[:MOST_NAMES]
    paths = {diff.path for diff, _ in changes}
    suffixes = suffixes_of(each for path in paths if (code := language_of(path)) for each in related_languages(code))
    mentions = [each for each in head.mentions(names, suffixes) if each[0] not in paths] if names and suffixes else []
    times = Counter(name for _, _, name in mentions)
    by_path: dict[str, set[Call]] = {}
    for path, line, name in sorted(mentions, key=lambda mention: times[mention[2]]):
        if times[name] <= MOST_MENTIONS:
            by_path.setdefault(path, set()).add(Call(name, line))
    files = [head.file(path) for path in list(by_path)[:MOST_CALLS]]
    calls = {file: _calls_among(by_path[file.path], file.syntax) for file in files}
    times = Counter(call.name for found in calls.values() for call in found)
    for file, found in calls.items():
        if telling := [call for call in found if times[call.name] <= MOST_CALLS]:
            called = ", ".join(sorted({call.name for call in telling}))
            yield file.section(f"calls {called}", file.functions({call.line for call in telling}, LONGEST_CALLER))


def _calls_among(mentions: set[Call], syntax: Syntax) -> set[Call]:
    """In a file with no grammar, such as a Vue component, any mention outside comments and imports counts."""
    if syntax.is_parsed:
        return mentions.intersection(syntax.calls)
    return {each for each in mentions if any(each.name in line.code for line in syntax.lines(each.line, 1))}


def _changed_names(base: _CommitFiles, diff: FileDiff, file: _SourceFile) -> Iterator[str]:
    """The functions around each added or removed line, or else its class. A constructor goes by its class's name."""
    if not language_of(diff.path):
        return
    lines = patch_lines(diff.patch)
    sides = [(file.syntax, [line.new for line in lines if line.kind == "+"])]
    if removed := [line.old for line in lines if line.kind == "-"]:
        sides.append((base.file(diff.previous_path or diff.path).syntax, removed))
    for syntax, numbers in sides:
        named = [each for each in syntax.definitions if not _NOT_NAMES.fullmatch(each.name)]
        for number in numbers:
            around = [each for each in named if each.first_line <= number <= each.last_line]
            yield from [each.name for each in around if each.is_function] or [each.name for each in around[-1:]]
