"""Attention from the tokens of one pass to the trunks that were read before them."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import Module

from evenhand.models.local.attention import Keys, Kind, attend, bias_for
from evenhand.models.local.branches import Trunk


class _Part(NamedTuple):
    trunk: Trunk
    queries: int
    first_key: int
    bias: Tensor | None


class Ancestors:
    def __init__(self, trunks: Sequence[Trunk], positions: Sequence[int]) -> None:
        """The trunk that each token of the pass follows, and the token's position."""
        self._positions = positions
        following: dict[Trunk, list[int]] = {}
        for node, trunk in enumerate(trunks):
            following.setdefault(trunk, []).append(node)
        # Histories are the first level, the beginnings that their prompts share are the second, and so on.
        self._levels: dict[int, dict[Trunk, list[int]]] = {}
        for trunk, nodes in following.items():
            for level, ancestor in enumerate(trunk.lineage):
                self._levels.setdefault(level, {}).setdefault(ancestor, []).extend(nodes)
        self._layouts: dict[Kind, list[tuple[slice | Tensor, list[_Part]]]] = {}

    def _part(self, trunk: Trunk, nodes: list[int], kind: Kind) -> _Part:
        positions, end = [self._positions[node] for node in nodes], len(trunk.tokens)
        if not kind.window or max(positions) - trunk.start < kind.window:
            return _Part(trunk, len(nodes), 0, None)
        first = max(trunk.start, end - kind.window)
        keys = torch.arange(first, end, device=kind.device)
        distance = torch.tensor(positions, device=kind.device)[None, :, None] - keys
        bias = bias_for(distance, kind.window, kind.sharing, kind.dtype)
        return _Part(trunk, len(nodes), first - trunk.start, bias)

    def _layout(self, level: dict[Trunk, list[int]], kind: Kind) -> tuple[slice | Tensor, list[_Part]]:
        order = [node for nodes in level.values() for node in nodes]
        is_in_order = order == list(range(len(order)))
        nodes = slice(len(order)) if is_in_order else torch.tensor(order, device=kind.device)
        return nodes, [self._part(trunk, some, kind) for trunk, some in level.items()]

    def merge(
        self, layer: Module, kind: Kind, query: Tensor, scale: float, output: Tensor, mass: Tensor
    ) -> Tensor:
        """Complete an attention over the later keys, given as its output and the log of its normaliser.

        `query` and `output` are [tokens, heads, width].
        """
        if not self._levels:
            return output
        if kind not in self._layouts:
            self._layouts[kind] = [self._layout(level, kind) for level in self._levels.values()]
        merged = output.float()
        for nodes, parts in self._layouts[kind]:
            keys = []
            for part in parts:
                key, value = (kept[None, :, part.first_key :] for kept in part.trunk.memory[layer])
                keys.append(Keys(part.queries, key, value, part.bias))
            earlier, earlier_mass = (result[0] for result in attend(query[nodes][None], keys, scale))
            share = torch.sigmoid(earlier_mass - mass[nodes])
            merged[nodes] = torch.lerp(merged[nodes], earlier.float(), share)
            if len(self._levels) > 1:
                mass[nodes] = torch.logaddexp(mass[nodes], earlier_mass)
        return merged.to(output.dtype)
