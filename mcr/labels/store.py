"""Labels that were paid for, whether a review's or a mined bug's.

A label's address is made of what the user chose and of the facts that it rests on. Our prompts, code and version are
no part of it, so an upgrade asks nothing again.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Generic, TypeVar

from mcr.models.caller import Caller
from mcr.models.models import Model
from mcr.models.questions import A, Answer, Question
from mcr.records.base import Record
from mcr.records.hashing import digest
from mcr.storage.workspace import Workspace

_MODEL_FIELDS = ("model", "base_url", "api_version", "response_format", "params")
_REPEATS_IN_AN_ATTEMPT = 100  # This is more than there can be linking runs.


class StoredLabel(Record):
    prompt_hashes: dict[str, str] = {}  # These are hashes of the prompts that gave the label.
    served_by: tuple[str, ...] = ()  # These exact models answered.
    attempt: int = 0  # Each `--redo` adds one.


class _AttemptCount(Record):
    number: int = 0
    finished: bool = True
    prompt_hashes: dict[str, str] = {}


L = TypeVar("L", bound=StoredLabel)


def chosen_model(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The listed fields of a model's settings, so that a further field changes no address."""
    return {name: settings.get(name) for name in _MODEL_FIELDS}


def prompts_used(hashes: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """Every wording of each prompt that a dataset's labels came from."""
    used: dict[str, set[str]] = {}
    for each in hashes:
        for name, values in each.items():
            used.setdefault(name, set()).update(values.split(", "))
    return {name: ", ".join(sorted(values)) for name, values in used.items()}


class LabelStore(Generic[L]):
    """One annotator's labels. With `redo` each is due once more, and the old one stays until the new one is there."""

    def __init__(
        self, workspace: Workspace, table: str, kind: type[L], chosen: object, prompts: dict[str, str], redo: bool
    ) -> None:
        self._labels, self._attempts = workspace.table(table, kind), workspace.table(f"{table}_attempts", _AttemptCount)
        self._annotator_hash, self._prompts, self._redo = digest(chosen), prompts, redo
        last = self._attempts.get(self._annotator_hash) or _AttemptCount()
        resumes = not last.finished and last.prompt_hashes == prompts
        self.attempt = last.number + (redo and not resumes)

    def _address(self, subject: str) -> str:
        return f"{subject}/{self._annotator_hash}"

    def get(self, subject: str) -> L | None:
        return self._labels.get(self._address(subject))

    def is_due(self, subject: str) -> bool:
        label = self.get(subject)
        return label is None or (self._redo and label.attempt < self.attempt)

    def put(self, subject: str, label: L) -> None:
        """Store a label that today's prompts gave."""
        self._note_attempt(finished=False)
        self.adopt(subject, label.replace(prompt_hashes=self._prompts, attempt=self.attempt))

    def adopt(self, subject: str, label: L) -> None:
        self._labels.put(self._address(subject), label)

    def finish(self) -> None:
        """Nothing is due any more. Until this is called, another `--redo` goes on where this one stopped."""
        self._note_attempt(finished=True)

    def _note_attempt(self, finished: bool) -> None:
        if self._redo:
            attempt = _AttemptCount(number=self.attempt, finished=finished, prompt_hashes=self._prompts)
            self._attempts.put(self._annotator_hash, attempt)


class AttemptCaller:
    """Asks as a further repeat, so that the replies stored for an earlier attempt are not given back.

    It also notes which exact models answered.
    """

    def __init__(self, caller: Caller, attempt: int) -> None:
        self._caller, self._first_repeat = caller, attempt * _REPEATS_IN_AN_ATTEMPT
        self.counts_only = caller.counts_only
        self.served_by: set[str] = set()

    async def ask(self, model: Model, question: Question[A]) -> Answer[A]:
        answer = await self._caller.ask(model, replace(question, repeat=self._first_repeat + question.repeat))
        self.served_by.update(filter(None, [answer.served_by]))
        return answer
