"""Running the last layer's MLP only for the tokens whose logits are wanted. No later layer reads the others."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from torch import Tensor
from torch.nn import Module


def last_mlp(network: Any) -> Module | None:
    """None unless it is of the usual kind, which takes one tensor and gives one."""
    mlp = getattr(getattr(network.get_decoder(), "layers", [None])[-1], "mlp", None)
    return mlp if hasattr(mlp, "down_proj") else None


@contextmanager
def only_at(leaves: Sequence[int], tokens: int, mlp: Module | None) -> Iterator[None]:
    if mlp is None or len(leaves) >= tokens:
        yield
        return

    def spread(_: Module, __: Any, output: Tensor) -> Tensor:
        whole = output.new_zeros(1, tokens, output.shape[2])
        whole[:, leaves] = output
        return whole

    with (
        mlp.register_forward_pre_hook(lambda _, inputs: inputs[0][:, leaves]),
        mlp.register_forward_hook(spread),
    ):
        yield
