"""The parrot's score without a judge: a thread matches the defects that cite it as evidence."""

from mcr.evaluation.reviewers.baselines import last_round_threads
from mcr.evaluation.scoring.outcomes import Key, grade
from mcr.evaluation.scoring.sheets import Attempt
from mcr.records.labels import State
from mcr.records.reviews import Finding, Match, Review, Verdict
from mcr.records.tasks import DatasetRow

PARROT = "baseline:parrot"


def parrot_from_evidence(row: DatasetRow, key: Key) -> Attempt | None:
    """None where the key does not say which comments its carried-over defects came from."""
    carried = [defect for defect in row.ground_truth.defects if defect.state != State.NEW and not defect.source]
    if carried and not any(defect.comment_ids for defect in carried):
        return None
    threads = last_round_threads(row)
    review = Review(findings=tuple(Finding(title=thread.event_id, state=State.RESOLVED) for thread in threads))
    matches = [
        Match(finding=place, defect=entry.content_key)
        for place, thread in enumerate(threads)
        for entry in row.ground_truth.entries()
        if thread.comment_id in {str(comment) for comment in entry.comment_ids}
    ]
    verdict = Verdict(matches=tuple(matches))
    return Attempt(review, verdict, grade(key, review, verdict))
