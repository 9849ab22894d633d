"""The words of an answer in a task, told apart from a reviewer who quotes the task or repeats an earlier remark."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mcr.checks.problems import Fault, Kind, Pull, event_name
from mcr.checks.wording import is_distinctive, own_phrases, phrases, spelled, without_boilerplate
from mcr.records.labels import State
from mcr.records.tasks import DatasetRow, Defect

_CODE_FIELDS = ("diff", "patch", "diff_hunk")
_SHARE_COPIED = 0.6  # of a text's own phrases. Less is a reviewer taking up a sentence of the description.
_PHRASES_IN_A_SENTENCE = 8  # a text with fewer may be in a template, or in the code, by chance


class Secret(NamedTuple):
    round: int  # hidden up to and in this round
    name: str
    defect: Defect | None
    phrases: set[str]
    whole: str | None  # where it is distinctive


class _Text(NamedTuple):
    phrases: set[str]
    whole: str

    @classmethod
    def of(cls, texts: Iterable[str]) -> "_Text":
        distinct = set(texts)
        return cls(set().union(*map(phrases, distinct)), "|".join(map(spelled, distinct)))


def secrets_of(pull: Pull) -> list[Secret]:
    """The author's comments are none: authors repeat their own descriptions and commit messages."""
    texts: list[tuple[int, str, Defect | None, str]] = [
        (row.round, name, defect, text)
        for row in pull.rows
        for defect in row.ground_truth.defects
        if defect.state == State.NEW
        for name, text in (("its description", defect.description), ("its title", defect.title))
    ]
    texts += [
        (number, f"the text of {event_name(event)} of round {number}", None, event.body)
        for number, event in pull.discussion
        if event.body and "author" not in (event.author_role or "")
    ]
    return [
        Secret(number, name, defect, own_phrases(text), spelled(text) if is_distinctive(text) else None)
        for number, name, defect, text in texts
    ]


def copied_text(pull: Pull, row: DatasetRow, shown: dict[str, str], secrets: list[Secret]) -> Iterator[Fault]:
    if not (secrets := [secret for secret in secrets if secret.round >= row.round]):
        return
    said = _Text.of(event.body or "" for number, event in pull.discussion if number < row.round)
    code = _Text.of(text for path, text in shown.items() if path.endswith(_CODE_FIELDS))
    innocent = _Text(said.phrases | code.phrases, said.whole + code.whole)
    prose = {path: text for path, text in shown.items() if not path.endswith(_CODE_FIELDS)}
    everything, written = _Text.of(prose.values()), _Text.of(map(without_boilerplate, prose.values()))
    reported = set[str]()
    for secret in secrets:
        is_long = len(secret.phrases) >= _PHRASES_IN_A_SENTENCE
        if _holds(everything if is_long else written, secret, innocent):
            path = next(
                (path for path, text in prose.items() if _holds(_Text.of([text]), secret, innocent)), "the task"
            )
            if path not in reported:
                yield Fault(Kind.LEAKED_TEXT, row, f"{path} holds {secret.name}", secret.defect)
            reported.add(path)
        elif secret.defect and is_long and secret.phrases <= code.phrases and not secret.phrases <= said.phrases:
            yield Fault(Kind.TEXT_IN_DIFF, row, f"the diff holds {secret.name}, word for word", secret.defect)


def _holds(text: _Text, secret: Secret, innocent: _Text) -> bool:
    if secret.whole and secret.whole in text.whole and secret.whole not in innocent.whole:
        return True
    copied = (secret.phrases & text.phrases) - innocent.phrases
    return bool(copied) and len(copied) >= _SHARE_COPIED * len(secret.phrases)
