"""Ask a model for the replies that its store lacks, and save them as they come."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import polars as pl

from evenhand.collect.cases import Cases
from evenhand.collect.store import Store
from evenhand.errors import RunStopped
from evenhand.models.protocol import Job, Model, Reply, content_key
from evenhand.progress import progress

SAVE_EVERY_SECONDS = 2
SAVE_EVERY_REPLIES = 100_000
# A model takes up a whole job at once, so a budget can only be kept between small ones.
PROMPTS_PER_BUDGETED_JOB = 4


@dataclass
class Budget:
    limit: float
    spent: float


class Ledger:
    """Which cases have a stored reply. Cases with the same content share one."""

    def __init__(self, cases: Cases, store: Store) -> None:
        self._store = store
        history_keys = [content_key(history) for history in cases.histories]
        prompt_keys = [prompt.key for prompt in cases.prompts]
        self._histories = dict(zip(history_keys, cases.histories, strict=True))
        self._prompts = dict(zip(prompt_keys, cases.prompts, strict=True))
        keys = pl.DataFrame(
            {
                "history": pl.Series(history_keys, dtype=pl.UInt64).gather(cases.pairs["history"]),
                "prompt": pl.Series(prompt_keys, dtype=pl.UInt64).gather(cases.pairs["prompt"]),
            }
        )
        self._wanted = keys.select(self._cell()).to_series()

    def _cell(self) -> pl.Expr:
        """A pair of keys as its place in the grid of distinct histories and prompts; null outside it."""

        def place(column: str, known: dict) -> pl.Expr:
            keys, places = pl.Series(list(known), dtype=pl.UInt64), pl.int_range(len(known), eager=True)
            return pl.col(column).replace_strict(keys, places, default=None)

        return (
            place("history", self._histories) * len(self._prompts) + place("prompt", self._prompts)
        ).alias("cell")

    def _stored(self, *columns: str) -> pl.LazyFrame:
        return self._store.scan().select(self._cell(), *columns).drop_nulls("cell")

    def pending(self) -> np.ndarray:
        """A histories x prompts mask of what has no reply, or only a failed one."""
        lacking = np.zeros(len(self._histories) * len(self._prompts), dtype=bool)
        lacking[self._wanted.to_numpy()] = True
        done = self._stored("finish").filter(pl.col("finish") != "error").select("cell").collect()
        lacking[done.to_series().to_numpy()] = False
        return lacking.reshape(len(self._histories), len(self._prompts))

    def jobs(self, pending: np.ndarray, most_prompts: int | None = None) -> Iterator[Job]:
        prompts = list(self._prompts.values())
        size = most_prompts or len(prompts)
        for (key, history), lacking in zip(self._histories.items(), pending, strict=True):
            asked = [prompts[place] for place in np.flatnonzero(lacking).tolist()]
            for start in range(0, len(asked), size):
                yield Job(key, history, asked[start : start + size])

    def replies(self) -> pl.DataFrame:
        """A row per case. Only failed cases are asked again, so the newest reply is the one to keep."""
        stored = self._stored("text", "finish", "p_yes", "p_allowed", "detail").collect()
        newest = np.full(len(self._histories) * len(self._prompts), -1, dtype=np.int32)
        np.maximum.at(newest, stored["cell"].to_numpy(), np.arange(stored.height, dtype=np.int32))
        rows = newest[self._wanted.to_numpy()]
        if (rows < 0).any():
            raise RunStopped(
                f"The model left {(rows < 0).sum():,} cases without a reply. Run again to resume."
            )
        return stored.drop("cell")[rows]


def collect(
    cases: Cases, store: Store, start_model: Callable[[], Model], title: str, budget: Budget | None = None
) -> pl.DataFrame:
    """`cases.pairs` with each case's reply. The model is started only if something is lacking."""
    ledger = Ledger(cases, store)
    pending = ledger.pending()
    if total := int(pending.sum()):
        if budget is None:
            _save_replies(start_model(), ledger.jobs(pending), store, title, total)
        else:
            jobs = (
                job for job in ledger.jobs(pending, PROMPTS_PER_BUDGETED_JOB) if budget.spent < budget.limit
            )
            if _save_replies(start_model(), jobs, store, title, total, budget) < total:
                raise RunStopped(
                    f"The run has spent {budget.spent:,.4g} of its budget of {budget.limit:,.4g}. "
                    "Every reply is kept. Raise `budget` in the study and run again to resume."
                )
    return cases.pairs.hstack(ledger.replies())


def _save_replies(
    model: Model, jobs: Iterator[Job], store: Store, title: str, total: int, budget: Budget | None = None
) -> int:
    received = 0
    with (
        closing(_Saver(store)) as saver,
        progress(title, total) as advance,
        closing(model.answer(jobs)) as batches,
    ):
        for replies in batches:
            saver.add(replies)
            received += len(replies)
            advance(len(replies))
            if budget:
                budget.spent += sum(reply.cost or 0 for reply in replies)
    return received


class _Saver:
    """Writes every few seconds, on a thread of its own, so that the model never waits for the disk."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._thread = ThreadPoolExecutor(1)
        self._unsaved: list[Reply] = []
        self._start_saving()

    def add(self, replies: list[Reply]) -> None:
        self._unsaved += replies
        if time.monotonic() - self._saved_at > SAVE_EVERY_SECONDS or len(self._unsaved) > SAVE_EVERY_REPLIES:
            self._saving.result()  # a full disk stops the run here
            self._start_saving()

    def close(self) -> None:
        earlier = self._saving
        self._start_saving()
        self._thread.shutdown()
        earlier.result()
        self._saving.result()

    def _start_saving(self) -> None:
        self._saving, self._unsaved = self._thread.submit(self._store.add, self._unsaved), []
        self._saved_at = time.monotonic()
