"""Reviewers whose habits are known, scripted from a pull request's answer key. Each gives one round's review."""

from mcr.evaluation.runs.results import Case, Identity, Results, Run
from mcr.labels.lives import WholeKey
from mcr.records.labels import State
from mcr.records.reviews import Finding, Review

NEW, OPEN, RESOLVED = State.NEW, State.OPEN, State.RESOLVED


def says(state_of):
    """`state_of(life, at)` is what it says of a defect in a round, or nothing."""

    def review(key, at):
        said = [(life.entries[at], state_of(life, at)) for life in key.lives if life.listed_in == "defects"]
        return Review(
            findings=[
                Finding(title=entry.title, description=entry.description, location=entry.location, state=state)
                for entry, state in said
                if state
            ]
        )

    return review


def once(life, at):
    return NEW if at == life.raised else at in life.fixes and RESOLVED


def fails_later(key, at):
    return Review(status="failed", reason="nonsense") if at else says(once)(key, at)


REVIEWERS = {
    "once": says(once),
    "early": says(lambda life, at: NEW if at == life.entered else at in life.fixes and RESOLVED),
    "too-soon": says(lambda life, at: at < life.entered and NEW),
    "too-late": says(lambda life, at: life.is_fixed(at) and NEW),
    "nag": says(lambda life, at: at >= life.raised and NEW),
    "says-open": says(lambda life, at: OPEN if at == life.raised else once(life, at)),
    "says-fixed": says(lambda life, at: NEW if at == life.raised else at > life.raised and RESOLVED),
    "fails-later": fails_later,
}


def store_scripted(workspace, dataset, reviewers=REVIEWERS, **fields):
    results = Results(workspace, dataset)
    runs = {name: results.save_run(Run(reviewer=Identity(name=name), **fields)) for name in reviewers}
    for rows in dataset.pulls():
        key = WholeKey(rows)
        for at, case in enumerate(map(Case, rows)):
            for name, review in reviewers.items():
                results.add_review(runs[name], case, review(key, at))
