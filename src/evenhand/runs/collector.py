"""Ask a model for the replies that its store lacks, and save them as they come."""

import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import NamedTuple

import numpy as np
import polars as pl

from evenhand.errors import RunStopped
from evenhand.models.dispatch import Batches
from evenhand.models.protocol import Job, Model, Prompt, Reply
from evenhand.progress import progress, say
from evenhand.runs.cases import Cases
from evenhand.runs.copies import KeyedCases, keyed
from evenhand.runs.store import Store

FIRST_REPLIES = 8
SAVE_EVERY_SECONDS = 2
SAVE_EVERY_REPLIES = 100_000


class EarlierStore(NamedTuple):
    """A model's replies under its earlier identity, and which of a job's prompts they still stand for."""

    store: Store
    still_holds: Callable[[Job], list[bool]]


class Ledger:
    """Which cases have a stored reply."""

    def __init__(self, cases: KeyedCases, store: Store, may_stop_early: bool) -> None:
        self._store, self._may_stop_early = store, may_stop_early
        self._histories, self._prompts, self._wanted = cases.histories, cases.prompts, cases.cells
        earlier = {prompt.earlier_key: at for at, prompt in enumerate(self._prompts.values())}
        self._earlier = {
            key: at for key, at in earlier.items() if key is not None and key not in self._prompts
        }

    def _cell(self) -> pl.Expr:
        """A pair of keys as its place in the grid of distinct histories and prompts; null outside it."""

        def place(column: str, known: dict, more: dict[int, int]) -> pl.Expr:
            keys = pl.Series([*known, *more], dtype=pl.UInt64)
            return pl.col(column).replace_strict(
                keys, pl.Series([*range(len(known)), *more.values()]), default=None
            )

        cell = place("history", self._histories, {}) * len(self._prompts) + place(
            "prompt", self._prompts, self._earlier
        )
        return cell.alias("cell")

    def _usable(self, scan: pl.LazyFrame) -> pl.LazyFrame:
        """Without the replies that were cut short for another reader, or under a lower limit, before their answer."""
        is_cut = (pl.col("finish") == "length") & pl.col("prompt").is_in(
            pl.Series(list(self._earlier), dtype=pl.UInt64).implode()
        )
        may_be_early = pl.col("stopped_early").fill_null(
            pl.lit(self._may_stop_early) & (pl.col("finish") == "stop")
        )
        scan = scan.with_columns(column=pl.col("cell") % len(self._prompts))
        keys = ["column", "text", "finish", "stopped_early"]
        doubtful = scan.filter(is_cut | may_be_early).select(keys).unique().collect(engine="streaming")
        prompts = list(self._prompts.values())

        def is_usable(column: int, text: str | None, finish: str, stopped_early: bool | None) -> bool:
            prompt = prompts[column]
            if stopped_early:
                return prompt.is_settled is not None and prompt.is_settled(text or "")
            return prompt.holds_answer is None or prompt.holds_answer(text or "", finish == "stop")

        useless = doubtful.filter(
            ~pl.Series([is_usable(*row) for row in doubtful.iter_rows()], dtype=pl.Boolean)
        )
        if useless.is_empty():
            return scan
        # The same text may have been received again under the present limit.
        marked = scan.join(
            useless.lazy().with_columns(useless=True),
            on=keys,
            how="left",
            nulls_equal=True,
            maintain_order="left",
        )
        return marked.filter(~((is_cut | may_be_early) & pl.col("useless").is_not_null()))

    def _newest(self, *columns: str) -> tuple[pl.DataFrame, np.ndarray]:
        """The stored replies in the grid, and the position among them of each case's newest, or -1."""
        scan = self._store.scan().with_row_index("row").with_columns(self._cell()).drop_nulls("cell")
        stored = self._usable(scan).select("cell", "row", *columns).collect()
        newest = np.full(len(self._histories) * len(self._prompts), -1, dtype=np.int32)
        np.maximum.at(newest, stored["cell"].to_numpy(), np.arange(stored.height, dtype=np.int32))
        return stored.drop("cell"), newest[self._wanted]

    def pending(self, context_may_grow: bool) -> np.ndarray:
        """A histories x prompts mask of what has no reply, or only one that is worth asking for again."""
        stored, newest = self._newest("finish")
        is_failed = stored["finish"] == "error"
        if context_may_grow:
            is_failed |= (stored["finish"] == "too_long") & (stored["row"] < self._store.earlier_replies)
        lacking = np.zeros(len(self._histories) * len(self._prompts), dtype=bool)
        lacking[self._wanted] = np.append(is_failed.to_numpy(), True)[newest]  # -1 takes the appended value
        return lacking.reshape(len(self._histories), len(self._prompts))

    def jobs(self, pending: np.ndarray) -> Iterator[Job]:
        prompts = list(self._prompts.values())
        for (key, history), lacking in zip(self._histories.items(), pending, strict=True):
            if asked := [prompts[place] for place in np.flatnonzero(lacking).tolist()]:
                yield Job(key, history, asked)

    def rows(self, chosen: np.ndarray) -> np.ndarray:
        """The sorted positions in the store of the replies to a histories x prompts mask of answered cases."""
        stored, newest = self._newest()
        return np.unique(stored["row"].to_numpy()[newest[chosen.ravel()[self._wanted]]])

    def replies(self) -> pl.DataFrame:
        """A row per case. Only failed cases are asked again, so the newest reply is the one to keep."""
        stored, newest = self._newest()
        if (newest < 0).any():
            raise RunStopped(
                f"The model left {(newest < 0).sum():,} cases without a reply. Run again to resume."
            )
        rows = stored["row"].gather(newest)
        self._store.mark_used(rows.to_numpy())
        return self._store.read(rows, ["text", "finish", "p_yes", "p_allowed", "probabilities", "detail"])


