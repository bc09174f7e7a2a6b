"""One model's replies, as immutable Parquet parts. A finished part is the record of what is done."""

import hashlib
import io
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from itertools import groupby
from pathlib import Path
from typing import Any, get_args

import numpy as np
import polars as pl

from evenhand.files import timestamp, write_atomically, write_json
from evenhand.models.protocol import Finish, ModelCard, Reply, content_key
from evenhand.progress import say

PARTS = "[0-9]" * 8 + "-*.parquet"
BATCHES = "batches"  # the folder of a store's journal
SCHEMA = pl.Schema(
    {
        "history": pl.UInt64(),
        "prompt": pl.UInt64(),
        "text": pl.String(),
        "finish": pl.Enum(get_args(Finish)),
        "p_yes": pl.Float64(),
        "p_allowed": pl.Float64(),
        "detail": pl.String(),
        "cost": pl.Float64(),
        "states": pl.Binary(),
        "probabilities": pl.List(pl.Float64()),
        "stopped_early": pl.Boolean(),
    }
)


def _checksum(file: io.BufferedIOBase) -> str:
    return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def store_name(identity: Mapping[str, Any]) -> str:
    return f"{content_key(identity):016x}"


def _saved_card(folder: Path) -> dict[str, Any]:
    try:
        return json.loads((folder / "model.json").read_bytes())
    except (FileNotFoundError, ValueError):
        return {}


def saved_identity(folder: Path) -> dict[str, Any]:
    return _saved_card(folder).get("identity", {})


def _is_sound(part: Path) -> bool:
    with part.open("rb") as file:
        return part.stem.endswith(_checksum(file))


def stored_cost(root: Path) -> float:
    """What the replies in all of a folder's stores cost."""
    parts = filter(_is_sound, root.glob(f"*/{PARTS}"))
    return sum(float(pl.read_parquet(part, columns=["cost"], glob=False)["cost"].sum()) for part in parts)


def _scan(parts: list[Path]) -> pl.LazyFrame:
    return pl.scan_parquet(parts, glob=False, schema=SCHEMA, missing_columns="insert")


def _count_replies(parts: list[Path]) -> int:
    return pl.scan_parquet(parts, glob=False).select(pl.len()).collect().item()


