"""An annotator's defects beside labelled threads, with the trivial baselines that they must beat."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from mcr.labels.threads import REVIEWER, Thread, comment_id, threads_of
from mcr.records.base import Record
from mcr.records.labels import State
from mcr.records.tasks import DatasetRow, PullHistory
from mcr.records.thread_labels import ThreadLabel

NEVER = 0  # This stands for the round of a fix that never came.


class ThreadReading(Record):
    """What one side says of a thread. None is "not known"."""

    defect: bool
    duplicate: bool | None = None
    fixed_round: int | None = None
    reopened: bool | None = None
    category: str | None = None
    severity: str | None = None
    visibility: str | None = None


class ThreadPair(Record):
    pr: str
    thread: int
    round: int
    labelled: ThreadReading
    annotated: ThreadReading


class Figure(Record):
    name: str
    right: int
    of: int
    rate: float | None
    baseline: str
    baseline_rate: float | None


class RareClass(Record):
    name: str
    labelled: int
    annotated: int
    both: int  # A trivial baseline never says so, and has 0 here.


def thread_pairs(history: PullHistory, rows: list[DatasetRow], labels: Sequence[ThreadLabel]) -> Iterator[ThreadPair]:
    """Leaves out threads that the author opened, that came after the merge, or whose label is undecided."""
    threads = {comment_id(thread[0]): thread for thread in threads_of(history)}
    for label in labels:
        thread = threads.get(label.thread)
        if thread and thread[0].author_role == REVIEWER and label.defect is not None:
            yield ThreadPair(
                pr=history.pr,
                thread=label.thread,
                round=thread[0].round_id,
                labelled=_labelled(label, rows),
                annotated=_annotated(thread, rows),
            )


def _labelled(label: ThreadLabel, rows: list[DatasetRow]) -> ThreadReading:
    if not label.defect:
        return ThreadReading(defect=False)
    fixed_round = NEVER if "fixed_in" in label.model_fields_set else None
    if sha := label.fixed_in:
        holding = (row for row in rows if any(commit.sha.startswith(sha.lower()) for commit in row.code_diff.commits))
        fixed_round = next((row.round for row in holding), None)
    duplicate = label.same_as is not None if "same_as" in label.model_fields_set else None
    return ThreadReading(
        defect=True,
        duplicate=duplicate,
        fixed_round=fixed_round,
        reopened=label.back_in is not None if "back_in" in label.model_fields_set else None,
        category=label.taxonomy,
        severity=label.severity,
        visibility=label.visibility,
    )


def _annotated(thread: Thread, rows: list[DatasetRow]) -> ThreadReading:
    comments, raised = {comment_id(event) for event in thread}, thread[0].round_id
    defects = [each for each in rows[raised - 1].ground_truth.defects if comments & set(each.comment_ids)]
    if not defects:
        return ThreadReading(defect=False)
    defect = min(defects, key=lambda each: each.comment_ids[0] not in comments)

    later = [
        (row.round, each.state)
        for row in rows[raised:]
        for each in row.ground_truth.defects
        if each.defect_id == defect.defect_id
    ]
    return ThreadReading(
        defect=True,
        duplicate=defect.comment_ids[0] not in comments,
        fixed_round=next((round for round, state in later if state == State.RESOLVED), NEVER),
        reopened=any(state == State.REOPENED for _, state in later),
        category=defect.taxonomy,
        severity=defect.severity,
        visibility=defect.visibility,
    )


def _figure(name: str, right: list[bool], baseline: str, trivially_right: list[bool]) -> Figure:
    return Figure(
        name=name,
        right=sum(right),
        of=len(right),
        rate=sum(right) / len(right) if right else None,
        baseline=baseline,
        baseline_rate=sum(trivially_right) / len(trivially_right) if trivially_right else None,
    )


def figures(pairs: Sequence[ThreadPair]) -> Iterator[Figure]:
    """The round of the fix and the labels are measured on the defects that both sides have."""
    everything = "every thread is a defect"
    claimed = [pair.labelled.defect for pair in pairs if pair.annotated.defect]
    yield _figure("precision", claimed, everything, [pair.labelled.defect for pair in pairs])
    found = [pair.annotated.defect for pair in pairs if pair.labelled.defect]
    yield _figure("recall", found, everything, [True] * len(found))
    shared = [pair for pair in pairs if pair.labelled.defect and pair.annotated.defect]
    timed = [pair for pair in shared if pair.labelled.fixed_round is not None]
    rare = [pair for pair in timed if pair.labelled.fixed_round != pair.round + 1]
    for name, part in (("fix_round", timed), ("fix_round_when_not_next", rare)):
        yield _figure(
            name,
            [pair.labelled.fixed_round == pair.annotated.fixed_round for pair in part],
            "fixed in the next round",
            [pair.labelled.fixed_round == pair.round + 1 for pair in part],
        )
    for field in ("category", "severity", "visibility"):
        both = [(truth, getattr(pair.annotated, field)) for pair in shared if (truth := getattr(pair.labelled, field))]
        commonest = next((label for label, _ in Counter(truth for truth, _ in both).most_common(1)), "the commonest")
        right = [truth == given for truth, given in both]
        if both or field != "visibility":
            yield _figure(field, right, f"always {commonest}", [truth == commonest for truth, _ in both])


_RARE: dict[str, Callable[[ThreadReading, int], bool]] = {
    "not a defect": lambda reading, round: not reading.defect,
    "duplicate": lambda reading, round: bool(reading.duplicate),
    "still open in the next round": lambda reading, round: (reading.fixed_round or 0) > round + 1,
    "never fixed": lambda reading, round: reading.fixed_round == NEVER,
    "reopened": lambda reading, round: bool(reading.reopened),
}


def rare_classes(pairs: Sequence[ThreadPair]) -> Iterator[RareClass]:
    for name, applies in _RARE.items():
        sides = [(applies(pair.labelled, pair.round), applies(pair.annotated, pair.round)) for pair in pairs]
        yield RareClass(
            name=name,
            labelled=sum(labelled for labelled, _ in sides),
            annotated=sum(annotated for _, annotated in sides),
            both=sum(map(all, sides)),
        )


def differences(pair: ThreadPair) -> list[str]:
    if pair.labelled.defect != pair.annotated.defect:
        return ["defect"]
    return [name for name, truth in pair.labelled if truth is not None and truth != getattr(pair.annotated, name)]
