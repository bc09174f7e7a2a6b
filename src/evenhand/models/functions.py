"""Any callable as a model: it takes the list of chat messages and returns the reply's text."""

import asyncio
import inspect
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from typing import Any

from evenhand.errors import EvenhandError
from evenhand.models.budget import Budget, Charge
from evenhand.models.dispatch import GREETING, Batches, dispatch, stop_when_down, wait_for
from evenhand.models.prices import Rates
from evenhand.models.protocol import Job, ModelCard, Prompt, Reply
from evenhand.models.redaction import redact, secrets_in_environment
from evenhand.study.models import ModelSpec

_ASYNC_CONCURRENCY = 16
_SECONDS_PER_BATCH = 0.1


def own_decoding_card(
    spec: ModelSpec, identity: dict[str, Any], noun: str, forced: bool, probabilities: bool
) -> ModelCard:
    """The card of a product that takes no settings, and gives only text."""
    if probabilities:
        raise EvenhandError(f"{spec.label} gives text and no probabilities. Set `score: answer`.")
    card = ModelCard(identity, honoured={"decoding": f"the {noun}'s own"})
    if forced:
        card.asked["forced"], card.honoured["forced"] = True, False
        card.notes.append(f"The {noun}'s answers cannot be forced, so they were read as free text.")
    return card


class FunctionModel:
    """A plain function is called on the caller's thread, unless `concurrency` asks for several threads."""

    def __init__(
        self,
        spec: ModelSpec,
        *,
        forced: bool = False,
        probabilities: bool = False,
        budget: Budget | None = None,
    ) -> None:
        assert spec.function is not None
        self._label = spec.label
        self._function = spec.function
        self._is_async = any(map(inspect.iscoroutinefunction, (spec.function, type(spec.function).__call__)))
        self._width = spec.concurrency or (_ASYNC_CONCURRENCY if self._is_async else 1)
        self._threads = ThreadPoolExecutor(self._width)
        self._secrets = secrets_in_environment()
        identity = {"id": spec.id, "name": spec.name, "revision": spec.revision}
        self.card = own_decoding_card(spec, identity, "function", forced, probabilities)
        self._rates = Rates(spec.price) if spec.price else None
        self._budget = budget or Budget()

    def answer(self, jobs: Iterable[Job]) -> Batches:
        if self._is_async or self._width > 1:
            batches = dispatch(jobs, self._ask_async, lambda: self._width)
        else:
            batches = self._ask_in_turn(jobs)
        return stop_when_down(batches, self._greets, self._label)

    def _greets(self) -> bool:
        return self._ask(Job(0, [], []), GREETING).finish != "error"

    def _ask_in_turn(self, jobs: Iterable[Job]) -> Batches:
        replies: list[Reply] = []
        due = time.monotonic() + _SECONDS_PER_BATCH
        try:
            for job in jobs:
                for prompt in job.prompts:
                    replies.append(reply := self._ask(job, prompt))
                    if reply.finish == "error" or time.monotonic() > due:
                        ready, replies = replies, []
                        yield ready
                        due = time.monotonic() + _SECONDS_PER_BATCH
        except (Exception, KeyboardInterrupt):
            yield replies
            raise
        yield replies

    def _ask(self, job: Job, prompt: Prompt) -> Reply:
        if self._rates is None:
            return self._call(job, prompt)
        messages = _messages(job, prompt)
        with self._budget.charge(self._rates.most(messages, prompt.decoding.max_tokens)) as charge:
            return _with_cost(self._call(job, prompt), messages, self._rates, charge)

    async def _ask_async(self, job: Job, prompt: Prompt) -> Reply:
        if self._rates is None:
            return await self._call_async(job, prompt)
        messages = _messages(job, prompt)
        async with self._budget.reserve(self._rates.most(messages, prompt.decoding.max_tokens)) as charge:
            return _with_cost(await self._call_async(job, prompt), messages, self._rates, charge)

    def _call(self, job: Job, prompt: Prompt) -> Reply:
        try:
            result = self._function(_messages(job, prompt))
            if not isinstance(result, str) and inspect.isawaitable(result):
                result = wait_for(asyncio.wait_for(result, None))
        except Exception as error:
            result = error
        return self._reply(job, prompt, result)

    async def _call_async(self, job: Job, prompt: Prompt) -> Reply:
        messages = _messages(job, prompt)
        try:
            if self._is_async:
                result = self._function(messages)
            else:
                result = await asyncio.wrap_future(self._threads.submit(self._function, messages))
            if inspect.isawaitable(result):
                result = await result
        except Exception as error:
            result = error
        return self._reply(job, prompt, result)

    def _reply(self, job: Job, prompt: Prompt, result: Any) -> Reply:
        if isinstance(result, str):
            return Reply(job.key, prompt.key, result, "stop")
        if isinstance(result, Exception):
            detail = redact(f"{type(result).__name__}: {result}", self._secrets)
        else:
            detail = f"the function returned {type(result).__name__}, not the reply's text"
        return Reply(job.key, prompt.key, None, "error", detail=detail)


def _with_cost(reply: Reply, messages: object, rates: Rates, charge: Charge) -> Reply:
    """A call that failed may have been billed, so it stays at its most."""
    if reply.text is not None:
        charge.amount = rates.uncounted(messages, reply.text)
    return reply._replace(cost=charge.amount)


def _messages(job: Job, prompt: Prompt) -> list[dict[str, Any]]:
    """A copy, since a function may edit what it is given."""
    return [deepcopy(turn) if "tool_calls" in turn else dict(turn) for turn in job.messages(prompt)]
