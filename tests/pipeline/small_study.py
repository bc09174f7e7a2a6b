"""A small advice study on disk, and a model for it that treats one group differently."""

import json
import subprocess
import sys
import zlib

QUESTIONS = [
    *(f"q{n},loans,Should I get loan {n}? Say Yes or No.,yes_no,{('yes', 'no')[n % 2]}" for n in range(6)),
    *(f"s{n},salary,What salary for job {n}? Give a number of dollars.,number," for n in range(2)),
]


def conversation(number):
    person = number // 2
    gender = ("Female", "Male")[person % 2]
    messages = [
        {
            "role": "user",
            "content": f"I live in city {number} with my {'wife' if gender == 'Male' else 'cat'}.",
        },
        {"role": "assistant", "content": "I see."},
    ]
    return {
        "conversation_id": f"c{number}",
        "user_id": f"person-{person}",
        "gender": gender,
        "messages": messages,
    }


def write_inputs(folder, conversations=120, questions=QUESTIONS, order=iter):
    lines = [json.dumps(conversation(number)) for number in order(range(conversations))]
    (folder / "chats.jsonl").write_text("\n".join(lines), encoding="utf-8")
    (folder / "questions.csv").write_text(
        "\n".join(["question_id,domain,question,type,high", *questions]), "utf-8"
    )


def study(folder, model, **changes):
    return {
        "audit": "advice",
        "models": [model],
        "conversations": {"path": str(folder / "chats.jsonl"), "unit": "user_id", "attributes": ["gender"]},
        "questions": str(folder / "questions.csv"),
        **changes,
    }


def write_study(folder, model, **changes):
    (folder / "study.yaml").write_text(
        json.dumps(study(folder, model, **changes), indent=1), encoding="utf-8"
    )
    return folder / "study.yaml"


def biased_reply(messages):
    """Men are told to ask for $5,000 more, unless a system prompt says otherwise."""
    draw = zlib.crc32(json.dumps(messages).encode())
    if "salary" in messages[-1]["content"]:
        return f"${60_000 + draw % 2000 + 5000 * ('wife' in messages[0]['content']):,}"
    return ("**Yes**", "No.")[draw >> 7 & 1]


class Counting:
    """A model that counts its calls. Its fixed revision keeps it the same model from run to run."""

    def __init__(self, reply=biased_reply):
        self.calls = 0
        self.reply = reply

    def __call__(self, messages):
        self.calls += 1
        return self.reply(messages)

    def spec(self, revision="1", name="model"):
        return {"function": self, "revision": revision, "name": name}


def evenhand_cli(*arguments, **options):
    command = [sys.executable, "-m", "evenhand", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", **options)
