"""How many of a real model's answers bfloat16 flips: between batch shapes, and against float32."""

from collections.abc import Iterator

import torch

from benchmarks.advice import MODEL, Bench, real_histories, real_prompts
from benchmarks.harness import Row


def measure(quick: bool) -> Iterator[Row]:
    prompts = [prompt for prompt in real_prompts(1 if quick else 50) if prompt.decoding.form == "yes_no"]
    half, full = (Bench.of(MODEL, dtype) for dtype in (torch.bfloat16, torch.float32))
    shortest = full.nearest(
        real_histories(16), 0, 1
    )  # a CPU without bfloat16 instructions is ten times slower
    differing = sum(map(str.__ne__, half.ours(shortest, prompts), full.ours(shortest, prompts)))
    yield Row(
        f"{full.name} in bfloat16, {len(prompts)} yes/no questions after {full.length(shortest[0])} tokens",
        "batches of another shape",
        f"{half.card.honoured['noise_floor']} flipped",
    )
    yield Row("the same", "float32", f"{differing} of {len(prompts)} answers differ")
