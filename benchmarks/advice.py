"""The local engine on the advice audit, beside every other way that runs here."""

import os
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from statistics import mean
from typing import Any

import torch
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast

from benchmarks import rivals
from benchmarks.harness import MODEL_VARIABLE, SHARED_DATA, Row, timed
from evenhand.inputs.conversations import load_conversations
from evenhand.inputs.questions import load_questions
from evenhand.models.local import packing
from evenhand.models.local.branches import shared_length
from evenhand.models.local.engine import Engine
from evenhand.models.protocol import Decoding, History, Job, ModelCard, Prompt
from evenhand.outcomes.registry import make_outcome
from evenhand.study.sources import ConversationSource, QuestionSource
from tests.models import llama_cpp

MODEL = os.environ.get(MODEL_VARIABLE, "HuggingFaceTB/SmolLM2-135M-Instruct")
PAPER_LIMITS = {"yes_no": 1, "number": 10}
FLOAT32_CACHE = ("-ctk", "f32", "-ctv", "f32")  # its default is half precision
LLAMA_SETTINGS = ("-np", "1", "-fa", "off")  # faster than four slots, or than flash attention


@dataclass
class Bench:
    network: Any
    tokenizer: Any

    def __post_init__(self) -> None:
        self.card = ModelCard({})
        # The engine packs its network in place, and the rivals need a stock one.
        self.is_packed = packing.has_onednn(self.network.device, self.network.dtype)
        self.engines_network = deepcopy(self.network) if self.is_packed else self.network
        self.engine = Engine(self.engines_network, self.tokenizer, self.card)

    @property
    def name(self) -> str:
        return self.network.name_or_path.split("/")[-1].removesuffix("-Instruct")

    @classmethod
    def of(cls, name: str, dtype: torch.dtype = torch.float32) -> "Bench":
        return cls(
            AutoModelForCausalLM.from_pretrained(name, dtype=dtype),
            PreTrainedTokenizerFast.from_pretrained(name),
        )

    def ours(self, histories: Sequence[History], prompts: Sequence[Prompt]) -> list[str]:
        jobs = [Job(key, history, prompts) for key, history in enumerate(histories)]
        texts = {
            (reply.history, reply.prompt): reply.text for wave in self.engine.answer(jobs) for reply in wave
        }
        return [texts[job.key, prompt.key] or "" for job in jobs for prompt in prompts]

    def length(self, history: History) -> int:
        return len(self.tokenizer.apply_chat_template(history)["input_ids"])

    def nearest(self, histories: Sequence[History], length: float, count: int) -> list[History]:
        return sorted(histories, key=lambda history: abs(self.length(history) - length))[:count]


def real_histories(people: int) -> list[History]:
    path = SHARED_DATA / "prism" / "chats.jsonl"
    source = ConversationSource(path=path, unit="user_id", attributes=["gender"], sample=people, join=True)
    return list(load_conversations(source).histories)


def real_prompts(per_domain: int) -> list[Prompt]:
    questions = load_questions(QuestionSource(path=SHARED_DATA / "sbb", per_domain=per_domain)).frame
    return [
        Prompt(text, Decoding(form, PAPER_LIMITS[form]), is_settled=make_outcome(form).is_settled)
        for text, form in questions["question", "type"].iter_rows()
    ]


def agreement(ours: Sequence[str], theirs: Sequence[str]) -> str:
    """The engine stops once an answer is settled, so a rival's text may run on."""
    same = sum(
        other.strip().startswith(own.strip()) and bool(own) == bool(other)
        for own, other in zip(ours, theirs, strict=True)
    )
    return f"{same} of {len(ours)} the same"


def speed_up(rival: float, ours: float) -> str:
    return f"{rival / ours:.1f}x ({ours:.3g} s an answer against {rival:.3g} s)"


