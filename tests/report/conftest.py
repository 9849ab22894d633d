import pytest

from mcr.records.labels import State
from mcr.records.reviews import Review, Usage
from mcr.records.tasks import CodeDiff, Event, Location
from tests.builders import DIFF, dataset_of, defect, finding, row
from tests.scoring.judged import judged, task

MARKUP = "</script><img src=x onerror=\"document.title='broken'\"><b>bold</b> [link](http://x.invalid) | &amp;"
FORMULA = '=HYPERLINK("http://x.invalid")'
MARKED_UP_NAME = "command:lint <i>&\"'"


@pytest.fixture
def evaluated(workspace):
    """Two reviewers on a pull request of two rounds, one of plain text, and one with markup in every field."""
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

    def paid(*findings, **fields):
        return Review(findings=findings, usage=Usage(cost=0.02, seconds=3), **fields)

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
