"""A paired comparison of two runs under any oracle, on the tasks that are scored for both.

One reviewer on two versions of the dataset, or as two snapshots, is compared on all that each side has.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from textwrap import shorten

from pydantic import ConfigDict, Field

from mcr.datasets.coverage import Coverage
from mcr.display.summary import CHECK_FAILED, WORK_MISSING, Summary, paragraphs, plain, table
from mcr.errors import McrError
from mcr.evaluation.intervals import Interval
from mcr.evaluation.reviewers import run_name
from mcr.evaluation.runs.results import Results, Run
from mcr.evaluation.runs.snapshots import by_snapshot, named_runs
from mcr.evaluation.scoring.costs import Cost, cost
from mcr.evaluation.scoring.differences import COST, UNMATCHED_LABELS, Difference, Guard, Outcome, differences, guards
from mcr.evaluation.scoring.leaderboard import on_size
from mcr.evaluation.scoring.moves import Move, Remark, Remarks, Turnover, found_turnover, moves, unmatched_turnover
from mcr.evaluation.scoring.outcome_table import OutcomeTable
from mcr.evaluation.scoring.samples import Sample
from mcr.evaluation.scoring.settings import ScoringSettings
from mcr.evaluation.scoring.settling import Settling, settling
from mcr.evaluation.scoring.tables import counted
from mcr.records.base import Record

MOST_SHOWN = 10
LONGEST_TITLE = 120
_HEADERS = ["", "A", "B", "B - A", "95% interval", "B is"]
_ALIGNMENT = ["left", "right", "right", "right", "right", "left"]

log = logging.getLogger(__name__)

ReadTable = Callable[[ScoringSettings], OutcomeTable]


class Side(Record):
    """The oracle's measures and counts are further fields."""

    model_config = ConfigDict(extra="allow")

    reviewer: str
    dataset: str | None
    dataset_hash: str | None
    covers: Coverage
    unscored: int
    failed: int
    cost: Cost


class RunComparison(Summary):
    """The comparison of two runs. Each difference is B minus A."""

    a: Side
    b: Side
    oracle: str
    measure: str  # This is the JSON name of the measure that decides.
    measured: dict[str, Difference] = Field(exclude=True)
    judge: str | None
    rule: str | None
    beta: float
    tasks: int  # Both sides have this many tasks.
    prs: int
    on_shared: float | None  # This is the difference on the shared tasks, where a side has others too.
    difference: float | None
    interval: Interval | None
    beyond_noise: bool
    outcome: Outcome
    verdict: str
    differences: dict[str, float | None]
    intervals: dict[str, Interval | None]
    outcomes: dict[str, Outcome]
    to_settle: Settling | None  # This is given where the measure that decides is within noise.
    moved: tuple[Move, ...]  # The largest move comes first.
    gained: tuple[Remark, ...]  # Only B found these defects.
    lost: tuple[Remark, ...]
    false_alarms: Turnover | None  # This is None under an oracle that does not tell false alarms apart.
    unconfirmed: Turnover | None
    by_pull: bool = Field(exclude=True)
    caveats: tuple[str, ...]
    guards: tuple[Guard, ...]
    gate_tripped: bool

    @property
    def exit_status(self) -> int:
        if any(guard.tripped and self.differences[guard.measure] is not None for guard in self.guards):
            return CHECK_FAILED
        return WORK_MISSING if self.a.unscored or self.b.unscored else CHECK_FAILED * self.gate_tripped

    def markdown(self) -> str:
        # A row that is empty on both sides is left out, unless it is the one that decides.
        shown = {each.label: each for name, each in self.measured.items() if each.a or each.b or name == self.measure}
        return paragraphs(
            plain(self.verdict),
            self._other_measures(),
            self._gate(),
            self.to_settle.sentence if self.to_settle else None,
            "\n".join(
                plain(f"- {letter}: {one.reviewer} on {one.dataset}; {one.unscored} unscored, {one.failed} failed. ")
                + plain(one.covers.sentence)
                for letter, one in (("A", self.a), ("B", self.b))
            ),
            table(_HEADERS, map(_table_row, shown.values()), _ALIGNMENT),
            self._on_cost(),
            *self._moves(),
            *_listed("Defects", Turnover(came=self.gained, went=self.lost), "gained", "lost"),
            *(part for kind, label in UNMATCHED_LABELS.items() for part in _listed(label, getattr(self, kind))),
            *map(plain, self.caveats),
        )

    def _gate(self) -> str:
        return "\n".join(f"- Gate {'FAILED' if one.tripped else 'passed'}: {plain(one.reason)}." for one in self.guards)

    def _other_measures(self) -> str:
        others = {each.label: each.outcome for each in self.measured.values()}
        del others[self.measured[self.measure].label]
        named = {side: [label for label in others if others[label] == side] for side in ("better", "worse")}
        return " ".join(f"Beyond noise, B is {side} in: {', '.join(own)}." for side, own in named.items() if own)

    def _on_cost(self) -> str:
        money = self.measured[COST]
        if money.a is None or money.b is None:
            return "The change in cost is unknown, since a side reports no cost or has no price."
        if not money.value:
            return f"Both cost {money.shown(money.a)} a pull request."
        share = f" ({money.value / money.a:+.0%})" if money.a else ""
        return f"B costs {money.shown(money.b)} a pull request, against {money.shown(money.a)} for A{share}."

    def _moves(self) -> Iterator[str]:
        better, label = sum(move.better for move in self.moved), self.measured[self.measure].label
        units = counted(self.prs, "pull request")
        units = units if self.by_pull else f"{counted(self.tasks, 'task')} in {units}"
        counted_by = f"rule: {self.rule}" if self.rule else f"oracle: {self.oracle}"
        yield plain(
            f"Of {units}, B is better on {better} and worse on {len(self.moved) - better} by {label} "
            f"(judge: {self.judge or 'none'}; {counted_by})."
        )
        if self.moved:
            rows = [(move.task_id, move.a, move.b) for move in self.moved[:MOST_SHOWN]]
            yield table(["Largest moves", "A", "B"], rows)


