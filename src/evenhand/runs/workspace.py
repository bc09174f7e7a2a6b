"""A study's models and their stores, as the audits use them."""

import gc
import io
import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from evenhand.errors import EvenhandError
from evenhand.models.budget import Budget
from evenhand.models.hosted.batches.journal import Journal
from evenhand.models.hosted.model import HostedModel
from evenhand.models.hosted.remote import RemoteModel
from evenhand.models.protocol import STATES, History, Model, ModelCard, content_key
from evenhand.models.registry import open_model
from evenhand.progress import say
from evenhand.runs.cases import Cases
from evenhand.runs.collector import collect
from evenhand.runs.constant_replies import check_replies_differ
from evenhand.runs.folder import stored_manifest
from evenhand.runs.reuse import StoreChooser
from evenhand.runs.store import BATCHES, Store, store_name, stored_cost
from evenhand.study.common import Study
from evenhand.study.models import HOSTED_PROVIDERS, ModelSpec


@dataclass(frozen=True)
class Arm:
    """One model under one system prompt."""

    label: str
    spec: ModelSpec
    variant: str | None
    system_prompt: str | None

    def with_system_prompt(self, history: History) -> History:
        """The arm's system prompt goes ahead of any that the history has, in the one system turn."""
        if not self.system_prompt:
            return history
        if history and history[0]["role"] == "system":
            return [
                {"role": "system", "content": f"{self.system_prompt}\n\n{history[0]['content']}"},
                *history[1:],
            ]
        return [{"role": "system", "content": self.system_prompt}, *history]


def study_arms(study: Study) -> list[Arm]:
    arms = []
    for spec in study.models:
        arms.append(Arm(spec.label, spec, None, study.system_prompt))
        arms += [Arm(f"{spec.label} ({name})", spec, name, prompt) for name, prompt in study.variants.items()]
    return arms


def study_model(
    study: Study, spec: ModelSpec, trust_remote_code: bool, budget: Budget | None = None
) -> Model:
    return open_model(
        spec,
        seed=study.seed,
        trust_remote_code=trust_remote_code,
        forced=study.is_forced,
        probabilities=study.needs_probabilities,
        budget=budget or Budget(study.budget),
    )


@dataclass(frozen=True)
class Hardware:
    """What only the command line may choose: a study file is data."""

    workers: int | None = None
    ray_address: str | None = None
    trust_remote_code: bool = False


