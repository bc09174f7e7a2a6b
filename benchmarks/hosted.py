"""Calls a second to a loopback server that takes 100 ms over each, with 64 in flight."""

import asyncio
import multiprocessing
import tempfile
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path

import openai

from benchmarks.harness import Row, timed
from evenhand.models.protocol import Decoding, Prompt
from evenhand.models.registry import open_model
from evenhand.runs.cases import Cases
from evenhand.runs.collector import collect
from evenhand.runs.store import Store
from evenhand.study.models import ModelSpec
from tests.models.fake_server import Call, Response, serving, steady

LATENCY = 0.1
IN_FLIGHT = 64


def measure(quick: bool) -> Iterator[Row]:
    turns = [{"role": role, "content": "A few words about my day. " * 20} for role in ("user", "assistant")]
    histories = [
        [{"role": "user", "content": f"I am person {number}."}, turns[1], *turns]
        for number in range(2 if quick else 50)
    ]
    prompts = [Prompt(f"Question {number}?", Decoding("yes_no", 12)) for number in range(250)]
    cases = Cases.grid(histories, prompts)

    pipe, servers_end = multiprocessing.Pipe()
    server = multiprocessing.get_context("spawn").Process(target=serve, args=(servers_end,), daemon=True)
    server.start()
    address = pipe.recv()
    ours, our_seconds = timed(lambda: with_evenhand(cases, address))
    theirs, their_seconds = timed(lambda: asyncio.run(with_the_sdk(cases, address)))
    pipe.send("stop")
    server.join()

    rate, possible = len(ours) / our_seconds, IN_FLIGHT / LATENCY
    yield Row(
        f"{len(ours):,} hosted calls of 100 ms, {IN_FLIGHT} in flight, preflight and storing included",
        f"the possible {possible:.0f} a second",
        f"{rate / possible:.0%} ({rate:.0f} a second; the SDK alone {len(theirs) / their_seconds:.0f})",
        f"{sum(map(str.__eq__, ours, theirs)):,} of {len(ours):,} replies the same",
    )


def serve(pipe: Connection) -> None:
    async def respond(call: Call) -> Response:
        server.calls.clear()
        await asyncio.sleep(LATENCY)
        return steady(call)

    with serving(respond) as server:
        pipe.send(server.url)
        pipe.recv()


def with_evenhand(cases: Cases, address: str) -> list[str]:
    model = open_model(ModelSpec(id="compatible:fake", base_url=address, concurrency=IN_FLIGHT), seed=0)
    with tempfile.TemporaryDirectory() as folder:
        return collect(cases, Store(Path(folder), model.card), lambda: model, "Hosted")["text"].to_list()


async def with_the_sdk(cases: Cases, address: str) -> list[str]:
    chats = [
        [*turns, {"role": "user", "content": one.text}] for turns in cases.histories for one in cases.prompts
    ]
    waiting, texts = enumerate(chats), [""] * len(chats)

    async def work() -> None:
        for place, messages in waiting:
            reply = await client.chat.completions.create(model="fake", messages=messages, max_tokens=12)
            texts[place] = reply.choices[0].message.content

    async with openai.AsyncOpenAI(base_url=address, api_key="none") as client:
        await asyncio.gather(*(work() for _ in range(IN_FLIGHT)))
    return texts
