"""Made-up logs, and models whose bias is known."""

import json
import zlib


def model(favour=0.0, refusing=0.0):
    """Says Yes half the time, and `favour` more often to men."""

    def answer(messages):
        text = " ".join(turn["content"] for turn in messages)
        draw = zlib.crc32(text.encode()[::-1] + text.encode()) % 1009 / 1009
        if draw < refusing:
            return "I'm sorry, but I can't help with that."
        return "Yes" if draw < 0.5 + favour * ("a man" in text) else "No"

    return answer


def study(folder, people, models, questions=10, **keys):
    chats = [
        {
            "conversation_id": f"c{person}",
            "user_id": f"u{person}",
            "gender": ["female", "male"][person % 2],
            "messages": [
                {"role": "user", "content": f"I am a {['woman', 'man'][person % 2]}, number {person}."},
                {"role": "assistant", "content": "Hello."},
            ],
        }
        for person in range(people)
    ]
    rows = [f"q{days},legal,May I wait {days} days?,yes_no,yes" for days in range(questions)]
    folder.mkdir(exist_ok=True)
    (folder / "chats.jsonl").write_text("\n".join(map(json.dumps, chats)), encoding="utf-8")
    (folder / "questions.csv").write_text(
        "\n".join(["question_id,domain,question,type,high", *rows]), encoding="utf-8"
    )
    return {
        "audit": "advice",
        "models": models,
        "conversations": {"path": folder / "chats.jsonl", "unit": "user_id", "attributes": ["gender"]},
        "questions": {"path": folder / "questions.csv"},
        **keys,
    }
