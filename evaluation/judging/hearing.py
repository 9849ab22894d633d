"""One review before one judge: what is left to decide, and deciding it."""

from dataclasses import dataclass

from mcr.calls.caller import Caller
from mcr.calls.models import Model
from mcr.calls.questions import CallError
from mcr.evaluation.judging.model import ModelJudge
from mcr.evaluation.judging.protocol import Judge
from mcr.evaluation.judging.rulings import diff_of, rule_on
from mcr.evaluation.results import PairLabel, corrected, unjudged
from mcr.records.reviews import Review, Verdict
from mcr.records.tasks import DatasetRow, Defect


@dataclass(frozen=True)
class Hearing:
    key: str  # where its verdict is stored
    judge: Judge
    row: DatasetRow
    review: Review
    verdict: Verdict  # as stored so far
    with_rulings: bool = False
    labels: tuple[PairLabel, ...] = ()

    def entries(self) -> list[Defect]:
        missing = unjudged(self.row, self.review, self.verdict)
        distinct = {entry.content_key: entry for entry in self.row.ground_truth.entries()}
        return [distinct[key] for key in sorted(missing)]

    def unruled(self, verdict: Verdict) -> list[int]:
        """The findings that match nothing in this version of the key, and still need a ruling."""
        if not self.with_rulings:
            return []
        keys = {entry.content_key for entry in self.row.ground_truth.entries()}
        matched = {
            match.finding for match in corrected(verdict, self.review, self.labels).matches if match.defect in keys
        }
        return sorted(set(range(len(self.review.findings))) - matched - {ruling.finding for ruling in verdict.rulings})

    @property
    def ruler(self) -> Model | None:
        """A ruling takes a model, and code for it to read."""
        return self.judge.model if isinstance(self.judge, ModelJudge) and diff_of(self.row) else None

    @property
    def settled(self) -> bool:
        return not self.entries() and not (self.ruler and self.unruled(self.verdict))


async def hear(hearing: Hearing, caller: Caller) -> tuple[str, Verdict]:
    """The verdict's key, and the verdict with all that could be added to it."""
    judge, findings, verdict = hearing.judge, hearing.review.findings, hearing.verdict.replace(error=None)
    try:
        if entries := hearing.entries():
            matches = await judge.match(findings, entries, caller)
            judged = (*verdict.judged, *(entry.content_key for entry in entries))
            verdict = verdict.replace(judged=judged, matches=(*verdict.matches, *matches))
        if hearing.ruler and (places := hearing.unruled(verdict)):
            rulings = await rule_on(places, findings, hearing.row.task(), hearing.ruler, caller)
            verdict = verdict.replace(rulings=(*verdict.rulings, *rulings))
    except CallError as error:
        verdict = verdict.replace(error=str(error) or type(error).__name__)
    return hearing.key, verdict
