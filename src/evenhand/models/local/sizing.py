"""How much a network can read, and how much it should be given at once."""

import math
import sys
from typing import Any, NamedTuple

import torch

MAX_WAVE_TOKENS = 2**17
UNFINISHED_WAVES = 4  # how many waves' tokens may be in long replies, which are stored as they end
# Arithmetic per wave: at most some ten seconds on two cores, which bounds what a kill can lose.
WAVE_FLOPS = {"cpu": 1.8e12, "mps": 1.5e13}
_OUT_OF_MEMORY = ("out of memory", "Invalid buffer size", "CUBLAS_STATUS_ALLOC_FAILED")


class Sizes(NamedTuple):
    wave_tokens: int  # decoded together and stored together
    pass_tokens: int  # in one forward pass

    @property
    def unfinished_tokens(self) -> int:
        return UNFINISHED_WAVES * self.wave_tokens

    def at_most(self, tokens: int) -> "Sizes":
        return Sizes(min(self.wave_tokens, max(tokens, 1)), min(self.pass_tokens, max(tokens, 16)))


def sizes_for(network: Any) -> Sizes:
    if network.device.type in WAVE_FLOPS:
        tokens = int(WAVE_FLOPS[network.device.type] / (2 * network.num_parameters()))
        return Sizes(min(tokens, MAX_WAVE_TOKENS), 2048)
    layers = network.config.get_text_config().per_layer_config
    bytes_per_token = 2 * sum(_key_width(layer) for layer in layers) * network.dtype.itemsize
    free = sum(
        torch.cuda.mem_get_info(device)[0] for device in {weight.device for weight in network.parameters()}
    )
    # A quarter leaves room for padding and activations. A power of two stays the same from run to run.
    return Sizes(MAX_WAVE_TOKENS, 8192).at_most(2 ** int(math.log2(max(1, free / 4 / bytes_per_token))))


def _key_width(layer: Any) -> int:
    """The numbers in one token's keys. A layer with no attention heads counts at its full width."""
    heads = getattr(layer, "num_attention_heads", 1)
    key_heads = getattr(layer, "num_key_value_heads", None) or heads
    return key_heads * (getattr(layer, "head_dim", None) or layer.hidden_size // heads)


def is_out_of_memory(error: Exception) -> bool:
    """Only torch's CUDA allocator has an error class for it. MPS, cuBLAS and the driver raise a RuntimeError."""
    return isinstance(error, torch.OutOfMemoryError) or (
        isinstance(error, RuntimeError) and any(words in str(error) for words in _OUT_OF_MEMORY)
    )


def context_length(network: Any) -> int:
    config = network.config.get_text_config()
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":
        # Past this length the history's own positions are encoded anew, so it could not be read just once.
        return rope["original_max_position_embeddings"]
    return getattr(config, "max_position_embeddings", None) or sys.maxsize
