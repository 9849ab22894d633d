"""From defects to kept tests. Models are asked in turns, and what they wrote is run in between."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from mcr.calls.models import Model
from mcr.calls.session import Calls
from mcr.evaluation.checkouts import CodeUnavailable
from mcr.evaluation.oracles.executable.bench import Bench, Workshop
from mcr.evaluation.oracles.executable.commands import Commands, commands_for
from mcr.evaluation.oracles.executable.plan import Plan
from mcr.evaluation.oracles.executable.records import DefectFate, DefectTest, Draft, Drafts, Fate, Suite, Validation
from mcr.evaluation.oracles.executable.sandbox import Broken
from mcr.evaluation.oracles.executable.subjects import Subject, subjects_by_task
from mcr.evaluation.oracles.executable.writer import STAGE, Writer, write_draft
from mcr.hashing import digest
from mcr.records.tasks import DatasetRow

Settled = tuple[DefectFate, list[DefectTest]]


def _settled(subject: Subject, fate: Fate, detail: str | None = None, tries: int = 0) -> Settled:
    return DefectFate(defect_id=subject.defect.defect_id, fate=fate, detail=detail, tries=tries), []


@dataclass
class SuiteMaker:
    plan: Plan
    workshop: Workshop
    _wanted: dict[str, list[tuple[Draft, Validation]]] = field(default_factory=dict)  # the next turn's, by key
    _unanswered: dict[str, str] = field(default_factory=dict)  # not asked again in this command

    def make(self, calls: Calls) -> None:
        while True:
            self.workshop.for_each(self._settle_task, self._tasks(), "validate tests")
            if not self._wanted:
                return
            for key, answer in calls.map(write_draft, self._requests, label=STAGE, total=len(self._wanted)):
                rejected = self._wanted.pop(key)
                if isinstance(answer, str):
                    self._unanswered[key] = answer
                else:
                    self.plan.store.drafts.put(key, Drafts(tries=(*(draft for draft, _ in rejected), answer)))

    def _tasks(self) -> Iterator[tuple[DatasetRow, list[Subject]]]:
        return subjects_by_task(self.plan.dataset, self.plan.settings.selection)

    def _requests(self) -> Iterator[tuple[str, Model, str]]:
        writer, asked = self.plan.writer, set()
        for row, subjects in self._tasks():
            if writer and (commands := commands_for(row, self.plan.settings)):
                for subject in subjects:
                    if (key := writer.key(row, subject, commands)) in self._wanted and key not in asked:
                        asked.add(key)
                        yield key, writer.model, writer.prompt(row, subject, commands, self._wanted[key])

    async def _settle_task(self, item: tuple[DatasetRow, list[Subject]]) -> None:
        row, subjects = item
        commands = commands_for(row, self.plan.settings)
        settled = [await self._settle(row, subject, commands) for subject in subjects]
        suite = Suite(
            conditions=self.workshop.conditions(commands) if commands else "",
            fates=tuple(fate for fate, _ in settled),
            tests=tuple(test for _, tests in settled for test in tests),
        )
        self.plan.store.save_suite(row.task_id, suite)

    async def _settle(self, row: DatasetRow, subject: Subject, commands: Commands | None) -> Settled:
        try:
            if fate := self.plan.why_not_tried(row, subject, commands):
                return _settled(subject, fate)
            assert commands
            with self.workshop.bench(row.task(), commands) as bench:
                if writer := self.plan.writer_of(row, subject):
                    return await self._settle_written(row, subject, bench, writer)
                return await self._settle_supplied(subject, bench)
        except Broken as error:
            return _settled(subject, "broken_environment", str(error))
        except CodeUnavailable as error:
            return _settled(subject, "code_unavailable", str(error))

    async def _settle_supplied(self, subject: Subject, bench: Bench) -> Settled:
        kept, problems = [], []
        for given in self.plan.supplied[bench.task.task_id, subject.defect.defect_id]:
            test = DefectTest(**dict(given) | {"path": given.path or bench.commands.test_file})
            if (validation := await self._validation(test, subject, bench)).problem:
                problems.append(validation.explained)
            else:
                kept.append(test)
        return _settled(subject, "kept" if kept else "rejected", "; ".join(problems) or None)[0], kept

    async def _settle_written(self, row: DatasetRow, subject: Subject, bench: Bench, writer: Writer) -> Settled:
        key = writer.key(row, subject, bench.commands)
        rejected: list[tuple[Draft, Validation]] = []
        for tries, draft in enumerate((self.plan.store.drafts.get(key) or Drafts()).tries, 1):
            if not draft.testable:
                return _settled(subject, "untestable", draft.reasoning, tries)
            placed = {"defect_id": subject.defect.defect_id, "path": bench.commands.test_file, "source": writer.name}
            test = DefectTest(kind=draft.kind, code=draft.code, **placed)
            if not (validation := await self._validation(test, subject, bench)).problem:
                return _settled(subject, "kept", tries=tries)[0], [test]
            rejected.append((draft, validation))
        if len(rejected) >= self.plan.settings.test_tries:
            return _settled(subject, "rejected", rejected[-1][1].explained, len(rejected))
        if key not in self._unanswered:
            # No call is paid for until its test could be run.
            await bench.prepare(subject)
            self._wanted[key] = rejected
        return _settled(subject, "no_answer", self._unanswered.get(key), len(rejected))

    async def _validation(self, test: DefectTest, subject: Subject, bench: Bench) -> Validation:
        conditions = self.workshop.conditions(bench.commands)
        key = digest(test.path, test.code, bench.task.head_sha, subject.fixed_sha, conditions)
        if not (validation := self.plan.store.validations.get(key)):
            self.plan.store.validations.put(key, validation := await bench.validate(test, subject))
        return validation
