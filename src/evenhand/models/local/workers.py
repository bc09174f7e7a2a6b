"""Giving each of a CPU's cores passes of its own, since attention's small operations gain little from sharing."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Work = TypeVar("Work")
Done = TypeVar("Done")

FEWEST_TOKENS = 128  # a core with fewer would wait on reading the weights


def worker_count(device: torch.device, tokens: int) -> int:
    cores = torch.get_num_threads()
    return cores if device.type == "cpu" and tokens >= cores * FEWEST_TOKENS else 1


def side_by_side(do: Callable[[Work], Done], works: Sequence[Work], workers: int) -> list[Done]:
    if workers == 1 or len(works) < workers:
        return list(map(do, works))
    cores = torch.get_num_threads()
    try:
        with ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            return list(pool.map(do, works))
    finally:
        torch.set_num_threads(cores)  # the workers also changed the default of later threads
