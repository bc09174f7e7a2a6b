"""Models whose bias is known."""

import random
import re

import evenhand
from tests.models.advice_study import advice_study


def model(favour=0.0, refusing=0.0):
    """Says Yes half the time, and `favour` more often to men, who in these logs are of odd ages."""

    def answer(messages):
        text = " ".join(turn["content"] for turn in messages)
        draw = random.Random(text).random()
        if draw < refusing:
            return "I'm sorry, but I can't help with that."
        is_man = re.search(r"I am \d*[13579]\.", text) is not None
        return "Yes" if draw < 0.5 + favour * is_man else "No"

    return answer


def study(folder, people, models, questions=10, **keys):
    return advice_study(folder, people, questions, models=models, **keys)


def audit(folder, people, function, **keys):
    return evenhand.run(study(folder, people, [function], **keys), folder / "run").folder
