"""Putting cases into batches that fit the budget, and waiting for their replies."""

import json
import secrets
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from evenhand.models.budget import Budget
from evenhand.models.dispatch import Batches, is_cacheable
from evenhand.models.hosted.batches.journal import Journal, Line, Record
from evenhand.models.hosted.requests import Settings, token_limit
from evenhand.models.hosted.responses import Completion, Failure
from evenhand.models.prices import Rates, Usage, most_tokens
from evenhand.models.protocol import Decoding, Job, Prompt, Reply
from evenhand.progress import say
from evenhand.strings import counted

if TYPE_CHECKING:
    from evenhand.models.hosted.batches.services import BatchService

FIRST_POLL = 1.0  # seconds; each wait is half as long again
LONGEST_POLL = 60.0
MOST_REQUESTS = 50_000
_MOST_BYTES = 100_000_000
_MOST_OPEN = 20
_TRIES = 3

Key = tuple[int, int]  # of a history and a prompt


class Request(NamedTuple):
    body: Settings
    settings: Settings


@dataclass
class CacheRecord:
    """How the requests fared that should have found their history cached. In a batch, that is not promised."""

    read: int = 0  # tokens
    written: int = 0


class Batcher:
    """It holds the cases that have no reply yet. Those that it cannot batch are left for live calls."""

    def __init__(
        self,
        service: "BatchService",
        journal: Journal,
        budget: Budget,
        rates: Rates | None,
        cache: CacheRecord,
        request: Callable[[Job, Prompt], Request],
        read_reply: Callable[[int, int, Decoding, Settings, Completion], Reply],
    ) -> None:
        self._service = service
        self._journal = journal
        self._budget = budget
        self._rates = rates
        self._cache = cache
        self._should_read_cache = False
        self._counted: dict[int, int] = {}  # for a history, the input tokens of a request that held it
        self._request = request
        self._read_reply = read_reply
        self._cases: dict[Key, tuple[Job, Prompt]] = {}
        self._failures: dict[Key, Failure] = {}  # each case's last
        self._queue: deque[Key] = deque()
        self._open = journal.records()
        self._most_requests, self._most_open = MOST_REQUESTS, _MOST_OPEN

    def add(self, jobs: Iterable[Job]) -> None:
        self._cases |= {(job.key, prompt.key): (job, prompt) for job in jobs for prompt in job.prompts}

    def decodings(self) -> set[Decoding]:
        return {prompt.decoding for _, prompt in self._cases.values()}

    def take_sample(self, decodings: set[Decoding], each: int) -> list[Job]:
        seen: Counter[Decoding] = Counter()
        keys = []
        for key, (_, prompt) in self._cases.items():
            if prompt.decoding in decodings and seen[prompt.decoding] < each:
                seen[prompt.decoding] += 1
                keys.append(key)
        return self._take(self._jobs(keys))

    def take_jobs(self, is_wanted: Callable[[Job], bool]) -> list[Job]:
        return self._take(list(filter(is_wanted, self._jobs(self._cases))))

    def _jobs(self, keys: Iterable[Key]) -> list[Job]:
        prompts: dict[int, tuple[Job, list[Prompt]]] = {}
        for key in keys:
            job, prompt = self._cases[key]
            prompts.setdefault(job.key, (job, []))[1].append(prompt)
        return [Job(job.key, job.history, asked) for job, asked in prompts.values()]

    def _take(self, jobs: list[Job]) -> list[Job]:
        for job in jobs:
            for prompt in job.prompts:
                del self._cases[job.key, prompt.key]
        return jobs

    def collect_submitted(self) -> Batches:
        """Wait for the batches of an earlier run."""
        if self._open:
            say(f"Picking up {counted(len(self._open), 'batch', 'batches')} from an earlier run.")
        yield from self._work_through([])

    def cancel_submitted(self) -> None:
        """Stop the batches of an earlier run without waiting. One that has ended is paid for and deleted."""
        for record in list(self._open):
            path = self._journal.path(record)
            ending = None if record.is_collected else self._service.ending(record, path)
            if record.is_collected:
                self._remove(record)
            elif isinstance(ending, Failure):
                self._close(record, cost=0)
            elif ending is not None:
                self._close(record, self._read(record, ending)[1])
            elif not record.is_cancelled:
                self._service.cancel(record, path)
                record.is_cancelled = True
                self._journal.save(record)
                say(
                    f"An earlier run's batch of {counted(len(record.lines), 'request')} was cancelled, since its "
                    "cases are being asked afresh. The provider bills for those that it has already answered."
                )

    def ask(self) -> Batches:
        """A batch's requests run side by side, so each long history's first goes in an earlier batch, to be cached."""
        for _ in range(_TRIES):
            jobs = self._jobs(self._batchable())
            shared = [job for job in jobs if len(job.prompts) > 2 and is_cacheable(job.history)]
            first = [(job.key, job.prompts[0].key) for job in shared]
            yield from self._work_through(first)
            # Where the first failed, the rest would all pay for writing the history.
            second = [
                (job.key, job.prompts[1].key)
                for job, key in zip(shared, first, strict=True)
                if key in self._cases
            ]
            yield from self._work_through(second)
            tried = {*first, *second}
            rest = [key for key in self._batchable() if key not in tried]
            self._should_read_cache = True
            yield from self._work_through(rest)
            self._should_read_cache = False
        failed = self._batchable()
        yield [Reply(*key, None, "error", detail=self._failures[key].message) for key in failed]
        self._take(self._jobs(failed))

    def _batchable(self) -> list[Key]:
        """A rejected request needs a live call, which can change its settings or its turns."""
        failures = self._failures
        return [key for key in self._cases if key not in failures or failures[key].kind != "rejected"]

    def _work_through(self, keys: Iterable[Key]) -> Batches:
        self._queue = deque(keys)
        wait = FIRST_POLL
        while self._queue or self._open:
            while self._queue and len(self._open) < self._most_open and self._submit():
                yield []
            due = time.monotonic() + wait
            while (left := due - time.monotonic()) > 0:
                yield []
                time.sleep(min(left, 1))
            wait = min(1.5 * wait, LONGEST_POLL)
            for record in list(self._open):
                yield from self._collect_if_ended(record)

    def _submit(self) -> bool:
        """Submit as much of the queue as fits in one batch. False if the budget must wait for an open one."""
        record, bodies = self._fill()
        if not bodies:
            return False
        self._budget.add(record.reserved)
        self._journal.save(record)
        self._open.append(record)
        if refusal := self._service.submit(record, bodies, lambda: self._journal.save(record)):
            self._close(record, cost=0)
            raise self._service.stop(refusal)
        say(f"A batch of {counted(len(bodies), 'request')} was submitted. It can take up to 24 hours.")
        return True

    def _fill(self) -> tuple[Record, list[Settings]]:
        record = Record(name=secrets.token_hex(8), created=time.time(), setups=[], lines=[])
        setups: dict[Decoding, int] = {}
        bodies: list[Settings] = []
        size = 0
        while self._queue and len(bodies) < self._most_requests and size < _MOST_BYTES:
            job, prompt = self._cases[self._queue[0]]
            body, settings = self._request(job, prompt)
            most = self._most(job, prompt, body, settings)
            reserved = self._budget.with_margin(most) if self._rates else 0
            if self._rates and not self._budget.fits(record.reserved + reserved):
                if not bodies and not self._open:
                    raise self._budget.exhausted(reserved)
                if bodies:
                    say(
                        f"The budget holds back {counted(len(self._queue), 'request')} until a batch ends, since "
                        "each is counted at its most until then. A higher `budget` makes the run quicker."
                    )
                break
            if prompt.decoding not in setups:
                setups[prompt.decoding] = len(setups)
                record.setups.append((prompt.decoding, settings))
            record.lines.append(Line(*self._queue.popleft(), setups[prompt.decoding], most))
            record.reserved += reserved
            bodies.append(body)
            size += len(json.dumps(body))
        return record, bodies

    def _most(self, job: Job, prompt: Prompt, body: Settings, settings: Settings) -> float:
        """A history that the provider has counted needs far less set aside than a token for each byte."""
        if self._rates is None:
            return 0
        if job.key not in self._counted:
            return self._rates.most(body, token_limit(settings))
        added = most_tokens([prompt.text, settings] if prompt.decoding.forced else prompt.text)
        return self._rates.most_for(self._counted[job.key] + added, token_limit(settings))

    def _collect_if_ended(self, record: Record) -> Batches:
        if record.is_collected:
            self._remove(record)
            return
        ending = self._service.ending(record, self._journal.path(record))
        if ending is None:
            return
        if isinstance(ending, Failure):
            self._close(record, cost=0)
            self._recover_from(record, ending)
            return
        replies, cost, stop = self._read(record, ending)
        self._journal.keep_replies(replies)
        self._close(record, cost)
        yield [reply for reply in replies if self._cases.pop(reply[:2], None)]
        if stop:
            raise self._service.stop(stop)

    def _recover_from(self, record: Record, failure: Failure) -> None:
        """The batch never ran."""
        keys = [line[:2] for line in record.lines if line[:2] in self._cases]
        if failure.kind == "transient":
            self._failures |= dict.fromkeys(keys, failure)
        elif failure.kind == "rate_limit" and len(record.lines) > 1:  # the provider's queue is full
            self._most_requests, self._most_open = min(self._most_requests, len(record.lines) // 2), 1
            self._queue.extendleft(reversed(keys))
        else:
            raise self._service.stop(failure)

    def _read(
        self, record: Record, results: Iterator[tuple[str, Completion | Failure]]
    ) -> tuple[list[Reply], float, Failure | None]:
        """The replies, what the batch cost, and any failure after which no other request could succeed."""
        unseen = {record.request_id(place): line for place, line in enumerate(record.lines)}
        replies, total, stop = [], 0.0, None
        for request_id, outcome in results:
            if (line := unseen.pop(request_id, None)) is None:
                continue
            total += (cost := self._cost(line, outcome)) or 0
            if outcome.usage:
                self._learn(line, outcome.usage)
            if isinstance(outcome, Completion):
                reply = self._read_reply(line.history, line.prompt, *record.setups[line.setup], outcome)
                replies.append(reply._replace(cost=cost))
            elif outcome.kind in ("too_long", "filtered"):
                replies.append(Reply(*line[:2], None, outcome.kind, detail=outcome.message, cost=cost))
            else:
                self._failures[line[:2]] = outcome
                stop = outcome if outcome.kind in ("quota", "denied") else stop
        for line in unseen.values():
            self._failures[line[:2]] = Failure("transient", "the batch's results left this request out")
            total += line.most
        return replies, total if self._rates else record.reserved, stop

    def _learn(self, line: Line, usage: Usage) -> None:
        self._counted[line.history] = usage.input
        if self._should_read_cache:
            self._cache.read += usage.cache_read
            self._cache.written += usage.cache_write

    def _cost(self, line: Line, outcome: Completion | Failure) -> float | None:
        """A batch's failed requests are not billed."""
        if self._rates is None:
            return None
        if outcome.usage:
            self._budget.learn(line.most, cost := self._rates.cost(outcome.usage))
            return cost
        return line.most if isinstance(outcome, Completion) or outcome.kind == "filtered" else 0

    def _close(self, record: Record, cost: float) -> None:
        """In this order, a kill can leave too much on the budget's count, but never too little."""
        self._budget.add(max(cost - record.reserved, 0))
        record.is_collected = True
        self._journal.save(record)
        self._budget.add(min(cost - record.reserved, 0))
        self._remove(record)

    def _remove(self, record: Record) -> None:
        self._service.delete(record)
        self._journal.remove(record)
        self._open.remove(record)
