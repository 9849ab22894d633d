"""Builds the judges that `--judge` names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mcr import registry
from mcr.errors import McrError, unknown
from mcr.evaluation.checkouts.source import CodeSettings
from mcr.evaluation.judges.model import ModelJudge
from mcr.evaluation.judges.offline import OFFLINE, OfflineJudge
from mcr.evaluation.judges.protocol import Judge, Offered, SamePairs
from mcr.evaluation.runs.redo import warn_of_idle_redo
from mcr.evaluation.runs.results import Identity, Results
from mcr.evaluation.runs.snapshots import judge_anew
from mcr.models.caller import Caller
from mcr.models.models import is_model, model_forms
from mcr.models.questions import Unavailable
from mcr.records.reviews import Finding
from mcr.settings.calls import CallSettings
from mcr.settings.judging import JudgeSettings
from mcr.settings.redo import RedoSettings
from mcr.settings.reviewing import ReviewSettings
from mcr.settings.scoring import ScoreSettings
from mcr.settings.selection import Selection
from mcr.settings.workspace import DatasetSettings


class JudgingSettings(
    JudgeSettings, ReviewSettings, ScoreSettings, CallSettings, RedoSettings, Selection, CodeSettings, DatasetSettings
):
    """What the judge stage and the measuring of a judge read."""


@dataclass(frozen=True)
class RecordedJudge:
    """Its verdicts were imported, so it cannot be asked anything new."""

    identity: Identity

    async def match(
        self, findings: Sequence[Finding], offered: Sequence[Offered], earlier: Sequence[Finding], caller: Caller
    ) -> SamePairs:
        raise Unavailable("an imported judge has no verdict on this; choose --judge offline or PROVIDER/NAME")


def choose_judges(settings: JudgingSettings, stored: Sequence[Identity] = ()) -> list[Judge]:
    """The judges that the settings name, or else the only one of those that have run."""
    known = {judge.name: judge for judge in stored}
    if not settings.judge and len(known) != 1:
        choices = ", ".join(dict.fromkeys([*known, OFFLINE]))
        raise McrError(f"choose a judge with --judge: {choices} or PROVIDER/NAME")
    if not settings.judge:
        refuse_released_models(stored)
    return [_judge(settings, name, known) for name in dict.fromkeys(settings.judge or known)]


def refuse_released_models(unnamed: Sequence[Identity]) -> None:
    if given := next((judge for judge in unnamed if judge.released and is_model(judge.name)), None):
        raise McrError(f"a release cannot choose a model for you to pay; to use its judge, give --judge {given.name!r}")


def as_stored(judge: Judge, results: Results, redo: bool) -> Judge:
    """A judge continues its stored version, even one with an earlier prompt or method, unless the user asks to redo."""
    if isinstance(judge, OfflineJudge) and not redo:
        methods = (each.settings["method"] for each in results.judges() if each.name == OFFLINE)
        return replace(judge, method=next(methods, judge.method))
    if not isinstance(judge, ModelJudge):
        return judge
    stored = results.recognise_judge(judge.identity, redo=redo)
    if redo and (later := judge_anew(results, stored)):
        return replace(judge, stored=later)
    if redo and results.recognise_judge(judge.identity).prompt_hash == judge.identity.prompt_hash:
        warn_of_idle_redo(f"The judge {judge.name}")
    return replace(judge, stored=stored)


def _judge(settings: JudgingSettings, name: str, known: dict[str, Identity]) -> Judge:
    if (plain := re.sub(r"@v\d+$", "", name)) != name and plain in known:
        raise McrError(f"{name} is a stored version, which `mcr score` takes; to judge, give {plain}")
    named = [kind for kind in registry.names("judge") if kind != "model"]
    if is_model(name) or name in named:
        judge: Judge = registry.load("judge", "model" if is_model(name) else name)(name, settings)
        return judge
    if name in known:
        return RecordedJudge(known[name])
    raise McrError(unknown("judge", name, [*named, *model_forms(), *known]))
