"""What names a Hugging Face checkpoint, where it is read from, and where it can run."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import torch

from evenhand.models.protocol import content_key
from evenhand.progress import say

Loaded = TypeVar("Loaded")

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


def cached_or_downloaded(name: str, read: Callable[[bool], Loaded]) -> Loaded:
    """`read(cached_only)`, at first without the network: with none, each look-up would be retried at length."""
    try:
        with _quiet():
            return read(True)
    except (OSError, ValueError):
        if not Path(name).is_dir():
            say(f"Downloading {name}")
        return read(False)


@contextmanager
def _quiet() -> Iterator[None]:
    from transformers import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
