"""The measures of each rule, round by round. A new rule is one more entry in RULES."""

from dataclasses import dataclass, field, replace
from typing import Literal

from mcr.evaluation.oracles.human.grading import CONTROL_FINDING, DEFECT, FINDING, FOUND, MATCHED, NO_DEFECTS
from mcr.evaluation.scoring.measures import Counted, FScore, MeanOfLanguages, MeanOfTasks, Measure, Ratio, plus, rows
from mcr.evaluation.scoring.outcome_table import Totals
from mcr.evaluation.scoring.tables import counted, whole

DEFECTS = rows(DEFECT)
PAIRED, WITH_ANY_MATCH = rows(DEFECT, FOUND), rows(DEFECT, FOUND, MATCHED)
RIGHT_STATE: Counted = lambda row: PAIRED(row) and row.answer == row.state  # noqa: E731
STATE_ACCURACY = Ratio("State accuracy", RIGHT_STATE, PAIRED)  # New defects are included, as in MCR-Bench.

UNMATCHED = {
    "false_alarms": plus(rows(FINDING, "known false"), rows(CONTROL_FINDING)),
    "unconfirmed": rows(FINDING, "unmatched"),
}

_VALID = rows(FINDING, "valid")
_MATCHING_NOTHING = rows(FINDING, "known false", "valid", "unmatched")


@dataclass(frozen=True)
class Rule:
    """Precision is tp / (tp + fp). Recall is the found defects of all, with `beyond_key` added to both."""

    meaning: str
    fp: Counted
    tp: Counted = PAIRED
    found: Counted = PAIRED
    beyond_key: Counted = lambda row: 0
    average: Literal["pooled", "tasks", "tasks, then languages"] = "pooled"
    needs_rulings: bool = False
    variants: dict[str, "Rule"] = field(default_factory=dict)  # These are shown beside the headline.

    @property
    def counts(self) -> dict[str, Counted]:
        return {"tp": self.tp, "fp": self.fp, "fn": lambda row: DEFECTS(row) - self.found(row)}

    def achieved(self, sample: Totals) -> str:
        found, defects, findings = map(sample.total, (self.found, DEFECTS, rows(FINDING)))
        share = f"{whole(found)} of {counted(defects, 'defect')}"
        return f"Counted round by round, it found {share}, for {counted(findings, 'finding')}."

    def measures(self, beta: float) -> dict[str, Measure]:
        claims, wanted = plus(self.tp, self.fp), plus(DEFECTS, self.beyond_key)
        precision: Measure = Ratio("Precision", self.tp, claims)
        recall: Measure = Ratio("Recall", plus(self.found, self.beyond_key), wanted)
        if self.average == "tasks":
            precision, recall = MeanOfTasks("Precision", precision, claims), MeanOfTasks("Recall", recall, wanted)
        measures = {
            "f_beta": FScore(f"F{beta:g}", precision, recall, beta),
            "precision": precision,
            "recall": recall,
            "f1": FScore("F1", precision, recall),
        }
        if self.average == "tasks, then languages":
            measures = {name: MeanOfLanguages(each.label, each, wanted) for name, each in measures.items()}
        return measures | {"state_accuracy": STATE_ACCURACY}


_GROUNDED = Rule(
    "Only findings that match an entry of the key count.", fp=rows(FINDING, "known false"), found=WITH_ANY_MATCH
)
_AUGMENTED = Rule(
    "ReviewBench's augmented figures, pooled: a finding that matches nothing is a hit if the judge rules it valid.",
    fp=rows(FINDING, "duplicate", "known false", "unmatched"),
    tp=plus(PAIRED, _VALID),
    found=WITH_ANY_MATCH,
    beyond_key=_VALID,
    needs_rulings=True,
)

RULES = {
    "mcr-bench": Rule(
        "Matched one to one; rates of each task with defects, averaged in each language and then over languages.",
        fp=plus(_MATCHING_NOTHING, rows(FINDING, "duplicate", "disputed")),
        average="tasks, then languages",
    ),
    "micro": Rule(
        "Matched one to one; counts pooled over all tasks.", fp=plus(_MATCHING_NOTHING, rows(FINDING, "duplicate"))
    ),
    "martian": Rule(
        "A defect with any match is a hit, a distinct finding with none counts against it; counts pooled.",
        fp=lambda row: _MATCHING_NOTHING(row) and NO_DEFECTS not in row.marks,
        tp=WITH_ANY_MATCH,
        found=WITH_ANY_MATCH,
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
