"""One model's replies, as immutable Parquet parts. A finished part is the record of what is done."""

import hashlib
import io
import json
from collections.abc import Iterator, Sequence
from copy import copy
from pathlib import Path
from typing import get_args

import polars as pl

from evenhand.files import write_atomically, write_json
from evenhand.models.protocol import Finish, ModelCard, Reply, content_key
from evenhand.progress import say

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
    }
)


def _checksum(file: io.BufferedIOBase) -> str:
    return hashlib.file_digest(file, "sha256").hexdigest()[:16]


class Store:
    """The caller holds the run folder's lock."""

    def __init__(self, root: Path, card: ModelCard) -> None:
        self._folder = root / f"{content_key(card.identity):016x}"
        self._card = card
        self._saved_card = self._folder / "model.json"
        found = sorted(self._folder.glob("[0-9]" * 8 + "-*.parquet"))
        self._next_number = int(found[-1].name[:8]) + 1 if found else 0
        self._parts = [part for part in found if self._is_sound(part)]
        self._recall_card()

    @staticmethod
    def _is_sound(part: Path) -> bool:
        with part.open("rb") as file:
            if part.stem.endswith(_checksum(file)):
                return True
        part.replace(part.with_suffix(".damaged"))
        say(f"{part} is damaged. It was set aside, and its replies will be asked for again.")
        return False

    def _recall_card(self) -> None:
        """A finished run calls no model, yet its manifest still says what the model honoured."""
        try:
            saved = json.loads(self._saved_card.read_bytes())
        except (FileNotFoundError, ValueError):
            return
        self._card.asked = {**saved["asked"], **self._card.asked}
        self._card.honoured.update(saved["honoured"])
        self._card.notes[:] = dict.fromkeys([*self._card.notes, *saved["notes"]])

    def is_empty(self) -> bool:
        return not self._parts

    def add(self, replies: Sequence[Reply]) -> None:
        if not replies:
            return
        content = io.BytesIO()
        pl.DataFrame(list(zip(*replies, strict=True)), schema=SCHEMA, orient="col").write_parquet(content)
        part = self._folder / f"{self._next_number:08d}-{_checksum(content)}.parquet"
        # Copies, since the model may add to its card from another thread.
        write_json(self._saved_card, {name: copy(value) for name, value in vars(self._card).items()})
        write_atomically(part, content.getvalue())
        self._parts.append(part)
        self._next_number += 1

    def scan(self) -> pl.LazyFrame:
        """Every reply, oldest first."""
        return pl.scan_parquet(self._parts, glob=False) if self._parts else pl.LazyFrame(schema=SCHEMA)

    def states(self) -> Iterator[tuple[int, bytes]]:
        """Each history's key and hidden states. They are large, so only one part is in memory at a time."""
        for part in self._parts:
            yield from (
                pl.read_parquet(part, columns=["history", "states"], glob=False).drop_nulls().iter_rows()
            )

    def spent(self) -> float:
        return self.scan().select(pl.col("cost").sum()).collect().item()
