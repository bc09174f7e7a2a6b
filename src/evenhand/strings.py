"""Text that is safe to show, and counts and lists as a sentence has them."""

import re
from collections.abc import Iterable
from typing import SupportsInt

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]")


def printable(text: str) -> str:
    """Without the characters that XML forbids, that terminals obey, or that reverse a sentence."""
    return _CONTROL_CHARACTERS.sub(" ", text)


def encodable(text: str) -> str:
    """With "?" for half of a surrogate pair, which JSON and PDF can spell and UTF-8 cannot."""
    return text.encode("utf-8", "replace").decode("utf-8")


def one_line(text: str) -> str:
    return printable(text).replace("\n", " ").replace("\t", " ")


def counted(count: SupportsInt, noun: str, plural: str | None = None) -> str:
    return f"{int(count):,} {noun if count == 1 else plural or noun + 's'}"


def listing(items: Iterable[str], most: int = 5) -> str:
    names = list(dict.fromkeys(items))
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
