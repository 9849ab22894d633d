"""What a role asks of a model, and what can come back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import BaseModel

from mcr.records.reviews import Usage

A = TypeVar("A", bound=BaseModel)


@dataclass(frozen=True)
class Question(Generic[A]):
    stage: str  # Its spend is shown in this row.
    prompt: str
    answer_type: type[A]  # This gives the `json_schema`, and validates the reply.
    repeat: int = 0
    retry_unusable: bool = True  # The model is asked again if the reply stored by an earlier command is unusable.
    check: Callable[[A], None] | None = None  # This raises ValueError for an answer that makes no sense.
    # At each of these offsets in the prompt, a prefix ends that an earlier request has cached or that a later one will
    # read.
    cache_ends: tuple[int, ...] = ()
    typical: A | None = None  # A dry run goes on with this, where an answer made up from the schema would mislead.
    repeated: int = 0  # The request just before it began with this many of the same characters. Estimates go by this.


@dataclass(frozen=True)
class Answer(Generic[A]):
    value: A
    usage: Usage
    served_by: str | None = None  # This is the exact model, where the server names it.
    from_store: bool = False  # An earlier command paid for it.


class CallError(Exception):
    """One call gave no answer. The rest of the run goes on."""


class Unavailable(CallError):
    """The call failed for a reason that is not the model's doing, such as a connection error, a 429 or a 5xx."""


class Deferred(Unavailable):
    """The call was not sent, because of a dry run, a batch that is still out, or a spent budget."""


class TimedOut(Unavailable):
    """No attempt was answered within the time limit. The model may be slow, or its server may hang."""


class Overflow(CallError):
    """The prompt does not fit the model's context."""


class Unusable(CallError):
    """The model answered with nonsense, was cut off or refused."""

    def __init__(self, reason: str, usage: Usage | None = None, served_by: str | None = None) -> None:
        super().__init__(reason)
        self.usage, self.served_by = usage, served_by
