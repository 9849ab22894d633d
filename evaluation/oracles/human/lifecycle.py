"""Scores the discovery of new defects apart from the tracking of carried-over ones.

Both match one to one under every rule.
"""

from collections import Counter, defaultdict

from mcr.evaluation.oracles.human.grading import DEFECT, FINDING, MISSED
from mcr.evaluation.oracles.human.rules import DEFECTS, PAIRED, RIGHT_STATE
from mcr.evaluation.scoring.measures import Counted, Ratio, plus, rows
from mcr.evaluation.scoring.samples import Count, Sample, Share
from mcr.records.base import Record
from mcr.records.labels import State


def _new(counted: Counted) -> Counted:
    return lambda row: row.state == State.NEW and counted(row)


def _carried(counted: Counted) -> Counted:
    return lambda row: row.state != State.NEW and counted(row)


_HITS, _NEW, _CARRIED = _new(PAIRED), _new(DEFECTS), _carried(DEFECTS)
_CLAIMS = plus(_HITS, rows(FINDING, "duplicate", "known false", "valid", "unmatched"))
_DISCOVERY = {
    "precision": Ratio("New: precision", _HITS, _CLAIMS),
    "recall": Ratio("New: recall", _HITS, _NEW),
    "f1": Ratio("New: F1", plus(_HITS, _HITS), plus(_CLAIMS, _NEW)),
}
_TRACKING = {
    "recall": Ratio("Carried: recall", _carried(PAIRED), _CARRIED),
    "state_accuracy": Ratio("Carried: state accuracy", _carried(RIGHT_STATE), _carried(PAIRED)),
    "tracked": Ratio("Carried: tracked", _carried(RIGHT_STATE), _CARRIED),
}
# This is the state accuracy on carried-over defects of a reviewer that always answers Resolved.
ALWAYS_RESOLVED = Ratio("always Resolved", lambda row: row.state == State.RESOLVED, _CARRIED)


class Discovery(Record):
    precision: Share  # This is among the findings that are not about a carried-over defect.
    recall: Share
    f1: Share


class Tracking(Record):
    recall: Share
    state_accuracy: Share  # This is among the defects that were found.
    tracked: Share  # This is the share of carried-over defects that were found and given the right state.
    # For each true state, this counts each answer or "missed". New defects are in it too.
    confusion: dict[str, dict[str, Count]]


def discovery(sample: Sample) -> Discovery:
    return Discovery(**sample.shares(_DISCOVERY))


def tracking(sample: Sample) -> Tracking:
    return Tracking(**sample.shares(_TRACKING), confusion=_confusion(sample))


def _confusion(sample: Sample) -> dict[str, dict[str, float]]:
    counts: dict[str | None, Counter[str]] = defaultdict(Counter)
    for row in (row for _, review in sample.reviews() for row in review.rows if row.subject == DEFECT):
        counts[row.state][row.answer or MISSED] += 1
    repeats = sample.run.repeats
    return {
        truth: {answer: counts[truth][answer] / repeats for answer in (*State, MISSED) if counts[truth][answer]}
        for truth in State
        if truth in counts
    }
