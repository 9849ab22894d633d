"""An audit as thread labels, against which an annotator can be measured."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from mcr.audit.corrections import Corrections
from mcr.audit.decisions import Decision
from mcr.audit.subjects import subjects_of
from mcr.audit.threads import cited, threads_of
from mcr.audit.tracks import Track
from mcr.datasets.dataset import Dataset
from mcr.records.labels import Category, Severity, State
from mcr.records.tasks import DatasetRow
from mcr.records.thread_labels import ThreadLabel
from mcr.workspace import Workspace


def audited_threads(workspace: Workspace, dataset: Dataset) -> Iterator[ThreadLabel]:
    """The reviewers' inline threads that people have settled, published or not. What nobody decided is left out."""
    corrections = Corrections(workspace, dataset.name)
    for rows in dataset.pulls():
        if words := corrections.decisions.settled(rows[0].pr):
            yield from _labels(corrections.uncorrected(rows), words)


def _labels(rows: list[DatasetRow], words: dict[str, Decision]) -> Iterator[ThreadLabel]:
    threads = threads_of(rows)
    undecided = (subject.track for name, subject in subjects_of(rows, (), ()).items() if name not in words)
    waiting = {number for track in undecided for number in cited(threads, track.evidence)}
    inline = [number for number, thread in threads.items() if thread.is_inline and thread.may_raise_a_defect]
    for number in inline:
        about = sorted((word for word in words.values() if number in word.threads), key=lambda word: word.outcome)
        if about and about[0].outcome != "reject":
            yield ThreadLabel(
                pr=rows[0].pr, thread=number, defect=True, **_facts(number, about[0], words, inline, rows)
            )
        elif about and number not in waiting:
            yield ThreadLabel(pr=rows[0].pr, thread=number, defect=False)


def _facts(
    number: int, word: Decision, words: dict[str, Decision], inline: list[int], rows: list[DatasetRow]
) -> dict[str, Any]:
    """A duplicate has the labels of the defect that it was merged into, if that was accepted."""
    kept = words.get(word.into) if word.into else word
    if not (kept and kept.outcome == "accept" and kept.track and (track := kept.track.fitted(rows))):
        return {}
    duplicates = [other for other in words.values() if other.into == kept.subject]
    together = {thread for each in (kept, *duplicates) for thread in each.threads}
    earliest = next(thread for thread in inline if thread in together)
    for duplicate in duplicates:
        if fitted := duplicate.track and duplicate.track.fitted(rows):
            track = track.absorbing(fitted)
    facts: dict[str, Any] = {"summary": track.first.title, "same_as": None if earliest == number else earliest}
    for name, labels in (("taxonomy", Category), ("severity", Severity)):
        with suppress(ValueError):
            facts[name] = labels(getattr(track.first, name))
    return facts | {"fixed_in": _fixed_in(track, rows)}


def _fixed_in(track: Track, rows: list[DatasetRow]) -> str | None:
    entries = zip(track.rounds.values(), rows, strict=True)
    return next((row.head_sha for entry, row in entries if entry and entry.state == State.RESOLVED), None)