def _table_row(one: Difference) -> list[str]:
    bounds = f"[{one.shown(one.interval[0])}, {one.shown(one.interval[1])}]" if one.interval else ""
    return [one.label, one.shown(one.a), one.shown(one.b), one.shown(one.value, signed=True), bounds, one.outcome]


def _listed(title: str, turnover: Turnover | None, came: str = "came", went: str = "went") -> Iterator[str]:
    def line(verb: str, remark: Remark) -> str:
        words = shorten(remark.title, LONGEST_TITLE, placeholder="...")
        place = f"{remark.task_id}, {remark.location}" if remark.location else remark.task_id
        return f"- {verb.capitalize()}: {plain(words)} ({plain(place)})"

    if turnover and (turnover.came or turnover.went):
        yield f"## {title}: {len(turnover.came)} {came}, {len(turnover.went)} {went}"
        for verb, remarks in ((came, turnover.came), (went, turnover.went)):
            rest = [f"- {len(remarks) - MOST_SHOWN} more are in --json."] * (len(remarks) > MOST_SHOWN)
            yield "\n".join([*(line(verb, remark) for remark in remarks[:MOST_SHOWN]), *rest])


def compare(
    read: ReadTable, settings: ScoringSettings, a: str, b: str, *, fail_if_worse: bool | str | Sequence[str] = False
) -> RunComparison:
    """`a` is the reference and `b` the candidate. Each is a run's name, with `@2` for version 2 of the dataset.

    `fail_if_worse` is True for the measure that ranks, or else names measures as the flag does.
    """
    found = [_find_run(settings, spec) for spec in (a, b)]
    first, second = _sides(read, settings, a, b, found)
    common = {task.task_id for task in first.tasks} & {task.task_id for task in second.tasks}
    shared = first.on(common), second.on(common)
    is_paired = len(common) == len(first.tasks) == len(second.tasks)
    measured, headline = differences(first, second), first.table.headline
    name, deciding = next(iter(measured.items()))
    if isinstance(fail_if_worse, bool):
        fail_if_worse = [""] * fail_if_worse
    checked = list(guards([fail_if_worse] if isinstance(fail_if_worse, str) else fail_if_worse, measured))
    old, new = (Remarks.of(sample, *stored) for sample, stored in zip(shared, found, strict=True))
    defects, unmatched = found_turnover(old, new), unmatched_turnover(old, new)
    can_settle = is_paired and deciding.value and deciding.outcome == "within noise"
    return RunComparison(
        a=_side(first, {name: each.a for name, each in measured.items()}),
        b=_side(second, {name: each.b for name, each in measured.items()}),
        oracle=first.table.oracle,
        measure=name,
        measured=measured,
        judge=first.run.judge,
        rule=first.table.rule,
        beta=settings.beta,
        tasks=len(common),
        prs=len({task.pr for task in shared[0].tasks}),
        on_shared=None if is_paired or not common else shared[1].change_from(shared[0], headline).value,
        difference=deciding.value,
        interval=deciding.interval,
        beyond_noise=deciding.outcome in ("better", "worse"),
        outcome=deciding.outcome,
        verdict=_in_words(a, b, deciding),
        differences={name: each.value for name, each in measured.items()},
        intervals={name: each.interval for name, each in measured.items()},
        outcomes={name: each.outcome for name, each in measured.items()},
        to_settle=settling(first, second, settings.workspace) if can_settle else None,
        moved=moves(old, new, headline.direction),
        gained=defects.came,
        lost=defects.went,
        false_alarms=unmatched.get("false_alarms"),
        unconfirmed=unmatched.get("unconfirmed"),
        by_pull=first.table.by_pull,
        caveats=tuple(
            dict.fromkeys([*([] if is_paired else _unpaired(first, second, shared)), *_caveats(first, second)])
        ),
        guards=checked,
        gate_tripped=any(guard.tripped for guard in checked),
    )


