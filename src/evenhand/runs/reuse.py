"""Which stored replies a run may use. Asking afresh opens a new store, and leaves the earlier ones whole."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from evenhand.errors import EvenhandError
from evenhand.files import write_json
from evenhand.models.protocol import Model, ModelCard, Retokenised
from evenhand.models.registry import is_identified
from evenhand.progress import say
from evenhand.runs.collector import EarlierStore
from evenhand.runs.store import BATCHES, PARTS, Store, saved_identity, store_name
from evenhand.study.models import ModelSpec


class StoreChooser:
    """`runs.json` holds the stores of an unfinished run, and the names that format 1 gave to functions' stores.

    `manifest` is that of the folder's last results, if it has any.
    """

    def __init__(self, root: Path, reuse: bool | None, manifest: Mapping[str, Any] | None) -> None:
        self._root = root
        self._reuse = reuse
        self._earlier_models: Sequence[Mapping[str, Any]] = manifest["models"] if manifest else []
        self._path = root / "runs.json"
        try:
            saved = json.loads(self._path.read_bytes())
            self._unfinished: dict[str, str] = dict(saved["unfinished"])  # store: "run" or "fresh"
            self._former_names: dict[str, str] = dict(saved["former_names"])
        except FileNotFoundError:
            # Format 1 kept no record, but only a run that never ended has no manifest.
            stores = [] if manifest else root.glob("*/model.json")
            self._unfinished, self._former_names = {card.parent.name: "run" for card in stores}, {}
        except (ValueError, KeyError, TypeError):
            self._unfinished, self._former_names = {}, {}  # nothing is then resumed unasked

    def open(self, spec: ModelSpec, model: Model) -> Store:
        card = model.card
        base = store_name(card.identity)
        own = self._names(card.identity)
        new = f"{base}-{int(own[-1].partition('-')[2] or 1) + 1:06d}" if own else base
        if not own and self._earlier_names(model):
            # Only an identity's first store draws on the earlier identity's, so asking afresh skips that name.
            second = f"{base}-000002"
            if self._reuse is False or (self._reuse is None and second in self._unfinished):
                new = second
        if spec.provider == "python" and not spec.revision and not own:
            self._find_former_name(spec, base)
        latest = own[-1] if own else self._former_names.get(base)
        if latest is None or not self._may_use(latest, spec, was_replaced=new in self._unfinished):
            self._unfinished.pop(latest or new, None)
            self._unfinished[new] = "fresh" if self._reuse is False else self._unfinished.get(new, "run")
            return Store(self._root, card, new)
        return Store(self._root, card, latest)

    def open_earlier(self, model: Model, store: Store) -> EarlierStore | None:
        """The store under the model's earlier identity, unless its replies have since been asked afresh."""
        names = self._earlier_names(model)
        if not names or store.folder.name != store_name(model.card.identity):
            return None
        assert isinstance(model, Retokenised)
        earlier = Store(self._root, ModelCard(model.earlier_identity), names[-1], read_only=True)
        return EarlierStore(earlier, model.has_same_tokens)

    def _names(self, identity: Mapping[str, Any]) -> list[str]:
        """Its stores that hold replies or wait for a batch, oldest first."""
        stores = self._root.glob(f"{store_name(identity)}*")
        return sorted(
            each.name for each in stores if any(each.glob(PARTS)) or any(each.glob(f"{BATCHES}/*.json"))
        )

    def _earlier_names(self, model: Model) -> list[str]:
        return self._names(model.earlier_identity) if isinstance(model, Retokenised) else []

    def begin(self) -> None:
        """Call this once every store is open, so that a refused run changes nothing."""
        write_json(self._path, {"unfinished": self._unfinished, "former_names": self._former_names})

    def finish(self) -> None:
        self._unfinished = {}
        self.begin()

    def _may_use(self, store: str, spec: ModelSpec, was_replaced: bool) -> bool:
        """`was_replaced` says that a run began to ask afresh, and stopped before this model had answered."""
        if self._reuse:
            return True
        # A function may have changed even since a run that it left unfinished.
        may_resume = spec.provider != "python" or spec.revision is not None
        if was_replaced or (not may_resume and (self._reuse is False or not spec.price)):
            return False
        if self._reuse is False:
            if is_resumed := self._unfinished.get(store) == "fresh":
                say(f"Resuming the unfinished --fresh run of {spec.label}.")
            return is_resumed
        if is_identified(spec) or (may_resume and store in self._unfinished):
            return True
        if spec.price:
            raise EvenhandError(
                f"{spec.label} has stored replies, but nothing shows that the same model is still "
                "there, and asking again costs money. Add --fresh to ask again, or --reuse to trust the stored "
                "replies (from Python, reuse=False or reuse=True). A `revision` in its entry settles this."
            )
        return False

    def _find_former_name(self, spec: ModelSpec, base: str) -> None:
        """Format 1 named a function's store after a hash of its code."""
        if base in self._former_names:
            return
        identities = [model["identity"] for model in self._earlier_models if model["label"] == spec.label]
        identities = identities or [saved_identity(path.parent) for path in self._root.glob("*/model.json")]
        names = [store_name(each) for each in identities if "code" in each and each.get("id") == spec.id]
        if len(names) == 1 and names[0] not in self._former_names.values():
            self._former_names[base] = names[0]
        elif names and self._reuse:
            raise EvenhandError(
                f"{self._root} does not show which of its stores belongs to {spec.label}. "
                "Leave out reuse=True to ask the function again."
            )
