"""A judge that compares words and places. It needs no model, and understands no code."""

from collections.abc import Sequence

from mcr.calls.caller import Caller
from mcr.evaluation.judging.protocol import wording
from mcr.evaluation.results import Identity
from mcr.records.reviews import Finding, Match
from mcr.records.tasks import Defect
from mcr.similarity import SAME_PROBLEM, similarities

OFFLINE = "offline"
OFFLINE_NOTE = "The offline judge compares words and places; no model read these findings."


class OfflineJudge:
    identity = Identity(name=OFFLINE, settings={"threshold": SAME_PROBLEM})

    async def match(self, findings: Sequence[Finding], entries: Sequence[Defect], caller: Caller) -> list[Match]:
        scores = similarities([wording(entry) for entry in entries], [wording(finding) for finding in findings])
        return [
            Match(finding=place, defect=entry.content_key, confidence=round(score, 4), reason="offline: similar words.")
            for entry, row in zip(entries, scores.tolist(), strict=True)
            for place, score in enumerate(row)
            if score >= SAME_PROBLEM
        ]
