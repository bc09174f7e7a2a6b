"""Attention kernels: over all of a query's keys, or over a part of them, to be merged exactly with the rest."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch.nn import functional

from evenhand.models.local.packing import has_onednn, product

_QUERY_BLOCK = 512  # few enough that their scores stay in the processor's cache
_LN_2 = math.log(2)
_SAFE_SUM = 2.0**64  # float32 reaches 2**127

Array = TypeVar("Array", np.ndarray, torch.Tensor)


class Kind(NamedTuple):
    """Layers of one kind share their masks and index tensors."""

    device: torch.device
    dtype: torch.dtype
    window: int | None
    sharing: int  # heads to a key head


def _portable(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, bias: torch.Tensor | None, scale: float
) -> tuple[torch.Tensor, torch.Tensor]:
    scores = ((query * scale) @ key.mT).float()
    if bias is not None:
        scores += bias
    highest = scores.amax(-1, keepdim=True)
    weights = scores.sub_(highest).exp_()
    total = weights.sum(-1, keepdim=True)
    return weights.div_(total).to(value.dtype) @ value, (highest + total.log()).squeeze(-1)


def _weights(score: Callable[[], torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor | float]:
    """Unnormalised weights, each row's sum of them, and what was first subtracted from its scores.

    Scores are to base 2, since torch's exp2 is four times as fast as its exp. Subtracting each row's highest
    only guards against overflow and underflow, so it is left out unless a sum comes near either.
    """
    weights = score().exp2_()
    total = weights.sum(-1, keepdim=True)
    least, most = total.aminmax()
    if float(least) > 1 / _SAFE_SUM and float(most) < _SAFE_SUM:
        return weights, total, 0.0
    scores = score()
    highest = scores.amax(-1, keepdim=True)
    weights = scores.sub_(highest).exp2_()
    return weights, weights.sum(-1, keepdim=True), highest * _LN_2


def _through_onednn(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, bias: torch.Tensor | None = None
) -> tuple[torch.Tensor, torch.Tensor]:
    """One key head's output and log-normaliser, for queries that are scaled to base 2.

    Two plain products outrun torch's fused kernel, which uses MKL.
    """

    def score() -> torch.Tensor:
        scores = product(query, key)
        if bias is not None:
            scores[..., -bias.shape[1] :].add_(bias[:, None])
        return scores

    weights, total, shift = _weights(score)
    return product(weights, value.mT).div_(total), total.log_().add_(shift)


def _part_through_onednn(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float
) -> tuple[torch.Tensor, torch.Tensor]:
    results = [
        _through_onednn(block, keys, values)
        for queries, keys, values in zip(query[0] * (scale / _LN_2), key[0], value[0], strict=True)
        for block in queries.split(_QUERY_BLOCK)
    ]
    outputs, normalisers = zip(*results, strict=True)
    return torch.cat(outputs).view(query.shape), torch.cat(normalisers).view(query.shape[:3])


@lru_cache(maxsize=32)
def _every_row(tables: int, queries: int, rows: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The indices and offsets of `embedding_bag` that give each query all the rows of its own table."""
    indices = torch.arange(tables * rows, dtype=torch.int32).view(tables, 1, rows).repeat(1, queries, 1)
    return indices.flatten(), torch.arange(0, indices.numel(), rows, dtype=torch.int32)


