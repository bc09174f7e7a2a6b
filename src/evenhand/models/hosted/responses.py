"""What a server sent back: a completion, or a failure of a kind that says what to do next."""

import json
import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from evenhand.models.hosted.probabilities import Step
from evenhand.models.prices import Usage
from evenhand.models.protocol import Finish
from evenhand.models.thoughts import without_thoughts

Kind = Literal[
    "transient", "timeout", "overloaded", "rate_limit", "unreachable",  # worth another try
    "too_long", "filtered", "rejected", "unreadable",  # the fault of this case
    "quota", "denied", "not_found", "moved",  # no other call can succeed either
]  # fmt: skip

# Gemini's per-minute limit speaks of quota and billing too, so those words alone prove nothing.
_QUOTA = re.compile(
    r"insufficient_quota|credit_balance|credit balance is too low|billing_(hard_limit|not_active)|spend(ing)?[_ ]limit"
    r"|reached your specified .*usage limits",
    re.IGNORECASE,
)
_DAILY = re.compile(r"per.?(day|month)|daily|monthly", re.IGNORECASE)
FILTERED = re.compile(
    r"content[_ ](filter|policy|management)|invalid_prompt|prohibited_content|was flagged", re.IGNORECASE
)
_TOO_LONG = re.compile(
    r"context[_ ](length|size|window)|(prompt|input) is too long|maximum model length|input token count"
    r"|reduce the length|tokens \+ .max_new_tokens",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"api.key (is )?(not valid|invalid|expired)|(invalid|valid).api.key", re.IGNORECASE)
TEMPLATE_REFUSES = re.compile(
    r"(must|should) alternate|alternating|(successive|consecutive) (user|assistant)"
    r"|first message must|(start|begin) with a user|system (role|message).{0,30}(not supported|must)",
    re.IGNORECASE,
)
_LONGEST_ERROR = 100_000  # bytes
_MOST_TOKENS = 1e9


@dataclass(frozen=True)
class Completion:
    text: str | None  # as it was sent, with any thoughts
    finish: Finish
    usage: Usage | None = None
    model: str | None = None
    host: str | None = None  # that a router chose
    thought: bool | None = None  # whether the model reasoned first, if the server shows it
    steps: Sequence[Step] = ()  # the tokens after any thoughts

    @property
    def has_answer(self) -> bool:
        answer = without_thoughts(self.text or "") or ""
        return self.finish in ("stop", "length") and bool(answer.strip())

    @property
    def has_probabilities(self) -> bool:
        return bool(self.steps and self.steps[0].alternatives)

    def reached(self, token_limit: int) -> bool:
        """Servers differ in whether they count the token that ends a reply."""
        return self.usage is not None and token_limit <= self.usage.output <= token_limit + 2


@dataclass(frozen=True)
class Failure:
    kind: Kind
    message: str  # as the server wrote it, so it may hold a key
    wait: float = 0  # seconds that the server asked for
    blamed: str | None = None  # the request's field
    usage: Usage | None = None

    @property
    def may_be_billed(self) -> bool:
        """The model may have done the work. Every other kind is a call that was turned away."""
        return self.kind in ("transient", "timeout", "filtered", "unreadable")


Reader = Callable[[Any], Completion | Failure]
"""From the JSON of a successful response. It may raise on a shape that it does not expect."""


def read_response(
    status: int, headers: Mapping[str, str], content: bytes, read: Reader
) -> Completion | Failure:
    try:
        body = json.loads(content)
    except (ValueError, RecursionError):
        body = None
    first = body[0] if isinstance(body, list) and body else body  # Gemini's errors come in a list
    fields = first if isinstance(first, dict) else {}
    try:
        if status >= 300 or fields.get("error"):
            return _failure(status, headers, fields, content[:_LONGEST_ERROR].decode("utf-8", "replace"))
        return read(body)
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError):
        return Failure("transient", f"status {status}, but the body is not a reply")


def _failure(status: int, headers: Mapping[str, str], body: dict[str, Any], text: str) -> Failure:
    error = body.get("error") or body
    if not isinstance(error, dict):
        error = {"message": error}
    if status < 300 and str(error.get("code")).isdecimal():
        status = int(error["code"])
    blamed = error.get("param")
    return Failure(
        _kind(status, text),
        f"status {status}: {error.get('message') or error.get('detail') or text}",
        max(0, _wait(headers, text)),  # in this order, NaN gives 0
        blamed if isinstance(blamed, str) else None,
    )


def _kind(status: int, text: str) -> Kind:
    if 300 <= status < 400:
        return "moved"
    if status == 413 or (status == 429 and "request too large" in text.lower()):
        return "too_long"  # larger than a whole minute's tokens, so no wait helps
    if status == 402 or _QUOTA.search(text) or (status == 429 and _DAILY.search(text)):
        return "quota"
    if status == 429:
        return "rate_limit"
    if TEMPLATE_REFUSES.search(text):
        return "rejected"
    # Before the words are read: a busy llama.cpp speaks of its context size with status 500.
    if status >= 500 or status in (408, 409):
        return "overloaded" if status in (503, 529) or _TOO_LONG.search(text) else "transient"
    if FILTERED.search(text):
        return "filtered"
    if _TOO_LONG.search(text):
        return "too_long"
    if status == 403 and "logprobs" in text:
        return "rejected"
    if status in (401, 403) or _BAD_KEY.search(text):
        return "denied"
    if status in (404, 405):
        return "not_found"
    return "transient" if status < 300 else "rejected"


def _wait(headers: Mapping[str, str], text: str) -> float:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    in_body = re.search(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"', text)
    return float(in_body[1]) if in_body else 0


def checked_usage(usage: Usage) -> Usage:
    if not all(0 <= count <= _MOST_TOKENS for count in vars(usage).values()):
        raise ValueError("no call has so many tokens, or so few")
    return usage
