"""A history is a trunk, and each prompt after it is a branch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import torch

from evenhand.models.protocol import Prompt


@dataclass(eq=False)
class Trunk:
    key: int
    tokens: list[int]
    memory: Any = None  # what a reader kept from reading it


@dataclass(eq=False)
class Branch:
    trunk: Trunk
    prompt: Prompt
    tokens: list[int]  # from the trunk's end to where the reply starts; shared, so never changed
    generated: list[int] = field(default_factory=list)
    p_yes: float | None = None
    p_allowed: float | None = None
    states: torch.Tensor | None = None

    @property
    def length(self) -> int:
        return len(self.tokens) + len(self.generated)

    @property
    def wants_states(self) -> bool:
        return self.prompt.decoding.form == "states"

    def afresh(self) -> "Branch":
        return Branch(self.trunk, self.prompt, self.tokens)


class Batch(Protocol):
    """Branches that are decoded together, and the logits of each one's next token."""

    branches: list[Branch]
    logits: torch.Tensor

    def advance(self, live: Sequence[int]) -> None:
        """Keep the branches at these ascending places, and read the token that each has just generated."""
        ...


class Reader(Protocol):
    name: str

    def read(self, branches: Sequence[Branch], pass_tokens: int) -> Iterator[Batch]: ...


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    differing = (place for place, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))


def keep_states(
    branches: Sequence[Branch], layers: Sequence[torch.Tensor], places: Sequence[tuple[int, int]]
) -> None:
    """Give each branch that wants them every layer's state at its (row, column) of a pass."""
    for branch, place in zip(branches, places, strict=True):
        if branch.wants_states:
            branch.states = torch.stack([layer[place].float().cpu() for layer in layers])


def plain_logits(network: Any, branch: Branch, last: int = 1) -> torch.Tensor:
    """The reference: one ordinary forward pass over history, prompt and reply so far."""
    tokens = torch.tensor([branch.trunk.tokens + branch.tokens + branch.generated], device=network.device)
    return network(input_ids=tokens, use_cache=False, logits_to_keep=last).logits[0, -last:].float()
