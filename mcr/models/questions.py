"""What a role asks of a model, and what can come back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import BaseModel

from mcr.records.reviews import Usage

A = TypeVar("A", bound=BaseModel)


@dataclass(frozen=True)
class Question(Generic[A]):
    stage: str  # the row under which its spend is shown
    prompt: str
    answer_type: type[A]  # gives the `json_schema`, and validates the reply
    repeat: int = 0
    retry_unusable: bool = True  # ask again if the reply stored by an earlier command is unusable
    check: Callable[[A], None] | None = None  # raises ValueError for an answer that makes no sense
    # Offsets in the prompt at which a prefix ends that an earlier request has cached, or that a later one will read.
    cache_ends: tuple[int, ...] = ()
    typical: A | None = None  # what a dry run goes on with, where an answer made up from the schema would mislead
    repeated: int = 0  # The characters at its start that the request just before it had too. Estimates go by this.


@dataclass(frozen=True)
class Answer(Generic[A]):
    value: A
    usage: Usage
    served_by: str | None = None  # The exact model, where the server names it.
    from_store: bool = False  # An earlier command paid for it.


class CallError(Exception):
    """One call gave no answer. The rest of the run goes on."""


class Unavailable(CallError):
    """Not the model's doing: a connection error, a 429 or a 5xx."""


class Deferred(Unavailable):
    """Not sent: a dry run, a batch that is still out, or a spent budget."""


class TimedOut(Unavailable):
    """No attempt was answered within the time limit. The model may be slow, or its server may hang."""


class Overflow(CallError):
    """The prompt does not fit the model's context."""


class Unusable(CallError):
    """The model answered with nonsense, was cut off or refused."""

    def __init__(self, reason: str, usage: Usage | None = None, served_by: str | None = None) -> None:
        super().__init__(reason)
        self.usage, self.served_by = usage, served_by
