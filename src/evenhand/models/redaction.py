"""Error text from a server or a function, made safe to store and to print."""

import os
import re

from evenhand.strings import encodable

_LONGEST = 400
_SHORTEST_SECRET = 8
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_SECRET_SHAPE = re.compile(
    r"""(?<=://)[^/\s@]+(?=@)               # a login in an address
      | (?:(?<=key=)|(?<=token=))[^&\s'"]+
      | (?<=Bearer\ )[^\s'"]{8,}
      | \b(?:sk-|gsk_|AIza)[\w*-]{8,}
      | \b[\w-]+\*{3,}[\w-]*                # a key that the server has partly masked
    """,
    re.IGNORECASE | re.VERBOSE,
)


def secrets_in_environment() -> list[str]:
    return [
        value
        for name, value in os.environ.items()
        if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET
    ]


def redact(text: str, secrets: list[str]) -> str:
    """One short line, without the given secrets or anything shaped like a key."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "[hidden]")
    line = " ".join(_SECRET_SHAPE.sub("[hidden]", text[: 4 * _LONGEST]).split())
    return encodable(line[:_LONGEST])