class Store:
    """The caller holds the run folder's lock."""

    def __init__(self, root: Path, card: ModelCard, name: str | None = None, read_only: bool = False) -> None:
        self.folder = root / (name or store_name(card.identity))
        self._card = card
        found = sorted(self.folder.glob(PARTS))
        self._next_number = int(found[-1].name[:8]) + 1 if found else 0
        self._parts = list(filter(_is_sound if read_only else self._keep_if_sound, found))
        saved = _saved_card(self.folder)
        self._recall_card(saved)
        # Each run's date, by the number of its first part. Format 1 has none.
        self._dates = {run: date for run, date in saved.get("dates", []) if run < self._next_number}
        self._earlier_runs: list[tuple[str | None, slice]] = []  # each one's date, and its rows in `scan()`
        self._height = 0
        for date, parts in groupby(self._parts, self._date_of):
            self._count_earlier(date, _count_replies(list(parts)))
        self._dates[self._next_number] = self._opened_at = timestamp()
        self.earlier_replies = self._height
        self.new_replies = 0
        self._is_used = np.zeros(0, dtype=bool)

    @staticmethod
    def _keep_if_sound(part: Path) -> bool:
        if _is_sound(part):
            return True
        part.replace(part.with_suffix(".damaged"))
        say(f"{part} is damaged. It was set aside, and its replies will be asked for again.")
        return False

    def _count_earlier(self, date: str | None, count: int) -> None:
        self._earlier_runs.append((date, slice(self._height, self._height + count)))
        self._height += count

    def _date_of(self, part: Path) -> str | None:
        begun = [first for first in self._dates if first <= int(part.name[:8])]
        return self._dates[max(begun)] if begun else None

    def _recall_card(self, saved: dict[str, Any]) -> None:
        """A finished run calls no model, yet its manifest still says what the model honoured."""
        if saved:
            self._card.asked = {**saved["asked"], **self._card.asked}
            self._card.honoured.update(saved["honoured"])
            self._card.notes[:] = dict.fromkeys([*self._card.notes, *saved["notes"]])

    def mark_used(self, rows: np.ndarray) -> None:
        """`rows` are positions in `scan()`."""
        self._is_used = np.pad(self._is_used, (0, self._height - len(self._is_used)))
        self._is_used[rows] = True

    def reused(self) -> Counter[str | None]:
        """How many replies of earlier runs were used, by the date of their run."""
        counts: Counter[str | None] = Counter()
        for date, rows in self._earlier_runs:
            counts[date] += int(self._is_used[rows].sum())
        return +counts

    def is_empty(self) -> bool:
        return not self._parts

    def add(self, replies: Sequence[Reply]) -> None:
        if not replies:
            return
        # Four times as fast as `zip(*replies)`, which makes an iterator for each reply.
        columns = [[reply[at] for reply in replies] for at in range(len(SCHEMA))]
        self._write_part(pl.DataFrame(columns, schema=SCHEMA, orient="col"))
        self.new_replies += len(replies)
        self._height += len(replies)

    def copy_from(self, other: "Store", rows: np.ndarray) -> None:
        """`rows` are sorted positions in `other.scan()`. They keep their dates, and count as reused."""
        start = 0
        for part in other._parts:  # one at a time, since hidden states are large
            end = start + _count_replies([part])
            if len(chosen := rows[np.searchsorted(rows, start) : np.searchsorted(rows, end)]):
                self._card.honoured.update(other._card.honoured | self._card.honoured)
                self._card.notes[:] = dict.fromkeys([*self._card.notes, *other._card.notes])
                self._dates[self._next_number] = date = other._date_of(part)
                self._write_part(_scan([part]).collect()[chosen - start])
                self._dates[self._next_number] = self._opened_at
                self._count_earlier(date, len(chosen))
            start = end

    def _write_part(self, replies: pl.DataFrame) -> None:
        content = io.BytesIO()
        replies.write_parquet(content)
        part = self.folder / f"{self._next_number:08d}-{_checksum(content)}.parquet"
        # Copies, since the model may add to its card from another thread.
        card = {name: copy(value) for name, value in vars(self._card).items()}
        write_json(self.folder / "model.json", {**card, "dates": list(self._dates.items())})
        write_atomically(part, content.getvalue())
        self._parts.append(part)
        self._next_number += 1

    def add_lacking(self, replies: Sequence[Reply]) -> None:
        histories = pl.Series([reply.history for reply in replies], dtype=pl.UInt64)
        stored = self.scan().filter(pl.col("history").is_in(histories.implode()))
        known = set(stored.select("history", "prompt", "finish").collect().iter_rows())
        self.add([reply for reply in replies if (reply.history, reply.prompt, reply.finish) not in known])

    def scan(self) -> pl.LazyFrame:
        """Every reply, oldest first."""
        return _scan(self._parts) if self._parts else pl.LazyFrame(schema=SCHEMA)

    def read(self, rows: pl.Series, columns: Sequence[str]) -> pl.DataFrame:
        """`rows` are positions in `scan()`. To save memory, one column is read at a time, and a blank one is not."""
        counts = self.scan().select(pl.col(columns).count()).collect(engine="streaming")
        return pl.DataFrame(
            self.scan().select(name).collect().to_series().gather(rows)
            if counts[name].item()
            else pl.Series(name, dtype=SCHEMA[name]).clear(len(rows))
            for name in columns
        )

    def states(self) -> Iterator[tuple[int, bytes]]:
        """Each history's key and hidden states. They are large, so only one part is in memory at a time."""
        for part in self._parts:
            yield from (
                pl.read_parquet(part, columns=["history", "states"], glob=False).drop_nulls().iter_rows()
            )
