"""ReviewBench's further question: is a finding that matches nothing a real defect all the same?"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from pydantic import BaseModel

from mcr.evaluation.checkouts.source import CodeSource
from mcr.evaluation.judges.evidence import files_named, has_code, show_change
from mcr.evaluation.judges.model import LONGEST_REMARK, STAGE, numbered_reference, parts, text_for_judge
from mcr.models.caller import Caller
from mcr.models.models import Model
from mcr.models.questions import Overflow, Question
from mcr.prompts import render
from mcr.records.reviews import Finding, Ruling
from mcr.records.tasks import Task

LONGEST_DIFF, SHORTEST_DIFF = 160_000, 4_000  # Both are in characters.


class _Ruling(BaseModel):
    finding: Annotated[int, numbered_reference("F")]
    reason: str
    valid: bool
    taste: bool = False


class Rulings(BaseModel):
    rulings: list[_Ruling]


@dataclass(frozen=True)
class Referee:
    """A model judge, with the change on which it rules."""

    model: Model
    task: Task
    source: CodeSource

    @property
    def sees_code(self) -> bool:
        return has_code(self.task, self.source)

    async def rule_on(self, places: Sequence[int], findings: Sequence[Finding], caller: Caller) -> list[Ruling]:
        texts = {place: text_for_judge(findings[place])[:LONGEST_REMARK] for place in places}
        named = files_named(findings[place] for place in places)
        ruled: dict[str, _Ruling] = {}
        for part in parts(dict.fromkeys(texts.values())):
            answer = await self._ask(part, named, caller, LONGEST_DIFF)
            ruled |= {part[ruling.finding - 1]: ruling for ruling in answer.rulings}
        return [
            Ruling(
                finding=place,
                valid=ruled[text].valid and not ruled[text].taste,
                taste=ruled[text].taste,
                with_code=self.sees_code,
                reason=ruled[text].reason,
                change=self.task.change_hash,
            )
            for place, text in texts.items()
        ]

    async def _ask(self, part: list[str], named: set[str | None], caller: Caller, room: int) -> Rulings:
        change = await show_change(self.task, self.source, named, room)
        prompt = render("judge_unmatched", change=change, findings=part)
        question = Question(STAGE, prompt, Rulings, check=partial(_check_each_once, len(part)))
        try:
            return (await caller.ask(self.model, question)).value
        except Overflow:
            if (half := min(room, len(change.diff) + len(change.code)) // 2) < SHORTEST_DIFF:
                raise
            return await self._ask(part, named, caller, half)


def _check_each_once(offered: int, answer: Rulings) -> None:
    if sorted(ruling.finding for ruling in answer.rulings) != list(range(1, offered + 1)):
        raise ValueError(f"there must be exactly one ruling on each of F1 to F{offered}")
