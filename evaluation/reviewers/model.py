"""`PROVIDER/NAME`: a model that is shown the task's prompt."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import TemplateError, TemplateSyntaxError
from pydantic import BaseModel

from mcr.datasets.dataset import Dataset
from mcr.errors import McrError
from mcr.evaluation.checkouts.context import code_context
from mcr.evaluation.checkouts.source import CodeSource, CodeUnavailable
from mcr.evaluation.reviewers.cached_prefix import CachedPrefix
from mcr.evaluation.reviewers.protocol import ReviewerSettings
from mcr.evaluation.reviewers.task_prompt import TaskPrompt, build_prompt, prompt_fields
from mcr.evaluation.runs.history import with_findings
from mcr.evaluation.runs.responses import RatedDefect, ReportedDefect
from mcr.evaluation.runs.results import Identity
from mcr.models.caller import Caller
from mcr.models.models import Model, resolve_model
from mcr.models.questions import CallError, Deferred, Question, TimedOut, Unusable
from mcr.models.tokens import BYTES, count_tokens
from mcr.records.reviews import Review
from mcr.records.tasks import Task
from mcr.settings.reviewing import PromptSettings
from mcr.storage.files import read_text

STAGE = "review"


class ReviewAnswer(BaseModel):
    defects: list[ReportedDefect]


class RatedAnswer(BaseModel):
    defects: list[RatedDefect]


def _has_words(answer: ReviewAnswer | RatedAnswer) -> None:
    if answer.defects and not any((defect.title + defect.description).strip() for defect in answer.defects):
        raise ValueError("no finding has a title or a description")


class OwnTemplate(NamedTuple):
    path: Path
    source: str


@dataclass(frozen=True)
class ModelReviewer:
    identity: Identity
    model: Model
    budget: PromptSettings
    template: OwnTemplate | None
    instructions: str
    code: CodeSource | None
    retry_failed: bool

    async def review(self, task: Task, repeat: int, caller: Caller) -> Review:
        return await self._review(task, None, repeat, caller, CachedPrefix())

    async def review_rounds(self, tasks: Sequence[Task], repeat: int, caller: Caller) -> list[Review]:
        """Sends the rounds of one pull request, each as soon as the one before has filled the provider's cache.

        Under `own`, only the first needs its earlier findings, and an unscored round ends the list.
        """
        reviews, cached = [], CachedPrefix()
        task = tasks[0]
        for following in (*tasks[1:], None):
            following = following and following.replace(earlier_findings=task.earlier_findings)
            reviews.append(review := await self._review(task, following, repeat, caller, cached))
            if not following or (task.history == "own" and review.status == "unscored"):
                break
            task = with_findings(following, [(task.round, review)]) if task.history == "own" else following
        return reviews

    async def _review(
        self, task: Task, following: Task | None, repeat: int, caller: Caller, cached: CachedPrefix
    ) -> Review:
        try:
            task = await self._with_diff(task)
            context = await self._context(task)
        except McrError as error:
            return Review(status="unscored", reason=str(error))
        prompt = self.prompt(task, context)
        notes = ("prompt was shortened",) * bool(prompt.cut) + ("saw the diff alone",) * bool(self.code and not context)
        question = cached.marked(
            Question(STAGE, prompt.prompt, self._answer_type, repeat, self.retry_failed, _has_words),
            self.prompt(following).prompt if following else "",
        )
        try:
            answer = await caller.ask(self.model, question)
        except Unusable as error:
            cached.note_sent(question)
            return Review(status="failed", reason=str(error), usage=error.usage, notes=notes, served_by=error.served_by)
        except CallError as error:
            if isinstance(error, Deferred):  # The later rounds are only counted too, as if this one had been sent.
                cached.note_sent(question)
            return Review(status="unscored", reason=str(error), may_be_outage=isinstance(error, TimedOut))
        if not answer.from_store:
            cached.note_sent(question)
        findings = tuple(each.finding() for each in answer.value.defects)
        return Review(findings=findings, usage=answer.usage, notes=notes, served_by=answer.served_by)

    @property
    def _answer_type(self) -> type[Any]:
        """A schema lets a model give only its own fields, so it grows where the user's prompt asks for more."""
        own = self.instructions + (self.template.source if self.template else "")
        return RatedAnswer if re.search(r"confidence|severity|[`\"]rule", own, re.IGNORECASE) else ReviewAnswer

    def prompt(self, task: Task, context: str = "") -> TaskPrompt:
        source = self.template.source if self.template else None
        try:
            return build_prompt(task, self.budget, template=source, instructions=self.instructions, context=context)
        except (TemplateError, TypeError, ValueError, ArithmeticError) as error:
            if not self.template:
                raise
            line = error.lineno if isinstance(error, TemplateSyntaxError) else 1
            raise McrError(f"{self.template.path}:{line}: {error}") from None

    async def _with_diff(self, task: Task) -> Task:
        """With no change to read, a model could only guess."""
        if task.cumulative_diff is None and not task.code_diff.diff:
            task = await asyncio.to_thread(self.code.with_diff, task) if self.code else task
            if task.cumulative_diff is None:
                raise CodeUnavailable("the task has no diff; give --context with --clone or --local-repo")
        return task

    async def _context(self, task: Task) -> str:
        if self.code is None:
            return ""
        left = self.budget.max_prompt_tokens - count_tokens(self.prompt(task).prompt, BYTES)
        return await asyncio.to_thread(code_context, self.code, task, max(left, 0), BYTES)


def build(name: str, argument: str, settings: ReviewerSettings, dataset: Dataset) -> ModelReviewer:
    named = settings.reviewers.get(name)
    model = resolve_model(settings, "reviewer", argument, named)
    budget = settings.prompt_budget()
    template = _read_template(named.prompt) if named and named.prompt else None
    instructions = (named and named.instructions) or ""
    code = CodeSource.of(settings, dataset) if settings.context else None
    identity = Identity(
        name=name,
        model=model.name,
        settings=model.reply_settings | budget.model_dump() | {"context": code.coverage if code else None},
        **prompt_fields(template.source if template else None, instructions),
    )
    reviewer = ModelReviewer(identity, model, budget, template, instructions, code, settings.retry_failed)
    # A trial prompt shows any mistake before a call is paid for.
    for row in next(dataset.pulls(settings.selection), ()):
        reviewer.prompt(row.task())
    return reviewer


def _read_template(path: Path) -> OwnTemplate:
    if not (source := read_text(path)).strip():
        raise McrError(f"{path}:1: the prompt is empty; write one, or leave out `prompt` to use ours")
    if "{{" not in source and "{%" not in source:  # These are plain instructions, so the task is added after them.
        source += '\n\n{% include "task.j2" %}'
    return OwnTemplate(path, source)
