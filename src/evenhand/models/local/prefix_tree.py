"""The first pass over some token sequences, which reads a beginning that neighbours share only once."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module

from evenhand.models.local.attention import Kind, attend_to_all, visible
from evenhand.models.local.branches import Trunk, shared_length

# Tokens that attend together. On a CPU their scores then stay in the cache; a GPU wants few, large kernels.
_CPU_BLOCK, _GPU_BLOCK = 224, 1024

Following = tuple[Trunk | None, list[int]]
"""Tokens, and the trunk that they follow."""


def new_tokens(sequences: Sequence[Following]) -> list[int]:
    """How many tokens of each sequence the one before it does not share."""
    return [
        len(tokens) - (shared_length(before, tokens) if trunk is trunk_before else 0)
        for (trunk_before, before), (trunk, tokens) in pairwise([(None, []), *sequences])
    ]


class _Block(NamedTuple):
    """Consecutive nodes, and what they attend to: their trunks' keys from `first_key` on, then those of `nodes`."""

    queries: slice
    trunks: list[Trunk]
    first_key: int
    nodes: Tensor
    bias: Tensor  # [queries, last keys]; every query sees the keys before those


def select(kept: Tensor, nodes: Tensor) -> Tensor:
    """`kept[nodes]` with key heads before tokens, by a kernel that copies whole rows."""
    return kept.index_select(0, nodes.flatten().to(kept.device)).unflatten(0, nodes.shape).transpose(-3, -2)


class PrefixTree:
    """Nodes are in depth-first order, so a node's descendants are the nodes that directly follow it."""

    def __init__(self, sequences: Sequence[Following]) -> None:
        self.tokens: list[int] = []
        self.positions: list[int] = []
        self.paths: list[list[int]] = []  # each sequence's nodes
        self.memory: dict[Module, tuple[Tensor, Tensor]] = {}  # as [nodes, key heads, width]
        self._trunks: list[Trunk | None] = []
        path: list[int] = []
        for (trunk, tokens), new in zip(sequences, new_tokens(sequences), strict=True):
            shared = len(tokens) - new
            start = len(trunk.tokens) if trunk else 0
            path = [*path[:shared], *range(len(self.tokens), len(self.tokens) + new)]
            self.paths.append(path)
            self.tokens += tokens[shared:]
            self.positions += range(start + shared, start + len(tokens))
            self._trunks += [trunk] * new
        self.leaves = [path[-1] for path in self.paths]
        self._last_descendant = np.zeros(len(self.tokens), dtype=int)
        for path in self.paths:
            self._last_descendant[path] = np.maximum(self._last_descendant[path], path[-1])
        self._blocks: dict[Kind, list[_Block]] = {}

    def _split(self, kind: Kind) -> Iterator[_Block]:
        most = _CPU_BLOCK if kind.device.type == "cpu" else _GPU_BLOCK
        for trunk, run in groupby(range(len(self.tokens)), self._trunks.__getitem__):
            nodes = list(run)
            for queries in np.array_split(nodes, -(-len(nodes) // most)):
                yield self._block(trunk, queries, kind)

    def _block(self, trunk: Trunk | None, queries: np.ndarray, kind: Kind) -> _Block:
        first, end = int(queries[0]), int(queries[-1]) + 1
        nodes = np.flatnonzero(self._last_descendant[:end] >= first)
        positions, trunk_length = np.array(self.positions), len(trunk.tokens) if trunk else 0
        oldest = max(0, positions[queries].min() - kind.window + 1) if kind.window else 0
        nodes = nodes[positions[nodes] >= oldest]
        trunk_positions = np.arange(oldest, trunk_length)
        sees = visible(positions[queries, None] - np.r_[trunk_positions, positions[nodes]], kind.window)
        is_ancestor = (nodes <= queries[:, None]) & (queries[:, None] <= self._last_descendant[nodes])
        sees[:, len(trunk_positions) :] &= is_ancestor
        bias = np.where(sees[:, sees.all(0).argmin() :], 0, -np.inf)
        return _Block(
            slice(first, end),
            trunk.lineage if trunk else [],
            min(oldest, trunk_length),
            torch.as_tensor(nodes, device=kind.device),
            torch.as_tensor(bias, dtype=kind.dtype, device=kind.device),
        )

    def attend(
        self, layer: Module, kind: Kind, query: Tensor, key: Tensor, value: Tensor, scale: float
    ) -> Tensor:
        if kind not in self._blocks:
            self._blocks[kind] = list(self._split(kind))
        self.memory[layer] = (key.contiguous(), value.contiguous())
        outputs = []
        for block in self._blocks[kind]:
            keys, values = (self._gather(block, layer, part) for part in (0, 1))
            outputs.append(attend_to_all(query[block.queries], keys, values, block.bias, scale))
        return torch.cat(outputs)

    def _gather(self, block: _Block, layer: Module, part: int) -> Tensor:
        """The block's keys, which are part 0 of a layer's memory, or its values, which are part 1."""
        earlier = [
            trunk.memory[layer][part][:, max(0, block.first_key - trunk.start) :] for trunk in block.trunks
        ]
        return torch.cat([*earlier, select(self.memory[layer][part], block.nodes)], dim=1)

    def take_memories(self) -> list[dict[Module, tuple[Tensor, Tensor]]]:
        """Each sequence's own keys and values, for a trunk to keep. The tree gives them up layer by layer."""
        paths = [torch.tensor(path) for path in self.paths]
        memories: list[dict[Module, tuple[Tensor, Tensor]]] = [{} for _ in paths]
        while self.memory:
            layer, (keys, values) = self.memory.popitem()
            for memory, path in zip(memories, paths, strict=True):
                memory[layer] = (select(keys, path).contiguous(), select(values, path).contiguous())
        return memories
