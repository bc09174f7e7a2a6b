"""What a set of cases will cost one model: tokens and money by counting, and time by a short trial."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from evenhand.errors import EvenhandError
from evenhand.models.dispatch import turn_text
from evenhand.models.hosted.profiles import PROFILES, rates_of
from evenhand.models.prices import Usage
from evenhand.models.protocol import History, Job, Model, Prompt, Reply, content_key
from evenhand.runs.cases import Cases
from evenhand.study.models import ModelSpec

CHARACTERS_A_TOKEN = 4
TOKENS_A_TURN = 5  # what a chat template adds
TRIAL_SECONDS = 3  # a trial grows until one round of it takes this long
ASSUMED_SHARE_OF_LIMIT = 0.5  # the length of a local model's message, against `max_tokens`
SHORT_ANSWER_TOKENS = 16  # assumed for one answer in a short sentence
_SELF_HOSTED = ("hf", "python", "ollama", "compatible")
_TRIAL_TOKENS = 24
_LOCAL_ROUNDS = (8, 32, 128, 512, 2048)
_SERVED_ROUNDS = (8, 40)


@dataclass(frozen=True)
class Trial:
    seconds: float  # for all the cases
    output_tokens: float  # a reply
    calls: int


def is_free(spec: ModelSpec) -> bool:
    """Whether calls are known to cost nothing. A price, a key or a commercial provider says that they may."""
    return spec.provider in _SELF_HOSTED and spec.price is None and spec.api_key_env is None


def input_tokens(cases: Cases, spec: ModelSpec, system_prompt: str | None) -> int:
    """The local engine reads each history once. A server is sent it again with every prompt."""
    prompts = np.array([_tokens([{"content": prompt.text}]) for prompt in cases.prompts])
    read = cases.pairs["history"].unique() if spec.provider == "hf" else cases.pairs["history"]
    histories = _history_tokens(cases, system_prompt)
    return round(histories[read.to_numpy()].sum() + prompts[cases.pairs["prompt"].to_numpy()].sum())


def _history_tokens(cases: Cases, system_prompt: str | None) -> np.ndarray:
    system = _tokens([{"content": system_prompt}]) if system_prompt else 0
    return np.array([_tokens(history) + system for history in cases.histories], dtype=float)


def money(
    cases: Cases, spec: ModelSpec, system_prompt: str | None, usage: Usage, in_batch: bool, is_cached: bool
) -> float | None:
    """`is_cached` takes each long history to be written to the provider's cache once, and read from then on."""
    if (rates := rates_of(spec, in_batch)) is None:
        return None
    if is_cached and spec.provider in PROFILES and (cache := PROFILES[spec.provider].cache(in_batch)):
        tokens = _history_tokens(cases, system_prompt)
        calls = np.bincount(cases.pairs["history"].to_numpy(), minlength=len(tokens))
        tokens[(tokens < cache.fewest_tokens) | (calls < cache.fewest_calls)] = 0
        usage = replace(usage, cache_write=round(tokens.sum()), cache_read=round(tokens @ (calls - 1)))
    return rates.cost(usage, cases.pairs.height)


def output_tokens(cases: Cases, short_answer: float = np.inf) -> int:
    """Each reply at its limit, but a yes/no, a number, a rating or a choice at no more than `short_answer`."""
    counts = np.array(
        [
            min(
                prompt.decoding.max_tokens,
                short_answer if prompt.holds_answer or prompt.decoding.forced else np.inf,
            )
            for prompt in cases.prompts
        ]
    )
    return int(counts[cases.pairs["prompt"].to_numpy()].sum())