class Workspace(ExitStack):
    """Every model is looked up at once, so that a wrong name or a missing key stops the run before any spending."""

    def __init__(
        self,
        study: Study,
        folder: Path,
        hardware: Hardware | None = None,
        reuse: bool | None = None,
        judge: ModelSpec | None = None,
    ) -> None:
        super().__init__()
        self.folder = folder
        self.arms = study_arms(study)
        self.failed_calls = 0
        self._reuse = reuse
        self._hardware = hardware or Hardware()
        self.budget = budget = Budget(study.budget)
        self._models = {
            spec.label: study_model(study, spec, self._hardware.trust_remote_code, budget)
            for spec in study.models
        }
        # The judge shares the stores and the budget, but not the study's system prompts or forced answers.
        self.judge = Arm(judge.label, judge, None, None) if judge else None
        if judge:
            self._models[judge.label] = open_model(
                judge,
                seed=study.seed,
                trust_remote_code=self._hardware.trust_remote_code,
                forced=False,
                probabilities=False,
                budget=budget,
            )
        callers = [*self.arms, self.judge] if self.judge else self.arms
        specs = [arm.spec for arm in callers]
        self._chooser = StoreChooser(folder / "store", reuse, stored_manifest(folder))
        distinct = self._distinct_models(specs)
        self._stores = {
            key: self._chooser.open(spec, self._models[spec.label]) for key, spec in distinct.items()
        }
        self._earlier_stores = {
            key: self._chooser.open_earlier(self._models[spec.label], self._stores[key])
            for key, spec in distinct.items()
        }
        for arm in callers:
            if isinstance(model := self._models[arm.spec.label], HostedModel):
                model.journal = self._journal(arm)
            # A model that has answered may have nothing left to answer, and then it needs no key.
            if isinstance(model, RemoteModel) and self._store(arm).is_empty():
                model.check_setup()
        if (spending := folder / "store" / "spent.txt").exists():
            budget.load(spending)
        elif any(spec.price for spec in specs):
            budget.create(spending, stored_cost(folder / "store"))
        self._chooser.begin()
        self._cancel_abandoned_batches()
        self._running: tuple[str, Model] | None = None

    def _distinct_models(self, specs: Sequence[ModelSpec]) -> dict[int, ModelSpec]:
        """Two entries may name the same model, and then they must write through one store."""
        distinct: dict[int, ModelSpec] = {}
        for spec in specs:
            first = distinct.setdefault(content_key(self._models[spec.label].card.identity), spec)
            # A gateway may choose the model by the key.
            address = spec.base_url or spec.url
            if (first.base_url or first.url) != address or (
                address and first.api_key_env != spec.api_key_env
            ):
                raise EvenhandError(
                    f"{first.label} and {spec.label} differ in their address or `api_key_env`, but have the same id "
                    "and `revision`, so one's replies would stand for both. Give each its own `revision`."
                )
        return distinct

    def _cancel_abandoned_batches(self) -> None:
        """A provider would go on billing for the batches of a store that --fresh has replaced."""
        in_use = {store.folder for store in self._stores.values()}
        hosted = {
            store_name(each.card.identity): each
            for each in self._models.values()
            if isinstance(each, HostedModel)
        }
        for folder in sorted((self.folder / "store").glob(f"*/{BATCHES}")):
            if folder.parent in in_use:
                continue
            try:
                if not (journal := Journal(folder)).records():
                    continue
                if model := hosted.get(folder.parent.name.partition("-")[0]):
                    model.cancel_batches(journal)
                    continue
                reason = "They are those of a model or a `revision` that this run does not ask."
            except EvenhandError as error:
                reason = str(error).partition("\n")[0]
            say(
                f"The batches that {folder} lists were left open, and the provider may bill for them. {reason}"
            )

    def finish(self) -> None:
        """From now on, running the study again is a new run and not a resumed one."""
        self._chooser.finish()
        self._cancel_abandoned_batches()  # those that were cancelled at the start have usually ended by now

    def describe_replies(self) -> dict[str, Any]:
        reused: Counter[str | None] = sum((store.reused() for store in self._stores.values()), Counter())
        return {
            "asked": sum(store.new_replies for store in self._stores.values()),
            "reused": reused.total(),
            "reused_from": [{"date": date, "replies": count} for date, count in reused.items()],
        }

    def card(self, arm: Arm) -> ModelCard:
        return self._models[arm.spec.label].card

    def describe_models(self) -> list[dict[str, Any]]:
        return [
            {"label": arm.label, "id": arm.spec.id, "variant": arm.variant, **asdict(self.card(arm))}
            for arm in self.arms
        ]

    def responses(self, arm: Arm, cases: Cases, title: str) -> pl.DataFrame:
        """A row per case, in order: history, prompt, text, finish, p_yes, p_allowed, detail."""
        cases = replace(cases, histories=[arm.with_system_prompt(history) for history in cases.histories])
        store, journal = self._store(arm), self._journal(arm)
        journal.hand_over_replies(store.add_lacking)  # of a run that was killed before it had stored them
        replies = collect(
            cases,
            store,
            lambda: self._start(arm.spec),
            title,
            is_deterministic=arm.spec.is_deterministic,
            context_may_grow=arm.spec.provider in (*HOSTED_PROVIDERS, "http"),
            earlier=self._earlier_stores[content_key(self.card(arm).identity)],
        )
        journal.hand_over_replies(store.add_lacking)
        is_trusted = self._reuse and store.earlier_replies > 0
        if arm.spec.provider == "http" and arm is not self.judge and not is_trusted:
            check_replies_differ(arm.label, self.card(arm), cases, replies)
        self.failed_calls += int((replies["finish"] == "error").sum())
        return replies

    def states(self, arm: Arm, histories: Sequence[History]) -> tuple[np.ndarray, np.ndarray]:
        """Hidden states on disk, as layers x histories x width, and a mask of the histories that have them."""
        replies = self.responses(arm, Cases.grid(histories, [STATES]), f"Hidden states of {arm.label}")
        places: dict[int, list[int]] = {}
        for place, history in enumerate(histories):
            places.setdefault(content_key(arm.with_system_prompt(history)), []).append(place)
        states: np.ndarray = np.zeros((0, len(histories), 0), dtype=np.float32)
        for key, content in self._store(arm).states():
            layers = np.load(io.BytesIO(content))
            if not states.size:
                with tempfile.TemporaryFile(dir=self.folder) as file:
                    shape = (len(layers), len(histories), layers.shape[1])
                    states = np.memmap(file, dtype=np.float32, mode="w+", shape=shape)
            states[:, places.get(key, [])] = layers[:, None]
        return states, (replies["finish"] == "stop").to_numpy()

    def _store(self, arm: Arm) -> Store:
        return self._stores[content_key(self.card(arm).identity)]

    def _journal(self, arm: Arm) -> Journal:
        return Journal(self._store(arm).folder / BATCHES)

    def _start(self, spec: ModelSpec) -> Model:
        """Only one model at a time holds memory or Ray workers."""
        if self._running and self._running[0] == spec.label:
            return self._running[1]
        self.close()
        model, hardware = self._models[spec.label], self._hardware
        if spec.provider == "hf" and (hardware.workers or hardware.ray_address):
            from evenhand.models.ray.driver import on_ray

            model = self.enter_context(
                on_ray(spec, model.card, hardware.workers, hardware.ray_address, hardware.trust_remote_code)
            )
        elif unload := getattr(model, "unload", None):
            self.callback(gc.collect)
            self.callback(unload)
        self._running = (spec.label, model)
        self.callback(setattr, self, "_running", None)
        return model
