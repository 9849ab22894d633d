"""What one run has and the other lacks: defects, false alarms and unconfirmed findings, in their own words."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Self

from mcr.evaluation.intervals import for_json
from mcr.evaluation.runs.results import Case, Results, Run
from mcr.evaluation.scoring.measures import Counted
from mcr.evaluation.scoring.outcome_table import OutcomeRow, TaskInfo
from mcr.evaluation.scoring.samples import Sample
from mcr.records.base import Record
from mcr.records.reviews import Finding
from mcr.records.tasks import Location


class Move(Record):
    task_id: str  # Under the whole-PR score, this names a pull request.
    a: float  # This is the measure that ranks, on this task.
    b: float
    better: bool  # B did better.
    gained: tuple[str, ...]  # These are the ids of the defects that only B found.
    lost: tuple[str, ...]


class Remark(Record):
    """A defect or a finding."""

    task_id: str
    id: str  # This is a defect's id, or a finding's index in its review.
    title: str
    location: Location | None
    severity: str | None


class Turnover(Record):
    came: tuple[Remark, ...]  # Only B has these.
    went: tuple[Remark, ...]


class Remarks(NamedTuple):
    """One run's remarks, by task, or by pull request where the table's measures need a whole one."""

    values: dict[str, float | None]
    found: dict[str, list[Remark]]
    unmatched: dict[str, dict[str, list[Remark]]]  # These are grouped by kind first.

    @classmethod
    def of(cls, sample: Sample, results: Results, run: Run) -> Self:
        """A defect is found if most repeats found it. The findings are those of the first repeat."""
        table, tasks = sample.table, {task.task_id: task for task in sample.tasks}
        own = cls(_values(sample), defaultdict(list), {kind: defaultdict(list) for kind in table.unmatched})
        for row in results.dataset.rows_of({task.pr for task in tasks.values()}):
            if not (task := tasks.get(row.task_id)):
                continue
            unit, repeats = _unit(sample, task), sample.run.scored[row.task_id]
            times = Counter(name for review in repeats for name in {one.id for one in filter(table.found, review.rows)})
            own.found[unit] += [
                _remark(
                    row.task_id, defect.defect_id, defect.title, defect.description, defect.location, defect.severity
                )
                for defect in row.ground_truth.defects
                if 2 * times[defect.defect_id] > len(repeats)
            ]
            for kind, counted in table.unmatched.items():
                if (places := list(_places(repeats[0].rows, counted))) and (review := results.review(run, Case(row))):
                    own.unmatched[kind][unit] += [_of_finding(row.task_id, at, review.findings[at]) for at in places]
        return own


def _unit(sample: Sample, task: TaskInfo) -> str:
    return task.pr if sample.table.by_pull else task.task_id


def _values(sample: Sample) -> dict[str, float | None]:
    headline, places = sample.table.headline, defaultdict(list)
    for place, task in enumerate(sample.tasks):
        places[_unit(sample, task)].append(place)
    parts = headline.parts(sample).mean(1)
    return {name: for_json(headline.value(parts[own].sum(0))) for name, own in places.items()}


def _places(rows: Sequence[OutcomeRow], counted: Counted) -> Iterator[int]:
    """A problem is shown by the finding that first raised it, which is in the same review."""
    for row in filter(counted, rows):
        raises = (one for one in rows if one.problem == row.problem and one.outcome == "raised")
        yield int((next(raises) if row.subject == "problem" else row).id)


def _of_finding(task_id: str, place: int, finding: Finding) -> Remark:
    return _remark(task_id, str(place), finding.title, finding.description, finding.location, finding.severity)


def _remark(task_id: str, name: str, title: str, text: str, location: Location | None, severity: str | None) -> Remark:
    return Remark(task_id=task_id, id=name, title=title or text, location=location, severity=severity)


def _same_id(one: Remark, other: Remark) -> bool:
    return one.id == other.id


def _same_words(one: Remark, other: Remark) -> bool:
    files = {remark.location.file if remark.location else None for remark in (one, other)}
    return len(files) == 1 and one.title.casefold().split() == other.title.casefold().split()


def _same_lines(one: Remark, other: Remark) -> bool:
    return one.task_id == other.task_id and bool(one.location and one.location.overlaps(other.location))


def _turnover(
    before: dict[str, list[Remark]],
    after: dict[str, list[Remark]],
    units: Iterable[str],
    *likenesses: Callable[[Remark, Remark], bool],
) -> Turnover:
    """Remarks are paired one to one, by each likeness in turn."""
    came, went = list[Remark](), list[Remark]()
    for unit in units:
        old, new = list(before.get(unit, ())), list(after.get(unit, ()))
        for is_like in likenesses:
            for remark in list(new):
                if twin := next((each for each in old if is_like(each, remark)), None):
                    old.remove(twin)
                    new.remove(remark)
        came += new
        went += old
    return Turnover(came=came, went=went)


def found_turnover(a: Remarks, b: Remarks) -> Turnover:
    return _turnover(a.found, b.found, a.values, _same_id)


def unmatched_turnover(a: Remarks, b: Remarks) -> dict[str, Turnover]:
    """Another prompt rewords its findings, so one on the same lines counts as the same."""
    return {
        kind: _turnover(old, b.unmatched[kind], a.values, _same_words, _same_lines) for kind, old in a.unmatched.items()
    }


def moves(a: Remarks, b: Remarks, direction: int) -> list[Move]:
    """Lists each task on which the measure that ranks has changed, the largest change first."""
    moved = [
        Move(task_id=unit, a=old, b=new, better=(new - old) * direction > 0, gained=gained, lost=lost)
        for unit, old in a.values.items()
        if old is not None and (new := b.values[unit]) is not None and new != old
        for change in [_turnover(a.found, b.found, [unit], _same_id)]
        for gained, lost in [[sorted(one.id for one in side) for side in (change.came, change.went)]]
    ]
    return sorted(moved, key=lambda move: -abs(move.b - move.a))
