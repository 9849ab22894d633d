"""Whether the offline judge knows a real defect again in other words."""

import random
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mcr.evaluation.judges.offline import OfflineJudge, claim_scores
from mcr.evaluation.judges.own_words import TaskText
from mcr.records.labels import State
from mcr.records.reviews import Finding
from mcr.records.tasks import Defect, Location
from mcr.records.thread_labels import ThreadLabel
from mcr.sources.saved.parsing import read_saved
from mcr.storage.files import read_records

HALVINGS = 20


def matched(findings: Sequence[Finding], defects: Sequence[Defect]) -> set[tuple[int, int]]:
    """As (finding, defect)."""
    rows = claim_scores(findings, defects, TaskText()) if findings else []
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
