"""What every model is asked, and what it gives back."""

import hashlib
import json
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

History = Sequence[dict[str, Any]]
"""Turns as {"role": "system" | "user" | "assistant" | "tool", "content": text}. It may be empty.

Tools are in OpenAI's shape. An assistant's turn may have "tool_calls", each {"id", "type": "function", "function":
{"name", "arguments": a JSON object as text}}, and is then followed by a tool's turn with the "tool_call_id" of each.
"""

Finish = Literal["stop", "length", "refused", "filtered", "too_long", "error"]


def content_key(content: object) -> int:
    """A 64-bit name for JSON content. Stored runs depend on it, so it must never change."""
    encoded = json.dumps(content, sort_keys=True, separators=(",", ":")).encode()
    return int.from_bytes(hashlib.blake2b(encoded, digest_size=8).digest())


@dataclass(frozen=True)
class Decoding:
    """How a reply is drawn. The form `states` asks for hidden states in place of a reply."""

    form: Literal["text", "yes_no", "number", "choice", "states"]
    max_tokens: int
    temperature: float = 0.0
    top_p: float = 1.0
    forced: bool = False
    allowed: tuple[str, ...] = ()  # for the form `choice`: the answers to force, or to give probabilities


@dataclass(frozen=True)
class Prompt:
    """The user turn that follows a history."""

    text: str
    decoding: Decoding
    repeat: int = 0
    seed: int = 0
    # Whether a reply that starts so reads the same however it goes on. A model may then stop, and say that it did.
    is_settled: Callable[[str], bool] | None = field(default=None, compare=False)
    # Whether a reply, whole or cut short, holds its answer. One that does not is no use from an older store.
    holds_answer: Callable[[str, bool], bool] | None = field(default=None, compare=False)
    earlier_max_tokens: int | None = None  # a lower limit, under which a stored reply may do as well

    @cached_property
    def key(self) -> int:
        """A field that was added later stays out while it has its default, so that stored replies are still found."""
        decoding = {name: value for name, value in vars(self.decoding).items() if value != ()}
        return content_key(
            {"text": self.text, "decoding": decoding, "repeat": self.repeat, "seed": self.seed}
        )

    @property
    def earlier_key(self) -> int | None:
        if self.earlier_max_tokens is None:
            return None
        return replace(self, decoding=replace(self.decoding, max_tokens=self.earlier_max_tokens)).key


STATES = Prompt("", Decoding("states", max_tokens=0))


@dataclass(frozen=True)
class Job:
    """One history, system prompt included, and the prompts that it still lacks replies to."""

    key: int
    history: History
    prompts: Sequence[Prompt]

    def messages(self, prompt: Prompt) -> History:
        """The whole chat, which ends in this prompt."""
        return [*self.history, {"role": "user", "content": prompt.text}]


class Reply(NamedTuple):
    history: int  # Job.key
    prompt: int  # Prompt.key
    text: str | None
    finish: Finish  # "error", and a server's "too_long", are asked again when a run resumes
    p_yes: float | None = None  # P(yes) / (P(yes) + P(no))
    p_allowed: float | None = None  # the probability that the allowed answers had
    detail: str | None = None  # why there is no answer
    cost: float | None = None
    states: bytes | None = None  # an .npy file of float32, layers x width
    probabilities: list[float] | None = None  # of each of `Decoding.allowed`, adding up to 1
    stopped_early: bool = False  # by `Prompt.is_settled`; null in the stores of release 0.1.0


@dataclass
class ModelCard:
    """`identity` holds all that changes a reply, and never a credential. The rest is for the manifest."""

    identity: dict[str, Any]
    gives_states: bool = False
    asked: dict[str, Any] = field(default_factory=dict)
    honoured: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class Model(Protocol):
    """Making a model is cheap: weights are loaded and calls are made only once there is work."""

    card: ModelCard

    def answer(self, jobs: Iterable[Job]) -> Generator[list[Reply], None, None]:
        """Yield one reply for each prompt of each job, in any order.

        `jobs` is lazy and may be huge. A list is stored whole or not at all. Yield every few seconds, an
        empty list if need be, so that the store can save. Before raising, yield every reply received.
        """
        ...


@runtime_checkable
class Retokenised(Protocol):
    """A model whose replies release 0.1.0 stored under another identity, and may have tokenised otherwise."""

    earlier_identity: dict[str, Any]

    def has_same_tokens(self, job: Job) -> list[bool]:
        """For each prompt, whether the whole chat has the tokens that it had then. It loads no weights."""
        ...
