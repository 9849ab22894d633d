"""From defects to kept tests. Models are asked in turns, and what they wrote is run in between."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from mcr.evaluation.checkouts.source import CodeUnavailable
from mcr.evaluation.oracles.tests.commands import commands_for
from mcr.evaluation.oracles.tests.defects import RaisedDefect
from mcr.evaluation.oracles.tests.plan import Plan
from mcr.evaluation.oracles.tests.records import DefectFate, DefectTest, Drafts, Suite
from mcr.evaluation.oracles.tests.runner import Runner, for_each_task
from mcr.evaluation.oracles.tests.writer import STAGE, Rejected, Writer, write_draft
from mcr.models.models import Model
from mcr.models.session import Calls
from mcr.programs.sandbox import SandboxBroken


@dataclass
class SuiteMaker:
    plan: Plan
    _wanted: dict[str, Rejected] = field(default_factory=dict)  # These are to be asked in the next turn, by address.
    _unanswered: dict[str, str] = field(default_factory=dict)  # These are not asked again in this command.

    def make(self, calls: Calls) -> None:
        while True:
            for_each_task(self.plan, calls, self._make_suite, self.plan.defects(), "validate tests")
            if not self._wanted:
                return
            assert self.plan.writer
            for address, answer in calls.map(write_draft, self._requests(), label=STAGE, total=len(self._wanted)):
                rejected = self._wanted.pop(address)
                if isinstance(answer, str):
                    self._unanswered[address] = answer
                else:
                    tries = (*(draft for draft, _ in rejected), answer)
                    self.plan.store.drafts.put(address, Drafts(tries=tries, prompt_hash=self.plan.writer.prompt_hash))

    def _requests(self) -> Iterator[tuple[str, Model, str]]:
        writer, waiting = self.plan.writer, dict(self._wanted)
        assert writer
        for row, defects in self.plan.defects():
            commands = commands_for(row, self.plan.settings)
            for raised in defects:
                if (address := writer.address(row, raised, commands)) in waiting:
                    yield address, writer.model, writer.prompt(row, raised, commands, waiting.pop(address))

    async def _make_suite(self, runner: Runner, defects: list[RaisedDefect]) -> None:
        fates = [await self._fate(runner, raised) for raised in defects]
        self.plan.store.save_suite(runner.row.task_id, Suite(conditions=runner.conditions, fates=fates))

    async def _fate(self, runner: Runner, raised: RaisedDefect) -> DefectFate:
        try:
            if fate := self.plan.why_not_tried(runner.row, raised):
                return raised.ends(fate)
            if writer := self.plan.writer_of(runner.row, raised):
                return await self._try_written(runner, raised, writer)
            return await self._try_supplied(runner, raised)
        except SandboxBroken as error:
            return raised.ends("broken_environment", str(error))
        except CodeUnavailable as error:
            return raised.ends("code_unavailable", str(error))

    async def _try_supplied(self, runner: Runner, raised: RaisedDefect) -> DefectFate:
        kept, problems = [], []
        for given in self.plan.supplied[runner.row.task_id, raised.defect.defect_id]:
            test = DefectTest(**dict(given) | {"path": given.path or runner.commands.test_file})
            if (validation := await runner.validation(test, raised)).problem:
                problems.append(validation.explained)
            else:
                kept.append(test)
        return raised.ends("kept" if kept else "rejected", "; ".join(problems) or None, tests=kept)

    async def _try_written(self, runner: Runner, raised: RaisedDefect, writer: Writer) -> DefectFate:
        address, rejected = writer.address(runner.row, raised, runner.commands), []
        self.plan.store.subjects.note(runner.row.pr, address)
        placed = {"defect_id": raised.defect.defect_id, "path": runner.commands.test_file, "source": writer.name}
        for tries, draft in enumerate(writer.kept_tries(self.plan.store.drafts.get(address)), 1):
            if not draft.testable:
                return raised.ends("untestable", draft.reasoning, tries)
            test = DefectTest(kind=draft.kind, code=draft.code, **placed)
            if not (validation := await runner.validation(test, raised)).problem:
                return raised.ends("kept", tries=tries, tests=[test])
            rejected.append((draft, validation))
        if len(rejected) >= self.plan.settings.test_tries:
            return raised.ends("rejected", rejected[-1][1].explained, len(rejected))
        if address not in self._unanswered:
            await runner.prepare(raised)  # No call is paid for until its test could be run.
            self._wanted[address] = rejected
        return raised.ends("no_answer", self._unanswered.get(address), len(rejected))
