"""The prompt for one round, and the stage that writes them all."""

import json
from collections import Counter
from functools import cache, partial
from itertools import groupby
from typing import Any

from mcr.datasets.coverage import Coverage
from mcr.datasets.versions import open_dataset
from mcr.display.progress import progress
from mcr.display.summary import Summary, paragraphs, table
from mcr.errors import McrError
from mcr.evaluation.reviewers.shown_rounds import shown_rounds, whole_diff
from mcr.evaluation.runs.history import shown_tasks
from mcr.evaluation.runs.versions import hash_prompt
from mcr.labels.checks.stage import without_leaks
from mcr.models.budget import Cutter, fit
from mcr.prompts import compile_template, render, template_hash
from mcr.records.base import FORMAT_VERSION, FormatVersion, Record
from mcr.records.tasks import EarlierFinding, Event, Task
from mcr.settings.reviewing import PromptSettings, ReviewSettings
from mcr.settings.selection import Selection
from mcr.settings.workspace import DatasetSettings
from mcr.storage.files import record_writer

# The parts are shortened in this order.
_EXPENDABLE = (
    "context",
    "earlier changes",
    "linked issues",
    "commented code",
    "whole diff",
    "description",
    "comments",
    "earlier rounds",
    "change",
)


class PromptsStageSettings(Selection, PromptSettings, ReviewSettings, DatasetSettings):
    """What the prompts stage reads."""


class TaskPrompt(Record):
    format_version: FormatVersion = FORMAT_VERSION
    task_id: str
    prompt: str
    cut: dict[str, int]  # This counts the characters left out of each part.


class PromptsSummary(Summary):
    dataset: str
    covers: Coverage
    prompts: int
    shortened: int
    shortened_parts: dict[str, int]
    files: tuple[str, ...]

    def markdown(self) -> str:
        return paragraphs(
            f"Wrote {self.prompts} prompts for {self.dataset}; {self.shortened} were shortened to fit the budget.",
            self.covers.sentence,
            table(["Shortened part", "Prompts"], self.shortened_parts.items()) if self.shortened else None,
        )


def prompt_fields(*own_prompt: str | None) -> dict[str, Any]:
    """The fields of an `Identity` that tell its prompt: our templates, and the user's own text."""
    ours = template_hash("review")
    return {"template_hash": ours, "own_prompt": own_prompt, "prompt_hash": hash_prompt(ours, own_prompt)}


def build_prompt(
    task: Task, settings: PromptSettings, *, template: str | None = None, instructions: str = "", context: str = ""
) -> TaskPrompt:
    """`template` is the source of a user's own, which gets the same values as ours."""
    if task.history == "none":
        task = task.replace(round=1)  # To a reviewer with no memory, every round is the first.
    elif task.history == "own" and task.round > 1:
        task = task.replace(events_up_to_round=(*task.events_up_to_round, *map(_as_event, task.earlier_findings)))
        # Our template says this at its end, where it does not stop a round's prompt from extending the one before.
        if template:
            instructions = f"{render('own_history')}\n\n{instructions}".strip()
    rounds = shown_rounds(task)
    values = {
        "task": task,
        "issues": _issues(task.linked_issues),
        "rounds": rounds,
        "whole_diff": cache(partial(whole_diff, task, rounds)),
        "instructions": instructions,
        "context": context,
    }

    def prompt(cut: Cutter) -> str:
        return compile_template(template).render(values, cut=cut) if template else render("review", cut=cut, **values)

    text, cut = fit(prompt, _EXPENDABLE, settings)
    return TaskPrompt(task_id=task.task_id, prompt=text, cut=cut)


def _as_event(finding: EarlierFinding) -> Event:
    """Templates show earlier rounds as events, so a user's own template shows these findings too."""
    return Event(
        event_id="finding",
        round_id=finding.round,
        event_type="review_comment",
        author_role="reviewer",
        author="you",
        state=finding.state,
        file_path=str(finding.location) if finding.location else None,
        body="\n".join(dict.fromkeys(filter(None, (finding.title, finding.description)))),
    )


def _issues(linked: Any) -> str:
    return "\n\n".join(map(_issue, linked if isinstance(linked, list | tuple) else filter(None, [linked])))


def _issue(issue: Any) -> str:
    if not (isinstance(issue, dict) and issue.keys() >= {"number", "title", "description", "comments"}):
        # An imported issue may have a shape of its own.
        return issue if isinstance(issue, str) else json.dumps(issue, ensure_ascii=False)
    comments = (f"{each['author']}: {each['body']}" if isinstance(each, dict) else each for each in issue["comments"])
    return "\n\n".join([f"#{issue['number']} {issue['title']}\n{issue['description']}", *map(str, comments)])


def write_prompts(settings: PromptsStageSettings) -> PromptsSummary:
    if settings.history == "own":
        raise McrError(
            "under --history own a prompt depends on earlier answers; "
            "use `mcr review --reviewer PROVIDER/NAME --history own --write-requests DIR`"
        )
    workspace, budget = settings.workspace, settings.without_download()
    dataset = without_leaks(workspace, open_dataset(workspace, settings.dataset))
    shown = (task for rounds in dataset.pulls(settings.selection) for task in shown_tasks(rounds, settings.history))
    tasks = progress(
        (task for task in shown if settings.has_task(task.task_id)),
        "prompts",
        total := dataset.count(settings.selection),
    )
    files, shortened, parts = [], 0, Counter[str]()
    for language, of_language in groupby(tasks, key=lambda task: task.language):
        files.append(path := workspace.prompts_file(language))
        with record_writer(path) as writer:
            for task in of_language:
                writer.write(prompt := build_prompt(task, budget))
                shortened += bool(prompt.cut)
                parts.update(list(prompt.cut))
    left_alone = dataset.manifest.files.keys() - settings.language if settings.language else ()
    for path in workspace.prompts_file("*").parent.glob(workspace.prompts_file("*").name):
        if path not in files and path not in map(workspace.prompts_file, left_alone):
            path.unlink()  # The file is of another dataset or sample.
    return PromptsSummary(
        dataset=dataset.label,
        covers=dataset.coverage(settings.selection),
        prompts=total,
        shortened=shortened,
        shortened_parts=parts,
        files=tuple(map(str, files)),
    )
