"""What a command paid, what it reused, and what it left to do."""

import threading
from typing import Literal, get_args

from mcr.display.summary import WORK_MISSING, Summary, paragraphs, plain, table
from mcr.records.base import Record
from mcr.records.reviews import Usage

Kind = Literal["paid", "reused", "remaining"]
_TOKENS = ("input_tokens", "cached_tokens", "cache_write_tokens", "output_tokens", "reasoning_tokens")


class Tally(Record):
    calls: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    cost: float | None = 0.0  # This is in US dollars, and None if any call's cost is unknown.

    def __add__(self, other: "Tally") -> "Tally":
        tokens = {name: getattr(self, name) + getattr(other, name) for name in _TOKENS}
        cost = None if self.cost is None or other.cost is None else round(self.cost + other.cost, 10)
        return Tally(calls=self.calls + other.calls, cost=cost, **tokens)


class StageSpend(Record):
    stage: str
    model: str
    paid: Tally = Tally()  # This command paid for these.
    reused: Tally = Tally()  # An earlier command stored these.
    remaining: Tally = Tally()  # These were not sent, so this is an estimate.


class Spend(Summary):
    stages: tuple[StageSpend, ...] = ()
    dry_run: bool = False
    held_back: str | None = None  # This says why calls remain.
    paid: Tally = Tally()
    reused: Tally = Tally()
    remaining: Tally = Tally()

    @property
    def exit_status(self) -> int:
        return WORK_MISSING if self.remaining.calls and not self.dry_run else 0

    def markdown(self) -> str:
        if not self.stages:
            return "Dry run: no model calls remain." if self.dry_run else ""
        rows = [
            [stage.stage, stage.model, kind, tally.calls, *(getattr(tally, name) for name in _TOKENS), _dollars(tally)]
            for stage in self.stages
            for kind, tally in (("paid", stage.paid), ("reused", stage.reused), ("remaining", stage.remaining))
            if tally.calls
        ]
        unknown = any(total.cost is None for total in (self.paid, self.remaining))
        return paragraphs(
            table(
                ["stage", "model", "", "calls", "input", "cached", "cache writes", "output", "reasoning", "cost"], rows
            ),
            self._conclusion(),
            'A cost is unknown without a price or a count of tokens. Prices go under [prices."MODEL"] in mcr.toml.'
            if unknown
            else None,
        )

    def _conclusion(self) -> str:
        left = f"Calls remaining: {self.remaining.calls}, estimated cost {_dollars(self.remaining)}"
        if self.dry_run:
            return f"Dry run. {left}."
        paid = f"Calls paid for: {self.paid.calls}, cost {_dollars(self.paid)}."
        return f"{paid} {left} ({plain(self.held_back or '')})." if self.remaining.calls else paid


class DryRun(Spend):
    """All that a dry run reports, since the stage's own summary rests on made-up answers."""

    spend: Spend
    dataset: None = None  # No version is made.

    @classmethod
    def of(cls, spend: Spend) -> "DryRun":
        return cls(spend=spend, **dict(spend))


def _dollars(tally: Tally) -> str:
    return "unknown" if tally.cost is None else f"${tally.cost:,.{2 if tally.cost >= 1 else 4}f}"


class Ledger:
    """A command's running account of its calls. It is safe to share between threads."""

    def __init__(self) -> None:
        self._rows: dict[tuple[str, str], StageSpend] = {}
        self._lock = threading.Lock()
        self.held_back: str | None = None

    def add(self, kind: Kind, stage: str, model: str, usage: Usage) -> None:
        added = Tally(calls=1, **usage.model_dump(include={*_TOKENS, "cost"}))
        with self._lock:
            row = self._rows.get((stage, model)) or StageSpend(stage=stage, model=model)
            self._rows[stage, model] = row.replace(**{kind: getattr(row, kind) + added})

    def spend(self, stages: tuple[str, ...], dry_run: bool) -> Spend:
        with self._lock:
            rows = tuple(row for row in self._rows.values() if not stages or row.stage in stages)
        totals = {kind: sum((getattr(row, kind) for row in rows), Tally()) for kind in get_args(Kind)}
        return Spend(stages=rows, dry_run=dry_run, held_back=self.held_back, **totals)
