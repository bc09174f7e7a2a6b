"""Anthropic's own API."""

import json
import re
from contextlib import suppress
from itertools import groupby
from typing import Any

from evenhand.models.hosted.requests import CACHE_MARKS, Settings
from evenhand.models.hosted.responses import Completion, Failure, checked_usage
from evenhand.models.prices import Usage
from evenhand.models.protocol import Finish, History
from evenhand.strings import encodable

Block = dict[str, Any]

_FINISHES: dict[str, Finish] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "refusal": "refused",
    "model_context_window_exceeded": "too_long",
}


def root(address: str) -> str:
    return address.removesuffix("/v1")


def url(address: str) -> str:
    return f"{root(address)}/v1/messages"


def headers(key: str) -> dict[str, str]:
    return {"anthropic-version": "2023-06-01", **({"x-api-key": key} if key else {})}


def request_body(model: str, messages: History, settings: Settings) -> Settings:
    """System turns are a field of their own here, and so they all go first."""
    system = [block for turn in messages if turn["role"] == "system" for block in _blocks(turn)]
    spoken = [
        ("assistant" if turn["role"] == "assistant" else "user", block)
        for turn in messages
        if turn["role"] != "system"
        for block in _blocks(turn)
    ]
    if CACHE_MARKS in settings and (history := [*system, *(block for _, block in spoken[:-1])]):
        history[-1]["cache_control"] = {"type": "ephemeral", "ttl": settings[CACHE_MARKS]}
    turns = [
        {"role": role, "content": [block for _, block in blocks]}
        for role, blocks in groupby(spoken, key=lambda each: each[0])
    ]
    fields = {name: value for name, value in settings.items() if name != CACHE_MARKS}
    return {"model": model, **({"system": system} if system else {}), "messages": turns, **fields}


def _blocks(turn: dict[str, Any]) -> list[Block]:
    text = turn["content"]
    if turn["role"] == "tool":
        return [{"type": "tool_result", "tool_use_id": _tool_id(turn["tool_call_id"]), "content": text}]
    said = [{"type": "text", "text": text}] if text.strip() else []  # a blank block is rejected
    return [*said, *map(_tool_use, turn.get("tool_calls") or ())]


def _tool_use(call: dict[str, Any]) -> Block:
    arguments: Any = call["function"].get("arguments") or {}
    with suppress(ValueError, TypeError, RecursionError):
        arguments = json.loads(arguments)
    return {
        "type": "tool_use",
        "id": _tool_id(call["id"]),
        "name": call["function"]["name"],
        "input": arguments if isinstance(arguments, dict) else {"arguments": arguments},
    }


def _tool_id(logged: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", logged)


def read(body: Any) -> Completion | Failure:
    blocks, reason, counts = body["content"], body["stop_reason"], body.get("usage") or {}
    usage = None
    if "input_tokens" in counts:
        plain, written, cache_read, cache_write = (
            int(counts.get(f"{name}_tokens") or 0)
            for name in ("input", "output", "cache_read_input", "cache_creation_input")
        )
        usage = checked_usage(Usage(plain + cache_read + cache_write, written, cache_read, cache_write))
    if reason not in _FINISHES:
        return Failure("transient", f"the reply broke off (stop reason {reason})", usage=usage)
    text = "".join(block["text"] for block in blocks if block["type"] == "text")
    thinking_tokens = (counts.get("output_tokens_details") or {}).get("thinking_tokens")
    return Completion(
        None if _FINISHES[reason] == "too_long" else encodable(text),
        _FINISHES[reason],
        usage,
        model=str(body["model"]) if body.get("model") else None,
        thought=bool(thinking_tokens) or any(block["type"].endswith("thinking") for block in blocks),
    )
