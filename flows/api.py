"""The public Python API, exported as `mcr`. It starts no Prefect server.

Each function takes its command's flags as keywords, alone or on top of `Settings`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar, overload

import click

from mcr.datasets.versions import open_dataset
from mcr.display.summary import Summary as Summary
from mcr.errors import McrError as McrError
from mcr.evaluation import oracles
from mcr.evaluation.oracles.human.stage import ScoreSummary as ScoreSummary
from mcr.evaluation.report.frames import Tables as Tables
from mcr.evaluation.report.frames import read_tables
from mcr.evaluation.reviewers.function import Given, Reviewers, with_functions
from mcr.evaluation.scoring import comparison
from mcr.evaluation.scoring.comparison import RunComparison as RunComparison
from mcr.evaluation.scoring.leaderboard import Leaderboard
from mcr.evaluation.scoring.settings import ScoringSettings
from mcr.flows.cli import all_commands
from mcr.flows.cli.commands.evaluating import under_history
from mcr.flows.cli.effects import refuse_idle_flags
from mcr.flows.pipelines import evaluating
from mcr.flows.pipelines.calling import with_calls
from mcr.flows.pipelines.dispatch import run_directly
from mcr.flows.pipelines.summary import PipelineSummary
from mcr.records.labels import State as State
from mcr.records.reviews import Finding as Finding
from mcr.records.tasks import DatasetRow as DatasetRow
from mcr.records.tasks import Defect as Defect
from mcr.records.tasks import History
from mcr.records.tasks import Location as Location
from mcr.records.tasks import Task as Task
from mcr.settings import Settings as Settings
from mcr.settings.loading import load_settings as load_settings

if TYPE_CHECKING:
    from mcr.evaluation.oracles.human.scores import RunScore
    from mcr.evaluation.scoring.leaderboard import OracleRun

R = TypeVar("R", bound="RunScore | OracleRun")

# Each of these functions takes the flags of the command beside it.
_LIKE = {"tables": "score", "read_dataset": "export"}


class _PipelineResult(PipelineSummary):
    """As in its JSON, the fields of its main stage are its own."""

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name.startswith("_") or name in type(self).model_fields:
                return super().__getattr__(name)
            return getattr(self.stages[self.main], name)


class Build(_PipelineResult):
    if TYPE_CHECKING:
        dataset: str | None = None  # This is written as NAME@VERSION.
        pull_requests: int = 0
        tasks: int = 0


class Evaluation(_PipelineResult, Generic[R]):
    if TYPE_CHECKING:
        dataset: str = ""
        opening: str = ""
        runs: tuple[R, ...] = ()  # The best run comes first.

    @property
    def report(self) -> Path | None:
        """Returns the path of the page. A dry run writes none."""
        return getattr(self.stages.get("report"), "report", None)


def _settings(
    function: str, base: Settings | None, flags: dict[str, Any], reviewer: Reviewers | None = None
) -> Settings:
    """A keyword that would have no effect is refused, as a flag is. None stands for a keyword that was not given."""
    if not isinstance(base, Settings | None):
        raise McrError(f"{function}() takes Settings or keywords, as in dir='mcr-work', and not {type(base).__name__}")
    flags = {name: value for name, value in flags.items() if value is not None}
    settings = base.replace(**flags) if base else load_settings(**flags)
    if reviewer is not None:
        settings = with_functions(settings, reviewer)
    command = all_commands().commands[_LIKE.get(function, function)]
    taken = {str(each.name): None for each in command.get_params(click.Context(command))}
    typed = {name if name in Settings.model_fields else f"{name}_": value for name, value in flags.items()}
    for name, field in Settings.model_fields.items():
        if name in typed and name not in taken and field.description:  # The tables of mcr.toml have no flags.
            raise McrError(f"{name} has no effect on {function}()")
    if base and "config" in typed:
        raise McrError("config has no effect beside Settings; give it to load_settings()")
    refuse_idle_flags(function, settings, taken | typed)
    return settings


def _under(settings: Settings, history: History | None) -> Settings:
    """Here `history` chooses among the stored runs. It is spelt as the setting is."""
    return under_history(settings, history and settings.replace(history=history).history)


def build(settings: Settings | None = None, **flags: Any) -> Build:
    """What `mcr build` does, as in `build(repo="OWNER/NAME", annotator="openai/NAME")`. `--from` is `from_`."""
    return Build(**dict(run_directly("build", _settings("build", settings, flags))))


@overload
def evaluate(
    settings: Settings | None = None, reviewer: Reviewers | None = None, *, oracle: Literal["human"] = ..., **flags: Any
) -> "Evaluation[RunScore]": ...
@overload
def evaluate(
    settings: Settings | None = None, reviewer: Reviewers | None = None, *, oracle: str, **flags: Any
) -> "Evaluation[Any]": ...
def evaluate(settings: Settings | None = None, reviewer: Reviewers | None = None, **flags: Any) -> "Evaluation[Any]":
    """What `mcr evaluate` does. A reviewer may be a function. With none at all, it scores the stored reviews."""
    return Evaluation(**dict(run_directly("evaluate", _settings("evaluate", settings, flags, reviewer))))


@overload
def score(
    settings: Settings | None = None,
    reviewer: Reviewers | None = None,
    *,
    history: History | None = None,
    oracle: Literal["human"] = ...,
    **flags: Any,
) -> ScoreSummary: ...
@overload
def score(
    settings: Settings | None = None,
    reviewer: Reviewers | None = None,
    *,
    history: History | None = None,
    oracle: str,
    **flags: Any,
) -> ScoreSummary | Leaderboard: ...
def score(
    settings: Settings | None = None, reviewer: Reviewers | None = None, *, history: History | None = None, **flags: Any
) -> Summary:
    """What `mcr score` does. It calls no model."""
    chosen = _under(_settings("score", settings, flags, reviewer), history)
    return oracles.score(chosen.oracle, ScoringSettings.of(chosen))


def compare(
    a: Given, b: Given, settings: Settings | None = None, *, fail_if_worse: bool | Sequence[str] = False, **flags: Any
) -> RunComparison:
    """What `mcr compare` does. `a` is the reference and `b` the candidate: a run's name, or a function that has run."""
    chosen = _settings("compare", settings, flags)
    first, second = (with_functions(chosen, each).reviewer[0] for each in (a, b))
    read = partial(oracles.outcomes_of, chosen.oracle)
    guards: Any = [fail_if_worse] if isinstance(fail_if_worse, str) else fail_if_worse
    return comparison.compare(read, ScoringSettings.of(chosen), first, second, fail_if_worse=guards)


def tables(
    settings: Settings | None = None, reviewer: Reviewers | None = None, *, history: History | None = None, **flags: Any
) -> Tables:
    """The stored results as DataFrames. It takes what `score` takes, and needs the `tables` extra."""
    chosen = _under(_settings("tables", settings, flags, reviewer), history)
    return read_tables(ScoringSettings.of(chosen), chosen.oracle)


def read_dataset(settings: Settings | None = None, **flags: Any) -> Iterator[DatasetRow]:
    """The selected rows, answer keys included."""
    chosen = _settings("read_dataset", settings, flags)
    return open_dataset(chosen.workspace, chosen.dataset).rows(chosen.selection)


def review(settings: Settings, name: str, reviewer: Callable[[Task], Iterable[Finding]], *, version: str) -> Summary:
    """Store a function's findings as the reviewer `name`. It sees each task once for each `version`."""
    one_at_a_time = settings if "concurrency" in settings.model_fields_set else settings.replace(concurrency=1)
    return with_calls(with_functions(one_at_a_time, {name: reviewer}, version), evaluating.review)
