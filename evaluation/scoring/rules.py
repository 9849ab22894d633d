"""The ways to count an outcome and to average the counts. A new rule is one more entry in RULES."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from mcr.evaluation.scoring.outcomes import Outcome


class Tally(NamedTuple):
    """Precision is tp / (tp + fp). Recall is recalled / (recalled + fn)."""

    tp: int
    fp: int
    fn: int
    recalled: int


def _one_to_one(outcome: Outcome, fp: int) -> Tally:
    tp = len(outcome.pairs)
    return Tally(tp, fp, len(outcome.targets) - tp, tp)


def _mcr_bench(outcome: Outcome) -> Tally:
    return _one_to_one(outcome, len(outcome.kinds) - len(outcome.pairs))


def _micro(outcome: Outcome) -> Tally:
    return _one_to_one(outcome, len(outcome.kinds) - outcome.count("hit", "disputed"))


def _martian(outcome: Outcome) -> Tally:
    tp = len(outcome.matched)
    fp = outcome.count("known false", "valid", "unmatched") if outcome.targets else 0
    return Tally(tp, fp, len(outcome.targets) - tp, tp)


def _grounded(outcome: Outcome) -> Tally:
    found = len(outcome.matched)
    return Tally(len(outcome.pairs), outcome.count("known false"), len(outcome.targets) - found, found)


def _augmented(outcome: Outcome) -> Tally:
    found, valid = len(outcome.matched), outcome.count("valid")
    fp = outcome.count("duplicate", "known false", "unmatched")
    return Tally(len(outcome.pairs) + valid, fp, len(outcome.targets) - found, found + valid)


@dataclass(frozen=True)
class Rule:
    meaning: str
    tally: Callable[[Outcome], Tally]
    average: Literal["pooled", "tasks", "tasks, then languages"] = "pooled"
    one_to_one: bool = True
    needs_rulings: bool = False
    variants: dict[str, "Rule"] = field(default_factory=dict)  # shown beside the headline

    def found(self, outcome: Outcome) -> Collection[int]:
        """The places of the targets that count as found."""
        return outcome.pairs if self.one_to_one else outcome.matched


_GROUNDED = Rule("Only findings that match an entry of the key count.", _grounded, one_to_one=False)
_AUGMENTED = Rule(
    "ReviewBench's augmented figures, pooled: a finding that matches nothing is a hit if the judge rules it valid.",
    _augmented,
    one_to_one=False,
    needs_rulings=True,
)

RULES = {
    "mcr-bench": Rule(
        "Matched one to one; rates of each task with defects, averaged in each language and then over languages.",
        _mcr_bench,
        average="tasks, then languages",
    ),
    "micro": Rule("Matched one to one; counts pooled over all tasks.", _micro),
    "martian": Rule(
        "A defect with any match is a hit, a distinct finding with none a false alarm; counts pooled.",
        _martian,
        one_to_one=False,
    ),
    "reviewbench": replace(
        _AUGMENTED,
        variants={
            "grounded": _GROUNDED,
            "grounded_macro": replace(_GROUNDED, average="tasks"),
            "augmented": _AUGMENTED,
            "augmented_macro": replace(_AUGMENTED, average="tasks"),
        },
    ),
}
