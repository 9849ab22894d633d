"""Code to show beside a diff: the changed files, then the places that use what they change."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from mcr.changes.diffs import changed_lines, parse_diff, patch_lines
from mcr.changes.languages import LANGUAGES, language_of
from mcr.errors import McrError
from mcr.evaluation.checkouts.source import CodeSource
from mcr.models.tokens import count_tokens
from mcr.programs.git import git
from mcr.records.pulls import FileDiff
from mcr.records.tasks import Task

FILES_SHARE = 0.75  # of the budget, where there are callers to show as well
AROUND_CHANGE = (None, 60, 20, 6)  # lines shown on either side: the most that fits, None being the whole file
AROUND_CALL = 6
MOST_NAMES = 40
MOST_USES = 40  # a name that is used more often is too common to point at callers
LARGEST_FILE = 2**20  # bytes
LONGEST_LINE = 400

_DEFINITION = re.compile(
    r"^\s*(?:[\w()]+\s+){0,4}?(?:def|class|function\*?|fn|func(?: \([^)]*\))?|interface|struct|enum|record)\s+(\w+)"
    r"|^\s*(?:export\s+)?(?:const|let|var)\s+(\w+)[^=]*=\s*(?:async\s*)?(?:function\b|(?:\(.*\)|\w+)[^=]*=>)"
    r"|^\s*(?:public|private|protected|internal|static|async)\s[^=(]*?(\w+)(?:<[^(<>]*>)?\("
    r"|^\s*(?:[\w:<>*&\[\]]+ )*\*?(\w+)\([^()]*\)(?::[^=;{]+)? \{\s*$"
)
_NOT_NAMES = re.compile(r"__\w+|\w\w?|for|while|switch|catch|function|constructor|main|test\w*")


@dataclass(frozen=True)
class _Head:
    repository: Path
    sha: str

    def lines(self, path: str) -> list[str]:
        """Empty for a file that is absent, binary or huge."""
        with suppress(McrError):
            if int(git(self.repository, "cat-file", "-s", f"{self.sha}:{path}")) <= LARGEST_FILE:
                text = git(self.repository, "cat-file", "blob", f"{self.sha}:{path}")
                return [] if "\0" in text else [line[:LONGEST_LINE] for line in text.removesuffix("\n").split("\n")]
        return []

    def uses(self, names: Iterable[str], suffixes: Iterable[str]) -> Iterator[tuple[str, int, str]]:
        search = ["grep", "-znIwFo", "--full-name", "--no-column", "-f", "-", self.sha, "--"]
        with suppress(McrError):  # git fails where nothing matches
            found = git(self.repository, *search, *(f":/*{suffix}" for suffix in suffixes), input="\n".join(names))
            for path, line, name in re.findall(rf"{self.sha}:([^\0]+)\0(\d+)\0(.*)\n", found):
                yield path, int(line), name


def code_context(source: CodeSource, task: Task, token_budget: int, tokenizer: str) -> str:
    """Untrusted text, all from the task's own head; empty where there is no code. Raises CodeUnavailable."""
    if not (found := source.commits(task)):
        return ""
    head = _Head(found[0], found[2])
    files = parse_diff(task.whole_diff)
    texts = {file.path: head.lines(file.path) for file in files}
    callers = list(_callers(head, files, texts))

    def cost(sections: Iterable[str]) -> int:
        return sum(count_tokens(section + "\n", tokenizer) for section in sections)

    for_files = token_budget - min(cost(callers), int(token_budget * (1 - FILES_SHARE)))
    for around in AROUND_CHANGE:
        changed = [
            _section(file.path, "changed", texts[file.path], changed_lines(file.patch), around)
            for file in files
            if texts[file.path] and file.patch
        ]
        if cost(changed) <= for_files:
            break
    shown = []
    for section in changed + callers:
        if (needed := cost([section])) <= token_budget:
            shown.append(section)
            token_budget -= needed
    return "\n".join(shown)


def _callers(head: _Head, files: list[FileDiff], texts: dict[str, list[str]]) -> Iterator[str]:
    """By name, since that works in any language. Files that use the rarest names come first."""
    names = list(dict.fromkeys(name for file in files for name in _changed_names(file, texts[file.path])))[:MOST_NAMES]
    suffixes = {suffix for path in texts for suffix in _kindred_suffixes(path) if suffix}
    if not (names and suffixes):
        return
    uses = [use for use in head.uses(names, sorted(suffixes)) if use[0] not in texts]
    times = Counter(name for _, _, name in uses)
    by_file: dict[str, list[tuple[int, str]]] = {}
    for path, line, name in sorted(uses, key=lambda use: times[use[2]]):
        if times[name] <= MOST_USES:
            by_file.setdefault(path, []).append((line, name))
    for path, places in list(by_file.items())[:MOST_USES]:
        if lines := head.lines(path):
            used = ", ".join(sorted({name for _, name in places}))
            yield _section(path, f"uses {used}", lines, {line for line, _ in places}, AROUND_CALL)


def _kindred_suffixes(path: str) -> Iterable[str]:
    language = language_of(path)
    kindred = ("js", "ts") if language in ("js", "ts") else (language,) if language else ()
    return [suffix for code in kindred for suffix in LANGUAGES[code].suffixes] or [PurePosixPath(path).suffix]


def _changed_names(file: FileDiff, lines: list[str]) -> Iterator[str]:
    """What the patch stops defining, and the definition around each line that it changes."""
    removed = [line.text[:LONGEST_LINE] for line in patch_lines(file.patch) if line.kind == "-"]
    yield from filter(None, map(_defined, removed))
    changed, open_definitions = changed_lines(file.patch), list[tuple[int, str]]()
    for number, line in enumerate(lines, 1):
        if re.search(r"^\s*\w", line):
            depth = len(line) - len(line.lstrip())
            open_definitions = [each for each in open_definitions if each[0] < depth]
            open_definitions += [(depth, name)] if (name := _defined(line)) else []
        if number in changed and open_definitions:
            yield open_definitions[-1][1]


def _defined(line: str) -> str | None:
    found = _DEFINITION.match(line)
    name = found[found.lastindex or 0] if found else None
    return None if not name or _NOT_NAMES.fullmatch(name) else name


def _section(path: str, why: str, lines: list[str], centres: set[int], around: int | None) -> str:
    reach = range(-around, around + 1) if around else ()
    shown = {centre + step for centre in centres for step in reach} if around else set(range(1, len(lines) + 1))
    body = [
        f"{number} {line}" if number in shown else "..."
        for number, line in enumerate(lines, 1)
        if number in shown or number - 1 in shown
    ]
    return "\n".join([f"### {path} ({why})", *body, ""])
