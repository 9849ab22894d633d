import pytest

from mcr.records.labels import State
from mcr.records.reviews import Review, Usage
from mcr.records.tasks import CodeDiff, Event, Location
from tests.builders import DIFF, dataset_of, defect, finding, row
from tests.scoring.judged import by_words, judged, task

MARKUP = "</script><img src=x onerror=\"document.title='broken'\"><b>bold</b> [link](http://x.invalid) | &amp;"
FORMULA = '=HYPERLINK("http://x.invalid")'
MARKED_UP_NAME = "command:lint <i>&\"'"
HEADER = 'diff --git "a/caf\\303\\251.py" "b/caf\\303\\251.py"\n'


def paid(*findings, **fields):
    return Review(findings=findings, usage=Usage(cost=0.02, seconds=3), **fields)


def as_finding(given):
    return finding(given) if isinstance(given, str) else given


@pytest.fixture
def evaluated(workspace):
    return evaluate_two(workspace)


def evaluate_two(workspace):
    """Two reviewers on a pull request of two rounds, one of plain text, and one with markup in every field.

    Each round is judged on its own, so there are no whole-PR figures.
    """
    leak, race = defect(1, "leak"), defect(2, "race", severity="Major")
    marked = defect(1, "marked", description=MARKUP, severity=MARKUP, location=Location(file=MARKUP, lines="1"))
    comment = Event(event_id="1", round_id=1, event_type="review_comment", author=MARKUP, body=MARKUP)
    rows = [
        row(1, 1, [leak, race]),
        row(1, 2, [leak.replace(state=State.RESOLVED), race.replace(state=State.OPEN)]),
        row(2, 1, [leak], pr_title=FORMULA),
        row(
            3,
            1,
            [marked],
            key={"discussion": [comment]},
            language="ts",
            pr_title=MARKUP,
            pr_description=MARKUP,
            code_diff=CodeDiff(diff=f"{DIFF}+{MARKUP}\n"),
        ),
    ]
    dataset = dataset_of(workspace, rows)

    model = {
        task(1, 1): paid(finding("leak"), finding("race"), notes=("saw the diff alone",)),
        task(1, 2): paid(finding("leak", "Open")),
        task(2): paid(finding(FORMULA)),
        task(3): paid(finding(f"marked {MARKUP}"), notes=(MARKUP,)),
    }
    judged(workspace, dataset, "model", model)
    linter = {task(1, 1): ["leak"], task(1, 2): [], task(2): Review(status="failed", reason=MARKUP), task(3): []}
    judged(workspace, dataset, MARKED_UP_NAME, linter)
    judged(workspace, dataset, "down", {})
    return dataset


def one_story(workspace):
    """The leak is in the code from round 1, is raised in round 2 and is fixed in round 3."""
    first = f"{HEADER}@@ -0,0 +1,2 @@\n+file = open(path)\n+text = file.read()\n"
    added = "@@ -40,0 +40,1 @@\n+done = True\n"
    fix = (
        f"{HEADER}@@ -1,1 +1,1 @@\n-file = open(path)\n+file = stack.enter(path)\n@@ -40,1 +40,1 @@\n-done = True\n+x\n"
    )
    leak = defect(1, "leak", description="The file handle stays open", location=Location(file="café.py", lines="1"))
    diffs = [(first, first), (HEADER + added, first + added), (fix, first.replace("open", "stack.enter"))]
    rows = [
        row(1, number, defects, code_diff=CodeDiff(diff=own), cumulative_diff=whole)
        for number, defects, (own, whole) in zip(
            (1, 2, 3), ([], [leak], [leak.replace(state=State.RESOLVED)]), diffs, strict=True
        )
    ]
    dataset = dataset_of(workspace, [*rows, row(2, defects=[defect(1, "race", severity="Major")])])
    aside = finding("Name the handle better", location=Location(file="café.py", lines="3"))
    by_round = {
        "early": [["leak"], [finding("leak", "Open")], [finding("leak", "Resolved")]],
        "nagging": [[aside], ["leak", aside], ["leak", "leak again"]],
    }
    key = rows[1].ground_truth
    for name, reviews in by_round.items():
        by_task = {task(1, number): paid(*map(as_finding, review)) for number, review in enumerate(reviews, 1)}
        by_task[task(2)] = paid()
        judged(workspace, dataset, name, by_task, verdict_of=over_the_pull(key, reviews))


def over_the_pull(key, reviews):
    """As a judge that sees the whole answer key and the reviewer's earlier findings."""
    said = [as_finding(one) for review in reviews for one in review]

    def verdict_of(_, review, valid):
        return by_words(key, review, valid).replace(compared=tuple(one.content_hash for one in said))

    return verdict_of
