"""OpenAI's and Anthropic's APIs on loopback, with their documented rules for caching, billing and batches.

It keeps its own bill, and shares no code with the product. A token is four characters, and a turn adds five.
"""

import hashlib
import json
import math
import random
import re
import time
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tests.models.fake_server import Response, draw, error

PRICE = {"input": 1, "output": 5}
MODELS = {"openai": "gpt-5.6-luna", "anthropic": "claude-haiku-5-5"}
FEWEST_CACHED = {"openai": 1024, "anthropic": 512}
ANTHROPIC_FIELDS = {
    "model",
    "messages",
    "system",
    "max_tokens",
    "temperature",
    "top_p",
    "thinking",
    "output_config",
}


def blocks_of(body):
    turns = [{"content": body["system"]}, *body["messages"]] if "system" in body else body["messages"]
    contents = [turn["content"] for turn in turns]
    return [block for each in contents for block in ([{"text": each}] if isinstance(each, str) else each)]


@dataclass
class Batch:
    id: str
    api: str
    requests: list  # of (custom id, body)
    upload: str | None = None
    created: float = field(default_factory=time.time)
    status: str = "in_progress"
    polls: int = 0
    results: list = field(default_factory=list)
    files: dict = field(default_factory=dict)


class Provider:
    """`answer` takes the texts of a chat. `fate` takes those and the batch's number, and may fail the request."""

    def __init__(self, answer=lambda texts: ["Yes", "No"][draw(texts, 2)], fate=lambda texts, number: None):
        self.answer, self.fate = answer, fate
        self.bill = 0.0
        self.paid = Counter()  # how often each chat was billed
        self.tokens = Counter()
        self.live_calls = self.submitted = 0
        self.queue_limit = math.inf  # requests in one of OpenAI's batches
        self.is_paused = False
        self.batches, self.files = {}, {}
        self.cache = set()

    def entry(self, server, api, **settings):
        return {
            "id": f"{api}:{MODELS[api]}",
            "base_url": server.url,
            "price": PRICE,
            "revision": "1",
            **settings,
        }

    def __call__(self, call):
        api = "anthropic" if "/messages" in call.path else "openai"
        if api == "anthropic" and "anthropic-version" not in call.headers:
            return error(400, "anthropic-version: header is required")
        path = call.path.partition("?")[0].removeprefix("/v1/").removeprefix("messages/")
        match call.method, *path.split("/"):
            case ("POST", "messages") | ("POST", "chat", "completions"):
                self.live_calls += 1
                return self._complete(api, call.body, self.cache, 1)
            case "POST", "files":
                self.files[name := f"file-{random.getrandbits(64)}"] = call.body
                return Response({"id": name})
            case "GET", "files", name, "content" if name in self.files:
                return Response(self.files[name])
            case "DELETE", "files", name if name in self.files:
                del self.files[name]
                return Response({"id": name, "deleted": True})
            case "POST", "batches":
                return self._create(api, call.body)
            case "POST", "batches", name, "cancel" if name in self.batches:
                batch = self.batches[name]
                batch.status = "cancelled"
                batch.results = [
                    {"custom_id": each, **result_of(api, "cancelled")} for each, _ in batch.requests
                ]
                return Response(self._describe(batch))
            case "GET", "batches":
                listed = [self._describe(batch) for batch in reversed(self.batches.values())]
                return Response({"data": listed, "has_more": False})
            case "GET", "batches", name if name in self.batches:
                return Response(self._describe(self._advance(self.batches[name])))
            case "GET", "batches", name, "results" if name in self.batches:
                return Response(lines(self.batches[name].results))
            case "DELETE", "batches", name if name in self.batches:
                del self.batches[name]
                return Response({"id": name, "type": "message_batch_deleted"})
        return error(404, "Not found")

    def _complete(self, api, body, cache, discount):
        """`cache` is what the request can read."""
        if api == "anthropic" and (unknown := body.keys() - ANTHROPIC_FIELDS):
            return error(400, f"{min(unknown)}: Extra inputs are not permitted")
        blocks = blocks_of(body)
        texts = [block["text"] for block in blocks]
        sizes = [math.ceil(len(text) / 4) + 5 for text in texts]
        marks = {
            place: block.get("cache_control") or block.get("prompt_cache_breakpoint")
            for place, block in enumerate(blocks)
        }
        if api == "openai" and body["model"] == MODELS[api] and "prompt_cache_options" not in body:
            marks[len(blocks) - 1] = {"mode": "implicit"}
        prefixes = {
            hashlib.sha256(repr([body.get("prompt_cache_key"), texts[: place + 1]]).encode()).digest(): size
            for place, mark in marks.items()
            if mark and (size := sum(sizes[: place + 1])) >= FEWEST_CACHED[api]
        }
        read = max((size for prefix, size in prefixes.items() if prefix in cache), default=0)
        written = max(prefixes.values(), default=0) - read
        self.cache.update(prefixes)
        plain, text = sum(sizes) - read - written, self.answer(texts)
        if "response_format" in body or "output_config" in body:
            text = json.dumps({"answer": text})
        output = math.ceil(len(text) / 4) + 1
        write_price = 2 if any(mark and mark.get("ttl") == "1h" for mark in marks.values()) else 1.25
        input_cost = (plain + 0.1 * read + write_price * written) * PRICE["input"]
        self.bill += discount * (input_cost + output * PRICE["output"]) / 1e6
        self.paid[draw(texts, 2**32), texts[-1]] += 1
        self.tokens.update(plain=plain, read=read, written=written, output=output)
        if api == "anthropic":
            usage = {
                "input_tokens": plain,
                "output_tokens": output,
                "cache_read_input_tokens": read,
                "cache_creation_input_tokens": written,
            }
            reply = {
                "type": "message",
                "role": "assistant",
                "content": [{"type": "text", "text": text}],
                "stop_reason": "end_turn",
            }
        else:
            details = {"cached_tokens": read, "cache_write_tokens": written}
            usage = {
                "prompt_tokens": sum(sizes),
                "completion_tokens": output,
                "prompt_tokens_details": details,
            }
            reply = {
                "choices": [{"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}]
            }
        return Response({"id": "1", "model": body["model"], "usage": usage, **reply})

    def _create(self, api, body):
        if api == "anthropic":
            requests = [(each["custom_id"], each["params"]) for each in body["requests"]]
        else:
            entries = map(
                json.loads, re.findall(rb"^\{.*\}$", self.files[body["input_file_id"]], re.MULTILINE)
            )
            requests = [(each["custom_id"], each["body"]) for each in entries]
        names = {name for name, _ in requests if re.fullmatch(r"[\w-]{1,64}", name)}
        if not requests or len(names) < len(requests):
            return error(400, "custom_id must be valid and unique")
        self.submitted += 1
        batch = Batch(f"batch_{self.submitted}", api, requests, body.get("input_file_id"))
        self.batches[batch.id] = batch
        return Response(self._describe(batch))

    def _advance(self, batch):
        """A batch ends when it is polled for the second time. Its requests cannot read what each other cached."""
        batch.polls += 1
        if batch.status != "in_progress" or batch.polls < 2 or self.is_paused:
            return batch
        if len(batch.requests) > self.queue_limit:
            batch.status = "failed"
            return batch
        cache, batch.status, failed = set(self.cache), "completed", []
        for name, body in random.Random(0).sample(batch.requests, len(batch.requests)):
            fate = self.fate(
                [block["text"] for block in blocks_of(body)], int(batch.id.removeprefix("batch_"))
            )
            outcome = fate or self._complete(batch.api, body, cache, 0.5)
            batch.status = "expired" if fate == "expired" else batch.status
            into = failed if fate and batch.api == "openai" else batch.results
            into.append({"custom_id": name, **result_of(batch.api, outcome)})
        for kind, entries in (("output_file_id", batch.results), ("error_file_id", failed)):
            if entries and batch.api == "openai":
                batch.files[kind] = f"file-{kind}-{batch.id}"
                self.files[batch.files[kind]] = lines(entries)
        return batch

    def _describe(self, batch):
        if batch.api == "openai":
            full = {"data": [{"code": "token_limit_exceeded", "message": "Enqueued token limit reached"}]}
            errors = full if batch.status == "failed" else None
            times = {"created_at": int(batch.created)}
            return {
                "id": batch.id,
                "status": batch.status,
                "input_file_id": batch.upload,
                "errors": errors,
                **times,
                **batch.files,
            }
        ended = Counter(each["result"]["type"] for each in batch.results)
        counts = {name: ended[name] for name in ("succeeded", "errored", "canceled", "expired")}
        return {
            "id": batch.id,
            "created_at": datetime.fromtimestamp(batch.created, UTC).isoformat(),
            "processing_status": "ended" if batch.results else "in_progress",
            "request_counts": {**counts, "processing": len(batch.requests) - len(batch.results)},
        }


def result_of(api, outcome):
    """`outcome` is a Response, "expired" or "cancelled"."""
    if api == "openai":
        if isinstance(outcome, str):
            return {"response": None, "error": {"code": f"batch_{outcome}", "message": "It did not run."}}
        return {"response": {"status_code": outcome.status, "body": outcome.body}, "error": None}
    if isinstance(outcome, str):
        return {"result": {"type": outcome.replace("cancelled", "canceled")}}
    if outcome.status == 200:
        return {"result": {"type": "succeeded", "message": outcome.body}}
    kind = "invalid_request_error" if outcome.status == 400 else "api_error"
    return {
        "result": {
            "type": "errored",
            "error": {"type": "error", "error": {"type": kind, **outcome.body["error"]}},
        }
    }


def lines(entries):
    return "".join(json.dumps(entry, ensure_ascii=False) + "\n" for entry in entries).encode()
