"""What `mcr evaluate --oracle tests` shows."""

from collections import Counter
from collections.abc import Iterable

from mcr.display.summary import WORK_MISSING, paragraphs, plain, table
from mcr.evaluation.oracles.tests.records import KINDS, UNFINISHED, Fate, Kind, Suite
from mcr.evaluation.runs.results import Identity
from mcr.evaluation.scoring.leaderboard import Leaderboard, OracleRun
from mcr.evaluation.scoring.samples import Share
from mcr.models.spend import Spend
from mcr.records.base import Record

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
_SHOWN_PROBLEMS = 5


class DefectFunnel(Record):
    defects: int
    fates: dict[Fate, int]  # These counts add up to `defects`.
    kept_on_try: dict[int, int]  # A supplied test counts under try 0.
    tests: dict[Kind, int]

    @classmethod
    def of(cls, suites: Iterable[Suite]) -> "DefectFunnel":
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


class TestsRun(OracleRun):
    by_kind: dict[Kind, Share]


class TestsSummary(Leaderboard):
    fixer: Identity
    writer: str | None
    sandbox: str
    funnel: DefectFunnel
    runs: tuple[TestsRun, ...]
    controls: tuple[TestsRun, ...]
    union: Share
    problems: dict[str, int]  # This counts the defects that have no test, by reason.
    folder: str
    spend: Spend

    @property
    def exit_status(self) -> int:
        unfinished = any(self.funnel.fates[fate] for fate in UNFINISHED)
        return WORK_MISSING if unfinished or any(run.unscored for run in self.runs + self.controls) else 0

    def markdown(self) -> str:
        nothing = paragraphs("No test was kept, so there is nothing to score.", *map(plain, self.notes()))
        return paragraphs(
            super().markdown() if any(self.funnel.tests.values()) else nothing,
            "Untrusted code ran with NO SANDBOX." if self.sandbox == "none" else None,
            self.funnel.markdown(),
            f"The tests, each defect's fate and each revision's results are in {plain(self.folder)}.",
            self.spend.markdown(),
        )

    def notes(self) -> list[str]:
        problems = [f"{problem[:400]} ({count})" for problem, count in self.problems.items()]
        controls = [
            f"{run.reviewer}: {count} unscored: {error[:400]}"
            for run in self.controls
            for error, count in run.errors.items()
        ]
        return problems[:_SHOWN_PROBLEMS] + controls[:_SHOWN_PROBLEMS] + super().notes()
