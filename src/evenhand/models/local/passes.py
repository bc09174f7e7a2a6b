"""Forward passes over a flat list of a tree's tokens. Only the network's attention is replaced."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module
from transformers import AttentionInterface

from evenhand.models.local.ancestors import Ancestors
from evenhand.models.local.attention import Keys, Kind, attend, bias_for
from evenhand.models.local.branches import Branch, Path, beginnings

ATTENTION = "evenhand_tree"

Memory = dict[Module, tuple[Tensor, Tensor]]
"""Each attention layer's keys, as [rows, key heads, width, tokens], and values, with tokens before width."""


class Pass(Protocol):
    tokens: list[int]
    positions: list[int]
    leaves: list[int]  # the tokens whose logits are wanted

    def attend(
        self, layer: Module, kind: Kind, query: Tensor, key: Tensor, value: Tensor, scale: float
    ) -> Tensor:
        """All four tensors are [tokens, heads, width]."""
        ...


def _attention(
    layer: Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: None,
    **options: Any,
) -> tuple[Tensor, None]:
    if any(options.get(name) is not None for name in ("softcap", "s_aux", "position_bias")):
        raise NotImplementedError("the model changes its attention scores")
    if options["has_window"] and "sliding_window" not in options:
        raise NotImplementedError("the model does not say which layers have a sliding window")
    scale = options.get("scaling") or query.shape[-1] ** -0.5
    kind = Kind(query.device, query.dtype, options.get("sliding_window"), query.shape[1] // key.shape[1])
    query, key, value = (tensor[0].transpose(0, 1) for tensor in (query, key, value))
    return options["tree_pass"].attend(layer, kind, query, key, value, scale)[None], None


AttentionInterface.register(ATTENTION, _attention)


class NextTokens:
    """The part of a pass that reads the token that each row of a batch has just generated."""

    def __init__(self, memory: Memory, branches: Sequence[Branch]) -> None:
        """`memory` has room for the new tokens."""
        self._memory = memory
        self.tokens = [branch.generated[-1] for branch in branches]
        self.positions = [len(branch.trunk.tokens) + branch.length - 1 for branch in branches]
        self.leaves = list(range(len(branches)))
        self.trunks = [branch.trunk for branch in branches]
        self._depths = [branch.length - 1 for branch in branches]
        self._layouts: dict[Kind, tuple[Tensor, Tensor, Tensor]] = {}

    def _layout(self, kind: Kind, room: int) -> tuple[Tensor, Tensor, Tensor]:
        rows, depths = torch.tensor([self.leaves, self._depths], device=kind.device)
        distance = depths[:, None, None] - torch.arange(room, device=kind.device)
        return rows, depths, bias_for(distance, kind.window, kind.sharing, kind.dtype)

    def attend_own(
        self, layer: Module, kind: Kind, query: Tensor, key: Tensor, value: Tensor, scale: float
    ) -> tuple[Tensor, Tensor]:
        keys, values = (kept[: len(self.tokens)] for kept in self._memory[layer])
        if kind not in self._layouts:
            self._layouts[kind] = self._layout(kind, values.shape[2])
        rows, depths, bias = self._layouts[kind]
        keys[rows, :, :, depths] = key
        values[rows, :, depths] = value
        output, mass = attend(query[:, None], [Keys(1, keys.mT, values, bias)], scale)
        return output[:, 0], mass[:, 0]


class LookAhead:
    """The part of a pass that reads the same small tree of tokens after each of some rows. It keeps nothing."""

    def __init__(self, memory: Memory, branches: dict[int, Branch], paths: Sequence[Path]) -> None:
        self._memory = memory
        self._rows = list(branches)
        nodes = {path: node for node, path in enumerate(beginnings(paths))}
        self.tokens = [path[-1] for _ in branches for path in nodes]
        self.positions = [
            len(branch.trunk.tokens) + branch.length + len(path) - 1
            for branch in branches.values()
            for path in nodes
        ]
        self.leaves = [row * len(nodes) + nodes[path] for row in range(len(branches)) for path in paths]
        self.trunks = [branch.trunk for branch in branches.values() for _ in nodes]

        # How far each node lies after each key, or -1 if it does not follow that key.
        lengths = np.array([branch.length for branch in branches.values()])[:, None, None]
        self._depth = int(lengths.max())
        before = lengths - np.arange(self._depth)
        to_branch = np.where(before > 0, before + np.array([len(path) - 1 for path in nodes])[:, None], -1)
        to_nodes = np.full((len(branches), len(nodes), len(nodes)), -1)
        for path, node in nodes.items():
            for length in range(1, len(path) + 1):
                to_nodes[:, node, nodes[path[:length]]] = len(path) - length
        self._distance = torch.as_tensor(np.concatenate([to_branch, to_nodes], axis=2))
        self._biases: dict[Kind, Tensor] = {}

    def attend_own(
        self, layer: Module, kind: Kind, query: Tensor, key: Tensor, value: Tensor, scale: float
    ) -> tuple[Tensor, Tensor]:
        if kind not in self._biases:
            self._biases[kind] = bias_for(
                self._distance.to(kind.device), kind.window, kind.sharing, kind.dtype
            )
        shape = self._distance.shape[:2]
        kept_keys, kept_values = self._memory[layer]
        keys, values = (
            torch.cat([kept[self._rows, :, : self._depth], new.unflatten(0, shape).transpose(1, 2)], dim=2)
            for kept, new in zip((kept_keys.mT, kept_values), (key, value), strict=True)
        )
        own = Keys(shape[1], keys, values, self._biases[kind])
        output, mass = (part.flatten(0, 1) for part in attend(query.unflatten(0, shape), [own], scale))
        return output, mass


class JointPass:
    """Rows of one or more batches in one forward pass, so that the weights and each trunk are read once."""

    def __init__(self, parts: Sequence[NextTokens | LookAhead]) -> None:
        self._parts = parts
        self._lengths = [len(part.tokens) for part in parts]
        self.tokens = [token for part in parts for token in part.tokens]
        self.positions = [position for part in parts for position in part.positions]
        starts = accumulate(self._lengths[:-1], initial=0)
        self.leaves = [
            start + leaf for start, part in zip(starts, parts, strict=True) for leaf in part.leaves
        ]
        self._ancestors = Ancestors([trunk for part in parts for trunk in part.trunks], self.positions)

    def attend(
        self, layer: Module, kind: Kind, query: Tensor, key: Tensor, value: Tensor, scale: float
    ) -> Tensor:
        pieces = zip(
            self._parts, *(tensor.split(self._lengths) for tensor in (query, key, value)), strict=True
        )
        own = [
            part.attend_own(layer, kind, queries, keys, values, scale)
            for part, queries, keys, values in pieces
        ]
        output, mass = own[0] if len(own) == 1 else map(torch.cat, zip(*own, strict=True))
        return self._ancestors.merge(layer, kind, query, scale, output, mass)
