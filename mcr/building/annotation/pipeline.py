"""Extraction and linking for one pull request."""

import asyncio
import re
from collections import Counter
from collections.abc import Awaitable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from mcr.building.annotation.protocol import Annotator, Candidate
from mcr.building.annotation.voting import Lifecycle, lifecycles
from mcr.changes.diffs import files_by_path
from mcr.labels.store import StoredLabel
from mcr.labels.threads import comment_id, raises_in, starts_thread, threads_raised_in
from mcr.models.caller import Caller
from mcr.models.questions import CallError, Unavailable
from mcr.records.hashing import digest, seeded_fraction
from mcr.records.tasks import DatasetRow, Location, PullHistory

T = TypeVar("T")

_CHANGED_LINE = re.compile(r"^(?!\+\+\+ |--- )[+-].*", re.MULTILINE)


class Annotation(StoredLabel):
    candidates: tuple[Candidate, ...]
    refused: tuple[Candidate, ...]  # They cite no comment that a reviewer made in their round.
    runs: tuple[tuple[Lifecycle, ...], ...]


@dataclass
class Unfinished(Exception):
    step: str
    reason: str
    transient: bool  # The model never answered, as opposed to answering badly.


def pull_fingerprint(rounds: Sequence[DatasetRow]) -> str:
    """A hash of the facts that labels rest on: each round's head, changed lines and comments, however we show them."""
    return digest(
        [
            (
                row.head_sha,
                sorted(_CHANGED_LINE.findall(row.cumulative_diff or "")),
                sorted((comment_id(event), event.body or "") for event in row.ground_truth.discussion),
            )
            for row in rounds
        ]
    )


async def annotate_pull(annotator: Annotator, history: PullHistory, runs: int, caller: Caller) -> Annotation:
    discussed = [row.round for row in history.rounds if row.reviewed and threads_raised_in(history, row.round)]
    extracted = await _all("extract", (annotator.extract(history, round, caller) for round in discussed))
    checked = [(proposed, _on_evidence(proposed, history)) for found in extracted for proposed in found]
    candidates = _with_ids(candidate for _, candidate in checked if candidate)
    shuffles = [
        sorted(candidates, key=lambda candidate: seeded_fraction(run, candidate.id))
        for run in range(runs)
        if candidates
    ]
    links = await _all("link", (annotator.link(history, order, run, caller) for run, order in enumerate(shuffles)))
    unchanged = {row.round for row in history.rounds if not row.code_diff.diff}
    return Annotation(
        candidates=tuple(candidates),
        refused=tuple(proposed for proposed, candidate in checked if not candidate),
        runs=tuple(lifecycles(candidates, run, len(history.rounds), unchanged) for run in links),
    )


async def _all(step: str, calls: Iterable[Awaitable[T]]) -> list[T]:
    """Let every call finish before one's failure is raised, as each is paid for."""
    answers = []
    outcomes = await asyncio.gather(*calls, return_exceptions=True)
    for outcome in outcomes:
        if not isinstance(outcome, BaseException):
            answers.append(outcome)
        elif not isinstance(outcome, CallError):
            raise outcome
    if errors := [outcome for outcome in outcomes if isinstance(outcome, CallError)]:
        transient = any(isinstance(error, Unavailable) for error in errors)
        raise Unfinished(step, str(errors[0]), transient)
    return answers


def _on_evidence(candidate: Candidate, history: PullHistory) -> Candidate | None:
    """Keep the comments that exist, the one that raised it first, and prefer its thread's location."""
    threads = threads_raised_in(history, candidate.round)
    cited = [event for thread in threads for event in thread if comment_id(event) in candidate.comment_ids]
    raising = sorted(
        (event for event in cited if raises_in(event, candidate.round)), key=lambda e: not starts_thread(e)
    )
    if not raising:
        return None
    first, location = raising[0], candidate.location
    changed = files_by_path(history.rounds[candidate.round - 1].cumulative_diff)
    # The author may have opened the thread. An older thread's lines are those of another head.
    opening = next(thread[0] for thread in threads if first in thread)
    if starts_thread(opening) and opening.round_id == candidate.round:
        location = Location.at(opening.file_path, opening.line_start, opening.line_end)
    elif not location or location.file not in changed:
        location = Location.at(first.file_path or "unknown", None)
    comment_ids = tuple(dict.fromkeys(map(comment_id, [first, *cited])))
    return candidate.replace(location=location, comment_ids=comment_ids)


def _with_ids(candidates: Iterable[Candidate]) -> list[Candidate]:
    """An id names the comment that raised the defect, so it survives a refresh."""
    seen: Counter[int] = Counter()
    named = []
    for candidate in sorted(candidates, key=lambda candidate: (candidate.round, candidate.comment_ids[0])):
        seen[raised_by := candidate.comment_ids[0]] += 1
        suffix = f"-{seen[raised_by]}" if seen[raised_by] > 1 else ""
        named.append(candidate.replace(id=f"DEFECT-{raised_by}{suffix}"))
    return named
