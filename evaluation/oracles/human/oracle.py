"""Human review, as the registry finds it."""

from typing import TYPE_CHECKING

from mcr.display.summary import Summary
from mcr.evaluation.judges.choice import JudgingSettings, as_stored, choose_judges
from mcr.evaluation.oracles import Oracle
from mcr.evaluation.oracles.human.grades import read_grades
from mcr.evaluation.oracles.human.stage import score
from mcr.evaluation.runs.results import Results

if TYPE_CHECKING:
    from mcr.models.session import Calls


def _check(settings: JudgingSettings) -> bool:
    from mcr.evaluation.judges.jobs import has_earlier_prompt

    results = Results.open(settings)
    judges = choose_judges(settings, results.judges())
    return not settings.redo and any(has_earlier_prompt(as_stored(judge, results, redo=False)) for judge in judges)


def _judge(settings: JudgingSettings, calls: "Calls") -> Summary:
    from mcr.evaluation.judges.stage import judge_reviews

    return judge_reviews(settings, calls)


ORACLE = Oracle(
    lambda settings: read_grades(settings).ranked_table(), _judge, _check, JudgingSettings, stage="judge", score=score
)
