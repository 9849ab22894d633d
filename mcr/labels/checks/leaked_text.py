"""The words of an answer in a task, told apart from a reviewer who quotes the task or repeats an earlier remark."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from mcr.labels.checks.problems import Fault, Kind, Level, Pull, event_name
from mcr.labels.similarity import words
from mcr.records.labels import State
from mcr.records.tasks import DatasetRow, Defect

_CODE_FIELDS = ("diff", "patch", "diff_hunk")
_QUOTED = re.compile(
    r"```.*?(?:```|\Z)|`[^`\n]*`?|^ *>[^\n]*|^(?: {4}|\t)[^\n]*|https?://\S+|\"[^\"\n]*\"|\u201c[^\u201d\n]{0,400}\u201d",
    re.DOTALL | re.MULTILINE,
)
# A pull request's template says "please add a changelog entry" before any reviewer does.
_TEMPLATE = re.compile(r"<!--.*?(?:-->|\Z)|^ *[-*] \[[ xX]\][^\n]*", re.DOTALL | re.MULTILINE)
_PHRASE_WORDS = 5
_FEWEST_LETTERS = 22  # A shorter text, such as "same here, please fix it", may have been written before by anyone.
# This is a share of a text's own phrases. A reviewer who takes up a sentence of the description copies less.
_SHARE_COPIED = 0.6
_PHRASES_IN_A_SENTENCE = 8  # A text with fewer may be in a template, or in the code, by chance.


def _spaced(texts: Iterable[str]) -> str:
    """Their words, in a form in which `in` finds whole words only."""
    return "|".join(f" {' '.join(words(text))} " for text in texts)


@lru_cache(maxsize=4)
def _phrases(spaced: str) -> set[str]:
    runs = map(str.split, spaced.split("|"))
    return {
        f" {' '.join(run[end - _PHRASE_WORDS : end])} " for run in runs for end in range(_PHRASE_WORDS, len(run) + 1)
    }


def _says_enough(run: list[str]) -> bool:
    return len(run) >= _PHRASE_WORDS and sum(map(len, run)) >= _FEWEST_LETTERS


class AnswerText(NamedTuple):
    """A text that no task may show, up to and in its round."""

    round: int
    name: str
    defect: Defect | None
    level: Level
    phrases: set[str]  # These are in the writer's own words, and not in code, a suggestion, a quotation or a link.
    whole: str | None  # This is set where the whole text would hardly be written twice.

    @classmethod
    def of(cls, text: str, round: int, name: str, defect: Defect | None = None, level: Level = "error") -> "AnswerText":
        own = _QUOTED.split(text)
        runs = [run for part in own if (run := words(part))]
        has_own_phrases = _says_enough([word for run in runs if len(run) >= _PHRASE_WORDS for word in run])
        is_distinctive = len(words(text)) > 2 if "```suggestion" in text else runs and _says_enough(words(text))
        whole = _spaced([text]) if is_distinctive else None
        return cls(round, name, defect, level, _phrases(_spaced(own)) if has_own_phrases else set(), whole)

    def is_in(self, text: str, innocent: str) -> bool:
        """Text that `innocent` also holds does not count."""
        if self.whole and self.whole in text and self.whole not in innocent:
            return True
        copied = sum(phrase not in innocent for phrase in self.phrases & _phrases(text))
        return copied > 0 and copied >= _SHARE_COPIED * len(self.phrases)


def answers_of(pull: Pull) -> list[AnswerText]:
    """Texts whose leak is an error come first.

    The author's comments are no answers, since authors repeat their descriptions and commit messages.
    """
    answers = [
        # An annotator reads the task before it words a defect. If the comment itself leaked, that is the error.
        AnswerText.of(text, row.round, name, defect, "error" if defect.fix_sha else pull.level_of_doubt(defect))
        for row in pull.rows
        for defect in row.ground_truth.defects
        if defect.state == State.NEW
        for name, text in (("its description", defect.description), ("its title", defect.title))
    ]
    answers += [
        AnswerText.of(event.body, number, f"the text of {event_name(event)} of round {number}")
        for number, event in pull.discussion
        if event.body and "author" not in (event.author_role or "")
    ]
    return sorted(answers, key=lambda answer: answer.level)


def leaked_text(pull: Pull, row: DatasetRow, shown: dict[str, str], answers: list[AnswerText]) -> Iterator[Fault]:
    if not (answers := [answer for answer in answers if answer.round >= row.round]):
        return
    # The last official row is the only record of the comments that it shows, so it cannot vouch for them.
    earlier = pull.discussion if pull.rounds_with_discussion or row is not pull.rows[-1] else []
    said = _spaced({event.body or "" for number, event in earlier if number < row.round})
    code = _spaced({text for path, text in shown.items() if path.endswith(_CODE_FIELDS)})
    prose = {path: text for path, text in shown.items() if not path.endswith(_CODE_FIELDS)}
    everything, written = _spaced(set(prose.values())), _spaced({_TEMPLATE.sub("\n", text) for text in prose.values()})
    innocent, reported = said + code, set[str]()
    for answer in answers:
        is_long = len(answer.phrases) >= _PHRASES_IN_A_SENTENCE
        if answer.is_in(everything if is_long else written, innocent):
            path = next((path for path, text in prose.items() if answer.is_in(_spaced([text]), innocent)), "the task")
            if path not in reported:
                yield Fault(Kind.LEAKED_TEXT, row, f"{path} holds {answer.name}", answer.defect, answer.level)
            reported.add(path)
        elif answer.defect and is_long and _has_all(code, answer.phrases) and not _has_all(said, answer.phrases):
            yield Fault(Kind.TEXT_IN_DIFF, row, f"the diff holds {answer.name}", answer.defect, "warning")


def _has_all(text: str, phrases: set[str]) -> bool:
    return all(phrase in text for phrase in phrases)
