"""Find out whether a server silently drops the start of a long history.

Such a server counts only the tokens that it kept. So words are added to a history's first turn: if the
count does not rise by as many, the history was not read whole.
"""

import asyncio
import math
import re
from collections.abc import Awaitable, Callable

from evenhand.models.dispatch import turn_text
from evenhand.models.hosted.responses import Completion, Failure
from evenhand.models.protocol import History, Job, Prompt

_ROUGH_TOKEN = re.compile(r"[A-Za-z]{1,7}|\S")
_ROUGHNESS = 1.3  # how far true counts may be from rough ones
_SMALLEST_CONTEXT = 400
_FEWEST_WORDS = 64


class ProbeFailed(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class _NoCount(Exception):
    pass


class ContextCheck:
    """Each probe tries twice the length in hand, so a roomy server is probed only a few times in a run."""

    def __init__(self, send: Callable[[History], Awaitable[Completion | Failure]]) -> None:
        self._send = send
        self._one_at_a_time = asyncio.Lock()
        self._sizes: dict[int, int] = {}
        self._fits: float = _SMALLEST_CONTEXT
        self._overflows = math.inf
        self._fits_by_history: dict[int, int] = {}
        self._cut: set[int] = set()
        self.can_tell = True

    async def is_cut(self, job: Job, prompt: Prompt) -> bool:
        if not job.history:
            return False
        if job.key not in self._sizes:
            self._sizes[job.key] = sum(_rough_tokens(turn_text(turn)) + 4 for turn in job.history)
        size = self._sizes[job.key] + _rough_tokens(prompt.text)
        if self._is_open(job, size):
            async with self._one_at_a_time:
                if self._is_open(job, size):
                    await self._settle(job, prompt, size)
        return job.key in self._cut

    def _is_open(self, job: Job, size: int) -> bool:
        fits = size * _ROUGHNESS <= self._fits or size <= self._fits_by_history.get(job.key, 0)
        return self.can_tell and not fits and job.key not in self._cut

    async def _settle(self, job: Job, prompt: Prompt, size: int) -> None:
        try:
            await self._probe(job, job.messages(prompt), size)
        except _NoCount:
            self.can_tell = False
        except ProbeFailed as error:
            if error.failure.kind == "too_long":  # a server that says so does not cut
                self._fits = math.inf
            elif error.failure.kind != "filtered":
                raise

    async def _probe(self, job: Job, messages: History, size: int) -> None:
        before = await self._count(messages, 1)
        for words in (size, _FEWEST_WORDS) if 2 * size < self._overflows else (_FEWEST_WORDS,):
            if await self._count(messages, 1 + words) - before >= 0.9 * words:
                self._fits = max(self._fits, size + words)
                self._fits_by_history[job.key] = size + words
                return
            self._overflows = min(self._overflows, size + words)
        if not self._cut:
            short = [{"role": "user", "content": "Hello"}]
            if (
                await self._count(short, 1 + _FEWEST_WORDS) - await self._count(short, 1)
                < 0.9 * _FEWEST_WORDS
            ):
                raise _NoCount
        self._cut.add(job.key)

    async def _count(self, messages: History, words: int) -> int:
        padded = [dict(turn) for turn in messages]
        first = next(turn for turn in padded if turn["role"] != "system")  # a system turn is always kept
        first["content"] += " the" * words
        outcome = await self._send(padded)
        if isinstance(outcome, Failure):
            raise ProbeFailed(outcome)
        if outcome.usage is None:
            raise _NoCount
        return outcome.usage.input


def _rough_tokens(text: str) -> int:
    return len(_ROUGH_TOKEN.findall(text))
