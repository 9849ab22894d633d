"""From `--judge` to judges."""

from collections.abc import Sequence
from dataclasses import dataclass

from mcr.errors import McrError, unknown
from mcr.evaluation.judges.model import ModelJudge
from mcr.evaluation.judges.offline import OFFLINE, OfflineJudge
from mcr.evaluation.judges.protocol import Judge
from mcr.evaluation.runs.results import Identity
from mcr.models.caller import Caller
from mcr.models.models import resolve_model
from mcr.models.questions import Unavailable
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
