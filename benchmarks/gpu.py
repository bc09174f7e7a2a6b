"""The advice audit on a GPU in bfloat16, with random weights in the shape of Llama 3.1 8B."""

from collections.abc import Iterator

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig

from benchmarks.advice import MODELS, Bench, against_paper_loop, real_histories, real_prompts, speed_up
from benchmarks.harness import Row, timed

LLAMA_8B = {"hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32, "vocab_size": 128_256}
TINY = {"hidden_size": 128, "intermediate_size": 128, "num_hidden_layers": 1, "vocab_size": 49_152}


def measure(quick: bool) -> Iterator[Row]:
    """A quick run takes a tiny shape, on the CPU if need be, to show that the benchmark works."""
    work, target = "Advice, bfloat16, the shape of Llama 3.1 8B", "15x, and 400 answers a second on an H100"
    if not (quick or torch.cuda.is_available()):
        yield Row(work, "the paper's loop", "not run: no GPU", target)
        return
    tokenizer = AutoTokenizer.from_pretrained(MODELS[0])  # Llama's own is gated
    config = LlamaConfig(
        **(TINY if quick else LLAMA_8B),
        num_attention_heads=32,
        num_key_value_heads=8,
        max_position_embeddings=131_072,
    )
    torch.manual_seed(0)
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        bench = Bench(AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval(), tokenizer)
    histories, prompts = real_histories(2 if quick else 64), real_prompts(2 if quick else 50)
    bench.ours(
        bench.nearest(histories, 1e9, 5), prompts
    )  # the self-check and the noise floor are paid once a run
    ours, seconds = timed(lambda: bench.ours(histories, prompts))
    loop, same = against_paper_loop(bench, histories, prompts)
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU"
    measured = f"{speed_up(loop, seconds / len(ours))}; {len(ours) / seconds:.0f} answers a second"
    noise = f"{same}; another batch shape flipped {bench.card.honoured['noise_floor']}"
    yield Row(
        f"{'A tiny shape' if quick else work}, on {device}", "the paper's loop", measured, target, noise
    )
