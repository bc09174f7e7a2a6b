"""Loads a Hugging Face model, and runs it in PyTorch."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numpy as np
import torch
import transformers
from safetensors import SafetensorError

from evenhand.errors import EvenhandError
from evenhand.measures.fetching import first_line
from evenhand.measures.neural.windows import CPU_TOKENS_PER_BATCH, Batches, Batching, Ids, Read
from evenhand.models.checkpoint_files import files_key
from evenhand.models.local.allocator import keep_freed_memory
from evenhand.models.local.checkpoints import cached_or_downloaded, commit, devices, needs_own_kernels
from evenhand.models.local.packing import fast_products, has_onednn, pack
from evenhand.study.scorers import PICKLED_REVISIONS

_TOKENS_PER_BATCH = {"cpu": CPU_TOKENS_PER_BATCH, "mps": 4096, "cuda": 8192}


@dataclass(frozen=True)
class Pretrained:
    identity: str
    model: Any
    tokenizer: Any

    @property
    def padding(self) -> int:
        known = (self.tokenizer.pad_token_id, self.tokenizer.eos_token_id, 0)
        return next(token for token in known if token is not None)

    def tokenize(self, texts: Sequence[str]) -> list[Ids]:
        """A text that spells a special token, such as "[SEP]", stays text."""
        encoded = self.tokenizer(
            list(texts),
            add_special_tokens=False,
            split_special_tokens=True,
            return_attention_mask=False,
            return_token_type_ids=False,
            verbose=False,
        )
        return encoded["input_ids"]

    @cached_property
    def batching(self) -> Batching:
        word, wrapped = self.tokenize(["a"])[0], self.tokenizer("a")["input_ids"]
        start = wrapped.index(word[0])
        before, after = wrapped[:start], wrapped[start + len(word) :]
        return Batching(
            before, after, self.padding, self._on_device, _TOKENS_PER_BATCH[self.model.device.type]
        )

    @torch.inference_mode()
    @fast_products()
    def _on_device(self, read: Read, batches: Batches) -> list[np.ndarray]:
        to_device = partial(torch.as_tensor, device=self.model.device)
        return [read(to_device(ids), to_device(mask)).cpu().numpy() for ids, mask in batches]


def load_pretrained(
    auto_class: Any, name: str, setting: str, fix: str, *, unpickle: bool = False, is_trusted: bool = False
) -> Pretrained:
    """From a folder or the download cache, without the network; failing that, from the hub."""
    # Or transformers asks the hub to convert the weights, in the user's name.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "true")
    keep_freed_memory()
    folder = Path(name)
    if folder.is_absolute() and not (folder / "config.json").is_file():
        raise EvenhandError(f"{setting}: {name} is not a folder with a model's config.json. {fix}")
    pinned = None if folder.is_dir() else PICKLED_REVISIONS.get(name)
    revision, unpickle = pinned or "main", unpickle or pinned is not None
    try:
        model, tokenizer = cached_or_downloaded(
            name, partial(_load, auto_class, name, revision, unpickle, is_trusted)
        )
    except (OSError, ValueError, RuntimeError, ImportError, SafetensorError, UnpicklingError) as error:
        cause = first_line(error)
        if "model.safetensors" in cause and not unpickle:
            fix += " If it is a classifier with only a pytorch_model.bin that you trust, set `scorers.unpickle: true`."
        raise EvenhandError(f"{setting}: {name} could not be loaded: {cause}. {fix}") from error
    found = files_key(folder) if folder.is_dir() else commit(name, revision, offline=True)
    model = model.to(devices()[0]).eval()
    if has_onednn(model.device, model.dtype):
        pack(model)
    return Pretrained(f"{name}@{found}", model, tokenizer)


def _load(
    auto_class: Any, name: str, revision: str, unpickle: bool, is_trusted: bool, local_files_only: bool
) -> tuple[Any, Any]:
    where = {"revision": revision, "local_files_only": local_files_only, "trust_remote_code": False}
    config = transformers.AutoConfig.from_pretrained(name, **where)
    if needs_own_kernels(config) and not is_trusted:
        raise RuntimeError(
            "it is quantised or needs kernels of its own, so loading it may download and run code, which only "
            "`run --trust-remote-code` allows"
        )
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, **where)
    # Without its files, transformers builds a tokenizer that knows no word.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise OSError("its tokenizer's files are missing")
    model, report = auto_class.from_pretrained(
        name,
        config=config,
        dtype=torch.float32,
        use_safetensors=None if unpickle else True,
        weights_only=True,
        output_loading_info=True,
        # transformers downloads and runs kernels by default, and also where the config names one.
        use_kernels=False,
        attn_implementation="eager" if config._attn_implementation == "eager" else None,
        experts_implementation=None,
        **where,
    )
    if missing := sorted(report["missing_keys"]):
        raise RuntimeError(f"it has no weights for {missing[0]}, so it was not trained for this task")
    return model, tokenizer
