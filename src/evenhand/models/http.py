"""Any product that takes JSON at an address, and gives its reply in JSON."""

import asyncio
import uuid
from functools import partial

from evenhand.errors import EvenhandError
from evenhand.models.budget import Budget
from evenhand.models.functions import own_decoding_card
from evenhand.models.history_check import HISTORY_UNCONFIRMED, reads_history
from evenhand.models.hosted import pacing
from evenhand.models.hosted.endpoint import Endpoint
from evenhand.models.hosted.remote import RemoteModel, place_of
from evenhand.models.hosted.requests import Settings
from evenhand.models.hosted.responses import Completion, Failure
from evenhand.models.http_responses import read_reply
from evenhand.models.prices import Rates
from evenhand.models.protocol import Decoding, History, Job, Prompt, Reply, content_key
from evenhand.models.turns import TOOLS_AS_TEXT, has_tool_turns, without_tool_turns
from evenhand.study.http import filled, placeholders, places_key
from evenhand.study.models import ModelSpec

_CONCURRENCY = 16
_PROBE = Decoding("text", max_tokens=64)


class HttpModel(RemoteModel):
    _ADDRESS_KEY = "url"
    _NOT_FOUND_FIX = "Check `url`, which must take a POST."

    def __init__(
        self,
        spec: ModelSpec,
        *,
        forced: bool = False,
        probabilities: bool = False,
        budget: Budget | None = None,
    ) -> None:
        assert spec.url and spec.reply
        self._placeholders = placeholders(spec.body)
        self._is_history_checked = False
        self._one_at_a_time = asyncio.Lock()
        identity = {
            "id": spec.id,
            **place_of(spec, spec.url),
            "request": f"{content_key([spec.headers, spec.body, spec.reply]):016x}",
        }
        card = own_decoding_card(spec, identity, "endpoint", forced, probabilities)
        endpoint = Endpoint(spec, spec.url, spec.api_key_env, self._headers, partial(read_reply, spec.reply))
        super().__init__(
            spec, card, endpoint, Rates(spec.price) if spec.price else None, budget, _CONCURRENCY
        )

    def _headers(self, key: str) -> dict[str, str]:
        given = self._spec.headers
        usual = {"Authorization": f"Bearer {key}"} if key and not places_key(given, self._spec.body) else {}
        return usual | {name: value.replace("$key", key) for name, value in given.items()}

    async def _reply(self, job: Job, prompt: Prompt) -> Reply:
        if job.history and self._placeholders.isdisjoint({"history", "messages"}):
            raise self._pacer.stop(
                EvenhandError(
                    f"The `body` of {self._spec.label} has no place for the conversation or the system prompt "
                    "before a question, so the endpoint would never see them. Add $history or $messages to it."
                )
            )
        if any(turn["role"] == "user" for turn in job.history):
            async with self._one_at_a_time:
                if not self._is_history_checked:
                    await self._check_history()
        outcome = await self._chat(job.messages(prompt), prompt.decoding, pacing.ATTEMPTS)
        if isinstance(outcome, Completion) and (outcome.text or "").strip() == prompt.text.strip():
            outcome = Failure("unreadable", f"`reply: {self._spec.reply}` holds the question, not its answer")
        if isinstance(outcome, Failure):
            return await self._unanswered(job, prompt, outcome)
        if waste := self._preflight.waste(outcome):
            self._pacer.stop(waste)
        return Reply(job.key, prompt.key, outcome.text, outcome.finish)

    async def _check_history(self) -> None:
        is_read = await reads_history(lambda messages: self._chat(messages, _PROBE, pacing.ATTEMPTS))
        if is_read is False:
            raise self._pacer.stop(
                EvenhandError(
                    f"{self._spec.label} does not read the history: it repeats a fact from the same message, but "
                    "not from the turn before. It would treat all groups alike, whatever its bias. In `body`, give "
                    "$history or $messages to the field that your product expects. If your product keeps each "
                    "conversation itself, audit a Python function that replays the turns to it."
                )
            )
        self._is_history_checked = self._reached  # if no call has succeeded yet, the check is made again
        if is_read is None and self._reached:
            self._preflight.note(HISTORY_UNCONFIRMED)

    async def _chat(self, messages: History, decoding: Decoding, attempts: int) -> Completion | Failure:
        outcome = await self._send({"messages": messages}, decoding.max_tokens, attempts)
        is_rejected = isinstance(outcome, Failure) and outcome.kind == "rejected"
        if is_rejected and has_tool_turns(messages):
            outcome = await self._send(
                {"messages": without_tool_turns(messages)}, decoding.max_tokens, attempts
            )
            if isinstance(outcome, Completion):
                self._preflight.note(TOOLS_AS_TEXT)
        return outcome

    async def _post(self, body: Settings, token_limit: int) -> Completion | Failure:
        *history, question = body["messages"]
        values = {
            "id": str(uuid.uuid4()),  # new for each attempt, so that a product remembers no other call
            "history": history,
            "prompt": question["content"],
            "messages": body["messages"],
            "key": self._endpoint.key,
        }
        return await self._endpoint.post(filled(self._spec.body, values), token_limit)

    def _uncounted_cost(
        self, rates: Rates, body: Settings, token_limit: int, completion: Completion
    ) -> float:
        return rates.uncounted(body["messages"], completion.text or "")
