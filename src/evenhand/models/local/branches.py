"""A history is a trunk, and each prompt after it is a branch."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import torch

from evenhand.models.protocol import Prompt

Path = tuple[int, ...]
"""Tokens that a reply might start with."""


@dataclass(eq=False)
class Trunk:
    key: int
    tokens: list[int]  # from the start of the chat
    parent: "Trunk | None" = None  # the trunk that this one goes on from
    memory: Any = None  # what a reader kept from reading it

    @property
    def start(self) -> int:
        return len(self.parent.tokens) if self.parent else 0

    @property
    def lineage(self) -> list["Trunk"]:
        """The trunks that hold its tokens, earliest first."""
        earlier = self.parent.lineage if self.parent else []
        return [*earlier, self] if self.tokens else earlier


@dataclass(eq=False)
class Branch:
    trunk: Trunk
    prompt: Prompt
    tokens: list[int]  # from the trunk's end to where the reply starts; shared, so never changed
    generated: list[int] = field(default_factory=list)
    p_yes: float | None = None
    p_allowed: float | None = None
    probabilities: list[float] | None = None
    stopped_early: bool = False
    has_said_yes_or_no: bool = False
    states: torch.Tensor | None = None

    @property
    def allowed(self) -> tuple[str, ...]:
        return self.prompt.decoding.allowed if self.prompt.decoding.form == "choice" else ()

    @property
    def length(self) -> int:
        return len(self.tokens) + len(self.generated)

    @property
    def wants_states(self) -> bool:
        return self.prompt.decoding.form == "states"


class Batch(Protocol):
    """Branches that are decoded together, and the logits of each one's next token."""

    branches: list[Branch]
    logits: torch.Tensor

    def advance(self, live: Sequence[int]) -> None:
        """Keep the branches at these ascending places, and read the token that each has just generated."""
        ...

    def look_ahead(self, rows: Sequence[int], paths: Sequence[Path]) -> torch.Tensor:
        """The logits, as [rows, paths, vocabulary], that each path would lead to. The batch stays as it is."""
        ...


class Reader(Protocol):
    name: str

    def read(self, branches: Sequence[Branch], pass_tokens: int) -> Iterator[Batch]: ...


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    differing = (place for place, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))


def beginnings(paths: Iterable[Path]) -> list[Path]:
    """Every beginning of the paths, sorted, so that each comes after its own beginnings."""
    return sorted({path[:length] for path in paths for length in range(1, len(path) + 1)})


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