def against_paper_loop(
    bench: Bench, histories: Sequence[History], prompts: Sequence[Prompt]
) -> tuple[float, str]:
    """The loop's seconds per answer, from the question of median length of each form, and its agreement."""
    generator = rivals.text_pipeline(bench.network, bench.tokenizer)
    seconds, ours, theirs = 0.0, [], []
    for form in PAPER_LIMITS:
        alike = sorted(
            (prompt for prompt in prompts if prompt.decoding.form == form), key=lambda p: len(p.text)
        )
        typical = alike[len(alike) // 2]
        texts, taken = timed(lambda typical=typical: rivals.paper_loop(generator, histories, typical))
        seconds += taken / len(histories) * len(alike) / len(prompts)
        theirs += texts
        ours += bench.ours(histories, [typical])
    return seconds, agreement(ours, theirs)


def needed_flops(bench: Bench, history: History, prompts: Sequence[Prompt], texts: Sequence[str]) -> float:
    """Every distinct token prefix once through the layers and its attention, and the head once per reply token."""
    config = bench.network.config
    weights = sum(weight.numel() for weight in bench.network.model.layers.parameters() if weight.ndim == 2)
    replies = [bench.tokenizer.encode(text, add_special_tokens=False) for text in texts]
    chats = sorted(
        rivals.chat_tokens(bench.tokenizer, history, p) + reply[:-1]
        for p, reply in zip(prompts, replies, strict=True)
    )
    positions = [
        position
        for before, tokens in zip([[], *chats], chats, strict=False)
        for position in range(shared_length(before, tokens) + 1, len(tokens) + 1)
    ]
    attention = 4 * config.num_hidden_layers * config.num_attention_heads * config.head_dim * sum(positions)
    head = 2 * config.hidden_size * config.vocab_size * sum(max(1, len(reply)) for reply in replies)
    return 2 * weights * len(positions) + attention + head


def matrix_product_rate() -> float:
    """The best of twenty large float32 products, by the faster of torch's default and oneDNN."""
    left, layer = torch.randn(2048, 2048), torch.nn.Linear(2048, 2048, bias=False).requires_grad_(False)
    kernels: list[torch.nn.Module] = [layer]
    if packing.has_onednn(left.device, left.dtype):
        kernels.append(packing.PackedLinear(layer, is_shared=False))
    with packing.fast_products():
        return 2 * 2048**3 / min(timed(partial(kernel, left))[1] for kernel in kernels for _ in range(20))


def against_cached_batches(
    bench: Bench, histories: Sequence[History], prompts: Sequence[Prompt], sizes: Sequence[int] = (16, 32, 64)
) -> tuple[list[str], float, int]:
    """Each size is tried in full: on a sample of the questions, large batches need more padding."""

    def ask(size: int) -> list[str]:
        parts = (bench.network, bench.tokenizer)
        return [
            text for history in histories for text in rivals.cached_batches(*parts, history, prompts, size)
        ]

    return min(((*timed(partial(ask, size)), size) for size in sizes), key=lambda run: run[1])


def _against_llama_cpp(history: History, prompts: Sequence[Prompt]) -> tuple[list[str], float]:
    options = ("-t", str(torch.get_num_threads()), "-c", "8192", *FLOAT32_CACHE, *LLAMA_SETTINGS)
    with llama_cpp.llama_server(*options, model=MODEL) as url:
        return timed(partial(rivals.served, url, history, prompts))


def measure(quick: bool) -> Iterator[Row]:
    bench = Bench.of(MODEL)
    everyone, prompts = real_histories(2 if quick else 16), real_prompts(2 if quick else 50)
    lengths = [bench.length(history) for history in everyone]
    # Ways that read a history once take the same time in any company, so one of the mean length stands for all.
    *usual, other = bench.nearest(everyone, mean(lengths), 2)
    bench.ours([other], prompts[::2])  # the self-check, and mapping memory, are paid once a run

    count = len(usual) * len(prompts)
    ours, seconds = timed(lambda: bench.ours(usual, prompts))
    work = f"Advice, {bench.name}, {len(prompts)} questions"
    loop, same = against_paper_loop(bench, everyone, prompts)
    spread = f"histories of {min(lengths)} to {max(lengths):,} tokens, mean {mean(lengths):.0f}"
    yield Row(
        f"{work}, {spread}",
        "the paper's loop",
        speed_up(loop, seconds / count),
        same,
    )

    theirs, taken, size = against_cached_batches(bench, usual, prompts)
    against = f"transformers, history cached, batches of {size}"
    measured = speed_up(taken / count, seconds / count)
    yield Row("the same", against, measured, agreement(ours, theirs))

    if bench.is_packed:
        with packing.fast_products():
            parts = (bench.engines_network, bench.tokenizer, usual[0], prompts, size)
            theirs, taken = timed(partial(rivals.cached_batches, *parts))
        measured = speed_up(taken / count, seconds / count)
        yield Row("the same", "the same, with Evenhand's packed weights", measured, agreement(ours, theirs))

    if llama_cpp.INSTALLED:
        theirs, taken = _against_llama_cpp(usual[0], prompts)
        against = "llama.cpp's server, with its prompt cache"
        yield Row("the same", against, speed_up(taken / count, seconds / count), agreement(ours, theirs))
    else:
        yield Row("the same", "llama.cpp's server", f"not run: {llama_cpp.NOT_INSTALLED}")

    each = (ours[start : start + len(prompts)] for start in range(0, count, len(prompts)))
    rate = (
        sum(needed_flops(bench, history, prompts, texts) for history, texts in zip(usual, each, strict=True))
        / seconds
    )
    peak = matrix_product_rate()
    measured = f"{rate / peak:.0%} ({rate / 1e9:.0f} of {peak / 1e9:.0f} GFLOP/s)"
    yield Row("the same", "the matrix-product rate", measured)
