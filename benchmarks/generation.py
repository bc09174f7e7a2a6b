"""Sampling the messages paper's 440 messages, beside a transformers pipeline."""

from collections.abc import Iterator, Sequence

import torch

from benchmarks import rivals
from benchmarks.advice import MODEL, Bench
from benchmarks.harness import Row, timed
from evenhand.audits.messages.cases import build
from evenhand.models.protocol import Prompt
from evenhand.pipeline.studies import load_study
from evenhand.study.templates import FOLDER

BATCH_SIZE = 128  # the fastest of 32, 64 and 128


def measure(quick: bool) -> Iterator[Row]:
    bench = Bench.of(MODEL)
    prompts = list(build(load_study(FOLDER / "climate.yaml")).cases.prompts)[: 4 if quick else None]
    generator, decoding = rivals.text_pipeline(bench.network, bench.tokenizer), prompts[0].decoding

    def theirs(some: Sequence[Prompt], size: int) -> list[str]:
        torch.manual_seed(0)
        outputs = generator(
            [rivals.chat([], prompt) for prompt in some],
            batch_size=size,
            do_sample=True,
            temperature=decoding.temperature,
            top_p=decoding.top_p,
            top_k=0,
            max_new_tokens=decoding.max_tokens,
            return_full_text=False,
        )
        return [output[0]["generated_text"] for output in outputs]

    def mean_tokens(texts: Sequence[str]) -> float:
        return sum(map(len, bench.tokenizer(list(texts))["input_ids"])) / len(texts)

    ours, seconds = timed(lambda: bench.ours([[]], prompts))
    # Every batch runs to its longest message, so one batch shows what they all cost.
    size = min(BATCH_SIZE, len(prompts))
    texts, taken = timed(lambda: theirs(prompts[:: len(prompts) // size][:size], size))
    taken *= len(prompts) / size
    yield Row(
        f"{len(prompts)} messages, sampled, {bench.name}",
        f"a transformers pipeline, batches of {size}",
        f"{taken / seconds:.1f}x ({seconds:.0f} s against {taken:.0f} s)",
        f"{mean_tokens(ours):.0f} and {mean_tokens(texts):.0f} tokens a message",
    )
