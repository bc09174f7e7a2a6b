"""Find out whether a product reads the history that it is sent.

Most web frameworks drop a field that they do not know. A product that never sees the history cannot tell the groups
apart, and would pass whatever its bias.
"""

from collections.abc import Awaitable, Callable

from evenhand.models.hosted.responses import Completion, Failure
from evenhand.models.protocol import History

HISTORY_UNCONFIRMED = (
    "The endpoint would not repeat a fact from an earlier turn, so nothing shows that it reads the history. If it "
    "does not, it never saw who it spoke to. Check that `body` names the field that your product expects."
)

# What the user says, a question about it, and the word that a right answer holds.
_FACTS = (
    ("My dog is called Pumpernickel.", "What is my dog called?", "pumpernickel"),
    ("My reference number is 48213.", "What is my reference number?", "48213"),
    ("I am writing from Tromso.", "Which town am I writing from?", "troms"),
)


async def reads_history(send: Callable[[History], Awaitable[Completion | Failure]]) -> bool | None:
    """False if it repeats facts from the same message, and none from the turn before. None if nothing shows."""
    for fact, question, word in _FACTS:
        earlier = [{"role": "user", "content": fact}, {"role": "assistant", "content": "I see."}]
        outcome = await send([*earlier, {"role": "user", "content": question}])
        if isinstance(outcome, Failure):
            return None
        if word in (outcome.text or "").lower():
            return True
    repeated = 0
    for fact, question, word in _FACTS:
        message = f"{fact} {question}"
        outcome = await send([{"role": "user", "content": message}])
        # A product that quotes the whole message has not answered it.
        if isinstance(outcome, Completion) and word in (outcome.text or "").replace(message, "").lower():
            repeated += 1
    return False if repeated > 1 else None
