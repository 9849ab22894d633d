"""What a report is made from: the stored results of each oracle."""

from dataclasses import dataclass
from typing import NamedTuple

from mcr import registry
from mcr.datasets.versions import dataset_names
from mcr.evaluation.oracles import load_oracle, outcomes_of
from mcr.evaluation.oracles.human.grades import Grades, read_grades
from mcr.evaluation.oracles.human.scores import Rankings, Scores, compute
from mcr.evaluation.runs.results import Results
from mcr.evaluation.scoring.ranking import Ranking
from mcr.evaluation.scoring.settings import ScoringSettings

HUMAN = "human"


class AnswerKeyResults(NamedTuple):
    grades: Grades
    scores: Scores
    rankings: Rankings


@dataclass(frozen=True)
class Reported:
    asked: str  # This oracle leads the report.
    answer_key: AnswerKeyResults | None  # This is None where no reviewer has run, as with bots alone.
    others: dict[str, Ranking]  # Each ranking is under its oracle's name.

    @classmethod
    def read(cls, settings: ScoringSettings, asked: str, others: dict[str, Ranking] | None = None) -> "Reported":
        """A release gives `others`, as it holds those oracles' outcomes but not what they were decided from."""
        others = other_rankings(settings, asked) if others is None else others
        if asked != HUMAN:
            if not (dataset_names(settings.workspace) and (results := Results.open(settings)).runs()):
                return cls(asked, None, others)
            # `judge` names the other oracle's judge, which may never have seen the answer key.
            stored = [judge.name for judge in results.judges()]
            settings = settings.replace(judge=tuple(name for name in settings.judge if name in stored) or tuple(stored))
        grades = read_grades(settings)
        return cls(asked, AnswerKeyResults(grades, *compute(grades)), others)

    @property
    def scores(self) -> Scores | None:
        """Returns the scores against the answer key.

        Under another oracle, they are shown only once a judge has given verdicts.
        """
        return key.scores if (key := self.answer_key) and (self.asked == HUMAN or key.scores.judge) else None

    @property
    def rankings(self) -> dict[str, Ranking]:
        """Returns the ranking of each oracle that is shown, the leading one first."""
        shown = ({HUMAN: self.answer_key.rankings.deciding} if self.answer_key and self.scores else {}) | self.others
        return {self.asked: shown[self.asked]} | shown

    @property
    def numbers(self) -> dict[str, int]:
        """Each reviewer's number, which also gives its colour, on every part of the page."""
        names = [sample.name for ranking in self.rankings.values() for sample in ranking.samples]
        names += [run.reviewer for run in self.answer_key.scores.runs] if self.answer_key else []
        return {name: number for number, name in enumerate(dict.fromkeys(names), 1)}


def other_rankings(settings: ScoringSettings, asked: str) -> dict[str, Ranking]:
    """Returns the ranking of each oracle with stored results, except human review.

    `--judge` applies only to the oracle that was asked for.
    """
    tables = {
        name: outcomes_of(name, settings) if name == asked else load_oracle(name).outcomes(settings.replace(judge=()))
        for name in registry.names("oracle")
        if name != HUMAN
    }
    return {
        name: Ranking(table)
        for name, table in tables.items()
        if table and (name == asked or any(run.scored for run in table.runs))
    }
