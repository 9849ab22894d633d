"""A dry run: the calls that remain, with no untrusted code run and nothing stored."""

from mcr.calls.models import Model
from mcr.calls.session import Calls
from mcr.evaluation.oracles.executable import model_fixer, writer
from mcr.evaluation.oracles.executable.commands import commands_for
from mcr.evaluation.oracles.executable.plan import Plan
from mcr.evaluation.oracles.executable.records import Suite
from mcr.evaluation.oracles.executable.revising import findings_by_key, finished_revision
from mcr.evaluation.oracles.executable.subjects import change_of, subjects_by_task
from mcr.evaluation.oracles.executable.trials import Field
from mcr.evaluation.results import Case

_INSTRUCTIONS_AND_CODE = 7000  # tokens
_REPLY = 800


def expect_calls(plan: Plan, entrants: Field, reviewers: int, calls: Calls) -> None:
    """Takes every test that is yet to be tried as kept. `reviewers` includes those that have not reviewed yet."""

    def expect(stage: str, model: Model, count: int, diff: str) -> None:
        each = _INSTRUCTIONS_AND_CODE + min(len(diff), model_fixer.DIFF_CHARACTERS) // 3
        calls.expect(stage, model, calls=count, input_tokens=count * each, output_tokens=count * _REPLY)

    for row, subjects in subjects_by_task(plan.dataset, plan.settings.selection):
        commands = commands_for(row, plan.settings)
        suite = plan.store.suite(row.task_id) or Suite(fates=())
        fates = {defect.defect_id: defect.fate for defect in suite.fates}
        may_have_tests = bool(suite.tests)
        for subject in (subject for subject in subjects if not plan.why_not_tried(row, subject, commands)):
            fate = fates.get(subject.defect.defect_id)
            author = plan.writer_of(row, subject)
            assert commands
            if author and (fate == "no_answer" or not plan.store.drafts.get(author.key(row, subject, commands))):
                expect(writer.STAGE, author.model, 1, change_of(row))
                may_have_tests = True
            may_have_tests |= fate not in ("rejected", "untestable")
        if may_have_tests and isinstance(plan.fixer, model_fixer.ModelFixer):
            case = Case(row)
            known = sum(not finished_revision(plan, key) for key in findings_by_key(plan, entrants, case))
            unreviewed = sum(trial.findings is None for trial in entrants.trials(case))
            new = (reviewers - len(entrants.runs)) * plan.settings.repeats
            expect(model_fixer.STAGE, plan.fixer.model, known + unreviewed + new, change_of(row))
