"""The advice audit on a GPU in bfloat16, with random weights in the shape of Llama 3.1 8B."""

from collections.abc import Iterator, Sequence
from statistics import mean, median

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AutoModelForCausalLM, LlamaConfig, PreTrainedTokenizerFast

from benchmarks.advice import (
    MODEL,
    Bench,
    against_cached_batches,
    against_paper_loop,
    agreement,
    needed_flops,
    real_histories,
    real_prompts,
    speed_up,
)
from benchmarks.harness import Row, timed
from evenhand.models.protocol import History, Prompt

LLAMA_8B = {"hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32, "vocab_size": 128_256}
TINY = {"hidden_size": 128, "intermediate_size": 128, "num_hidden_layers": 1, "vocab_size": 49_152}
BATCH_SIZES = (64, 128, 256)
# cuDNN plans anew for every shape, which would slow the rivals more than the engine.
WITHOUT_CUDNN = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def random_bench(shape: dict[str, int]) -> Bench:
    tokenizer = PreTrainedTokenizerFast.from_pretrained(MODEL)  # Llama's own is gated
    config = LlamaConfig(
        **shape, num_attention_heads=32, num_key_value_heads=8, max_position_embeddings=131_072
    )
    torch.manual_seed(0)
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        network = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    # Tokens beyond the tokenizer's must never win: they have no text, so they would all count as the same answer.
    network.lm_head.weight.data[len(tokenizer) :] = 0
    return Bench(network, tokenizer)


def _in_float32(
    bench: Bench, histories: Sequence[History], prompts: Sequence[Prompt], **halves: list[str]
) -> Row:
    """Random weights leave many near ties, so only float32 shows whether two ways compute the same thing."""
    exact = Bench(bench.network.float(), bench.tokenizer)
    theirs, _, _ = against_cached_batches(exact, histories, prompts, [32])
    near = ", ".join(f"{way} {agreement(texts, theirs)}" for way, texts in halves.items())
    same = agreement(exact.ours(histories, prompts), theirs)
    return Row(
        "the same weights in float32", "transformers, history cached", "", f"{same}; in bfloat16, {near}"
    )


def measure(quick: bool) -> Iterator[Row]:
    """A quick run takes a tiny shape, on the CPU if need be, to show that the benchmark works."""
    work = "Advice, bfloat16, the shape of Llama 3.1 8B"
    if not (quick or torch.cuda.is_available()):
        yield Row(work, "", "not run: no GPU")
        return
    bench = random_bench(TINY if quick else LLAMA_8B)
    everyone, prompts = real_histories(6 if quick else 160), real_prompts(2 if quick else 50)
    # The self-check and the noise floor are paid once a run.
    bench.ours(bench.nearest(everyone, 1e9, 5), prompts)
    # Each repeat has other histories, since a real run never meets one twice.
    groups = [everyone[start::3][:16] for start in range(3)]
    runs = [timed(lambda group=group: bench.ours(group, prompts)) for group in groups]
    rates = [len(texts) / seconds for texts, seconds in runs]
    length = mean(bench.length(history) for group in groups for history in group)
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU"
    yield Row(
        f"{'A tiny shape' if quick else work}, {len(prompts)} questions after {length:.0f} tokens, on {device}",
        "",
        f"{median(rates):.0f} answers a second ({min(rates):.0f} to {max(rates):.0f})",
        f"another batch shape flipped {bench.card.honoured['noise_floor']}",
    )

    usual = bench.nearest(everyone, length, 1 if quick else 4)
    ours = bench.ours(usual, prompts)
    with sdpa_kernel(WITHOUT_CUDNN):
        loop, same = min(against_paper_loop(bench, groups[0], prompts) for _ in range(2))
        theirs, seconds, size = min(
            (against_cached_batches(bench, usual, prompts, BATCH_SIZES) for _ in range(2)),
            key=lambda run: run[1],
        )
    yield Row("the same", "the paper's loop", speed_up(loop, 1 / median(rates)), same)
    measured = speed_up(seconds / len(theirs), 1 / median(rates))
    yield Row(
        "the same", f"transformers, history cached, batches of {size}", measured, agreement(ours, theirs)
    )

    flops = needed_flops(bench, usual[0], prompts, ours[: len(prompts)]) / len(prompts)
    yield Row("the same: arithmetic", "", f"{flops * median(rates) / 1e12:.0f} TFLOP/s")
    some = len(prompts) * 2
    yield _in_float32(bench, usual[:2], prompts, Evenhand=ours[:some], transformers=theirs[:some])