def _sides(
    read: ReadTable, settings: ScoringSettings, a: str, b: str, found: Sequence[tuple[Results, Run]]
) -> tuple[Sample, Sample]:
    if len(settings.judge) > 1:
        raise McrError("a comparison takes one judge; choose it with --judge")
    sides = [(results.dataset.label, run.name) for results, run in found]
    if sides[0] == sides[1]:
        raise McrError(
            f"{a} and {b} are the same run: {sides[0][1]} on {sides[0][0]}. "
            "NAME@v1 is version 1 of a reviewer, and NAME@1 is a reviewer on version 1 of the dataset"
        )
    # Runs on one version of the dataset are read together, so that one version of the judge scores both.
    tables = {
        dataset: read(settings.replace(dataset=dataset, reviewer=tuple(name for on, name in sides if on == dataset)))
        for dataset in dict(sides)
    }
    if len({table.rule for table in tables.values()}) > 1:  # Only one version has verdicts on whole pull requests.
        return _sides(read, settings.replace(rule="micro"), a, b, found)
    first, second = (
        Sample(tables[dataset], next(run for run in tables[dataset].runs if run.name == name))
        for dataset, name in sides
    )
    (_, one), (_, other) = found
    if one.series_name == other.series_name and (len(tables) > 1 or one.served_by != other.served_by):
        return first, second
    common = first.run.scored.keys() & second.run.scored.keys()
    if not (common or first.run.unscored or second.run.unscored):
        raise McrError(f"{a} and {b} have no task in common; run both on the same selection")
    return first.on(common), second.on(common)


def _find_run(settings: ScoringSettings, spec: str) -> tuple[Results, Run]:
    """The version of the dataset, and the run there."""
    results, name = Results.open(settings), run_name(spec)
    reviewer, _, version = name.rpartition("@")
    if reviewer and version.isdecimal() and not results.find_run(name):
        results, name = Results.open(settings.replace(dataset=f"{results.dataset.name}@{version}")), reviewer
    return results, by_snapshot(results, named_runs(results, [name]))[0]


def _side(sample: Sample, values: dict[str, float | None]) -> Side:
    return Side(
        **sample.figures() | values,
        reviewer=sample.name,
        dataset=sample.table.dataset,
        dataset_hash=sample.table.dataset_hash,
        covers=sample.table.scope.coverage(sample.tasks),
        unscored=len(sample.run.unscored),
        failed=sample.run.failed,
        cost=cost(sample, hits=sample.table.found),
    )


def _in_words(a: str, b: str, deciding: Difference) -> str:
    if deciding.value is None:
        return f"{b} cannot be compared with {a}: the tasks that are scored for both give no {deciding.label} for each."
    gap = f"{deciding.label} differs by {deciding.shown(deciding.value, signed=True)}"
    if deciding.interval is None:
        return f"{b} cannot be told apart from {a}: {gap}, but one pull request is too few to measure noise."
    gap += " (95% interval {} to {})".format(*map(deciding.shown, deciding.interval))
    if deciding.outcome == "within noise":
        return f"{b} cannot be told apart from {a}: {gap}, which is within noise."
    return f"{b} is {deciding.outcome} than {a}: {gap}, which is beyond noise."


def _unpaired(first: Sample, second: Sample, shared: tuple[Sample, Sample]) -> Iterator[str]:
    sizes = [len({task.pr for task in sample.tasks}) for sample in (first, second, shared[0])]
    yield "Each figure is of all that its side has: A has {} pull requests, B has {}, and they share {}.".format(*sizes)
    headline = first.table.headline
    if sizes[2] and (change := shared[1].change_from(shared[0], headline).value) is not None:
        yield f"On the shared ones, {headline.label} differs by {change:+.3f}; the rest comes from the others."


def _caveats(first: Sample, second: Sample) -> Iterator[str]:
    if first.table.dataset_hash != second.table.dataset_hash:
        labels = first.table.dataset, second.table.dataset
        log.warning("Warning: comparing across versions of the dataset, %s and %s.", *labels)
        yield "A is scored on {} and B on {}, so the difference may come from the dataset.".format(*labels)
    for sample in (first, second):
        yield from (*sample.table.caveats, *on_size(sample.table, sample.tasks))
        for reason in dict.fromkeys(sample.run.unscored.values()):
            yield f"Unscored tasks of {sample.name} are left out: {reason}."
