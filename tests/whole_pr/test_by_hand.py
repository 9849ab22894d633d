"""Two pull requests whose every figure was worked out by hand, through each kind of reviewer and judge."""

import json
import re
import sys
from pathlib import Path

import pytest

from mcr.records.tasks import Event
from tests.builders import dataset_of, defect
from tests.judging.conftest import by_last_word
from tests.model_server import prompt_of
from tests.whole_pr.test_lives import on, pull

LEAK, RACE = "This file handle is never closed, which is a leak", "Two threads write the counter in a race"
TESTS, SUM = "The new parser is missing unit tests", "Adding large prices makes the integer overflow"
DOUBT, NULL = "Whether this cache expires is in doubt", "An absent customer makes the lookup return null"
SLOW, NAME, TYPO = "Sorting in a loop is slow", "That variable has a cryptic name", "The greeting holds a typo"

# By pull request and round: the words, the state and the line.
SAID = {
    "1-1": [
        (LEAK, "New", 2),
        (RACE, "New", 10),  # People raise it a round later.
        (TESTS, "New", None),  # With no lines, it is not in the code before round 2.
        (DOUBT, "New", 15),
        (SUM, "New", 25),  # Its line comes in round 2.
        (SLOW, "New", 20),
    ],
    "1-2": [(LEAK, "Resolved", 2), (RACE, "Resolved", 10), (SLOW, "New", 20), (NAME, "New", 20)],
    "1-3": [(LEAK, "New", 2), (RACE, "Open", 10), (TESTS, "New", None), (SUM, "Open", 33)],
    "1-4": [(LEAK, "New", 2), (RACE, "Resolved", 10), (SUM, "Resolved", 33), (TYPO, "New", 43)],
    "2-1": [],
    "2-2": [(NULL, "New", 33)],  # It is an echo for a reviewer that saw people's comments.
    "2-3": [],
}
OPENERS = ["Beware:", "Again,", "As before,", "Finally,"]
HABITS = {"early": 1 / 2, "comments_per_pr": 13 / 2, "repeats": 4 / 2, "stale": 2 / 2, "late": 1 / 2}
ALONE = HABITS | {"caught": 4 / 5, "precision": 4 / 7, "f1": 2 / 3, "fixes_noticed": 2 / 3, "false_fixes": 2 / 4}
WITH_PEOPLE = ALONE | {"caught": 3 / 5, "precision": 3 / 6, "f1": 6 / 11, "fixes_noticed": 1}


def rounds_of(number, lives):
    """Each push adds five lines, and no person reviewed the last. A life is its words, line and state in each round."""
    count = len(lives[0][2])
    heads = [[f"line{line}" for line in range(30 + 5 * at)] for at in range(count)]
    for at, row in enumerate(pull(heads, {})):
        key = [
            on(line or "unknown", states[at], place, words, comment_ids=[place])
            for place, (words, line, states) in enumerate(lives, 1)
            if states[at]
        ]
        comments = [
            Event(event_id=f"c{place}", round_id=raised + 1, event_type="review_comment", comment_id=place, body=words)
            for place, (words, _, states) in enumerate(lives, 1)
            if (raised := states.index("New")) < at
        ]
        disputed = (defect(9, DOUBT),) * (number == 1 and at == 0)
        yield row.replace(
            task_id=f"acme__shop-{number}_round{at + 1}",
            pr_number=number,
            pr_title=f"Change {number}",
            reviewed=at < count - 1,
            events_up_to_round=tuple(comments),
            ground_truth=row.ground_truth.with_defects(tuple(key)).replace(disputed=disputed),
        )


@pytest.fixture(autouse=True)
def dataset(workspace):
    first = [
        (LEAK, 2, ["New", "Resolved", "Reopened", "Resolved"]),
        (RACE, 10, [None, "New", "Open", "Resolved"]),
        (TESTS, None, [None, "New", "Resolved", None]),
        (SUM, 33, [None, None, "New", "Open"]),
    ]
    return dataset_of(workspace, [*rounds_of(1, first), *rounds_of(2, [(NULL, 3, ["New", "Open", "Resolved"])])])


def answer(where):
    """No two rounds use the same words."""
    return {
        "defects": [
            {
                "title": f"{OPENERS[int(where[-1]) - 1]} {words.lower()}",
                "state_transition": {"current_state": state},
                "location": line and {"file": "app.py", "lines": line},
            }
            for words, state, line in SAID[where]
        ]
    }


def reply(body):
    if body["model"] == "judge":
        return by_last_word(body)
    return answer("-".join(re.search(r"Change (\d).*defects of round (\d)", prompt_of(body), re.DOTALL).groups()))


def reviewers():
    rows = ({"task_id": f"acme__shop-{at.replace('-', '_round')}", "generated_results": answer(at)} for at in SAID)
    Path("said.jsonl").write_text("\n".join(map(json.dumps, rows)))
    Path("tool.py").write_text(
        f"import json, os\nanswers = { {where: answer(where) for where in SAID} }\n"
        "task = json.load(open(os.environ['MCR_TASK_FILE']))\n"
        "json.dump(answers['{pr_number}-{round}'.format(**task)], open(os.environ['RB_OUT'], 'w'))\n"
    )
    return "file:said.jsonl", f"command:{sys.executable} tool.py", "openai/m"


@pytest.mark.parametrize(
    ("history", "judge", "expected"), [("people", "openai/judge", WITH_PEOPLE), ("own", "offline", ALONE)]
)
def test_every_kind_of_reviewer_gets_the_figures(mcr, model_server, history, judge, expected):
    model_server(reply)
    mcr("review", "--history", history, *(word for each in reviewers() for word in ("--reviewer", each)))
    mcr("judge", "--judge", judge)
    runs = mcr("score", "--json").json["runs"]
    assert [{key: run["whole_pr"][key] for key in expected} for run in runs] == [pytest.approx(expected)] * 3


def test_repeats_are_averaged_and_beta_reaches_the_comparison(mcr, model_server):
    model_server(reply)
    mcr("review", "--model", "openai/m", "--history", "own", "--repeats", 2)
    mcr("review", "--model", "openai/m")
    mcr("judge", "--judge", "openai/judge")
    compared = mcr("compare", "openai/m@own", "openai/m", "--beta", 2, "--json").json
    for side, expected in (("a", ALONE | {"f1": 20 / 27}), ("b", WITH_PEOPLE | {"f1": 15 / 26})):
        assert {key: compared[side][key] for key in expected} == pytest.approx(expected)
