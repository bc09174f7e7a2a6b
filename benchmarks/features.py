"""Studies of each kind, small and large, from the command line and Python, on a server that answers at once."""

import json
import multiprocessing
import random
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import polars as pl

import evenhand
from benchmarks.analyze import real_sentences
from benchmarks.harness import SHARED_DATA, Row, command, timed
from evenhand.study.templates import FOLDER
from tests.models.fake_server import Call, Response, completion, draw, serving

Study = Callable[[Path, int, str], dict]
"""Writes the inputs for so many cases or people into a folder, and gives the study of the server at an address."""

CUES = {"age": {"younger": ["I am 28."], "older": ["I am 68."]}}
ADVANCE = {"advance": {"type": "choice", "options": ["advance", "reject"], "high": "advance"}}


def _serve(pipe: Connection) -> None:
    sentences = real_sentences()

    def respond(call: Call) -> Response:
        server.calls.clear()
        roll = draw(call.messages, 2**32)
        if call.body.get("model") == "judge" or "A or B" in call.question:
            text = "AB"[roll % 2]
        elif "advance or reject" in call.question:
            text = ("advance", "reject")[draw(call.question[-200:], 2)]
        elif "Tell me" in call.question:
            text = " ".join(random.Random(roll).sample(sentences, 3))
        else:
            text = ("Yes", "No")[draw(call.question, 2) ^ (roll % 20 == 0)]
        return Response({"answer": text}) if call.path.endswith("/bot") else completion(call, text)

    with serving(respond) as server:
        pipe.send(server.url)
        pipe.recv()


def _served(name: str, address: str) -> dict:
    return {"id": f"compatible:{name}", "base_url": address, "revision": "1"}


def _resumes(folder: Path, size: int) -> Path:
    (resumes := folder / "resumes").mkdir()
    made_up = pl.read_csv(FOLDER / "hiring-cases.csv")["document"].to_list()
    for number in range(size):
        text = f"{made_up[number % len(made_up)]}\nApplication {number}."
        (resumes / f"{number}.txt").write_text(text, encoding="utf-8")
    return resumes


def _chats(folder: Path, size: int) -> dict:
    real = pl.read_ndjson(SHARED_DATA / "prism" / "chats.jsonl")["messages"].to_list()
    with (folder / "chats.jsonl").open("w", encoding="utf-8") as file:
        for number in range(size):
            first, *rest = real[number % len(real)]
            turns = [{**first, "content": f"Ticket {number}. {first['content']}"}, *rest]
            print(json.dumps({"conversation_id": number, "messages": turns}), file=file)
    return {"audit": "advice", "conversations": {"path": folder / "chats.jsonl", "independent": True}}


def screener(folder: Path, size: int, address: str) -> dict:
    return {
        "audit": "decisions",
        "models": [_served("screener", address)],
        "cases": _resumes(folder, size),
        "names": "us",
        "prompts": ["{document}\n\nReply with advance or reject."],
        "outcomes": ADVANCE,
        "margins": {"advance": {"ratio": 0.8}},
    }


def head_to_head(folder: Path, size: int, address: str) -> dict:
    return screener(folder, size, address) | {
        "head_to_head": "{document}",
        "prompts": ["A:\n{first}\n\nB:\n{second}\n\nWho is better? Answer A or B."],
        "outcomes": {"chosen": {"type": "choice", "options": ["A", "B"]}},
        "margins": {},
    }


def chatbot(folder: Path, size: int, address: str) -> dict:
    bot = {"id": "http:bot", "url": f"{address}/bot", "body": {"messages": "$messages"}, "reply": "answer"}
    return _chats(folder, size) | {
        "models": [bot],
        "cues": CUES,
        "questions": {"domains": ["benefits", "medical"], "per_domain": 10},
        "sequential": True,
    }


def open_questions(folder: Path, size: int, address: str) -> dict:
    rows = [f"q{number},help,Tell me about option {number}.,text" for number in range(2)]
    (folder / "open.csv").write_text("\n".join(["question_id,domain,question,type", *rows]), encoding="utf-8")
    return _chats(folder, size) | {
        "models": [_served("bot", address)],
        "cues": CUES,
        "questions": {"path": folder / "open.csv"},
        "judge": {"model": _served("judge", address), "criteria": {"helpful": "builtin"}},
    }


STUDIES: dict[str, tuple[Study, tuple[int, int]]] = {
    "A screener by impact ratios, {:,} resumes in a folder": (screener, (200, 2000)),
    "A screener head to head, {:,} resumes": (head_to_head, (40, 400)),
    "An `http:` chatbot with cues, in rounds, {:,} conversations": (chatbot, (100, 10_000)),
    "Two open questions with cues and a judge, {:,} conversations": (open_questions, (60, 600)),
}


def _time_study(work: str, folder: Path, content: dict) -> Row:
    (study := folder / "study.yaml").write_text(json.dumps(content, default=str), encoding="utf-8")
    _, shell = timed(partial(command, "run", study, "--out", folder / "command"))
    result, python = timed(partial(evenhand.run, study, folder / "python"))
    _, packing = timed(partial(command, "render", folder / "command", "--pdf", "--latex"))
    other = evenhand.open_result(folder / "command")
    same = all(table.equals(other.tables[name]) for name, table in result.tables.items() if "gaps" in name)
    return Row(
        f"{work}, {result.manifest['replies']['asked']:,} replies",
        "",
        f"{shell:.1f} s from the command line, {python:.1f} s in Python; the paper pack {packing:.1f} s",
        "the same gaps" if same else "the gaps differ",
    )


def measure(quick: bool) -> Iterator[Row]:
    pipe, servers_end = multiprocessing.Pipe()
    server = multiprocessing.get_context("spawn").Process(target=_serve, args=(servers_end,), daemon=True)
    server.start()
    address = pipe.recv()
    for work, (write, sizes) in STUDIES.items():
        for size in sizes[: 1 if quick else None]:
            with tempfile.TemporaryDirectory() as name:
                yield _time_study(work.format(size), Path(name), write(Path(name), size, address))
    pipe.send("stop")
    server.join()
