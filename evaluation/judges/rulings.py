"""ReviewBench's further question: is a finding that matches nothing a real defect all the same?"""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

from pydantic import BaseModel

from mcr.changes.diffs import with_first
from mcr.evaluation.judges.model import LONGEST_REMARK, STAGE, numbered, parts, shown
from mcr.models.caller import Caller
from mcr.models.models import Model
from mcr.models.questions import Overflow, Question
from mcr.prompts import render
from mcr.records.reviews import Finding, Ruling
from mcr.records.tasks import Task

LONGEST_DIFF, SHORTEST_DIFF = 160_000, 4_000  # characters


class _Ruling(BaseModel):
    finding: Annotated[int, numbered("F")]
    reason: str
    valid: bool


class Rulings(BaseModel):
    rulings: list[_Ruling]


async def rule_on(
    places: Sequence[int], findings: Sequence[Finding], task: Task, model: Model, caller: Caller
) -> list[Ruling]:
    texts = {place: shown(findings[place])[:LONGEST_REMARK] for place in places}
    named = {finding.location.file for finding in findings if finding.location}
    ruled: dict[str, _Ruling] = {}
    for part in parts(dict.fromkeys(texts.values())):
        answer = await _ask(part, task, named, model, caller, LONGEST_DIFF)
        ruled |= {part[ruling.finding - 1]: ruling for ruling in answer.rulings}
    change = task.change_hash
    return [
        Ruling(finding=place, valid=ruled[text].valid, reason=ruled[text].reason, change=change)
        for place, text in texts.items()
    ]


async def _ask(part: list[str], task: Task, named: set[str | None], model: Model, caller: Caller, room: int) -> Rulings:
    diff = _fitted(task.whole_diff, named, room)
    prompt = render("judge_unmatched", title=task.pr_title, description=task.pr_description, diff=diff, findings=part)
    question = Question(STAGE, prompt, Rulings, check=partial(_check_each_once, len(part)))
    try:
        return (await caller.ask(model, question)).value
    except Overflow:
        if len(diff) // 2 < SHORTEST_DIFF:
            raise
        return await _ask(part, task, named, model, caller, len(diff) // 2)


def _fitted(diff: str, named: set[str | None], room: int) -> str:
    """A diff that is too long keeps the files that findings name."""
    return diff if len(diff) <= room else f"{with_first(diff, named)[:room]}\n[The rest of the diff was cut.]"


def _check_each_once(offered: int, answer: Rulings) -> None:
    if sorted(ruling.finding for ruling in answer.rulings) != list(range(1, offered + 1)):
        raise ValueError(f"there must be exactly one ruling on each of F1 to F{offered}")
