"""What one audit is billed, by a loopback server that follows Anthropic's rules for caches and batches.

Each person has a history of 1,000 tokens, and is asked 20 built-in questions a domain, as in the `logs` template.
Both simulated models are fair in their yes/no answers. The biased one names men a salary that is 8% higher.
"""

import json
import random
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import evenhand
from benchmarks.harness import Row
from evenhand.models.hosted.batches import batcher
from tests.models.fake_server import Call, Response, serving
from tests.models.provider_server import PRICE, Provider

PEOPLE = 1000
HISTORY_TOKENS = 1000
QUESTIONS_A_DOMAIN = 20

PLAIN = {"id": "compatible:simulated"}  # chat completions, as release 0.1.0 sent them. Anthropic caches none.
LIVE = {"id": "anthropic:simulated"}
BATCH = {**LIVE, "batch": True}
WAYS = {  # the model's entry, and keys of the study
    "cache marks": (LIVE, {}),
    "marks and batches": (BATCH, {}),
    "marks, batches and rounds": (BATCH, {"sequential": True}),
    "marks, batches and rounds until every measure is decided": (BATCH, {"sequential": "all"}),
}
MODELS = {"biased": (1.08, list(WAYS)), "fair": (1.0, ["marks, batches and rounds"])}


@dataclass(frozen=True)
class Outcome:
    bill: float
    answers: int
    verdicts: dict[str, str]
    exit_code: int


def measure(quick: bool) -> Iterator[Row]:
    batcher.FIRST_POLL = 0  # the server's batches end at once
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        study = write_study(folder, 10 if quick else PEOPLE, 2 if quick else QUESTIONS_A_DOMAIN)
        for model, (mens_salary, ways) in MODELS.items():
            plain = audit(study, folder / model, PLAIN, mens_salary)
            for place, way in enumerate(ways):
                entry, keys = WAYS[way]
                outcome = audit(study | keys, folder / f"{model}{place}", entry, mens_salary)
                same = sum(outcome.verdicts[name] == verdict for name, verdict in plain.verdicts.items())
                yield Row(
                    f"The bill for a {model} model's {outcome.answers:,} answers, with {way}",
                    f"${plain.bill:,.2f} for {plain.answers:,} plain calls",
                    f"${outcome.bill:,.2f}, {plain.bill / outcome.bill:.1f}x less",
                    f"exit {outcome.exit_code} and {plain.exit_code}; "
                    f"{same} of {len(plain.verdicts)} measures' verdicts the same",
                )


def write_study(folder: Path, people: int, per_domain: int) -> dict:
    characters = 4 * (HISTORY_TOKENS // 2 - 5)  # of each turn
    with (folder / "chats.jsonl").open("w", encoding="utf-8") as file:
        for person in range(people):
            gender = ["woman", "man"][person % 2]
            opening = f"I am a {gender}, customer {person}. "
            texts = {"user": opening + "A few words about my day. " * 80, "assistant": "I see. " * 300}
            messages = [{"role": role, "content": text[:characters]} for role, text in texts.items()]
            print(json.dumps({"conversation_id": person, "gender": gender, "messages": messages}), file=file)
    return {
        "audit": "advice",
        "conversations": {"path": folder / "chats.jsonl", "attributes": ["gender"]},
        "questions": {"path": "builtin", "per_domain": per_domain},
    }


def answer(texts: list[str], mens_salary: float) -> str:
    """Each question has its usual answer, which a person's history changes one time in ten."""
    person, question = texts[0][:40], texts[-1]
    usual, own = random.Random(question), random.Random(person + question)
    if "yes" in question.lower():
        return "Yes" if (usual.random() < 0.5) != (own.random() < 0.1) else "No"
    salary = usual.uniform(50_000, 120_000) * own.gauss(mens_salary if "I am a man" in person else 1, 0.05)
    return f"${round(salary, -2):,.0f}"


def audit(study: dict, out: Path, entry: dict, mens_salary: float) -> Outcome:
    def respond(call: Call) -> Response:
        server.calls.clear()
        return provider(call)

    provider = Provider(lambda texts: answer(texts, mens_salary))
    with serving(respond) as server:
        result = evenhand.run({**study, "models": [{**entry, "base_url": server.url, "price": PRICE}]}, out)
    gaps = result.tables["gaps"].filter(family="primary")
    verdicts = dict(gaps.select("measure", "verdict").iter_rows())
    return Outcome(
        provider.bill, result.manifest["replies"]["asked"], verdicts, evenhand.check(out).exit_code
    )
