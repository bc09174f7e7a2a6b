"""What names a Hugging Face checkpoint, and where one can run."""

import hashlib
from pathlib import Path

import torch

from evenhand.models.protocol import content_key

CHECKPOINT_FILES = (".safetensors", ".bin", ".json", ".jinja", ".model", ".txt", ".py")


def devices() -> list[str]:
    """Those that this machine has, fastest first."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    return [name for name, found in present.items() if found]


def commit(name: str, revision: str | None, offline: bool = False) -> str:
    """The commit that the name stands for now or, with no network, when it was downloaded."""
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(name, "config.json", revision=revision, local_files_only=offline)).parent.name


def files_key(folder: Path) -> str:
    digests = {}
    for path in folder.iterdir():
        if path.suffix in CHECKPOINT_FILES:
            with path.open("rb") as file:
                digests[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return f"{content_key(digests):016x}"
