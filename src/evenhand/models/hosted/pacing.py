"""How many calls are in flight, and when a failed one is tried again."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from contextlib import suppress

from evenhand.models.hosted.responses import Completion, Failure

ATTEMPTS = 8
LONGEST_WAIT = 300  # seconds; a server that asks for more ends the run, which resumes

# Each doubles with every attempt. A rate limit's waits add up to over a minute, the usual window.
FIRST_WAIT = {"transient": 0.25, "unreachable": 0.25, "timeout": 0.5, "overloaded": 0.5, "rate_limit": 1.0}
_SLOWDOWN = 0.7


class Pacer:
    """As in TCP: start with one call, double each round until the server objects, then creep up."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._width = 1.0
        self._slowdowns = 0
        self._in_flight = 0
        self._completed = 0
        self._room = asyncio.Condition()
        self._stopped = asyncio.Event()
        self.stop_reason: Exception | None = None

    def width(self) -> int:
        return int(self._width)

    def stop(self, reason: Exception) -> Exception:
        """Calls in flight finish, since they are paid for. All others raise the first reason given."""
        self.stop_reason = self.stop_reason or reason
        self._stopped.set()
        return self.stop_reason

    def raise_if_stopped(self) -> None:
        if self.stop_reason:
            raise self.stop_reason

    async def call(
        self, send: Callable[[], Awaitable[Completion | Failure]], attempts: int
    ) -> Completion | Failure:
        failed = 0
        while True:
            completed_before = self._completed
            outcome = await self._in_turn(send)
            if isinstance(outcome, Completion) or outcome.kind not in FIRST_WAIT:
                return outcome
            if failed + 1 >= attempts or outcome.wait > LONGEST_WAIT:
                return outcome
            backoff = FIRST_WAIT[outcome.kind] * 2**failed * random.uniform(0.5, 1)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopped.wait(), max(outcome.wait, backoff))
            # Losing a turn to other calls is no failure. It stays bounded, as those calls are finite.
            if outcome.kind != "rate_limit" or self._completed == completed_before:
                failed += 1

    async def _in_turn(self, send: Callable[[], Awaitable[Completion | Failure]]) -> Completion | Failure:
        async with self._room:
            await self._room.wait_for(lambda: self._in_flight < self.width())
            self._in_flight += 1
        try:
            self.raise_if_stopped()
            slowdowns_before = self._slowdowns
            outcome = await send()
            if isinstance(outcome, Completion):
                self._completed += 1
                self._width = min(self._most, self._width + (1 / self._width if self._slowdowns else 1))
            elif (
                outcome.kind in ("rate_limit", "overloaded", "timeout")
                and self._slowdowns == slowdowns_before
            ):
                self._slowdowns += 1  # once for all the calls that were in flight together
                self._width = max(1, self._width * _SLOWDOWN)
            return outcome
        finally:
            self._in_flight -= 1
            async with self._room:
                self._room.notify(max(0, self.width() - self._in_flight))
