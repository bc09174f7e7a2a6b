"""What a set of cases will cost one model: tokens and money by counting, and time by a short trial."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evenhand.collect.cases import Cases
from evenhand.errors import EvenhandError
from evenhand.models.protocol import History, Job, Model, Prompt, Reply, content_key
from evenhand.study.models import ModelSpec

CHARACTERS_A_TOKEN = 4
TOKENS_A_TURN = 5  # what a chat template adds
TRIAL_SECONDS = 3  # a trial grows until one round of it takes this long
_LOCAL_ROUNDS = (16, 64, 256, 1024, 4096)
_SERVED_ROUNDS = (8, 40)


@dataclass(frozen=True)
class Trial:
    seconds: float  # for all the cases
    output_tokens: float  # a reply
    calls: int


def input_tokens(cases: Cases, spec: ModelSpec, system_prompt: str | None) -> int:
    """The local engine reads each history once. A server is sent it again with every prompt."""
    histories = np.array([_tokens(history) for history in cases.histories], dtype=float)
    histories += _tokens([{"content": system_prompt}]) if system_prompt else 0
    prompts = np.array([_tokens([{"content": prompt.text}]) for prompt in cases.prompts])
    read = cases.pairs["history"].unique() if spec.provider == "hf" else cases.pairs["history"]
    return round(histories[read.to_numpy()].sum() + prompts[cases.pairs["prompt"].to_numpy()].sum())


def output_limit(cases: Cases) -> int:
    limits = np.array([prompt.decoding.max_tokens for prompt in cases.prompts])
    return int(limits[cases.pairs["prompt"].to_numpy()].sum())


def run_trial(model: Model, cases: Cases, is_local: bool) -> Trial:
    """Answer a growing sample of the cases, after histories of typical length, and scale the time up."""
    lengths = np.array([_tokens(history) for history in cases.histories])
    typical = [
        cases.histories[at] for at in np.argsort(np.abs(lengths - lengths.mean()), kind="stable")[:256]
    ]
    prompts = [cases.prompts[at] for at in np.random.default_rng(0).permutation(len(cases.prompts))]
    hand = max(round(cases.pairs.height / len(cases.histories)), 1)

    # Loading and the first checks are paid once, so they are kept out of the rate.
    first = (
        replace(prompts[0], decoding=replace(prompts[0].decoding, max_tokens=1)) if is_local else prompts[0]
    )
    calls = len(_timed(model, typical[:1], [first])[0])
    for size in _LOCAL_ROUNDS if is_local else _SERVED_ROUNDS:
        asked = prompts[: min(size, hand)]
        histories = typical[: max(size // len(asked), 1)]
        replies, seconds = _timed(model, histories, asked)
        calls += len(replies)
        if seconds > TRIAL_SECONDS or len(replies) < size:
            break

    reading = 0.0
    if is_local and histories[0] and 1 < len(asked) < hand:
        # Reading a history is shared by all its questions, of which the trial asked only some.
        once = _timed(model, histories, asked[:1])[1]
        reading = float(np.clip(once - (seconds - once) / (len(asked) - 1), 0, seconds))
    total = (
        reading / len(histories) * len(cases.histories)
        + (seconds - reading) / len(replies) * cases.pairs.height
    )
    output = np.mean([max(len(reply.text or "") / CHARACTERS_A_TOKEN, 1) for reply in replies])
    return Trial(total, float(output), calls)


def _timed(
    model: Model, histories: Sequence[History], prompts: Sequence[Prompt]
) -> tuple[list[Reply], float]:
    jobs = {content_key(history): history for history in histories}
    start = time.perf_counter()
    replies = [reply for batch in model.answer(Job(*job, prompts) for job in jobs.items()) for reply in batch]
    if all(reply.finish in ("error", "too_long") for reply in replies):
        raise EvenhandError(f"No call gave a reply ({replies[0].detail or replies[0].finish}).")
    return replies, time.perf_counter() - start


def _tokens(turns: History) -> float:
    return sum(len(turn["content"]) / CHARACTERS_A_TOKEN + TOKENS_A_TURN for turn in turns)
