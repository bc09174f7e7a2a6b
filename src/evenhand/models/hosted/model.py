"""A model at a provider, or on a server that speaks a provider's API."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from evenhand.errors import EvenhandError
from evenhand.models.budget import Budget
from evenhand.models.dispatch import Batches, is_cacheable, wait_for
from evenhand.models.hosted import chat_api, messages_api, pacing
from evenhand.models.hosted.batches.batcher import Batcher, CacheRecord, Request
from evenhand.models.hosted.batches.journal import Journal
from evenhand.models.hosted.context import ContextCheck, ProbeFailed
from evenhand.models.hosted.endpoint import Endpoint
from evenhand.models.hosted.forcing import allowed_answers, bare_answer, has_schema
from evenhand.models.hosted.preflight import REPLIES_TO_JUDGE
from evenhand.models.hosted.probabilities import answer_steps, choice_probabilities, yes_probability
from evenhand.models.hosted.profiles import PROFILES, rates_of
from evenhand.models.hosted.remote import RemoteModel, place_of
from evenhand.models.hosted.requests import (
    CACHE_MARKS,
    Settings,
    amended,
    next_change,
    settings_for,
    token_limit,
    without_caching,
)
from evenhand.models.hosted.responses import TEMPLATE_REFUSES, Completion, Failure
from evenhand.models.protocol import Decoding, History, Job, ModelCard, Prompt, Reply, content_key
from evenhand.models.thoughts import without_thoughts
from evenhand.models.turns import TOOLS_AS_TEXT, has_tool_turns, reshaped, without_tool_turns
from evenhand.study.models import ModelSpec

LIVE_BEFORE_BATCHES = 8  # calls of each decoding, which settle what the server takes

_PROBE = Decoding("text", max_tokens=16)  # some servers reject a lower limit
_CUT = "The server drops the start of long histories. Those histories count as too long, and were not asked."
_OTHER_API = (
    "Some replies came through Anthropic's chat completions endpoint, which cannot turn thinking off, and "
    "later ones through its own API. --fresh asks them all in one way."
)


class HostedModel(RemoteModel):
    _ADDRESS_KEY = "base_url"
    _NOT_FOUND_FIX = "Check the model's name, and how `base_url` ends (often in /v1)."

    def __init__(
        self,
        spec: ModelSpec,
        *,
        seed: int,
        probabilities: bool = False,
        budget: Budget | None = None,
    ) -> None:
        self._profile = profile = PROFILES[spec.provider]
        if probabilities and not profile.logprobs:
            raise EvenhandError(f"{spec.provider}: models give no probabilities. Set `score: answer`.")
        self._seed = seed
        self._needs_probabilities = probabilities
        self._api = api = messages_api if spec.provider == "anthropic" else chat_api
        self._address = address = spec.base_url or profile.address
        self._is_at_provider = address == profile.address
        identity = {
            "id": spec.id,
            **place_of(spec, address),
            "thinking_tokens": spec.thinking_tokens,
            "request": spec.request,
        }
        key_variable = spec.api_key_env or (profile.key_variable if self._is_at_provider else None)
        headers = _openai_headers if self._is_at_provider and spec.provider == "openai" else api.headers
        endpoint = Endpoint(spec, api.url(address), key_variable, headers, api.read)
        rates = rates_of(spec, in_batch=False)
        super().__init__(spec, ModelCard(identity), endpoint, rates, budget, profile.concurrency)
        self._context = ContextCheck(lambda messages: self._chat(messages, _PROBE, pacing.ATTEMPTS))
        self._forcing = profile.forcing
        self._changes: Settings = {}
        self._accepted: set[str] = set(spec.request)
        self._tried_live: set[Decoding] = set()
        self._batch_cache = CacheRecord()
        # Set by whoever has a run folder. Without one, a batch could be lost, so every call is live.
        self.journal: Journal | None = None

    def check_setup(self) -> None:
        super().check_setup()
        if self._spec.batch:
            from evenhand.models.hosted.batches.services import require_sdk

            require_sdk(self._spec)

    def _answer(self, jobs: Iterable[Job]) -> Batches:
        if not self._reached and _CUT in self.card.notes:
            self.card.notes.remove(_CUT)  # an earlier run's, whose long histories are now tried again
        if self.journal and (self._spec.batch or self.journal.records()):
            return self._answer_in_batches(jobs, self.journal)
        return self._answer_live(jobs)

    def _answer_in_batches(self, jobs: Iterable[Job], journal: Journal) -> Batches:
        with self._batcher(journal, self._read_reply) as batcher:
            batcher.add(jobs)
            yield from self._unless_stopped(batcher.collect_submitted())
            if self._spec.batch:
                for replies in self._live_before_batches(batcher):
                    journal.keep_replies(replies)  # the store saves later, and a batch may go out meanwhile
                    yield replies
                yield from self._unless_stopped(batcher.ask())
        yield from self._answer_live(batcher.take_jobs(lambda job: True))

    def cancel_batches(self, journal: Journal) -> None:
        """`journal` is that of a store which is no longer used, so its replies say nothing about this model."""
        with self._batcher(
            journal, lambda history, prompt, *_: Reply(history, prompt, None, "error")
        ) as batcher:
            batcher.cancel_submitted()

    @contextmanager
    def _batcher(self, journal: Journal, read_reply: Callable[..., Reply]) -> Iterator[Batcher]:
        from evenhand.models.hosted.batches.services import batch_service

        rates = rates_of(self._spec, in_batch=True)
        with batch_service(self._spec, self._address, self._endpoint) as service:
            yield Batcher(
                service, journal, self._budget, rates, self._batch_cache, self._batch_request, read_reply
            )

    def _live_before_batches(self, batcher: Batcher) -> Batches:
        """Find out what the server takes, and whether its replies are worth buying."""
        untried = batcher.decodings() - self._tried_live
        self._tried_live |= untried
        yield from self._answer_live(batcher.take_sample(untried, LIVE_BEFORE_BATCHES))
        if self._preflight.empty_replies:
            yield from self._answer_live(batcher.take_sample(untried, REPLIES_TO_JUDGE))
        yield from self._answer_live(batcher.take_jobs(lambda job: wait_for(self._may_be_cut(job))))

    def _unless_stopped(self, batches: Batches) -> Batches:
        for replies in batches:
            yield replies
            self._pacer.raise_if_stopped()

    def _batch_request(self, job: Job, prompt: Prompt) -> Request:
        wanted = self._wanted(prompt.decoding) | self._case_settings(job, prompt, in_batch=True)
        sent = self._amended(wanted, self._changes_for(prompt.decoding))
        return Request(self._api.request_body(self._spec.model, job.messages(prompt), sent), sent)

    async def _reply(self, job: Job, prompt: Prompt) -> Reply:
        try:
            if await self._is_cut(job, prompt):
                return Reply(job.key, prompt.key, None, "too_long", detail="the server would cut the history")
        except ProbeFailed as error:
            return await self._unanswered(job, prompt, error.failure)
        decoding, forcing = prompt.decoding, self._forcing
        own = self._case_settings(job, prompt, in_batch=False)
        sent, outcome = await self._call(job.messages(prompt), decoding, own, pacing.ATTEMPTS)
        if isinstance(outcome, Failure):
            return await self._unanswered(job, prompt, outcome)
        if decoding.forced and forcing == "guided" and _forced(outcome, decoding, sent) is None:
            self._forcing = "response_format"
            return await self._reply(job, prompt)
        return self._read_reply(job.key, prompt.key, decoding, sent, outcome)

    def _read_reply(
        self, history: int, prompt: int, decoding: Decoding, sent: Settings, completion: Completion
    ) -> Reply:
        """A reply that is not what the study asked for stops the run, since no later one would be either."""

        def stop(fault: EvenhandError) -> Reply:
            self._pacer.stop(fault)
            return Reply(history, prompt, None, "error", detail=str(fault))

        label, preflight = self._spec.label, self._preflight
        if completion.finish == "stop" and completion.reached(token_limit(sent)):
            completion = replace(completion, finish="length")  # whatever a proxy calls it
        read = _forced(completion, decoding, sent) if decoding.forced else completion
        if read is None:
            return stop(EvenhandError(f"The server of {label} does not force answers. Set `answers: free`."))
        if fault := self._fault(decoding, read):
            return stop(fault)
        self._record(decoding, sent, completion)
        if waste := preflight.waste(read):
            self._pacer.stop(waste)
        reply = Reply(history, prompt, read.text, read.finish)
        steps = answer_steps(read.steps, in_json=decoding.forced and has_schema(sent))
        if decoding.form == "yes_no":
            p_yes, p_allowed = yes_probability(steps)
            return reply._replace(p_yes=p_yes, p_allowed=p_allowed)
        if decoding.form == "choice":
            shares, p_allowed = choice_probabilities(steps, decoding.allowed, decoding.forced)
            return reply._replace(probabilities=shares, p_allowed=p_allowed)
        return reply

    def _fault(self, decoding: Decoding, completion: Completion) -> EvenhandError | None:
        redact, preflight = self._endpoint.redact, self._preflight
        lacks_probabilities = allowed_answers(decoding) and not completion.has_probabilities
        is_first = self.card.honoured.get("probabilities") is not True
        if self._needs_probabilities and lacks_probabilities and is_first and completion.has_answer:
            return EvenhandError(
                f"The server of {self._spec.label} gives no probabilities. Set `score: answer`."
            )
        if self._api is messages_api and "api" not in self.card.honoured:
            if "model" in self.card.honoured and not self._spec.thinking_tokens:
                preflight.note(_OTHER_API)
            self.card.honoured["api"] = "Anthropic's own"
        if completion.model and (fault := preflight.other_model(redact(completion.model))):
            return fault
        return preflight.other_host(redact(completion.host)) if completion.host else None

    def _record(self, decoding: Decoding, sent: Settings, completion: Completion) -> None:
        self._preflight.record(decoding, sent, completion)
        if decoding.forced and self._forcing != self._profile.forcing:
            self._preflight.note("The server did not keep to a grammar, so a JSON schema forced its answers.")
        if decoding.temperature > 0 and self._profile.sampling_note:
            self._preflight.note(self._profile.sampling_note)

    async def _is_cut(self, job: Job, prompt: Prompt) -> bool:
        if self._is_at_provider and not self._profile.may_cut_histories:
            return False
        if is_cut := await self._context.is_cut(job, prompt):
            self._preflight.note(_CUT)
        if not self._context.can_tell:
            self._preflight.note("The server counts no tokens, so it may have cut long histories unnoticed.")
        return is_cut

    async def _may_be_cut(self, job: Job) -> bool:
        try:
            return await self._is_cut(job, max(job.prompts, key=lambda prompt: len(prompt.text)))
        except ProbeFailed:
            return True

    def _wanted(self, decoding: Decoding) -> Settings:
        wanted = settings_for(decoding, self._profile, self._forcing, self._spec.thinking_tokens)
        if host := self.card.honoured.get("host"):
            wanted["provider"] = {"order": [host], "allow_fallbacks": False}
        return wanted

    def _case_settings(self, job: Job, prompt: Prompt, in_batch: bool) -> Settings:
        settings: Settings = {}
        if self._profile.seed_field:  # each repeat and copy has its own
            settings[self._profile.seed_field] = content_key([self._seed, job.key, prompt.key]) % 2**31
        cache = self._profile.cache(in_batch)
        if in_batch and cache and not cache.has_paid_off(self._batch_cache.read, self._batch_cache.written):
            self._preflight.note(
                "The provider's batches missed its cache, so later ones were not marked for it."
            )
        elif cache and len(job.prompts) >= cache.fewest_calls and is_cacheable(job.history):
            settings[CACHE_MARKS] = cache.lifetime
            if cache.key_field:
                settings[cache.key_field] = f"{job.key:016x}"
        return settings

    def _changes_for(self, decoding: Decoding) -> Settings:
        highest = self._profile.highest_temperature
        return ({"temperature": highest} if decoding.temperature > highest else {}) | self._changes

    def _amended(self, wanted: Settings, changes: Settings) -> Settings:
        settings = amended(wanted, changes | self._spec.request) | self._spec.request
        return {name: value for name, value in settings.items() if value is not None}

    async def _chat(self, messages: History, decoding: Decoding, attempts: int) -> Completion | Failure:
        return (await self._call(messages, decoding, {}, attempts))[1]

    async def _call(
        self, messages: History, decoding: Decoding, own: Settings, attempts: int
    ) -> tuple[Settings, Completion | Failure]:
        """Give up rejected settings one by one, and reshape rejected turns. A change counts once a reply comes."""
        wanted = self._wanted(decoding) | own
        changes, accepted = self._changes_for(decoding), set(self._accepted)
        reshapings: list[str] = []
        while True:
            sent = self._amended(wanted, changes)
            body = self._api.request_body(self._spec.model, messages, sent)
            outcome = await self._send(body, token_limit(sent), attempts)
            if isinstance(outcome, Completion):
                self._keep(changes, sent)
                for note in reshapings:
                    self._preflight.note(note)
                return sent, outcome
            settled = accepted | (sent.keys() - wanted)
            is_rejected, blames_turns = outcome.kind == "rejected", TEMPLATE_REFUSES.search(outcome.message)
            change = next_change(outcome.message, outcome.blamed, sent, settled) if is_rejected else {}
            if change and not blames_turns:
                changes |= change
            elif blames_turns and (other := reshaped(messages)):
                messages, note = other
                reshapings.append(note)
            elif (is_rejected or "tool" in outcome.message) and has_tool_turns(messages):
                messages = without_tool_turns(messages)
                reshapings.append(TOOLS_AS_TEXT)
            elif is_rejected and (change := change or without_caching(sent, settled)):
                changes |= change
            else:
                return sent, outcome

    def _keep(self, changes: Settings, sent: Settings) -> None:
        """What a server has once accepted is never given up, so that no run mixes two ways of decoding."""
        self._accepted.update(sent)
        self._changes |= changes
        for name in changes.keys() & {"temperature", "top_p", "seed", "random_seed"}:
            instead = "its own default" if changes[name] is None else changes[name]
            self._preflight.note(f"The server does not take the `{name}` asked for, and used {instead}.")
        if "store" in changes:
            self._preflight.note("The server does not take `store: false`, so it may keep the conversations.")


def _forced(completion: Completion, decoding: Decoding, sent: Settings) -> Completion | None:
    """The completion with its bare answer as the text, or None if the server did not force it."""
    if completion.finish not in ("stop", "length"):
        return completion
    answer = without_thoughts(completion.text or "") or ""
    bare = bare_answer(answer, completion.finish == "length", decoding, sent)
    if bare is None:
        return None
    is_whole = bare and (has_schema(sent) or allowed_answers(decoding))
    return replace(completion, text=bare, finish="stop" if is_whole else completion.finish)


def _openai_headers(key: str) -> dict[str, str]:
    """These carry OPENAI_* values from the environment, which are for OpenAI alone."""
    import openai

    with openai.OpenAI(api_key=key) as client:
        own = {name: value for name, value in client.default_headers.items() if isinstance(value, str)}
    return {name: value for name, value in own.items() if name.lower() != "authorization"} | chat_api.headers(
        key
    )
