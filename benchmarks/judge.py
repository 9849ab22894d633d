"""The offline judge's agreement with labels, and its speed.

    python -m benchmarks.judge DATA [--json]

DATA holds `martian/`, `aacr/`, `thread-labels.jsonl` and `pull-requests/`.
"""

import argparse
import json
import random
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import cohen_kappa_score

from mcr.evaluation.formats import aacr, martian
from mcr.evaluation.judges.offline import OfflineJudge, scores
from mcr.evaluation.judges.protocol import INFERRED
from mcr.records.labels import State
from mcr.records.reviews import Finding
from mcr.records.tasks import Defect, Location
from mcr.records.thread_labels import ThreadLabel
from mcr.sources.saved.parsing import read_saved
from mcr.storage.files import read_records

FOLDS = 5
THRESHOLDS = [hundredths / 100 for hundredths in range(20, 51)]
HALVINGS = 20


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
            for defect, alike in zip(defects, scores(review.findings, defects), strict=True):
                said = {place: reasons.get((place, defect.content_key)) for place in range(len(alike))}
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


def matched(findings: Sequence[Finding], defects: Sequence[Defect]) -> set[tuple[int, int]]:
    """As (finding, defect)."""
    rows = scores(findings, defects) if findings else []
    return {(finding, defect) for defect, row in enumerate(rows) for finding in OfflineJudge().chosen(row)}


Reworded = list[tuple[Defect, Finding]]  # one pull request's defects, each with another wording


def recognition(pulls: Sequence[Reworded]) -> dict[str, Any]:
    """Does a defect match its own other wording, and not those of its neighbours?"""
    own = wrong = offered = 0
    for pairs in pulls:
        found = matched([finding for _, finding in pairs], [defect for defect, _ in pairs])
        own += sum((place, place) in found for place in range(len(pairs)))
        for seed in range(HALVINGS if len(pairs) > 1 else 0):
            shuffled = random.Random(seed).sample(pairs, len(pairs))
            key, rest = shuffled[: len(pairs) // 2], shuffled[len(pairs) // 2 :]
            found = matched([finding for _, finding in rest], [defect for defect, _ in key])
            wrong, offered = wrong + len({finding for finding, _ in found}), offered + len(rest)
    defects = sum(map(len, pulls))
    return {"defects": defects, "own_wording_matched": own / defects, "other_half_matched": wrong / offered}


def thread_wordings(data: Path, *, raw: bool, located: bool) -> list[Reworded]:
    """The other wording is the second summary or, if `raw`, the review comment itself."""
    labels = defaultdict(list)
    for label in read_records(data / "thread-labels.jsonl", ThreadLabel):
        if label.defect and label.summary and label.summary_2 and not label.same_as:
            labels[label.pr].append(label)
    pulls = []
    for pr, of_pull in labels.items():
        pull = read_saved(data / "pull-requests" / f"{pr.replace('/', '__').replace('#', '/')}.json")
        comments = {comment.id: comment for comment in pull.inline_comments}
        pairs = []
        for label in of_pull:
            comment = comments[label.thread]
            location = Location.at(comment.path, comment.start_line, comment.line) if located else None
            defect = Defect(defect_id="", description=label.summary or "", state=State.NEW, location=location)
            pairs.append(
                (defect, Finding(description=comment.body if raw else label.summary_2 or "", location=location))
            )
        pulls.append(pairs)
    return pulls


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
