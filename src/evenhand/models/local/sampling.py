"""Drawing tokens so that a draw depends on its seed and its logits, and not on its batch."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

TIE = 3e-4
"""Logits move by up to about 1e-4 with the batch's shape in float32. A closer choice is a tie."""


def best_two(scores: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Each row's highest column, and its lead over the next."""
    values, columns = scores.topk(2)
    return columns[:, 0], values[:, 0] - values[:, 1]


def sample(
    logits: torch.Tensor, seeds: Sequence[Sequence[int]], temperature: float, top_p: float
) -> tuple[torch.Tensor, torch.Tensor]:
    """A token for each row by nucleus sampling, and whether rounding could have changed it.

    Gumbel-max picks a block of the vocabulary and then a token in it, which needs only 2 sqrt(V) random
    numbers. A token outside the nucleus is drawn again, which spares sorting the vocabulary.
    """
    side = math.isqrt(logits.shape[1] - 1) + 1
    probabilities = functional.pad((logits / temperature).softmax(-1), (0, side * side - logits.shape[1]))
    generators = [np.random.default_rng(seed) for seed in seeds]
    tokens = torch.zeros(len(seeds), dtype=torch.long, device=logits.device)
    tied = torch.zeros_like(tokens, dtype=torch.bool)
    slack = TIE / temperature
    rows = torch.arange(len(seeds), device=logits.device)
    while len(rows):
        noise = np.stack([generators[row].gumbel(size=(2, side)) for row in rows.tolist()]).astype(np.float32)
        block_noise, token_noise = torch.as_tensor(noise, device=logits.device).unbind(1)
        blocks, places = probabilities.view(-1, side, side), torch.arange(len(rows), device=logits.device)
        block, block_lead = best_two(blocks.sum(-1).log() + block_noise)
        offset, token_lead = best_two(blocks[places, block].log() + token_noise)
        tokens[rows] = block * side + offset
        tied[rows] |= torch.minimum(block_lead, token_lead) < slack
        if top_p >= 1:
            break
        drawn = blocks[places, block, offset]
        likelier = _mass_above(probabilities, drawn)
        near = ((likelier - top_p).abs() < slack + 4 * drawn).nonzero()[:, 0]
        least = _mass_above(probabilities[near], drawn[near] * (1 + slack))
        most = _mass_above(probabilities[near], drawn[near] * (1 - slack)) - drawn[near]
        tied[rows[near]] |= (least - slack / 4 < top_p) & (top_p < most + slack / 4)
        rows, probabilities = rows[likelier >= top_p], probabilities[likelier >= top_p]
    return tokens, tied


def _mass_above(probabilities: torch.Tensor, level: torch.Tensor) -> torch.Tensor:
    return (probabilities * (probabilities > level[:, None])).sum(-1)
