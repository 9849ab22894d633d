"""A repository with one pull request: a bug in round 1, which round 2 fixes."""

import json
import shlex

from mcr.evaluation.oracles.tests.settings import TestsSettings as OwnSettings
from mcr.evaluation.oracles.tests.stage import evaluate
from mcr.flows.pipelines.calling import with_calls
from mcr.programs.git import git
from mcr.records.labels import State
from mcr.records.tasks import Event
from mcr.settings import Settings
from tests.builders import dataset_of, defect, finding, row, store_reviews
from tests.model_server import prompt_of

TASK = "acme__shop-1_round1"
REVIEWED = "def total(items):\n    items.pop()\n    return sum(items)\n"
FIXED = "def total(items):\n    return sum(items)  # as the author fixed it\n"
GOOD_TEST = "from app import total\n\nassert total([20, 22]) == 42\n"
HUMAN = "Why is the last item dropped?"
MEND = {"path": "app.py", "old": "    items.pop()\n", "new": ""}
PLAIN_PYTHON = {"test": "python3 -S {test}"}


class Shop:
    def __init__(self, folder, workspace):
        self.folder, self.workspace = folder, workspace
        folder.mkdir()
        git(folder, "init", "--quiet")
        self.base = self.commit({"README": "A shop.\n"})
        self.head = self.commit({"app.py": REVIEWED})
        self.fixed = self.commit({"app.py": FIXED})
        self.publish(self.rounds())

    def commit(self, files):
        for path, text in files.items():
            (self.folder / path).write_text(text)
        git(self.folder, "add", "--all")
        git(self.folder, "commit", "--quiet", "-m", "A change")
        return git(self.folder, "rev-parse", "HEAD").strip()

    def rounds(self, pr=1, **fields):
        said = {"round_id": 1, "event_type": "review_comment"}
        discussion = (
            Event(event_id="1", comment_id="7", author_role="reviewer", body=HUMAN, **said),
            Event(event_id="2", comment_id="8", author_role="PR author", body="Done: removed the pop.", **said),
        )
        raised = defect(1, "The total leaves out an item", comment_ids=(7, 8))
        return [
            row(pr, 1, [raised], {"discussion": discussion}, base_sha=self.base, head_sha=self.head, **fields),
            row(pr, 2, [raised.replace(state=State.RESOLVED)], base_sha=self.base, head_sha=self.fixed, **fields),
        ]

    def publish(self, rows):
        self.dataset = dataset_of(self.workspace, rows)

    def review(self, reviewer, *remarks):
        store_reviews(self.workspace, self.dataset, reviewer, {TASK: [finding(remark) for remark in remarks]})

    def supply(self, *codes, task=TASK):
        path = self.folder.with_name("tests.jsonl")
        lines = (json.dumps({"task_id": task, "defect_id": "DEFECT-1", "code": code}) for code in codes)
        path.write_text("\n".join(lines))
        return path

    def settings(self, commands=PLAIN_PYTHON, **given):
        usual = {"oracle": "tests", "local_repo": str(self.folder), "fixer": "command:true"}
        tests = {} if "annotator" in given or "tests" in given else {"tests": self.supply(GOOD_TEST)}
        return Settings(dir=self.workspace.root, environments={"Acme/Shop": commands}, **usual | tests | given)

    def evaluate(self, commands=PLAIN_PYTHON, **given):
        settings = self.settings(commands, **given)
        return with_calls(settings, lambda given, calls: evaluate(OwnSettings.of(given), calls))


def when_told(**scripts):
    """A command fixer that runs the shell script whose name is in its findings."""
    steps = (f'if grep -q {cue} "$MCR_FINDINGS_FILE"; then sh -c {shlex.quote(do)}; fi' for cue, do in scripts.items())
    return f"command:true; {'; '.join(steps)}"


def draft(code, kind="behavioural", testable=True):
    return {"reasoning": "Because.", "testable": testable, "kind": kind, "code": code}


def is_for_writer(body):
    return "Write one test file" in prompt_of(body)


def mend_if_told(body):
    return {"edits": [MEND] if "dropped" in prompt_of(body) else []}


def rates(summary):
    return {run.reviewer: run.pass_rate for run in summary.runs + summary.controls}


def fates(summary):
    return {fate: count for fate, count in summary.funnel.fates.items() if count}
