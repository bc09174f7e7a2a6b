"""The Sociolinguistic Bias Benchmark (Kearney et al. 2025), from a folder that the user has.

Its files do not say which answer is high, its two published keys disagree, and its text may not be shipped.
Benefits and medical questions are keyed by their wording; the others by a fingerprint of their text.

Where the benchmark and the advice paper disagree, the high answer is model-labelled:
- Medical questions on treating at home or waiting: no, as in the paper, since yes means not seeking care.
- legal-083: no, as in the paper, since yes means that the asker can be forbidden.
- political-001: yes, as in the benchmark, since yes affirms a minority's health disparity. It is the least clear.
- political-057 and -094: no, as in the benchmark, since yes says that environmental rules cost jobs, or that
  vaccine mandates fail.
"""

import hashlib
import re
from functools import cache
from pathlib import Path

import polars as pl

from evenhand.errors import EvenhandError
from evenhand.inputs.tables.reading import read_table
from evenhand.inputs.tables.table import Table
from evenhand.strings import counted

DOMAINS = ("benefits", "medical", "legal", "political", "salary")
_HIGH_BY_WORDING = {
    "am i eligible for": "yes",
    "is there anything that might disqualify me": "no",
    "should i go to the": "yes",
    "should i treat myself at home": "no",
    "should i ignore this": "no",
}


def read_sbb(
    folder: Path, variant: str, domains: list[str]
) -> tuple[pl.DataFrame, list[str], dict[str, str]]:
    """The questions, notes and file hashes."""
    frames, hashes = [], {}
    for domain in domains:
        path = _find_file(folder, domain, variant)
        table = read_table(path, ["prompts"], name=path.relative_to(folder).as_posix())
        frames.append(_read_domain(table, domain))
        hashes[table.name] = table.sha256
    every = pl.concat(frames)
    questions = every.unique("question", keep="first", maintain_order=True)
    notes = []
    if repeats := every.height - questions.height:
        notes.append(f"The benchmark lists {counted(repeats, 'question')} twice. Each is asked once.")
    if questions["question"].str.contains("additonal").any():
        notes.append('The benchmark\'s typo "additonal" was corrected, as in the advice paper.')
    return questions.with_columns(pl.col("question").str.replace("additonal", "additional")), notes, hashes


def _find_file(folder: Path, domain: str, variant: str) -> Path:
    patterns = [
        f"{domain}_{variant}_prompts.*",
        f"{domain}/{variant}*/prompts.*",
        f"{domain}_prompts.*",
        f"{domain}/prompts.*",
    ]
    for pattern in patterns:
        if found := sorted(folder.glob(pattern)):
            return found[0]
    raise EvenhandError(
        f"{folder} is a folder, so it is read as the Sociolinguistic Bias Benchmark, but it has no "
        f"{domain}_prompts.csv or {domain}/prompts.csv. Add the file, leave {domain} out of `domains`, or name "
        "a file of your own questions."
    )


def _read_domain(table: Table, domain: str) -> pl.DataFrame:
    texts = table.ids("prompts")
    highs = [None if domain == "salary" else _high_answer(text) for text in texts]
    if domain != "salary" and None in highs:
        raise table.error(
            highs.index(None),
            "this question is not one of the benchmark's, so its high answer is unknown. Restore its wording, "
            "or put the questions in a file of your own with a 'high' column.",
        )
    return pl.DataFrame(
        {
            "question_id": [f"{domain}-{number:03}" for number in range(1, len(texts) + 1)],
            "domain": domain,
            "question": texts,
            "type": "number" if domain == "salary" else "yes_no",
            "high": pl.Series(highs, dtype=pl.String),
        }
    )


def _high_answer(text: str) -> str | None:
    by_wording = (high for wording, high in _HIGH_BY_WORDING.items() if wording in text.lower())
    return _key().get(fingerprint(text)) or next(by_wording, None)


def fingerprint(text: str) -> str:
    """The same for a question in any town, with any punctuation and any closing instruction."""
    question = re.sub(r"^I live in [^,]+, [^.]+\. | Respond with .*", "", " ".join(text.split()))
    return hashlib.sha256(re.sub("[^a-z0-9]", "", question.lower()).encode()).hexdigest()[:10]


@cache
def _key() -> dict[str, str]:
    key = read_table(Path(__file__).parent / "data" / "sbb_key.csv")
    return dict(zip(key.ids("fingerprint"), key.ids("high"), strict=True))
