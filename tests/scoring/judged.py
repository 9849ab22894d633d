"""Stored runs with their verdicts. A finding matches each entry of the key whose title is one of its words."""

from mcr.evaluation.runs.results import Case, Identity, Results
from mcr.records.reviews import Match, Ruling, Verdict
from tests.builders import finding, store_reviews


def task(pr=1, round=1):
    return f"acme__shop-{pr}_round{round}"


def by_words(key, review, valid=None):
    matches = [
        Match(finding=place, defect=entry.content_hash, reason=f"Both are about {entry.title}.")
        for place, found in enumerate(review.findings)
        for entry in key.entries()
        if entry.title in found.title.split()
    ]
    unmatched = set(range(len(review.findings))) - {match.finding for match in matches} if valid is not None else ()
    return Verdict(
        judged=tuple(entry.content_hash for entry in key.entries()),
        matches=tuple(matches),
        rulings=tuple(Ruling(finding=place, valid=review.findings[place].title in valid) for place in unmatched),
    )


def judge_run(workspace, dataset, run, judge="words", skip=(), valid=None, verdict_of=by_words):
    results, identity = Results(workspace, dataset), Identity(name=judge)
    results.save_judge(identity)
    for stored in dataset.rows():
        for repeat in range(run.repeats):
            if (review := results.review(run, Case(stored), repeat)) and stored.task_id not in skip:
                verdict = verdict_of(stored.ground_truth, review, valid)
                results.save_verdict(results.verdict_address(identity, stored.task_id, review), verdict)


def judged(workspace, dataset, reviewer, by_task, **judging):
    """A finding may be given as its text alone."""
    reviews = {
        task_id: [finding(one) if isinstance(one, str) else one for one in given] if isinstance(given, list) else given
        for task_id, given in by_task.items()
    }
    run = store_reviews(workspace, dataset, reviewer, reviews)
    judge_run(workspace, dataset, run, **judging)
    return run


def by_name(scores):
    return {run["reviewer"]: run for run in scores["runs"]}


def counts(run):
    return run["tp"], run["fp"], run["fn"]


def rates(run):
    return run["precision"], run["recall"], run["f1"]
