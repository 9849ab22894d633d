"""One rubric for every pooled problem. The model sees neither who reported it nor how many did."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator

from mcr.changes.diffs import with_first
from mcr.evaluation.judges.model import LONGEST_REMARK, shown
from mcr.evaluation.pooling.merging import Progress
from mcr.labels.corrections.edits import DefectEdit
from mcr.labels.corrections.pool import Pooled
from mcr.labels.corrections.tracks import Track
from mcr.models.caller import Caller
from mcr.models.models import Model
from mcr.models.questions import CallError, Question
from mcr.prompts import render, template_hash
from mcr.records.labels import Category, Severity
from mcr.records.tasks import DatasetRow
from mcr.settings.base import setting_name

STAGE = "pool validation"
_CHARACTERS_IN_A_TOKEN = 3


class Validity(BaseModel):
    reason: str
    verdict: Annotated[
        Literal["real", "not_real", "cannot_tell"], BeforeValidator(lambda word: setting_name(str(word)))
    ]
    fixed_in_round: int | None
    taxonomy: Category | None
    severity: Severity | None


@dataclass(frozen=True)
class DefectValidation:
    rows: list[DatasetRow]
    entry: Pooled
    track: Track  # the entry's, on these rows
    model: Model
    max_tokens: int

    @property
    def at(self) -> int:
        return self.track.presence.index(True)

    def prompt(self) -> str:
        """The diff under review has half of the room, and the later pushes share a quarter."""
        row, later, claim = self.rows[self.at], self.rows[self.at + 1 :], self.track.first
        file, room = claim.location.file if claim.location else None, self.max_tokens * _CHARACTERS_IN_A_TOKEN
        return render(
            "pool_validate",
            title=row.pr_title,
            description=(row.pr_description or "")[: room // 16],
            round=row.round,
            diff=_cut(row.whole_diff, file, room // 2),
            pushes=[(each.round, _cut(each.code_diff.diff or "", file, room // 4 // len(later))) for each in later],
            claim=shown(claim)[:LONGEST_REMARK],
        )


def _cut(diff: str, file: str | None, room: int) -> str:
    return diff if len(diff) <= room else f"{with_first(diff, [file])[:room]}\n[The rest is left out.]"


async def validate(job: DefectValidation, caller: Caller) -> Progress:
    if not job.rows[job.at].whole_diff:
        return Progress([job.entry.replace(reason="The dataset has no diff to check it against.")])
    check = partial(_check, [row.round for row in job.rows[job.at + 1 :]])
    try:
        answer = (await caller.ask(job.model, Question(STAGE, job.prompt(), Validity, check=check))).value
    except CallError as error:
        return Progress([], str(error))
    entry = job.entry.replace(reason=answer.reason)
    if answer.verdict != "real":
        return Progress([entry.replace(status="rejected" if answer.verdict == "not_real" else "queued")])
    fixed = answer.fixed_in_round
    present = tuple(at >= job.at and (fixed is None or row.round < fixed) for at, row in enumerate(job.rows))
    track = DefectEdit(present=present, taxonomy=answer.taxonomy, severity=answer.severity).applied(job.track, job.rows)
    provenance = {"validator": job.model.spec, "rubric_hash": template_hash("pool_validate")}
    return Progress([entry.replace(status="accepted", track=track.edited(**provenance))])


def _check(later_rounds: list[int], answer: Validity) -> None:
    if answer.verdict == "real" and answer.fixed_in_round not in (None, *later_rounds):
        raise ValueError(f"no push of round {answer.fixed_in_round} was shown")