def collect(
    cases: Cases,
    store: Store,
    start_model: Callable[[], Model],
    title: str,
    *,
    is_deterministic: bool = False,
    context_may_grow: bool = False,
    earlier: EarlierStore | None = None,
) -> pl.DataFrame:
    """`cases.pairs` with each case's reply. The model is started only if something is lacking.

    `context_may_grow` asks again what an earlier run found too long.
    """
    keyed_cases = keyed(cases, is_deterministic)
    ledger = Ledger(keyed_cases, store, may_stop_early=is_deterministic)
    pending = ledger.pending(context_may_grow)
    if earlier and pending.any():
        earlier_ledger = Ledger(keyed_cases, earlier.store, may_stop_early=is_deterministic)
        store.copy_from(earlier.store, _rows_that_hold(earlier_ledger, pending, earlier.still_holds))
        pending = ledger.pending(context_may_grow)
    if total := int(pending.sum()):
        # A server is paid, so a study whose first replies cannot be read is stopped once.
        watched = {each.key: each for each in cases.prompts} if context_may_grow and store.is_empty() else {}
        with closing(start_model().answer(ledger.jobs(pending))) as batches:
            _save_replies(_stop_if_unread(batches, watched), store, title, total)
    return cases.pairs.hstack(ledger.replies())


def _rows_that_hold(
    ledger: Ledger, wanted: np.ndarray, still_holds: Callable[[Job], list[bool]]
) -> np.ndarray:
    answered = wanted & ~ledger.pending(context_may_grow=False)
    holds = np.zeros_like(answered)
    if total := int(answered.sum()):
        with progress("Checking the tokens of stored replies", total) as advance:
            for row, job in zip(np.flatnonzero(answered.any(axis=1)), ledger.jobs(answered), strict=True):
                holds[row, answered[row]] = still_holds(job)
                advance(len(job.prompts))
    if changed := total - int(holds.sum()):
        say(
            f"Asking again for {changed:,} of {total:,} stored replies, since their text now has other tokens."
        )
    return ledger.rows(holds)


def _stop_if_unread(batches: Batches, prompts: Mapping[int, Prompt]) -> Iterator[list[Reply]]:
    unread = 0
    for replies in batches:
        yield replies
        for reply in replies if prompts else ():
            holds_answer = prompts[reply.prompt].holds_answer
            if holds_answer and reply.text and reply.finish in ("stop", "length"):
                if holds_answer(reply.text, reply.finish == "stop"):
                    prompts = {}
                    break
                unread += 1
        if prompts and unread >= FIRST_REPLIES:
            stop = RunStopped(
                f"None of the first {unread} replies could be read as an answer. Raise `max_tokens`, reword the "
                "questions, add a `system_prompt` or set `answers: forced`. To go on as things are, run again."
            )
            yield batches.throw(stop)  # hands over the replies that came meanwhile
            raise stop


def _save_replies(batches: Iterator[list[Reply]], store: Store, title: str, total: int) -> None:
    with closing(_Saver(store)) as saver, progress(title, total) as advance:
        for replies in batches:
            saver.add(replies)
            advance(len(replies))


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
