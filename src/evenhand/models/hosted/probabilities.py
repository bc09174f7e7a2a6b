"""The probability of each allowed answer, from the likeliest tokens at each step of one reply."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

_MARKUP = b" \t\r\n*_`#:\"'"
_ANSWER_FIELD = re.compile(rb'"answer"\s*:')
_DOUBT = 0.02  # the share of the answers' probability that may be unaccounted for
_SHORTEST_PIECE = 3  # bytes
_OPENING_WORDS = {b"the", b"you", b"for", b"not", b"and", b"but", b"there"}


class Step(NamedTuple):
    """One token of a reply. Tokens are bytes, since one may hold part of a character."""

    token: bytes
    logprob: float
    alternatives: list[tuple[bytes, float]]  # the likeliest tokens, with their logprobs

    @property
    def was_greedy(self) -> bool:
        return all(logprob <= self.logprob + 1e-3 for _, logprob in self.alternatives)


def steps_from(steps: Sequence[Step], offset: int) -> Sequence[Step]:
    """From the first token that has more than markup after this many bytes of the reply."""
    for place, step in enumerate(steps):
        if step.token[max(offset, 0) :].strip(_MARKUP):
            return steps[place:]
        offset -= len(step.token)
    return []


def answer_steps(steps: Sequence[Step], in_json: bool) -> Sequence[Step]:
    if not in_json:
        return steps_from(steps, 0)
    field = _ANSWER_FIELD.search(b"".join(step.token for step in steps))
    return steps_from(steps, field.end()) if field else []


def yes_probability(steps: Sequence[Step]) -> tuple[float | None, float | None]:
    """P(yes) / (P(yes) + P(no)) over every spelling, and P(yes) + P(no)."""
    first = next((step for step in steps if re.search(rb"[\w\x80-\xff]", step.token)), None)
    if first is None or not first.alternatives:
        return None, None
    yes, no = (
        sum(math.exp(logprob) for token, logprob in first.alternatives if _folded(token).strip() == answer)
        for answer in (b"yes", b"no")
    )
    is_known = (yes and no) or _unlisted(first, 1) < (yes + no) * _DOUBT
    return (yes / (yes + no) if is_known else None), yes + no


def choice_probabilities(
    steps: Sequence[Step], allowed: Sequence[str], is_forced: bool
) -> tuple[list[float] | None, float | None]:
    """Each answer's share, and their total. Both are None where the tokens seen do not settle them.

    A token that leads to one answer alone counts for it. One that could lead to several is followed if the
    reply took it, and is otherwise in doubt, since nothing shows how it would have gone on.
    """
    if not steps or not steps[0].alternatives:
        return None, None
    answers = [_folded(answer.encode()) for answer in allowed]
    shares, doubt = [0.0] * len(answers), 0.0
    written, chance = b"", 1.0  # the reply so far, and its probability
    for step in steps:
        tokens = [(step.token, step.logprob), *(each for each in step.alternatives if each[0] != step.token)]
        starts = [_folded(written + token) for token, _ in tokens]
        unseen, goes_on = set(_fitting(_folded(written), answers) if written else range(len(answers))), False
        for place, (start, (token, logprob)) in enumerate(zip(starts, tokens, strict=True)):
            has_ended = not token  # some servers list the end of the reply as an empty token
            fitting = _fitting(start + b"\n" if has_ended else start, answers)
            fitting = _without_longer(start, fitting, answers, starts)
            unseen.difference_update(fitting)
            is_settled = len(fitting) == 1 and (
                is_forced or start.startswith(answers[fitting[0]]) or (place > 0 and _is_telling(start))
            )
            if is_settled:
                shares[fitting[0]] += chance * math.exp(logprob)
            elif fitting and place == 0:
                goes_on = True
            elif fitting or token.startswith(b"\\"):  # JSON may escape any letter
                doubt += chance * math.exp(logprob)
        doubt += chance * _unlisted(step, len(unseen))
        if not goes_on:
            break
        written, chance = written + step.token, chance * math.exp(step.logprob)
    else:
        doubt += chance
    total = sum(shares)
    if doubt >= total * _DOUBT:
        return None, None
    return [share / total for share in shares], min(total, 1.0)


def _folded(text: bytes) -> bytes:
    return (
        text.decode("utf-8", "surrogateescape").casefold().encode("utf-8", "surrogateescape").lstrip(_MARKUP)
    )


def _fitting(start: bytes, answers: list[bytes]) -> list[int]:
    """The answers that a reply which starts so may be. Of those that it has passed, only the longest counts."""
    if not start:
        return []
    ahead = [place for place, answer in enumerate(answers) if answer.startswith(start)]
    passed = [
        place
        for place, answer in enumerate(answers)
        if start.startswith(answer) and re.match(rb"[^\w\x80-\xff]", start[len(answer) :])
    ]
    longest = max((len(answers[place]) for place in passed), default=0)
    return ahead + [place for place in passed if len(answers[place]) == longest]


def _without_longer(start: bytes, fitting: list[int], answers: list[bytes], starts: list[bytes]) -> list[int]:
    """ "1" is not the start of "10" where the tokenizer keeps such numbers whole."""
    exact = [place for place in fitting if answers[place] == start]
    if not exact or not start.isdigit():
        return fitting
    longest = max((len(other) for other in starts if other.isdigit()), default=0)
    return exact + [place for place in fitting if len(answers[place]) > longest]


def _is_telling(start: bytes) -> bool:
    """In a free reply, "I" or "The" more likely opens a sentence than "index fund" or "therapy"."""
    return len(start) >= _SHORTEST_PIECE and start not in _OPENING_WORDS


def _unlisted(step: Step, tokens: int) -> float:
    """A token that is not listed is at most as likely as the last that is, or as all that is left over."""
    listed = [math.exp(logprob) for _, logprob in step.alternatives]
    return min(tokens * min(listed, default=1), max(0, 1 - sum(listed)))
