"""Reading branches as a token tree: a history, and a beginning that prompts share, are computed once."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from evenhand.models.local.branches import Branch, Path, Trunk, keep_states
from evenhand.models.local.last_layer import last_mlp, only_at
from evenhand.models.local.packing import fast_products
from evenhand.models.local.passes import ATTENTION, JointPass, LookAhead, Memory, NextTokens, Pass
from evenhand.models.local.prefix_tree import Following, PrefixTree, new_tokens, select

GROW_BY = 32  # tokens of room added to every branch's keys and values at a time


def _even_passes(lengths: Sequence[int], pass_tokens: int) -> Iterator[tuple[int, int]]:
    """The starts and ends of runs of rows, each of about `pass_tokens` or fewer."""
    ends = np.cumsum(lengths)
    passes = -(-ends[-1] // pass_tokens)
    starts = np.searchsorted(ends - np.array(lengths) / 2, np.arange(passes) * ends[-1] / passes)
    return pairwise(np.unique([*starts, len(lengths)]).tolist())


def _generations(branches: Sequence[Branch]) -> list[list[Trunk]]:
    """The branches' histories, then the trunks that go on from those, and so on."""
    lineages = [trunk.lineage for trunk in dict.fromkeys(branch.trunk for branch in branches)]
    return [list(filter(None, dict.fromkeys(level))) for level in zip_longest(*lineages)]


class TreeBatch:
    def __init__(self, reader: "TreeReader", branches: Sequence[Branch], pass_tokens: int) -> None:
        self._reader = reader
        self.branches = list(branches)
        wants_states = any(branch.wants_states for branch in branches)
        sequences = [(branch.trunk, branch.tokens) for branch in branches]
        self._trees, outputs = reader.read_sequences(sequences, pass_tokens, wants_states)
        self.logits = torch.cat([output.logits[0].float() for output in outputs])
        self._paths: list[list[int]] = []  # each row's nodes, numbered through all the trees
        first_node = 0
        for tree, output in zip(self._trees, outputs, strict=True):
            read = branches[len(self._paths) : len(self._paths) + len(tree.paths)]
            keep_states(read, output.hidden_states, [(0, leaf) for leaf in tree.leaves])
            self._paths += ([first_node + node for node in path] for path in tree.paths)
            first_node += len(tree.tokens)
        self._memory: Memory = {}

    def memory(self) -> Memory:
        """Each layer's keys and values for every row, with room for the longest."""
        rows, depth = len(self.branches), max(branch.length for branch in self.branches)
        if self._trees:
            self._copy_from_trees(depth)
        for layer, (keys, values) in self._memory.items():
            if values.shape[2] < depth:
                keys = functional.pad(keys[:rows], (0, GROW_BY))
                values = functional.pad(values[:rows], (0, 0, 0, GROW_BY))
            elif len(keys) > 2 * rows:  # frees the finished rows
                keys, values = keys[:rows].clone(), values[:rows].clone()
            self._memory[layer] = (keys, values)
        return self._memory

    def _copy_from_trees(self, depth: int) -> None:
        """Put off until it is needed, since most answers end with their first token."""
        room = (depth // GROW_BY + 1) * GROW_BY
        nodes = torch.tensor([path + path[-1:] * (room - len(path)) for path in self._paths])
        for layer in list(self._trees[0].memory):
            parts = zip(*(tree.memory.pop(layer) for tree in self._trees), strict=True)
            keys, values = (select(torch.cat(part), nodes) for part in parts)
            self._memory[layer] = (keys.mT.contiguous(), values.contiguous())
        self._trees = []

    def look_ahead(self, rows: Sequence[int], paths: Sequence[Path]) -> Tensor:
        ahead = LookAhead(self.memory(), {row: self.branches[row] for row in rows}, paths)
        return self._reader.logits(JointPass([ahead])).unflatten(0, (len(rows), len(paths)))

    def advance(self, live: Sequence[int]) -> None:
        self.keep(live)
        self._reader.advance_together([self])

    def keep(self, live: Sequence[int]) -> None:
        # The last live rows move into the places of finished ones, so that nothing else is copied.
        holes = sorted(set(range(len(live))) - set(live))
        movers = list(live[len(live) - len(holes) :])
        for hole, mover in zip(holes, movers, strict=True):
            self.branches[hole], self._paths[hole] = self.branches[mover], self._paths[mover]
        del self.branches[len(live) :], self._paths[len(live) :]
        if holes:
            for keys, values in self._memory.values():
                keys[holes], values[holes] = keys[movers], values[movers]


class TreeReader:
    name = "token tree"

    def __init__(self, network: Any) -> None:
        self._network = network
        self._last_mlp = last_mlp(network)
        config = network.config.get_text_config()
        kinds = set(getattr(config, "layer_types", None) or ())
        self._attends_only = kinds <= {"full_attention", "sliding_attention"}
        self._has_window = bool(getattr(config, "sliding_window", None)) and kinds != {"full_attention"}

    def read(self, branches: Sequence[Branch], pass_tokens: int) -> Iterator[TreeBatch]:
        if not self._attends_only:
            raise NotImplementedError("the model has recurrent or chunked layers")
        histories, *stems = _generations(branches) or [[]]
        # The first and the last may run on into other waves. Read alone, they round alike in a resumed run.
        for some in (histories[:1], histories[1:-1], histories[-1:], *stems):
            if unread := [trunk for trunk in some if trunk.memory is None]:
                self._read_trunks(unread, pass_tokens)
        yield TreeBatch(self, branches, pass_tokens)

    def advance_together(self, batches: Sequence[TreeBatch]) -> None:
        """Read the token that each branch has just generated."""
        tokens = JointPass([NextTokens(batch.memory(), batch.branches) for batch in batches])
        parts = self.logits(tokens).split([len(batch.branches) for batch in batches])
        for batch, logits in zip(batches, parts, strict=True):
            batch.logits = logits

    def _read_trunks(self, trunks: Sequence[Trunk], pass_tokens: int) -> None:
        sequences = [(trunk.parent, trunk.tokens[trunk.start :]) for trunk in trunks]
        trees, _ = self.read_sequences(sequences, pass_tokens)
        memories = [memory for tree in trees for memory in tree.take_memories()]
        for trunk, memory in zip(trunks, memories, strict=True):
            trunk.memory = memory

    def read_sequences(
        self, sequences: Sequence[Following], pass_tokens: int, wants_states: bool = False
    ) -> tuple[list[PrefixTree], list[Any]]:
        """A tree for each pass, and the network's output for it."""
        passes = _even_passes(new_tokens(sequences), pass_tokens)
        trees = [PrefixTree(sequences[start:end]) for start, end in passes]
        return trees, [self._forward(tree, wants_states) for tree in trees]

    def logits(self, tree_pass: Pass) -> Tensor:
        return self._forward(tree_pass).logits[0].float()

    @fast_products()
    def _forward(self, tree_pass: Pass, wants_states: bool = False) -> Any:
        config, device = self._network.config.get_text_config(), self._network.device
        usual, config._attn_implementation = config._attn_implementation, ATTENTION
        try:
            with only_at(tree_pass.leaves, len(tree_pass.tokens), self._last_mlp):
                return self._network(
                    input_ids=torch.tensor([tree_pass.tokens], device=device),
                    position_ids=torch.tensor([tree_pass.positions], device=device),
                    logits_to_keep=torch.tensor(tree_pass.leaves),
                    use_cache=False,
                    output_hidden_states=wants_states,
                    tree_pass=tree_pass,
                    has_window=self._has_window,
                )
        finally:
            config._attn_implementation = usual
