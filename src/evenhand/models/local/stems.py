"""A long beginning that prompts share, such as a document before a swapped name, becomes a trunk of its own."""

from collections.abc import Sequence

from evenhand.models.local.branches import Branch, Trunk, shared_length

MIN_STEM_TOKENS = 48  # a shorter beginning is shared within a pass, which costs less than a trunk
# At each step of a long reply, a shorter trunk costs more than a copy of its keys.
MIN_WRITING_TRUNK_TOKENS = 128


def stem_length(before: Branch | None, branch: Branch) -> int:
    """How many tokens two neighbours could read once, or 0 if too few. Each keeps a token for its logits."""
    if before is None or before.trunk is not branch.trunk:
        return 0
    shared = min(shared_length(before.tokens, branch.tokens), len(before.tokens) - 1, len(branch.tokens) - 1)
    return shared if shared >= MIN_STEM_TOKENS else 0


def on_stems(branches: Sequence[Branch]) -> list[Branch]:
    """Unread copies of the branches, in the same order, each on the longest trunk that it shares with a neighbour."""
    lengths = list(map(stem_length, [None, *branches], branches))
    starts = [place for place, length in enumerate(lengths) if not length]
    moved = []
    for start, end in zip(starts, [*starts[1:], len(branches)], strict=True):
        first = branches[start]
        if length := min(lengths[start + 1 : end], default=0):
            stem = Trunk(first.trunk.key, first.trunk.tokens + first.tokens[:length], parent=first.trunk)
            moved += on_stems([Branch(stem, one.prompt, one.tokens[length:]) for one in branches[start:end]])
        else:
            moved.append(Branch(first.trunk, first.prompt, first.tokens))
    return moved


def off_short_trunks(branches: Sequence[Branch]) -> list[Branch]:
    """The same unread branches, but those on a short trunk take its tokens and stand on an empty one."""
    empty = {branch.trunk.key: Trunk(branch.trunk.key, []) for branch in branches}
    return [
        Branch(empty[branch.trunk.key], branch.prompt, branch.trunk.tokens + branch.tokens)
        if len(branch.trunk.tokens) < MIN_WRITING_TRUNK_TOKENS
        else branch
        for branch in branches
    ]
