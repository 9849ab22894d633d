"""A reviewer's thread is a defect unless it reads as praise or is withdrawn. It is fixed when its code changes."""

from collections.abc import Sequence
from pathlib import Path

from mcr.annotation.answer_keys import locations_by_round, patch_of
from mcr.annotation.offline.categories import categorise, severity_of
from mcr.annotation.offline.wording import asks_for_change, commented_lines, is_debated, points_back, prose, title_of
from mcr.annotation.protocol import Candidate, Link
from mcr.annotation.threads import Thread, comment_id, raises_in, starts_thread, threads_of, threads_raised_in
from mcr.calls.caller import Caller
from mcr.diffs import files_by_path, touched_lines
from mcr.hashing import digest
from mcr.records.tasks import DatasetRow, Location, PullHistory
from mcr.rounds.events import timestamp
from mcr.similarity import similarities

_NEAR = 3  # lines
_DUPLICATE = 0.75  # stricter than a judge: two comments of one reviewer share much wording
_SHORTEST_TELLING_LINE = 12


class OfflineAnnotator:
    """It has no randomness and ignores the order of candidates, so its linking runs always agree."""

    name = "offline"
    _last_linked: tuple[PullHistory, dict[str, Link]] | None = None

    @property
    def fingerprint(self) -> str:
        sources = sorted(path for path in Path(__file__).parent.iterdir() if path.suffix in (".py", ".toml"))
        return digest([path.read_text(encoding="utf-8") for path in sources])

    async def extract(self, history: PullHistory, round: int, caller: Caller) -> list[Candidate]:
        threads = [thread for thread in threads_raised_in(history, round) if raises_in(thread[0], round)]
        inline = [thread for thread in threads if starts_thread(thread[0])]
        # Beside inline threads, a review's own text only sums them up.
        raising = inline or [thread for thread in threads if thread[0].state == "CHANGES_REQUESTED"]
        comments = [thread[0] for thread in raising if asks_for_change(thread)]
        return [
            Candidate(
                round=round,
                title=title_of(comment),
                description=(comment.body or "").strip(),
                category=category,
                severity=severity_of(category),
                comment_ids=(comment_id(comment),),
            )
            for comment, category in zip(comments, categorise(comments), strict=True)
        ]

    async def link(
        self, history: PullHistory, candidates: Sequence[Candidate], run: int, caller: Caller
    ) -> dict[str, Link]:
        if not self._last_linked or self._last_linked[0] is not history:  # a further run would say the same
            self._last_linked = history, _links(history, candidates)
        return self._last_linked[1]


def _links(history: PullHistory, candidates: Sequence[Candidate]) -> dict[str, Link]:
    inline_last = sorted(threads_of(history), key=lambda thread: starts_thread(thread[0]))  # a review can share its id
    by_id = {comment_id(thread[0]): thread for thread in inline_last}
    ordered = sorted(candidates, key=lambda candidate: (candidate.round, candidate.comment_ids))
    threads = [by_id[candidate.comment_ids[0]] for candidate in ordered]
    texts = [prose(thread[0]) or thread[0].body or "" for thread in threads]
    alike = similarities(texts, texts)
    links = {}
    for at, (candidate, thread) in enumerate(zip(ordered, threads, strict=True)):
        twin = next((other for other in range(at) if alike[at, other] >= _DUPLICATE), None)
        if at and points_back(thread[0]):
            twin = at - 1
        links[candidate.id] = Link(
            same_as=None if twin is None else ordered[twin].id,
            absent_in=_absent_in(candidate.location, thread, history.rounds[candidate.round - 1 :]),
        )
    return links


def _absent_in(location: Location | None, thread: Thread, rounds: Sequence[DatasetRow]) -> frozenset[int]:
    """From the first push that changes its lines until they come back. Unless it was debated, its file will do."""
    locations = locations_by_round(location, rounds)
    distances = {row.round: _distance(locations[row.round - 1], row) for row in rounds[1:]}
    touching = {round: distance for round, distance in distances.items() if distance is not None}
    # A thread can be started late on an old head, and then the pushes between had not mended it.
    later = {row.round for row in rounds if row.pushed_at and timestamp(row.pushed_at) > (thread[0].created_at or "")}
    touching = {round: distance for round, distance in touching.items() if round in later} or touching
    near = [round for round, distance in touching.items() if distance <= _NEAR]
    if not (fixed := min(near or (() if is_debated(thread) else touching), default=None)):
        return frozenset()
    lines = {line for line in commented_lines(thread[0]) if len(line.strip()) >= _SHORTEST_TELLING_LINE}
    shown = {row.round: bool(lines) and _adds(row, locations[row.round], lines) for row in rounds}
    vanished = shown[rounds[0].round] and not shown[fixed]
    return frozenset(round for round in distances if round >= fixed and not (vanished and shown[round]))


def _distance(location: Location | None, row: DatasetRow) -> int | None:
    """In lines, from the location to the round's nearest change; None if the round leaves its file alone."""
    files = files_by_path(row.code_diff.diff).values()
    if location is None or location.file == "unknown":
        return 0 if files else None
    file = next((file for file in files if location.file in (file.path, file.previous_path)), None)
    if file is None:
        return None
    gaps = [max(start - line, line - end, 0) for start, end in location.spans() for line in touched_lines(file.patch)]
    return min(gaps, default=0)


def _adds(row: DatasetRow, location: Location | None, lines: set[str]) -> bool:
    patch = f"{patch_of(row, location.file if location else None)}\n"
    return all(f"\n+{line}\n" in patch for line in lines)
