"""What changed between two heads, worked out from their cumulative diffs alone.

Both patches show parts of one base. Laying them over each other gives the known parts of the file at either head, so
changes that came from the base branch, by a merge or a rebase, are in neither.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from difflib import SequenceMatcher
from functools import lru_cache, partial
from itertools import groupby

from mcr.changes.diffs import Line, file_diff, patch_lines
from mcr.records.pulls import FileDiff

CONTEXT = 3
_RENAME_SIMILARITY = 0.5  # This is git's default.
_LARGEST_EXACT_MATCH = 2000  # Above this many lines, difflib's quadratic worst case matters more than the tidiest diff.

# A round's patch is compared with the one before, and the one after.
_lines = lru_cache(maxsize=64)(partial(patch_lines, mark_end=True))


def own_change(before: Iterable[FileDiff], after: Iterable[FileDiff], *, same_base: bool = False) -> list[FileDiff]:
    """Returns the diff from one head to the next, in the line numbers of those heads.

    Unless they are known to have the `same_base`, equal edits in another place are taken for a rebase.
    """
    changes = (_file_change(old, new, same_base) for old, new in _pair_files(list(before), list(after)))
    return sorted((change for change in changes if change), key=lambda change: change.path)


def follow_line(before_patch: str | None, after_patch: str | None, line: int) -> int:
    """Where a line of one head is at the next. A line that was removed gives the place where it stood."""
    if before_patch == after_patch:
        return line
    known = [each for stretch in _align(before_patch, after_patch) for each in stretch if each.kind != "+"]
    if not known:
        return line
    nearest = next((each for each in reversed(known) if each.old <= line), known[0])
    return max(1, nearest.new + line - nearest.old)


def is_opaque(file: FileDiff) -> bool:
    """It changed in a way that no patch shows, as a binary or oversized file does."""
    return not file.patch and (file.status == "modified" or bool(file.blob or file.additions + file.deletions))


def edits_of(files: Iterable[FileDiff]) -> Counter[object]:
    """Each run of changed lines, wherever it is. A file that no patch shows counts as one edit."""
    edits = Counter[object]()
    for file in files:
        runs = groupby(_lines(file.patch), lambda line: line.kind != " ")
        edits.update(tuple(_edits(list(run))) for is_edit, run in runs if is_edit)
        if not file.patch:
            edits[file] += 1
    return edits


def _pair_files(before: list[FileDiff], after: list[FileDiff]) -> Iterator[tuple[FileDiff | None, FileDiff | None]]:
    earlier = {file.previous_path or file.path: file for file in before}
    pairs = [(earlier.pop(file.previous_path or file.path, None), file) for file in after]
    for old, new in pairs:
        moved = old or next((file for file in earlier.values() if _is_moved(file, new)), None)
        if moved and not old:
            del earlier[moved.previous_path or moved.path]
        yield moved, new
    yield from ((old, None) for old in earlier.values())


def _is_moved(old: FileDiff, new: FileDiff) -> bool:
    if old.path == new.path:
        return True
    if not (old.status == new.status == "added" and old.patch and new.patch):
        return False
    return SequenceMatcher(None, old.patch.split("\n"), new.patch.split("\n")).quick_ratio() > _RENAME_SIMILARITY


def _file_change(old: FileDiff | None, new: FileDiff | None, same_base: bool) -> FileDiff | None:
    if old is None:
        return new
    if old == new:
        return None
    path = new.path if new else old.previous_path or old.path
    existed, exists = old.status != "removed", (new.status != "removed" if new else old.status != "added")
    moved = path != old.path
    status = ("renamed" if moved else "modified") if existed == exists else "added" if exists else "removed"
    if any(file and is_opaque(file) for file in (old, new)):
        same_size = new and (old.additions, old.deletions) == (new.additions, new.deletions)
        if same_size and new and status == "modified" and (old.blob == new.blob or not (old.blob and new.blob)):
            return None
        return FileDiff(path=path, status=status, previous_path=old.path if moved else None)
    stretches = _align(old.patch, new.patch if new else None, same_base)
    patch = "\n".join(hunk for stretch in stretches for hunk in _hunks(stretch))
    if not patch and status == "modified":
        return None
    return file_diff(path, patch or None, status, old.path if moved else None)


@lru_cache(maxsize=64)
def _align(before_patch: str | None, after_patch: str | None, same_base: bool = False) -> list[list[Line]]:
    """Each known stretch of the file, as a diff from the earlier head to the later."""
    first, second = _lines(before_patch), _lines(after_patch)
    if not (same_base or _same_base(first, second)):
        if _edits(first) == _edits(second):
            edits = zip(*([line for line in lines if line.kind != " "] for lines in (first, second)), strict=True)
            return [[Line(" ", new.text, old.new, new.new)] for old, new in edits]
        move = _base_shift(first, second)
        first = [Line(kind, text, move(old), new) for kind, text, old, new in first]
    base = {line.old: line.text for line in (*first, *second) if line.kind != "+"}
    numbers = sorted({line.old for line in (*first, *second)})
    stretches = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda at: at[1] - at[0])]
    sides = zip(_apply(first, base, stretches), _apply(second, base, stretches), strict=True)
    return [list(_compare(*old, *new)) for old, new in sides]


def _edits(lines: list[Line]) -> list[tuple[str, str]]:
    return [(line.kind, line.text) for line in lines if line.kind != " "]


def _same_base(first: list[Line], second: list[Line]) -> bool:
    """Do the patches overlap, and agree wherever they do?"""
    known = {line.old: line.text for line in first if line.kind != "+"}
    shared = [known[line.old] == line.text for line in second if line.kind != "+" and line.old in known]
    return bool(shared) and all(shared)


def _base_shift(first: list[Line], second: list[Line]) -> Callable[[int], int]:
    """Map line numbers of the earlier base to the later, by the nearest passage that both patches show."""
    old, new = ([line for line in lines if line.kind != "+"] for lines in (first, second))
    shifts = {
        old[block.a + step].old: new[block.b + step].old - old[block.a + step].old
        for block in _matcher([line.text for line in old], [line.text for line in new]).get_matching_blocks()
        if sum(bool(line.text.strip()) for line in old[block.a : block.a + block.size]) >= CONTEXT
        or block.size == min(len(old), len(new))
        for step in range(block.size)
    }
    if not shifts:
        return lambda number: number
    return lambda number: number + shifts[number if number in shifts else min(shifts, key=lambda n: abs(n - number))]


def _apply(lines: list[Line], base: dict[int, str], stretches: list[list[int]]) -> Iterator[tuple[int, list[str]]]:
    """Each stretch as it is at the patch's head: its first line's number, and its text."""
    at_base_line = defaultdict(list)
    for line in lines:
        at_base_line[line.old].append(line)
    offset = lines[0].new - lines[0].old if lines else 0
    for stretch in stretches:
        start, texts = None, list[str]()
        for number in stretch:
            here = at_base_line[number]
            if here and start is None:
                start = here[0].new - len(texts)
            texts += [line.text for line in here if line.kind == "+"]
            if number in base and all(line.kind != "-" for line in here):
                texts.append(base[number])
        start = max(1, stretch[0] + offset if start is None else start)
        offset = start + len(texts) - (stretch[-1] + 1)
        yield start, texts


def _matcher(old: list[str], new: list[str]) -> "SequenceMatcher[str]":
    return SequenceMatcher(None, old, new, autojunk=len(new) > _LARGEST_EXACT_MATCH)


def _compare(old_start: int, old: list[str], new_start: int, new: list[str]) -> Iterator[Line]:
    if old == new:  # Its first line tells how far all of them moved.
        yield from (Line(" ", text, old_start, new_start) for text in old[:1])
        return
    for tag, old_from, old_to, new_from, new_to in _matcher(old, new).get_opcodes():
        for step, text in enumerate(old[old_from:old_to]):
            kept = tag == "equal"
            yield Line(" " if kept else "-", text, old_start + old_from + step, new_start + new_from + step * kept)
        if tag != "equal":
            yield from (Line("+", new[at], old_start + old_to, new_start + at) for at in range(new_from, new_to))


def _hunks(stretch: list[Line]) -> Iterator[str]:
    changed = [at for at, line in enumerate(stretch) if line.kind != " "]
    shown = {near for at in changed for near in range(at - CONTEXT, at + CONTEXT + 1)}
    for is_shown, run in groupby(enumerate(stretch), lambda numbered: numbered[0] in shown):
        if is_shown:
            lines = [line for _, line in run]
            old, new = (sum(line.kind != other for line in lines) for other in "+-")
            header = f"@@ -{lines[0].old - (not old)},{old} +{lines[0].new - (not new)},{new} @@"
            yield "\n".join([header, *(line.kind + line.text for line in lines)])
