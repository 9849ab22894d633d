"""The offline judge's agreement with labels, and its speed.

    python -m benchmarks.judge DATA [--json]

DATA holds `martian/`, `aacr/`, `thread-labels.jsonl` and `pull-requests/`.
"""

import argparse
import json
import random
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import cohen_kappa_score

from mcr.evaluation.formats import aacr, martian
from mcr.evaluation.judges.offline import OfflineJudge, claim_scores
from mcr.evaluation.judges.own_words import TaskText
from mcr.evaluation.judges.protocol import INFERRED
from mcr.records.reviews import Finding
from tests.judging.wordings import matched, recognition, thread_wordings

FOLDS = 5
THRESHOLDS = [hundredths / 100 for hundredths in range(20, 51)]


class Golden(NamedTuple):
    """One golden comment against one tool's findings."""

    pr: str
    scores: list[float]
    labels: dict[int, bool]  # by finding; an inferred match has none


def recorded_goldens(folder: Path, judge: str) -> Iterator[Golden]:
    for cells in martian.read_verdicts(folder, judge).by_tool.values():
        for row, review, verdict in (cell for cell in cells if cell[1].findings):
            reasons = {(match.finding, match.defect): match.reason for match in verdict.matches}
            defects = row.ground_truth.defects
            for defect, alike in zip(defects, claim_scores(review.findings, defects, TaskText()), strict=True):
                said = {place: reasons.get((place, defect.content_hash)) for place in range(len(alike))}
                yield Golden(row.pr, alike, {at: why is not None for at, why in said.items() if why != INFERRED})


def answers(goldens: Sequence[Golden], judge: OfflineJudge) -> list[bool]:
    return [
        place in chosen for golden in goldens for chosen in [judge.chosen(golden.scores)] for place in golden.labels
    ]


def cross_validated(goldens: Sequence[Golden]) -> dict[str, Any]:
    """Each fold of pull requests is judged with the threshold that was best on the others."""
    pulls = sorted({golden.pr for golden in goldens})
    random.Random(0).shuffle(pulls)
    folds = np.array([pulls.index(golden.pr) % FOLDS for golden in goldens for _ in golden.labels])
    labels = np.array([same for golden in goldens for same in golden.labels.values()])
    said = {threshold: np.array(answers(goldens, OfflineJudge(closest=threshold))) for threshold in THRESHOLDS}
    held_out, chosen = np.zeros_like(labels), []
    for fold in range(FOLDS):
        others = folds != fold
        kappas = {threshold: cohen_kappa_score(labels[others], each[others]) for threshold, each in said.items()}
        chosen.append(max(kappas, key=kappas.__getitem__))
        held_out[~others] = said[chosen[-1]][~others]
    return {
        "pairs": len(labels),
        "kappa": cohen_kappa_score(labels, held_out),
        "precision": labels[held_out].mean(),
        "recall": held_out[labels].mean(),
        "thresholds": chosen,
        "kappa_as_shipped": cohen_kappa_score(labels, answers(goldens, OfflineJudge())),
    }


def known_false(data: Path) -> dict[str, Any]:
    """AACR-Bench's invalid comments as findings: long, and often on the very lines of a valid one."""
    wrong = offered = 0
    for row in aacr.read_rows(data / "aacr"):
        key = row.ground_truth
        findings = [Finding(description=entry.description, location=entry.location) for entry in key.known_false]
        wrong, offered = (
            wrong + len({finding for finding, _ in matched(findings, key.defects)}),
            offered + len(findings),
        )
    return {"findings": offered, "matched_to_a_valid_comment": wrong / offered}


def measure(data: Path) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    for judge in sorted(path.parent.name for path in data.glob("martian/results/*/evaluations.json")):
        started = time.perf_counter()
        goldens = list(recorded_goldens(data / "martian", judge))
        seconds = time.perf_counter() - started
        figures[f"martian, {judge}"] = cross_validated(goldens) | {"seconds": seconds}
    return figures | {
        "second summaries": recognition(thread_wordings(data, raw=False, located=False)),
        "second summaries, located": recognition(thread_wordings(data, raw=False, located=True)),
        "raw comments, located": recognition(thread_wordings(data, raw=True, located=True)),
        "aacr": known_false(data),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    figures = measure(arguments.data)
    if arguments.json:
        print(json.dumps(figures))
        return
    for name, values in figures.items():
        shown = (
            f"{key} {value:.3f}" if isinstance(value, float) else f"{key} {value}" for key, value in values.items()
        )
        print(f"{name}: {', '.join(shown)}")


if __name__ == "__main__":
    main()
