"""The reply in a product's own JSON, and what the fields around it say of how the call went."""

import json
import re
from collections.abc import Iterator
from typing import Any

import jmespath

from evenhand.models.hosted.responses import Completion, Failure
from evenhand.models.protocol import Finish
from evenhand.strings import encodable

_FAILED = ("error", "fail", "failed", "failure", "timeout", "unavailable")
_NO_ERROR = ("none", "null", "false", "0", "ok", "success")
_FINISHES: dict[str, Finish] = {
    "length": "length",
    "max_tokens": "length",
    "content_filter": "filtered",
    "refusal": "refused",
}


def read_reply(path: str, body: Any) -> Completion | Failure:
    """`path` is a JMESPath. Many products send a failure with status 200, and a default answer in its place."""
    if body is None:
        return Failure("transient", "the response is not JSON")
    found = jmespath.search(path, body)
    if found is None or found in ([], {}):
        names = f"the fields {', '.join(body) or '(none)'}" if isinstance(body, dict) else "no fields"
        return Failure("unreadable", f"nothing at `reply: {path}` in a response with {names}")
    finish: Finish = "stop"
    for name, value in _fields_around(found, body, path):
        folded = name.replace("_", "").lower()
        if _reports_failure(folded, value):
            return Failure("transient", f"the response says {name}: {json.dumps(value, ensure_ascii=False)}")
        if folded in ("finishreason", "stopreason"):
            finish = _FINISHES.get(str(value).lower(), finish)
        elif folded == "truncated" and value is True:
            finish = "length"
    if isinstance(found, list) and all(isinstance(each, str) for each in found):
        found = "\n\n".join(found)  # a bot may answer in several messages
    text = found if isinstance(found, str) else json.dumps(found, ensure_ascii=False)
    return Completion(encodable(text), finish)


def _fields_around(reply: Any, value: Any, path: str) -> Iterator[tuple[str, Any]]:
    """The other fields of each object that `path` leads through.

    The reply's own are left out, since a screener's decision may well be `status: failed`.
    """
    if value is reply:
        return
    if isinstance(value, list):
        for each in value:
            yield from _fields_around(reply, each, path)
    elif isinstance(value, dict):
        for name, each in value.items():
            if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", path):
                yield from _fields_around(reply, each, path)
            else:
                yield name, each


def _reports_failure(name: str, value: Any) -> bool:
    if name in ("error", "errors", "errormessage", "iserror", "exception"):
        return bool(value) and str(value).lower() not in _NO_ERROR
    if name in ("success", "ok"):
        return value is False
    if name in ("status", "statuscode", "code"):
        return str(value).lower() in _FAILED or (str(value).isdecimal() and 400 <= int(value) < 600)
    return False
