"""From a study's name for a model to the model."""

from evenhand.models.protocol import Model
from evenhand.study.models import ModelSpec


def open_model(
    spec: ModelSpec, *, seed: int, trust_remote_code: bool = False, probabilities: bool = False
) -> Model:
    """With `probabilities`, a model that cannot give P(yes) is refused."""
    if spec.provider == "hf":
        from evenhand.models.local.engine import LocalModel

        return LocalModel(spec, trust_remote_code=trust_remote_code)
    if spec.provider == "python":
        from evenhand.models.functions import FunctionModel

        return FunctionModel(spec, probabilities=probabilities)
    from evenhand.models.hosted.model import HostedModel

    return HostedModel(spec, seed=seed, probabilities=probabilities)
