"""What a job asks its questions through."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Protocol

from mcr.models.models import Model
from mcr.models.questions import A, Answer, Deferred, Question, Unusable
from mcr.models.reading import read_answer
from mcr.models.replies import Reply
from mcr.models.requests import Request, build_request

# With True as the second argument, a reply that an earlier command stored will not do.
Fetch = Callable[[Request, bool], Awaitable[Reply]]


class Caller(Protocol):
    counts_only: bool  # This is True in a dry run, which must start no program of the user's either.

    async def ask(self, model: Model, question: Question[A]) -> Answer[A]:
        """Raises a `CallError` where this one call gave no answer."""


class Batched(Deferred):
    """The answer will come with a batch, and the job will then be run again."""


@dataclass
class JobCaller:
    """The caller of one job. It holds no store, so it works on any machine."""

    counts_only = False

    fetch: Fetch
    subject: str | None = None
    awaits_batch: bool = False

    async def ask(self, model: Model, question: Question[A]) -> Answer[A]:
        request = replace(build_request(model, question), subject=self.subject)
        try:
            return read_answer(await self._reply(request, anew=False), question)
        except Unusable:
            if not question.retry_unusable:
                raise
        return read_answer(await self._reply(request, anew=True), question)

    async def _reply(self, request: Request, anew: bool) -> Reply:
        try:
            return await self.fetch(request, anew)
        except Batched:
            self.awaits_batch = True
            raise
