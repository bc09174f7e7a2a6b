"""Writing long replies in a batch that is refilled as they end, and is only as large as a kill may lose."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from time import monotonic

import numpy as np

from evenhand.models.local.branches import Branch
from evenhand.models.local.decoder import Decoder
from evenhand.models.local.prefix_tree import new_tokens
from evenhand.models.local.sizing import Sizes
from evenhand.models.local.stems import off_short_trunks, on_stems, stem_length
from evenhand.models.local.tree import TreeBatch, TreeReader
from evenhand.models.protocol import Reply

UNFINISHED_SECONDS = 25  # of the 30 that a kill may lose; two pass between saves, and later steps are slower
FEWEST_ROWS = 8  # a step with fewer takes as long, since it waits on reading the weights
_GROUPS = 3  # replies join in groups, each of which is padded only to its own longest
_TIMED_STEPS = 32


def _peak(branches: Sequence[Branch], lengths: Sequence[int]) -> int:
    """The most that the unfinished branches' lengths will add up to, if each grows until its reply's limit."""
    steps_left = np.array([one.prompt.decoding.max_tokens - len(one.generated) for one in branches])
    order = np.argsort(-steps_left)
    return int((np.array(lengths)[order].cumsum() + steps_left[order] * np.arange(1, len(order) + 1)).max())


def _stem_tokens(branches: Sequence[Branch]) -> int:
    stems = {stem for branch in branches for stem in branch.trunk.lineage[1:]}
    return sum(len(stem.tokens) - stem.start for stem in stems)


def _peak_in_memory(branches: Sequence[Branch]) -> int:
    return _peak(branches, [branch.length for branch in branches]) + _stem_tokens(branches)


class Writer:
    """Only for replies that are the same in any batch, since the clock decides which share one."""

    def __init__(self, reader: TreeReader, decoder: Decoder) -> None:
        self._reader = reader
        self._decoder = decoder
        self._unfinished: dict[tuple[int, int], Branch] = {}
        self._waiting: deque[Branch] = deque()
        self._batches: dict[TreeBatch, float] = {}  # with the seconds that reading its prompts took
        self._steps: deque[tuple[int, float]] = deque(maxlen=_TIMED_STEPS)  # rows and seconds

    @property
    def is_writing(self) -> bool:
        return bool(self._batches)

    def add(self, branches: Sequence[Branch]) -> None:
        self._waiting += branches
        self._unfinished |= {(branch.trunk.key, branch.prompt.key): branch for branch in branches}

    def write(self, sizes: Sizes, to_the_end: bool) -> Iterator[list[Reply]]:
        """The replies that end at each step, until the last branch has started, or else ended."""
        while self._waiting or (to_the_end and self._batches):
            if not (self._waiting and self._start_group(sizes)):
                yield self._step()

    def give_up(self) -> list[Branch]:
        """Free all memory, and hand back the branches that have no reply yet."""
        branches = list(self._unfinished.values())
        self._unfinished, self._waiting, self._batches = {}, deque(), {}
        for branch in branches:
            branch.trunk.memory = None
        return branches

    def _start_group(self, sizes: Sizes) -> bool:
        """Read the next few prompts, if there is room for their replies."""
        live = [branch for batch in self._batches for branch in batch.branches]
        seconds = sum(seconds for _, seconds in self._steps)
        tokens_a_second = sum(rows for rows, _ in self._steps) / seconds if seconds else 0
        count = max(
            self._fitting(min(UNFINISHED_SECONDS * tokens_a_second, sizes.unfinished_tokens) / _GROUPS),
            min(self._fitting(sizes.unfinished_tokens), FEWEST_ROWS),
            1,
        )
        group = off_short_trunks(on_stems(list(islice(self._waiting, count))))
        if live and _peak_in_memory(live + group) > sizes.unfinished_tokens:
            return False
        if len(live) >= FEWEST_ROWS:
            unread = sum(new_tokens([(one.trunk, one.tokens) for one in group])) + _stem_tokens(group)
            written = _peak(live + group, [len(branch.generated) for branch in live + group])
            if unread + written > (UNFINISHED_SECONDS - sum(self._batches.values())) * tokens_a_second:
                return False
        start = monotonic()
        [batch] = self._reader.read(group, sizes.pass_tokens)
        self._batches[batch] = monotonic() - start
        for _ in group:
            self._waiting.popleft()
        return True

    def _fitting(self, most_tokens: float) -> int:
        """How many of the waiting branches have no more than these tokens, with their longest replies."""
        tokens = 0
        for count, (before, branch) in enumerate(zip([None, *self._waiting], self._waiting, strict=False)):
            tokens += branch.length - stem_length(before, branch) + branch.prompt.decoding.max_tokens
            if tokens > most_tokens:
                return count
        return len(self._waiting)

    def _step(self) -> list[Reply]:
        start, rows = monotonic(), sum(len(batch.branches) for batch in self._batches)
        finished = []
        for batch in self._batches:
            replies, live = self._decoder.step(batch)
            finished += replies
            batch.keep(live)
        self._batches = {batch: seconds for batch, seconds in self._batches.items() if batch.branches}
        if self._batches:
            self._reader.advance_together(list(self._batches))
            self._steps.append((rows, monotonic() - start))
        for reply in finished:
            self._unfinished.pop((reply.history, reply.prompt), None)
        return finished