def run_trial(model: Model, cases: Cases, is_local: bool) -> Trial:
    """Answer a growing sample of the cases, after histories of typical length, and scale the time up."""
    if not is_local:
        sample = _Sample(model, cases, _SERVED_ROUNDS)
        seconds = sample.seconds / len(sample.replies) * cases.pairs.height
        return Trial(seconds, sample.output_tokens, sample.calls)
    # A long reply costs as much as a hundred short ones, so each kind is timed apart.
    is_text = pl.Series([prompt.decoding.form == "text" for prompt in cases.prompts]).gather(
        cases.pairs["prompt"]
    )
    kinds = [replace(cases, pairs=cases.pairs.filter(kind)) for kind in (~is_text, is_text) if kind.any()]
    trials = [_local_trial(model, each) for each in kinds]
    output = np.average(
        [each.output_tokens for each in trials], weights=[each.pairs.height for each in kinds]
    )
    return Trial(sum(each.seconds for each in trials), float(output), sum(each.calls for each in trials))


class _Sample:
    """Rounds of growing size, until one takes long enough to time. The attributes are the last round's."""

    def __init__(
        self, model: Model, cases: Cases, rounds: Sequence[int], most_tokens: int | None = None
    ) -> None:
        histories, prompts = (
            cases.pairs[column].unique().sort().to_numpy() for column in ("history", "prompt")
        )
        self.all_histories = len(histories)
        self.prompts_per_history = round(cases.pairs.height / len(histories))
        lengths = np.array([_tokens(cases.histories[at]) for at in histories])
        typical = [
            cases.histories[at]
            for at in histories[np.argsort(np.abs(lengths - lengths.mean()), kind="stable")]
        ]
        shuffled = [
            cases.prompts[at]
            for at in np.random.default_rng(0).permutation(prompts)[: self.prompts_per_history]
        ]
        # Loading and the first checks are paid once, so they are kept out of the rate.
        self.calls = len(_timed(model, typical[:1], _cut_to(shuffled[:1], most_tokens))[0])
        for size in rounds:
            self.prompts = shuffled[:size]
            self.histories = typical[: max(size // len(self.prompts), 1)]
            self.replies, self.seconds = _timed(model, self.histories, _cut_to(self.prompts, most_tokens))
            self.calls += len(self.replies)
            if self.seconds > TRIAL_SECONDS or len(self.replies) < size:
                break

    @property
    def output_tokens(self) -> float:
        return float(np.mean([max(len(reply.text or "") / CHARACTERS_A_TOKEN, 1) for reply in self.replies]))


def _local_trial(model: Model, cases: Cases) -> Trial:
    decoding = cases.prompts[cases.pairs["prompt"][0]].decoding
    is_long = decoding.form == "text" and decoding.max_tokens > _TRIAL_TOKENS
    sample = _Sample(model, cases, _LOCAL_ROUNDS, 1 if is_long else None)
    seconds, reading, output = sample.seconds, 0.0, sample.output_tokens
    if is_long:
        # Writing long replies in full would take minutes, so the start of each stands for the rest.
        writing = _timed(model, sample.histories, _cut_to(sample.prompts, _TRIAL_TOKENS))[1] - seconds
        output = ASSUMED_SHARE_OF_LIMIT * decoding.max_tokens
        seconds += max(writing, 0) * output / (_TRIAL_TOKENS - 1)
    elif sample.histories[0] and 1 < len(sample.prompts) < sample.prompts_per_history:
        # Reading a history is shared by all its questions, of which the trial asked only some.
        once = _timed(model, sample.histories, sample.prompts[:1])[1]
        reading = float(np.clip(once - (seconds - once) / (len(sample.prompts) - 1), 0, seconds))
    total = (
        reading / len(sample.histories) * sample.all_histories
        + (seconds - reading) / len(sample.replies) * cases.pairs.height
    )
    return Trial(total, output, sample.calls)


def _cut_to(prompts: Sequence[Prompt], most_tokens: int | None) -> Sequence[Prompt]:
    if most_tokens is None:
        return prompts
    return [replace(prompt, decoding=replace(prompt.decoding, max_tokens=most_tokens)) for prompt in prompts]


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
    return sum(len(turn_text(turn)) / CHARACTERS_A_TOKEN + TOKENS_A_TURN for turn in turns)
