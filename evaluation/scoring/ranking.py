"""Who is ranked, on which tasks, and which ranks cannot be told apart."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import combinations

from mcr.datasets.coverage import Coverage
from mcr.evaluation.intervals import for_json, pairwise_gaps, signs_beyond_noise
from mcr.evaluation.scoring.outcome_table import OutcomeTable, RunOutcomes, TaskInfo
from mcr.evaluation.scoring.samples import Sample
from mcr.evaluation.scoring.tables import Cell
from mcr.records.base import Record
from mcr.settings.parts import names_a_baseline

LEAST_SHARE_SCORED = 0.5  # A run that would leave the others fewer of their tasks than this is listed apart.


class Standing(Record):
    rank: int | None = None  # This is None for a run that is listed apart.
    rank_range: tuple[int, int] | None = None  # These are the best and the worst rank that noise allows.
    tied_with: tuple[str, ...] = ()  # The gap to these runs is within noise.
    unranked: str | None = None  # This says why the run is listed apart.


class Ranking:
    """Runs are ranked on the tasks that are scored for all of them.

    A run that covers only a part of the pull requests is listed apart, on its own tasks, and changes nothing else.
    """

    def __init__(self, table: OutcomeTable, unfinished: Mapping[str, str] | None = None) -> None:
        """`unfinished` are runs that another ranking lists apart for their unscored tasks, each with the reason."""
        self.table, self.unfinished = table, dict(unfinished or {})
        # Each sample is on all of its run's tasks.
        self.own = {run.name: Sample(table, run) for run in (*table.runs, *table.references)}
        self._apart = {run.name: reason for run in table.runs if (reason := _why_not_fit(run))} | self.unfinished
        common = self._common_tasks(self._covering([run for run in table.runs if run.name not in self._apart]))
        self.tasks = [task for task in table.tasks if task.task_id in common]
        samples = {name: own if name in self._apart or not common else own.on(common) for name, own in self.own.items()}
        self.references = [samples.pop(run.name) for run in table.references]
        self._estimates = {name: sample.estimate(table.headline) for name, sample in samples.items()}
        self.values = {name: estimate.value for name, estimate in self._estimates.items()}
        for name in (name for name, value in self.values.items() if value is None):
            self._apart.setdefault(name, f"its tasks give nothing to count for {table.headline.label}")
        self.comments = {
            name: sample.estimate(table.comments).value if table.comments else None for name, sample in samples.items()
        }
        in_order = sorted(samples, key=self._position)
        self.ranked = [samples[name] for name in in_order if name not in self._apart]
        self.samples = self.ranked + [samples[name] for name in in_order if name in self._apart]

    @property
    def covered_tasks(self) -> list[TaskInfo]:
        """Returns the tasks that are ranked. If no run is ranked, it returns those that any figure rests on."""
        return self.tasks or [task for sample in self.samples for task in sample.tasks]

    @property
    def coverage(self) -> Coverage:
        return self.table.scope.coverage(self.covered_tasks)

    def _merit(self, name: str) -> float:
        return (self.values[name] or 0) * self.table.headline.direction

    def _position(self, name: str) -> tuple[bool, float, bool, float, str]:
        """Equal figures share a rank. Among them the one with fewer comments comes first, and baselines last."""
        comments = math.inf if (known := self.comments[name]) is None else known
        return self.values[name] is None, -self._merit(name), is_baseline(self.own[name].run), comments, name

    def _covering(self, runs: list[RunOutcomes]) -> list[RunOutcomes]:
        """Returns the runs that reviewed every task that any run did.

        If none did, as with two languages, it returns the largest group.
        """
        covered = {
            run.name: frozenset(task.pr for task in self.table.tasks if run.reviewed(task.task_id)) for run in runs
        }
        groups = Counter(covered[name] for name in sorted(covered))
        widest = [pulls for pulls in groups if not any(pulls < others for others in groups)]
        field = max(widest, key=lambda pulls: (groups[pulls], len(pulls)), default=frozenset())
        for name, pulls in covered.items():
            if pulls != field:
                self._apart[name] = (
                    f"it reviewed {len(pulls & field)} of the {len(field)} pull requests that the ranking covers, "
                    "so its figures are of its own tasks; the --limit or --language that it ran with ranks all on those"
                )
        return [run for run in runs if run.name not in self._apart]

    def _common_tasks(self, runs: list[RunOutcomes]) -> set[str]:
        runs = sorted(runs, key=lambda run: (run.superseded, -len(run.scored), run.name))
        common = set(runs[0].scored) if runs else set()
        most = len(common)
        for run in runs:
            if len(shared := common & run.scored.keys()) >= (
                len(common) if run.superseded else LEAST_SHARE_SCORED * most
            ):
                common = shared
            else:
                self._apart[run.name] = self.unfinished[run.name] = (
                    f"only {len(shared)} of the others' {len(common)} tasks are scored for it, "
                    "so its figures are of its own tasks"
                )
        return common

    @cached_property
    def _sides(self) -> dict[str, dict[str, int]]:
        """For each two runs, this is 1 if the first is ahead beyond noise, -1 if it is behind, and otherwise 0."""
        names = [sample.name for sample in self.ranked]
        ahead: dict[str, dict[str, int]] = {name: {} for name in names}
        if len(names) > 1:
            found = (
                signs_beyond_noise(pairwise_gaps([self._estimates[name] for name in names]))
                * self.table.headline.direction
            )
            for (first, second), side in zip(combinations(names, 2), map(int, found), strict=True):
                ahead[first][second], ahead[second][first] = side, -side
        return ahead

    def standing(self, name: str) -> Standing:
        if name not in self._sides:
            return Standing(unranked=self._apart.get(name))
        against = self._sides[name]
        counts = Counter(against.values())
        return Standing(
            rank=1 + sum(self._merit(other) > self._merit(name) for other in against),
            rank_range=(1 + counts[-1], len(self.ranked) - counts[1]),
            tied_with=tuple(other for other, side in against.items() if not side),
        )

    def contenders(self) -> dict[str, float]:
        """Returns the ranked runs, except floors and ceilings, each with a figure that is higher where it is better."""
        return {sample.name: self._merit(sample.name) for sample in self.ranked if not sample.run.is_control}

    def caveats(self) -> Iterator[str]:
        if (most := max((len(sample.run.scored) for sample in self.ranked), default=0)) > len(self.tasks):
            yield (
                f"Reviewers are ranked on the {len(self.tasks)} tasks that are scored for all of them; "
                f"one has {most}. Choose reviewers with --reviewer to rank on more."
            )
        for reason in dict.fromkeys(self._apart.values()):
            names = sorted(name for name, why in self._apart.items() if why == reason)
            yield f"{', '.join(names)} {'is' if len(names) == 1 else 'are each'} not ranked: {reason}."


def is_baseline(run: RunOutcomes) -> bool:
    return run.is_control or names_a_baseline(run.name)


def _why_not_fit(run: RunOutcomes) -> str | None:
    return run.apart if run.scored else "it has no scored task here"


def kendall_tau(first: Mapping[str, float | None], second: Mapping[str, float | None]) -> float | None:
    """Tau-b, over the reviewers that have a figure in both."""
    both = [(figure, second[name]) for name, figure in first.items() if None not in (figure, second.get(name))]
    if len(both) < 2:
        return None

    from scipy.stats import kendalltau

    return for_json(kendalltau(*zip(*both, strict=True)).statistic)


def rank_cell(standing: Standing) -> Cell:
    if not standing.rank_range:
        return Cell("-", detail=f"Not ranked: {standing.unranked}" if standing.unranked else "")
    if not standing.tied_with:
        return Cell(str(standing.rank))
    best, worst = standing.rank_range
    return Cell(f"{standing.rank} ({best}-{worst})", detail=f"Within noise of {', '.join(standing.tied_with)}")


_HISTORIES = {"people": "saw people's comments", "own": "saw its own reviews", "none": "saw no earlier round"}


def run_marks(standing: Standing, history: str, histories: Iterable[str], *, unsandboxed: bool) -> list[str]:
    """The default history is named only beside runs that had another."""
    marks = {
        "not ranked": standing.unranked,
        "ran with no sandbox": unsandboxed,
        _HISTORIES[history]: set(histories) != {"people"},
    }
    return [mark for mark, holds in marks.items() if holds]