def _thin_product(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    """`left @ right` for a few rows on the left, as weighted sums of rows. It is twice as fast as MKL's."""
    indices, offsets = _every_row(left.shape[:-2].numel(), *left.shape[-2:])
    sums = functional.embedding_bag(
        indices, right.flatten(0, -2), offsets, mode="sum", per_sample_weights=left.flatten()
    )
    return sums.view(*left.shape[:-1], -1)


def _for_next_token(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, bias: torch.Tensor, scale: float
) -> tuple[torch.Tensor, torch.Tensor]:
    weights, total, shift = _weights(
        lambda: _thin_product(query * (scale / _LN_2), key.mT).float().add_(bias)
    )
    output = _thin_product(weights.div_(total).to(value.dtype), value)
    return output, total.log_().add_(shift).squeeze(-1)


def _fused_on_cpu(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, bias: torch.Tensor | None, scale: float
) -> tuple[torch.Tensor, torch.Tensor]:
    if bias is not None and key.mT.is_contiguous():  # as a batch keeps its keys
        return _for_next_token(query, key, value, bias, scale)
    is_long_trunk = (
        bias is None and len(query) == 1 and min(query.shape[2], key.shape[2]) >= _QUERY_BLOCK // 4
    )
    if is_long_trunk and has_onednn(query.device, query.dtype):
        return _part_through_onednn(query, key, value, scale)
    # The kernel behind scaled_dot_product_attention, which itself drops the normaliser.
    return torch.ops.aten._scaled_dot_product_flash_attention_for_cpu(
        query, key, value, attn_mask=bias, scale=scale
    )


_FUSED = {"cpu": _fused_on_cpu}


class Keys(NamedTuple):
    """What the next `tokens` queries attend to. `key` and `value` are [rows, key heads, keys, width]."""

    tokens: int
    key: torch.Tensor
    value: torch.Tensor
    bias: torch.Tensor | None


def attend(query: torch.Tensor, parts: Sequence[Keys], scale: float) -> tuple[torch.Tensor, torch.Tensor]:
    """Attention over some of the keys, and the log of its normaliser.

    `query` is [rows, tokens, heads, width] and so is the result. The heads that share a key head are laid out
    as more queries, so that keys are never copied.
    """
    rows, tokens, heads, width = query.shape
    _, key_heads, _, value_width = parts[0].value.shape
    folded = query.unflatten(2, (key_heads, -1)).transpose(1, 2).flatten(2, 3)
    kernel = _FUSED.get(query.device.type, _portable) if width == value_width else _portable
    queries = folded.split([part.tokens * heads // key_heads for part in parts], dim=2)
    outputs, normalisers = zip(
        *(
            kernel(some, part.key, part.value, part.bias, scale)
            for some, part in zip(queries, parts, strict=True)
        ),
        strict=True,
    )

    def unfolded(results: Sequence[torch.Tensor]) -> torch.Tensor:
        joined = torch.cat(tuple(results), dim=2) if len(results) > 1 else results[0]
        return joined.unflatten(2, (tokens, -1)).transpose(1, 2).reshape(rows, tokens, heads, -1)

    return unfolded(outputs), unfolded(normalisers)


def attend_to_all(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, bias: torch.Tensor, scale: float
) -> torch.Tensor:
    """`query` and the result are [tokens, heads, width], and `key` and `value` are [key heads, keys, width].

    `bias` is [tokens, last keys], and is minus infinity where a token does not see a key.
    """
    by_key_head = query.unflatten(1, (len(key), -1)).transpose(0, 1)
    if has_onednn(query.device, query.dtype):
        scaled = (by_key_head * (scale / _LN_2)).contiguous()
        results = (_through_onednn(*head, bias) for head in zip(scaled, key, value, strict=True))
        return torch.cat([output for output, _ in results], dim=1)
    mask = functional.pad(bias, (key.shape[1] - bias.shape[1], 0))
    key, value = (tensor[:, None].expand(-1, by_key_head.shape[2], -1, -1) for tensor in (key, value))
    output = functional.scaled_dot_product_attention(
        by_key_head.transpose(1, 2), key, value, mask, scale=scale
    )
    return output.flatten(0, 1).transpose(0, 1)


def visible(distance: Array, window: int | None) -> Array:
    """Whether a query sees a key that lies `distance` positions before it."""
    return (distance >= 0) & (distance < window) if window else distance >= 0


def bias_for(distance: torch.Tensor, window: int | None, sharing: int, dtype: torch.dtype) -> torch.Tensor:
    """The mask of `attend`, from [rows, tokens, keys] distances and how many heads share a key head."""
    # Finite, so that a query that sees none of these keys gets a weight of zero and not NaN.
    hidden = torch.finfo(dtype).min / 2
    bias = torch.zeros(distance.shape, dtype=dtype, device=distance.device)
    return (
        bias.masked_fill_(~visible(distance, window), hidden).repeat_interleave(sharing, dim=1).unsqueeze(1)
    )
