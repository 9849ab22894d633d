"""Is a pair a real defect, present in the blamed commit, that a reviewer could have seen?"""

from dataclasses import dataclass

from pydantic import BaseModel

from mcr.calls.caller import Caller
from mcr.calls.models import Model
from mcr.calls.questions import CallError, Overflow, Question
from mcr.mining.pairs import Pair
from mcr.prompts import render
from mcr.records.labels import Category, Severity

STAGE = TEMPLATE = "mine"
UNJUDGED = "unjudged"


class Opinion(BaseModel):
    reasoning: str
    real_defect: bool
    present_in_commit: bool
    visible_in_review: bool
    title: str
    description: str
    taxonomy: Category
    severity: Severity

    @property
    def objection(self) -> str | None:
        tests = {
            "not_a_defect": self.real_defect,
            "not_in_commit": self.present_in_commit,
            "not_visible": self.visible_in_review,
        }
        return next((reason for reason, passed in tests.items() if not passed), None)


@dataclass(frozen=True)
class Evidence:
    pair: Pair
    commit_diff: str
    fix_diff: str


@dataclass(frozen=True)
class Bug:
    pair: Pair
    opinion: Opinion
    fix_diff: str


@dataclass(frozen=True)
class Judged:
    pair: Pair
    reason: str | None  # None if kept
    detail: str | None = None
    opinion: Opinion | None = None

    @classmethod
    def by(cls, pair: Pair, opinion: Opinion) -> "Judged":
        return cls(pair, opinion.objection, opinion.reasoning, opinion)


async def ask_model(model: Model, evidence: Evidence, caller: Caller) -> Judged:
    prompt = render(TEMPLATE, pair=evidence.pair, commit_diff=evidence.commit_diff, fix_diff=evidence.fix_diff)
    try:
        answer = await caller.ask(model, Question(STAGE, prompt, Opinion, check=_says_what_is_wrong))
    except Overflow as error:
        return Judged(evidence.pair, "commit_too_large", str(error))
    except CallError as error:
        return Judged(evidence.pair, UNJUDGED, str(error))
    return Judged.by(evidence.pair, answer.value)


def _says_what_is_wrong(opinion: Opinion) -> None:
    if not opinion.objection and not (opinion.title.strip() and opinion.description.strip()):
        raise ValueError("a defect was kept, but not described")
