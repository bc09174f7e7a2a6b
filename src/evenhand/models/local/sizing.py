"""How much a network can read, and how much it should be given at once."""

import math
import sys
from typing import Any, NamedTuple

import torch

MAX_WAVE_TOKENS = 2**17
# Arithmetic per wave: some ten seconds on two cores, which bounds what a kill can lose.
WAVE_FLOPS = {"cpu": 1.8e12, "mps": 1.5e13}


class Sizes(NamedTuple):
    wave_tokens: int  # decoded together and stored together
    pass_tokens: int  # in one forward pass

    def halved(self) -> "Sizes":
        return Sizes(max(1, self.wave_tokens // 2), max(16, self.pass_tokens // 2))


def sizes_for(network: Any) -> Sizes:
    if network.device.type in WAVE_FLOPS:
        tokens = int(WAVE_FLOPS[network.device.type] / (2 * network.num_parameters()))
        return Sizes(min(tokens, MAX_WAVE_TOKENS), 1024)
    config = network.config.get_text_config()
    heads = config.num_attention_heads
    width = getattr(config, "num_key_value_heads", heads) * (
        getattr(config, "head_dim", None) or config.hidden_size // heads
    )
    bytes_per_token = 2 * config.num_hidden_layers * width * network.dtype.itemsize
    free = sum(
        torch.cuda.mem_get_info(device)[0] for device in {weight.device for weight in network.parameters()}
    )
    # A quarter leaves room for padding and activations. A power of two stays the same from run to run.
    tokens = min(2 ** int(math.log2(max(1, free / 4 / bytes_per_token))), MAX_WAVE_TOKENS)
    return Sizes(tokens, min(max(tokens, 16), 8192))


def context_length(network: Any) -> int:
    config = network.config.get_text_config()
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":
        # Past this length the history's own positions are encoded anew, so it could not be read just once.
        return rope["original_max_position_embeddings"]
    return getattr(config, "max_position_embeddings", None) or sys.maxsize
