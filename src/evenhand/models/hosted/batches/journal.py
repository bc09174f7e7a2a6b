"""What is on disk about batches, so that a run killed at any moment loses none and pays for none twice.

A record is written before its batch is submitted. Replies are written here before the provider's copy is
deleted, and stay until the store has them.
"""

import json
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from evenhand.errors import EvenhandError
from evenhand.files import write_atomically
from evenhand.models.protocol import Decoding, Reply


class Line(NamedTuple):
    """One request of a batch."""

    history: int
    prompt: int
    setup: int  # a position in `Record.setups`
    most: float  # that it can cost


class Record(BaseModel):
    name: str  # ours, which starts the id of each request
    created: float  # seconds since 1970
    setups: list[tuple[Decoding, dict[str, Any]]]  # each decoding, and the settings sent for it
    lines: list[Line]
    reserved: float = 0
    upload: str | None = None  # the provider's id for the file of requests
    id: str | None = None  # the provider's, which is unknown if its answer to the submission was lost
    is_collected: bool = False
    is_cancelled: bool = False

    def request_id(self, place: int) -> str:
        return f"{self.name}-{place}"


class Journal:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path(self, record: Record) -> Path:
        return self._folder / f"{record.name}.batch.json"

    def records(self) -> list[Record]:
        records = []
        for path in self._folder.glob("*.batch.json"):
            try:
                records.append(Record.model_validate(json.loads(path.read_bytes())))
            except ValueError:
                raise _damaged(path) from None
        return sorted(records, key=lambda record: record.created)

    def save(self, record: Record) -> None:
        write_atomically(self.path(record), record.model_dump_json().encode())

    def remove(self, record: Record) -> None:
        self.path(record).unlink()

    def keep_replies(self, replies: list[Reply]) -> None:
        if answered := [reply for reply in replies if reply.finish != "error"]:
            write_atomically(
                self._folder / f"{secrets.token_hex(8)}.replies.json", json.dumps(answered).encode()
            )

    def hand_over_replies(self, store: Callable[[list[Reply]], None]) -> None:
        for path in sorted(self._folder.glob("*.replies.json")):
            try:
                replies = [Reply(*fields) for fields in json.loads(path.read_bytes())]
            except (ValueError, TypeError):
                raise _damaged(path) from None
            store(replies)
            path.unlink()


def _damaged(path: Path) -> EvenhandError:
    return EvenhandError(f"{path} is damaged. Restore it, or remove it to pay for that batch's cases again.")
