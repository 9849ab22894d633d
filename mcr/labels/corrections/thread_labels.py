"""An audit as thread labels, against which an annotator can be measured."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from mcr.datasets.dataset import Dataset
from mcr.labels.corrections.corrections import Corrections
from mcr.labels.corrections.decisions import Decision
from mcr.labels.corrections.subjects import subjects_of
from mcr.labels.threads import cited, may_raise_a_defect, starts_thread, threads_by_id
from mcr.records.labels import Category, Severity, State, Visibility
from mcr.records.tasks import DatasetRow
from mcr.records.thread_labels import ThreadLabel
from mcr.storage.workspace import Workspace


def audited_threads(workspace: Workspace, dataset: Dataset) -> Iterator[ThreadLabel]:
    """The reviewers' inline threads that people have settled, published or not. What nobody decided is left out."""
    corrections = Corrections(workspace, dataset.name)
    for rows in dataset.pulls():
        if settled := corrections.decisions.settled(rows[0].pr):
            yield from _labels(corrections.uncorrected(rows), settled)


def _labels(rows: list[DatasetRow], settled: dict[str, Decision]) -> Iterator[ThreadLabel]:
    threads = threads_by_id(rows)
    undecided = (subject.track for name, subject in subjects_of(rows, (), ()).items() if name not in settled)
    waiting = {number for track in undecided for number in cited(threads, track.evidence)}
    inline = [number for number, thread in threads.items() if starts_thread(thread[0]) and may_raise_a_defect(thread)]
    for number in inline:
        about = sorted((each for each in settled.values() if number in each.threads), key=lambda each: each.outcome)
        if about and about[0].outcome != "reject":
            facts = _facts(number, about[0], settled, inline, rows)
            yield ThreadLabel(pr=rows[0].pr, thread=number, defect=True, **facts)
        elif about and number not in waiting:
            yield ThreadLabel(pr=rows[0].pr, thread=number, defect=False)


def _facts(
    number: int, decision: Decision, settled: dict[str, Decision], inline: list[int], rows: list[DatasetRow]
) -> dict[str, Any]:
    """A duplicate has the labels of the defect that it was merged into, if that was accepted."""
    kept = settled.get(decision.into) if decision.into else decision
    if not (kept and kept.outcome == "accept" and kept.track and (track := kept.track.fitted(rows))):
        return {}
    duplicates = [other for other in settled.values() if other.into == kept.subject]
    together = {thread for each in (kept, *duplicates) for thread in each.threads}
    earliest = next(thread for thread in inline if thread in together)
    for duplicate in duplicates:
        if fitted := duplicate.track and duplicate.track.fitted(rows):
            track = track.absorbing(fitted)
    facts: dict[str, Any] = {"summary": track.first.title, "same_as": None if earliest == number else earliest}
    for name, labels in (("taxonomy", Category), ("severity", Severity), ("visibility", Visibility)):
        with suppress(ValueError):
            facts[name] = labels(getattr(track.first, name))
    states = [(entry.state, row.head_sha) for entry, row in zip(track.rounds.values(), rows, strict=True) if entry]
    first_head = dict(reversed(states))
    return facts | {"fixed_in": first_head.get(State.RESOLVED), "back_in": first_head.get(State.REOPENED)}
