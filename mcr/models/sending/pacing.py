"""How fast one model is called: within the user's limits, more slowly after a 429, and not at all once it is down."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from time import monotonic

from aiolimiter import AsyncLimiter

from mcr.models.models import Model
from mcr.models.providers.server_errors import Throttled
from mcr.models.questions import Unavailable

# Each reply adds this and each 429 takes 1 off, so the window stays wide if a fifth of calls get a 429 at random.
WINDOW_GROWTH = 1 / 3
FIRST_PAUSE = 0.25
LONGEST_PAUSE = 8.0
MOST_PAUSES = 8  # This counts pauses in a row, with no reply between them.
PAUSES_IN_A_MINUTE = 13  # This applies to a model that was answering and does not say how long to wait.
MOST_PAUSED_SECONDS = 150.0
MOST_LOST_CALLS = 200  # This counts lost calls in a row.
MOST_FAILING_SECONDS = 20.0
FEWEST_LOST_CALLS = 5


class Pace:
    def __init__(self, model: Model, concurrency: int) -> None:
        self._concurrency = concurrency
        self._window = self._least_window = float(concurrency)  # The window is the number of calls allowed in flight.
        self._in_flight = 0
        self._queue, self._call_ended = asyncio.Lock(), asyncio.Event()
        # Both buckets are small, so that calls are spread evenly and do not spend a minute's allowance at once.
        self._requests = AsyncLimiter(1, 60 / model.requests_per_minute) if model.requests_per_minute else None
        self._tokens = AsyncLimiter(model.tokens_per_minute / 1200, 0.05) if model.tokens_per_minute else None
        self._owed_tokens = self._paused_at = self._paused_until = 0.0
        self._pauses: list[float] = []
        self._lost: list[float] = []  # These are the times at which calls were given up, since the last reply.
        self.replies = 0
        self.down: str | None = None

    @property
    def failing(self) -> bool:
        """Retries did not help the last call, so the next ones get one attempt each."""
        return bool(self._lost)

    @asynccontextmanager
    async def turn(self, tokens: int) -> AsyncIterator[None]:
        async with self._queue:
            await self._keep_to_limits()
            await self._wait()
            now = monotonic()
            self.count_tokens(tokens)
            self._in_flight += 1
        try:
            yield
        except Throttled as error:
            self._slow_down(error, sent=now)
            raise
        else:
            self._window = min(self._window + WINDOW_GROWTH, self._concurrency)
            self._pauses, self._lost = [], []
            self.replies += 1
        finally:
            self._in_flight -= 1
            self._call_ended.set()

    def count_tokens(self, tokens: int) -> None:
        self._owed_tokens += tokens

    def note_lost_call(self, reason: str) -> None:
        self._lost.append(monotonic())
        for_long = self._lost[-1] - self._lost[0] > MOST_FAILING_SECONDS and len(self._lost) >= FEWEST_LOST_CALLS
        if for_long or len(self._lost) >= MOST_LOST_CALLS:
            self.down = self.down or reason

    async def _keep_to_limits(self) -> None:
        """A call waits for the tokens of those before it, since a reply's are known only afterwards."""
        while self._tokens and self._owed_tokens > 0 and not self.down:
            await self._tokens.acquire(part := min(self._owed_tokens, self._tokens.max_rate / 2))
            self._owed_tokens -= part
        if self._requests and not self.down:
            await self._requests.acquire()

    async def _wait(self) -> None:
        while not self.down:
            if (delay := self._paused_until - monotonic()) > 0:
                await asyncio.sleep(delay)
            elif self._in_flight >= int(self._window):
                self._call_ended.clear()
                await self._call_ended.wait()
            else:
                return
        raise Unavailable(self.down)

    def _slow_down(self, error: Throttled, sent: float) -> None:
        """All calls pause together. The 429s of calls that were in flight together halve the window at most."""
        pause = max(min(FIRST_PAUSE * 2 ** len(self._pauses), LONGEST_PAUSE), error.seconds or 0)
        if is_new := sent >= self._paused_at:
            self._paused_at, self._least_window = monotonic(), max(self._window / 2, 1)
            self._pauses.append(pause)
        self._window = max(self._window - 1, self._least_window)
        if not (is_new or error.seconds):
            return
        self._paused_until = max(self._paused_until, monotonic() + pause)
        most = PAUSES_IN_A_MINUTE if self.replies and error.seconds is None else MOST_PAUSES
        if len(self._pauses) >= most or max(pause, sum(self._pauses)) > MOST_PAUSED_SECONDS:
            self.down = str(error)
