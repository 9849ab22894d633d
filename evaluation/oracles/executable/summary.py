"""What `mcr evaluate --oracle tests` shows."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal

from mcr.calls.spend import Spend
from mcr.evaluation.oracles.executable.records import KINDS, UNFINISHED, Fate, Kind, Suite
from mcr.evaluation.oracles.executable.scores import PassRate, RunScore
from mcr.evaluation.results import Identity
from mcr.records.base import Record
from mcr.summary import WORK_MISSING, Summary, paragraphs, plain, table

MEASURES = "The share of defects' tests that pass once a coding agent has revised the code from the findings alone."
_FATES: dict[Fate, str] = {
    "never_fixed": "never fixed",
    "no_commands": "no test command in mcr.toml",
    "no_test": "no test supplied",
    "no_code": "no code",
    "code_unavailable": "unscored: a commit is missing",
    "broken_environment": "unscored: the environment is broken",
    "no_answer": "unscored: the writer has not answered",
    "untestable": "no fair test, says the writer",
    "rejected": "no test failed before the fix and passed after it",
    "kept": "kept",
}
_SHOWN_PROBLEMS = 8


class Funnel(Record):
    defects: int
    fates: dict[Fate, int]  # adds up to `defects`
    kept_on_try: dict[int, int]  # 0: supplied
    tests: dict[Kind, int]

    @classmethod
    def of(cls, suites: Iterable[Suite]) -> "Funnel":
        fates: Counter[Fate] = Counter()
        tries: Counter[int] = Counter()
        kinds: Counter[Kind] = Counter()
        for suite in suites:
            fates.update(defect.fate for defect in suite.fates)
            tries.update(defect.tries for defect in suite.fates if defect.fate == "kept")
            kinds.update(test.kind for test in suite.tests)
        return cls(
            defects=fates.total(),
            fates={fate: fates[fate] for fate in _FATES},
            kept_on_try=dict(sorted(tries.items())),
            tests={kind: kinds[kind] for kind in KINDS},
        )

    def markdown(self) -> str:
        rows = [[label, self.fates[fate]] for fate, label in _FATES.items() if self.fates[fate] or fate == "kept"]
        kinds = ", ".join(f"{count} {kind}" for kind, count in self.tests.items())
        tries = ", ".join(f"{count} {f'on try {n}' if n else 'supplied'}" for n, count in self.kept_on_try.items())
        return paragraphs(
            table(["defects", "count"], [["raised", self.defects], *rows]),
            f"Tests: {kinds}. Defects kept: {tries}." if tries else None,
        )


class TestsSummary(Summary):
    oracle: Literal["tests"] = "tests"
    measures: str = MEASURES
    dataset: str
    dataset_hash: str
    fixer: Identity
    writer: str | None
    sandbox: str
    made_up: bool = False
    funnel: Funnel | None = None  # None in a dry run
    runs: tuple[RunScore, ...] = ()
    controls: tuple[RunScore, ...] = ()
    union: PassRate | None = None
    problems: dict[str, int] = {}  # why tests were lost or work is missing, and how often
    folder: str | None = None
    spend: Spend

    @property
    def exit_status(self) -> int:
        unfinished = self.funnel and any(self.funnel.fates[fate] for fate in UNFINISHED)
        return WORK_MISSING if unfinished or any(run.unscored for run in self.runs + self.controls) else 0

    def markdown(self) -> str:
        if not self.funnel:
            return paragraphs(
                "Tests oracle: the estimate takes one call for each test and revision.", self.spend.markdown()
            )
        problems = [f"- {plain(problem)[:400]} ({count})" for problem, count in self.problems.items()]
        return paragraphs(
            f"Tests oracle on {plain(self.dataset)}, with the fixer {plain(self.fixer.name)}. {self.measures}",
            "This example is made up: its code, reviews and fixer are scripted, and measure nothing."
            if self.made_up
            else None,
            "Untrusted code ran with NO SANDBOX." if self.sandbox == "none" else None,
            self.funnel.markdown(),
            self._table() if any(self.funnel.tests.values()) else "No test was kept, so there is nothing to score.",
            f"Union of the reviewers: {_share(self.union)}." if self.union and self.union.tests else None,
            "\n".join(problems[:_SHOWN_PROBLEMS]),
            f"The tests, each defect's fate and each revision's results are in {plain(self.folder or '')}.",
            self.spend.markdown(),
        )

    def _table(self) -> str:
        runs = (*self.controls[1:], *self.runs, *self.controls[:1])
        differ = any(run.common.tests != run.tests for run in runs)
        headers = [
            "reviewer",
            "pass rate",
            "95% interval",
            *KINDS,
            "comments",
            "per test resolved",
            "unscored",
            "failed",
        ]
        rows = [
            [
                run.reviewer,
                _share(run),
                "{:.2f} to {:.2f}".format(*run.pass_rate_interval) if run.pass_rate_interval else None,
                *(_share(run.by_kind[kind]) for kind in KINDS),
                run.comments,
                run.comments_per_resolved,
                run.unscored,
                run.failed,
                *([_share(run.common)] if differ else []),
            ]
            for run in runs
        ]
        return table([*headers, *(["on common tasks"] if differ else [])], rows)


def _share(rate: PassRate) -> str | None:
    return None if rate.pass_rate is None else f"{rate.pass_rate:.3f} ({rate.passed}/{rate.tests})"
