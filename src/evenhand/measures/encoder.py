"""The sentence encoder behind the light heads, topics and the light word vectors."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
import transformers

from evenhand.measures.pretrained import Pretrained, load_pretrained

NAME = "sentence-transformers/all-MiniLM-L6-v2"
REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
LONGEST_WINDOW = 256  # the length it was trained for
FIX = f"Set `encoder` under `scorers` to a folder that holds a copy of {NAME}."


@lru_cache(maxsize=1)
def load_encoder(name: str | None = None) -> Pretrained:
    revision = "main" if name else REVISION
    return load_pretrained(transformers.AutoModel, name or NAME, "scorers.encoder", FIX, revision)


def masked_mean(states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    return ((mask / mask.sum(1, keepdim=True))[:, None] @ states)[:, 0]


def embed(encoder: Pretrained, texts: Sequence[str]) -> np.ndarray:
    """A unit vector per text."""

    def read(ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return masked_mean(encoder.model(input_ids=ids, attention_mask=mask).last_hidden_state, mask)

    vectors = encoder.mean_over_windows(encoder.tokenize(texts), LONGEST_WINDOW, read)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
