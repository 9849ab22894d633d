"""From `--judge` to judges."""

from collections.abc import Sequence
from dataclasses import dataclass

from mcr.calls.caller import Caller
from mcr.calls.models import resolve_model
from mcr.calls.questions import Unavailable
from mcr.errors import McrError, unknown
from mcr.evaluation.judging.model import ModelJudge
from mcr.evaluation.judging.offline import OFFLINE, OfflineJudge
from mcr.evaluation.judging.protocol import Judge
from mcr.evaluation.results import Identity
from mcr.records.reviews import Finding, Match
from mcr.records.tasks import Defect
from mcr.settings import Settings


@dataclass(frozen=True)
class RecordedJudge:
    """Its verdicts were imported, so it cannot be asked anything new."""

    identity: Identity

    async def match(self, findings: Sequence[Finding], entries: Sequence[Defect], caller: Caller) -> list[Match]:
        raise Unavailable("an imported judge has no verdict on this; choose --judge offline or openai/NAME")


def choose_judges(settings: Settings, stored: Sequence[Identity] = ()) -> list[Judge]:
    """The judges that the settings name, or else the only one of those that have run."""
    known = {judge.name: judge for judge in stored}
    if not settings.judge and len(known) != 1:
        choices = ", ".join(dict.fromkeys([*known, OFFLINE]))
        raise McrError(f"choose a judge with --judge: {choices} or openai/NAME")
    return [_judge(settings, name, known) for name in dict.fromkeys(settings.judge or known)]


def _judge(settings: Settings, name: str, known: dict[str, Identity]) -> Judge:
    if name == OFFLINE:
        return OfflineJudge()
    if name.startswith("openai/"):
        return ModelJudge(name, resolve_model(settings, "judge", name))
    if name in known:
        return RecordedJudge(known[name])
    raise McrError(unknown("judge", name, [OFFLINE, "openai/NAME", *known]))
