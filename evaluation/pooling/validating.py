"""One rubric for every pooled problem. The model sees neither who reported it nor how many did."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator

from mcr.evaluation.checkouts.source import CodeSource
from mcr.evaluation.judges.evidence import CHARACTERS_IN_A_TOKEN, files_named, fitted_diff, has_code, show_change
from mcr.evaluation.judges.model import LONGEST_REMARK, numbered_reference, parts, text_for_judge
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
CLAIMS_IN_A_CALL = 40
_NO_DIFF = "The dataset has no diff to check it against."


class _Validity(BaseModel):
    claim: Annotated[int, numbered_reference("C")]
    reason: str
    verdict: Annotated[
        Literal["real", "taste", "not_real", "cannot_tell"], BeforeValidator(lambda word: setting_name(str(word)))
    ]
    fixed_in_round: int | None
    taxonomy: Category | None
    severity: Severity | None


class Validities(BaseModel):
    claims: list[_Validity]


class _Claim(NamedTuple):
    entry: Pooled
    track: Track  # This is the entry's track on today's rows.

    def text(self) -> str:
        return text_for_judge(self.track.first)[:LONGEST_REMARK]


@dataclass(frozen=True)
class Validator:
    model: Model
    source: CodeSource
    max_tokens: int

    def name_on(self, row: DatasetRow) -> str:
        return self.model.spec + " with the code" * has_code(row, self.source)

    def _has_tried(self, entry: Pooled, row: DatasetRow) -> bool:
        """An earlier release stored the reason, but not who gave it."""
        return self.name_on(row) in entry.undecided_by if entry.undecided_by else entry.reason not in ("", _NO_DIFF)

    def jobs(self, rows: list[DatasetRow], entries: Iterable[Pooled]) -> Iterator["RoundValidation"]:
        """The problems of one round share a call, so its diff is paid for once."""
        by_round = defaultdict(list)
        for entry in entries:
            if (track := entry.track.fitted(rows)) and not self._has_tried(entry, rows[0]):
                by_round[track.presence.index(True)].append(_Claim(entry, track))
        for at, claims in by_round.items():
            for part in parts(claims, _Claim.text, CLAIMS_IN_A_CALL):
                yield RoundValidation(self, rows, at, part)


@dataclass(frozen=True)
class RoundValidation:
    validator: Validator
    rows: list[DatasetRow]
    at: int
    claims: list[_Claim]

    @property
    def pr(self) -> str:
        return self.rows[0].pr

    async def prompt(self) -> str:
        """Of the room that the claims leave, the diff under review has half, and the later pushes share a quarter."""
        row, later, texts = self.rows[self.at], self.rows[self.at + 1 :], [claim.text() for claim in self.claims]
        named = files_named(claim.track.first for claim in self.claims)
        room = self.validator.max_tokens * CHARACTERS_IN_A_TOKEN
        room = max(room - sum(map(len, texts)), room // 2)
        return render(
            "pool_validate",
            change=await show_change(row.task(), self.validator.source, named, room // 2),
            pushes=[
                (one.round, fitted_diff(one.code_diff.diff or "", named, room // 4 // len(later))) for one in later
            ],
            claims=texts,
        )

    def decided(self, answer: _Validity) -> Pooled:
        entry, track = self.claims[answer.claim - 1]
        entry = entry.replace(reason=answer.reason)
        if answer.verdict == "not_real":
            return entry.replace(status="rejected")
        if answer.verdict == "cannot_tell":
            return entry.replace(undecided_by=(*entry.undecided_by, self.validator.name_on(self.rows[0])))
        fixed, rows = answer.fixed_in_round, self.rows
        present = tuple(at >= self.at and (fixed is None or row.round < fixed) for at, row in enumerate(rows))
        track = DefectEdit(present=present, taxonomy=answer.taxonomy, severity=answer.severity).applied(track, rows)
        track = track.edited(validator=self.validator.model.spec, rubric_hash=template_hash("pool_validate"))
        return entry.replace(status="accepted" if answer.verdict == "real" else "taste", track=track)


async def validate(job: RoundValidation, caller: Caller) -> Progress:
    row = job.rows[job.at]
    if not (row.whole_diff or has_code(row, job.validator.source)):
        return Progress([claim.entry.replace(reason=_NO_DIFF) for claim in job.claims])
    check = partial(_check, len(job.claims), [later.round for later in job.rows[job.at + 1 :]])
    try:
        answer = await caller.ask(job.validator.model, Question(STAGE, await job.prompt(), Validities, check=check))
    except CallError as error:
        return Progress([], str(error))
    return Progress([job.decided(each) for each in answer.value.claims])


def _check(offered: int, later_rounds: list[int], answer: Validities) -> None:
    if sorted(each.claim for each in answer.claims) != list(range(1, offered + 1)):
        raise ValueError(f"there must be exactly one entry for each of C1 to C{offered}")
    for each in answer.claims:
        if each.verdict in ("real", "taste") and each.fixed_in_round not in (None, *later_rounds):
            raise ValueError(f"no push of round {each.fixed_in_round} was shown")
