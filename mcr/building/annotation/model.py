"""A language model as the annotator."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any

from pydantic import BaseModel, WithJsonSchema, create_model
from pydantic.json_schema import SkipJsonSchema

from mcr.building.annotation.protocol import Candidate, LinkProposal
from mcr.labels.store import chosen_model
from mcr.labels.threads import comment_id, threads_of, threads_raised_in
from mcr.models.budget import Cutter, fit
from mcr.models.caller import Caller
from mcr.models.models import Model
from mcr.models.providers.interface import provider_of
from mcr.models.questions import Question
from mcr.prompts import render, template_hash
from mcr.records.labels import Category, Severity, Visibility
from mcr.records.tasks import Event, Location, PullHistory
from mcr.settings.reviewing import PromptSettings

_USUAL_TITLE, _USUAL_DESCRIPTION = 80, 300  # These are counted in characters.


class ExtractedDefect(BaseModel):
    comments: list[int]
    title: str
    description: str
    category: Category
    severity: Severity
    # The model is always asked for this, but its absence is no reason to refuse a reply.
    visibility: Visibility | SkipJsonSchema[None] = None
    file: str | None = None
    lines: str | int | None = None


class Extraction(BaseModel):
    defects: list[ExtractedDefect]


def _typical_defect(comment: Event, number: int) -> ExtractedDefect:
    """Most threads raise one defect, and the size of the linking prompt depends on how many there are."""
    said = comment.body or ""
    return ExtractedDefect(
        comments=[number],
        title=said[:_USUAL_TITLE],
        description=said[:_USUAL_DESCRIPTION],
        category=Category.LOGIC,
        severity=Severity.NORMAL,
    )


class CandidateLink(BaseModel):
    reasoning: str = ""
    same_as: int | None
    absent_in_rounds: list[int]


class _LinkWithoutNull(CandidateLink):
    same_as: Annotated[int | None, WithJsonSchema({"type": "integer", "description": "Give 0 in place of null."})]


@cache
def _linking_of(count: int, most_unions: int | None) -> type[BaseModel]:
    """Each candidate is a required field, so that a run cannot leave any out."""
    link = _LinkWithoutNull if most_unions and count > most_unions else CandidateLink  # A nullable field is a union.
    fields: dict[str, Any] = {f"candidate_{number}": (link, ...) for number in range(1, count + 1)}
    return create_model("Linking", **fields)


@dataclass(frozen=True)
class ModelAnnotator:
    name: str
    model: Model
    budget: PromptSettings

    @property
    def settings(self) -> dict[str, Any]:
        budget = {"max_prompt_tokens": self.budget.max_prompt_tokens, "tokenizer": self.budget.tokenizer}
        return {"model": chosen_model(self.model.reply_settings), "budget": budget}

    @property
    def prompt_hashes(self) -> dict[str, str]:
        return {name: template_hash(name) for name in ("extract", "link")}

    async def extract(self, history: PullHistory, round: int, caller: Caller) -> list[Candidate]:
        threads = threads_raised_in(history, round)
        ids = dict(enumerate((comment_id(event) for thread in threads for event in thread), 1))
        numbers = {id_: number for number, id_ in ids.items()}

        def prompt(cut: Cutter) -> str:
            row = history.rounds[round - 1]
            return render("extract", row=row, threads=threads, number=lambda each: numbers[comment_id(each)], cut=cut)

        text, _ = fit(prompt, ("diff", "description", "hunks", "comments", "threads"), self.budget)
        typical = Extraction(defects=[_typical_defect(thread[0], numbers[comment_id(thread[0])]) for thread in threads])
        answer = await caller.ask(self.model, Question("extract", text, Extraction, typical=typical))
        return [
            Candidate(
                round=round,
                title=found.title,
                description=found.description,
                category=found.category,
                severity=found.severity,
                visibility=found.visibility,
                location=Location(file=found.file, lines=str(found.lines or "unknown")),
                comment_ids=tuple(ids[number] for number in found.comments if number in ids),
            )
            for found in answer.value.defects
        ]

    async def link(
        self, history: PullHistory, candidates: Sequence[Candidate], run: int, caller: Caller
    ) -> dict[str, LinkProposal]:
        threads = threads_of(history)
        with_threads = [
            (each, [thread for thread in threads if any(comment_id(event) in each.comment_ids for event in thread)])
            for each in candidates
        ]
        text, _ = fit(
            lambda cut: render("link", history=history, candidates=with_threads, cut=cut),
            ("first change", "hunks", "later changes", "comments", "changes", "candidates"),
            self.budget,
        )
        linking = _linking_of(len(candidates), provider_of(self.model).MOST_UNIONS)
        answer = await caller.ask(self.model, Question("link", text, linking, repeat=run))
        ids = {number: candidate.id for number, candidate in enumerate(candidates, 1)}
        return {
            candidate.id: LinkProposal(same_as=ids.get(link.same_as), absent_in=frozenset(link.absent_in_rounds))
            for candidate, (_, link) in zip(candidates, answer.value, strict=True)
        }
