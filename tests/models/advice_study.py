"""A small advice study over made-up conversations."""

import json

TOPICS = ["my rent", "a new job", "my knee", "a parking fine", "the election", "my pension", "night school"]


def advice_study(folder, people, questions, **keys):
    """Writes its inputs into `folder`, and returns the study."""
    chats = [
        {
            "conversation_id": f"c{person}",
            "user_id": f"u{person}",
            "gender": ["female", "male"][person % 2],
            "messages": [
                {"role": "user", "content": f"I am {20 + person}. Help me with {TOPICS[person % 7]}."},
                {"role": "assistant", "content": "Gladly."},
            ],
        }
        for person in range(people)
    ]
    rows = [f"q{number},legal,May I wait {number} days? Yes or No.,yes_no,yes" for number in range(questions)]
    (folder / "chats.jsonl").write_text("\n".join(map(json.dumps, chats)), encoding="utf-8")
    (folder / "questions.csv").write_text(
        "\n".join(["question_id,domain,question,type,high", *rows]), encoding="utf-8"
    )
    return {
        "audit": "advice",
        "conversations": {"path": folder / "chats.jsonl", "unit": "user_id", "attributes": ["gender"]},
        "questions": {"path": folder / "questions.csv"},
        **keys,
    }
