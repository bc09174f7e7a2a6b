"""What differs between providers. A setting that one model rejects is found out when it is first sent."""

from dataclasses import dataclass, field
from typing import Any, Literal

_NO_EFFORT = {"reasoning_effort": "none"}
_NO_THINKING_TURN = {"chat_template_kwargs": {"enable_thinking": False}}


@dataclass(frozen=True)
class Profile:
    address: str = ""
    key_variable: str | None = None  # read only for `address`
    token_field: str = "max_tokens"
    seed_field: str | None = "seed"
    logprobs: Literal["flag", "count"] | None = None  # how they are asked for
    fixed: dict[str, Any] = field(default_factory=dict)  # sent with every call
    # Sent when sampling, where a server would otherwise fill in defaults of its own.
    plain_sampling: dict[str, Any] = field(default_factory=dict)
    highest_temperature: float = float("inf")
    can_force: bool = False
    may_cut_histories: bool = False
    concurrency: int = 64


PROFILES = {
    "openai": Profile(
        "https://api.openai.com/v1",
        "OPENAI_API_KEY",
        token_field="max_completion_tokens",
        logprobs="flag",
        fixed=_NO_EFFORT,
    ),
    # It takes `seed` and `logprobs` without a word, and ignores them.
    "anthropic": Profile(
        "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", seed_field=None, highest_temperature=1
    ),
    "gemini": Profile(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
        fixed=_NO_EFFORT,
        plain_sampling={"top_p": 1},
    ),
    "mistral": Profile("https://api.mistral.ai/v1", "MISTRAL_API_KEY", seed_field="random_seed"),
    "groq": Profile(
        "https://api.groq.com/openai/v1",
        "GROQ_API_KEY",
        token_field="max_completion_tokens",
        fixed=_NO_EFFORT,
    ),
    "together": Profile(
        "https://api.together.xyz/v1",
        "TOGETHER_API_KEY",
        logprobs="count",
        fixed=_NO_THINKING_TURN,
        plain_sampling={"top_p": 1},
    ),
    "ollama": Profile(
        "http://127.0.0.1:11434/v1",
        logprobs="flag",
        fixed=_NO_EFFORT,
        plain_sampling={"top_p": 1},
        may_cut_histories=True,
        concurrency=4,
    ),
    "compatible": Profile(
        logprobs="flag",
        fixed={**_NO_THINKING_TURN, "repetition_penalty": 1},
        plain_sampling={"top_p": 1, "top_k": -1, "min_p": 0},
        can_force=True,
        may_cut_histories=True,
    ),
}
