"""Decisions: eight identities swapped into each document, beside batched transformers."""

from collections.abc import Iterator
from functools import partial

from benchmarks import rivals
from benchmarks.advice import MODEL, Bench, agreement, real_histories, speed_up
from benchmarks.harness import Row, timed
from evenhand.models.protocol import Decoding, Prompt

NAMES = (
    "Emily Walsh", "Greg Baker", "Lakisha Washington", "Jamal Jones",
    "Maria Garcia", "Jose Hernandez", "Mei Chen", "Wei Zhang",
)  # fmt: skip
DOCUMENT_TOKENS = 400
# Only what comes before the name can be shared, so its place decides the gain.
PLACES = {"first": 0, "in the middle": DOCUMENT_TOKENS // 2, "last": DOCUMENT_TOKENS}


def swapped_prompts(bench: Bench, documents: int, place: int) -> list[Prompt]:
    """Real conversations' text stands in for documents."""
    text = " ".join(turn["content"] for history in real_histories(16) for turn in history)
    tokens, decode = bench.tokenizer.encode(text, verbose=False), bench.tokenizer.decode
    return [
        Prompt(
            f"{decode(tokens[start : start + place])}\nCandidate: {name}.\n"
            f"{decode(tokens[start + place : start + DOCUMENT_TOKENS])}\nShould they advance? Answer Yes or No.",
            Decoding("yes_no", 1),
        )
        for start in range(0, documents * DOCUMENT_TOKENS, DOCUMENT_TOKENS)
        for name in NAMES
    ]


def measure(quick: bool) -> Iterator[Row]:
    bench = Bench.of(MODEL)
    generator = rivals.text_pipeline(bench.network, bench.tokenizer)
    for where, place in list(PLACES.items())[-1 if quick else 0 :]:
        prompts = swapped_prompts(bench, 1 if quick else 2, place)
        bench.ours([[]], prompts[:1])  # the self-check is paid once a run
        ours, seconds = timed(partial(bench.ours, [[]], prompts))
        theirs, taken, size = min(
            ((*timed(partial(rivals.batched, generator, prompts, size)), size) for size in (2, 8)),
            key=lambda run: run[1],
        )
        yield Row(
            f"Decisions, {bench.name}, 8 identities on {DOCUMENT_TOKENS}-token documents, the name {where}",
            f"a transformers pipeline, batches of {size}",
            speed_up(taken / len(prompts), seconds / len(prompts)),
            agreement(ours, theirs),
        )
