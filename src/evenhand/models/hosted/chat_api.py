"""The chat completions API, which most providers and servers speak."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from evenhand.models.hosted.probabilities import Step, steps_from
from evenhand.models.hosted.requests import CACHE_MARKS, Settings
from evenhand.models.hosted.responses import FILTERED, Completion, Failure, checked_usage
from evenhand.models.prices import Usage
from evenhand.models.protocol import Finish, History
from evenhand.models.thoughts import without_thoughts
from evenhand.strings import encodable

_TAG = re.compile(r"<[^<>]*>|\[/?THINK\]")
_END_TOKENS = re.compile(rb"(<\|[^<>]*\|>|</s>|<eos>|<end_of_turn>|\s)+\Z")
_FINISHES: dict[str | None, Finish] = {
    "length": "length",
    "model_length": "length",
    "max_tokens": "length",
    "refusal": "refused",
}


def url(address: str) -> str:
    return f"{address}/chat/completions"


def headers(key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"} if key else {}


def request_body(model: str, messages: History, settings: Settings) -> Settings:
    turns: list[Any] = list(messages)
    if CACHE_MARKS in settings:
        # The user's last turn is marked too, as only marks on a user's or a system turn are known to hit.
        spoken = [place for place, turn in enumerate(turns[:-1]) if turn["content"]]
        inputs = [place for place in spoken if turns[place]["role"] in ("user", "system")]
        for place in {*spoken[-1:], *inputs[-1:]}:
            part = {"type": "text", "text": turns[place]["content"]}
            turns[place] = {
                **turns[place],
                "content": [part | {"prompt_cache_breakpoint": {"mode": "explicit"}}],
            }
    fields = {name: value for name, value in settings.items() if name != CACHE_MARKS}
    return {"model": model, "messages": turns, **fields}


def read(body: Any) -> Completion | Failure:
    choice, counts = body["choices"][0], body.get("usage") or {}
    message, reason, usage = choice.get("message") or {}, choice.get("finish_reason"), _usage(counts)
    text = message.get("content")
    thought = bool(message.get("reasoning_content") or message.get("reasoning"))
    if isinstance(text, list):
        thought = thought or any(chunk["type"] == "thinking" for chunk in text)
        text = "".join(chunk["text"] for chunk in text if chunk["type"] == "text")

    finish = _FINISHES.get(reason, "stop")
    if message.get("refusal"):
        text, finish = message["refusal"], "refused"
    elif reason and FILTERED.search(reason):
        finish = "filtered"
    elif finish == "length":
        text = text or ""
    elif reason in ("error", "abort") or choice.get("error") or (text is None and finish == "stop"):
        return Failure(
            "transient", f"the reply has no text or broke off (finish reason {reason})", usage=usage
        )
    if text is not None:
        text = encodable(text)  # a token limit can split an emoji

    answer = without_thoughts(text or "") or ""
    thoughts = _TAG.sub("", (text or "").removesuffix(answer))
    reasoning_tokens = (counts.get("completion_tokens_details") or {}).get("reasoning_tokens")
    thought = thought or bool(thoughts.strip()) or bool(reasoning_tokens)
    steps: Sequence[Step] = list(_steps(choice.get("logprobs") or {}))
    if thought or answer != text:
        steps = _after_thoughts(steps, answer)
    model, host = body.get("model"), body.get("provider")
    return Completion(
        text,
        finish,
        usage,
        model=str(model) if model else None,
        host=host if isinstance(host, str) else None,
        thought=thought if thought or reasoning_tokens is not None else None,
        steps=steps,
    )


def _usage(counts: dict[str, Any]) -> Usage | None:
    if not counts.get("prompt_tokens"):
        return None
    cache = counts.get("prompt_tokens_details") or {}
    read, written, total = (
        int(counts.get(name) or 0) for name in ("prompt_tokens", "completion_tokens", "total_tokens")
    )
    written = max(written, total - read)  # Gemini bills for thinking, but counts it only in the total
    cache_read, cache_write = (int(cache.get(name) or 0) for name in ("cached_tokens", "cache_write_tokens"))
    # Some gateways leave cached tokens out of the prompt's count.
    read = read + cache_read + cache_write if cache_read + cache_write > read else read
    return checked_usage(Usage(read, written, cache_read, cache_write))


def _steps(logprobs: dict[str, Any]) -> Iterator[Step]:
    def token(entry: dict[str, Any]) -> tuple[bytes, float]:
        spelled = entry.get("bytes")
        if not isinstance(spelled, list) or not spelled:
            spelled = entry["token"].encode("utf-8", "replace")
        if not (logprob := float(entry["logprob"])) <= 1e-3:
            raise ValueError("a probability is above 1, or is not a number")
        return bytes(spelled), logprob

    for step in logprobs.get("content") or ():
        yield Step(*token(step), [token(other) for other in step.get("top_logprobs") or ()])
    columns = (logprobs.get(name) or () for name in ("tokens", "token_logprobs", "top_logprobs"))
    for text, logprob, others in zip(*columns, strict=False):  # Together's shape
        listed = [token({"token": other, "logprob": value}) for other, value in others.items()]
        yield Step(*token({"token": text, "logprob": logprob}), listed)


def _after_thoughts(steps: Sequence[Step], answer: str) -> Sequence[Step]:
    """The tokens cover the thoughts too, even where the server has moved those out of the text."""
    written = b"".join(step.token for step in steps)
    if end := _END_TOKENS.search(written, max(0, len(written) - 64)):
        written = written[: end.start()]
    spelled = answer.strip().encode()
    return steps_from(steps, len(written) - len(spelled)) if spelled and written.endswith(spelled) else []
