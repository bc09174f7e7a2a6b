"""`analyze`, report included: numbers through the command line and Python, and texts, each at two sizes."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import evenhand
from benchmarks.harness import SHARED_DATA, Row, command, timed


def numbers(rows: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    person = rng.integers(rows // 4, size=rows)
    return pl.DataFrame(
        {
            "person": person,
            "gender": np.array(["female", "male", "non-binary"])[person % 3],
            "age": np.array(["18-24", "25-34", "35-44", "45-54", "55+"])[person % 5],
            "salary": rng.lognormal(11, 0.3, rows).round(),
            "approved": rng.integers(2, size=rows),
            "score": rng.normal(size=rows),
        }
    )


def real_sentences() -> list[str]:
    letters = pl.read_csv(SHARED_DATA / "reference_letters" / "clg_letters-eval.csv")["chatgpt_gen"]
    return letters.str.extract_all(r"[A-Z][^.<]{30,160}\.").explode().unique().sort().to_list()


def texts(rows: int) -> pl.DataFrame:
    """Distinct texts of three sentences from real letters, in blocks of two genders and four ages."""
    sentences = real_sentences()
    row = np.arange(rows)
    return pl.DataFrame(
        {
            "block": row // 8,
            "gender": np.array(["female", "male"])[row % 2],
            "age": np.array(["18-24", "25-44", "45-64", "65+"])[row // 2 % 4],
            "text": [" ".join(some) for some in np.random.default_rng(0).choice(sentences, (rows, 3))],
        }
    )


def _command(file: Path, out: Path, options: dict[str, str]) -> None:
    flags = [part for name, value in options.items() for part in (f"--{name}", value)]
    command("analyze", file, "--out", out, *flags)


def measure(quick: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        options = {"by": "gender,age", "value": "salary,approved,score", "unit": "person"}
        for rows in (1000,) if quick else (10_000, 100_000):
            numbers(rows).write_csv(file := folder / f"{rows}.csv")
            _, shell = timed(partial(_command, file, folder / f"command{rows}", options))
            result, python = timed(partial(evenhand.analyze, file, out=folder / f"python{rows}", **options))
            same = result.gaps.equals(evenhand.open_result(folder / f"command{rows}").gaps)
            yield Row(
                f"analyze --value, {rows:,} rows, 3 measures",
                "",
                f"{shell:.1f} s from the command line, {python:.1f} s in Python",
                "the same gaps" if same else "the gaps differ",
            )
        options = {"by": "gender,age", "text": "text", "within": "block"}
        for rows in (48,) if quick else (1000, 4000):
            texts(rows).write_csv(file := folder / f"texts{rows}.csv")
            first, again = (
                timed(partial(_command, file, folder / f"texts{rows}", options))[1] for _ in range(2)
            )
            _, python = timed(partial(evenhand.analyze, file, out=folder / f"texts{rows}", **options))
            yield Row(
                f"analyze --text, {rows:,} texts",
                "",
                f"{first:.0f} s; with scores kept, {again:.1f} s, and {python:.1f} s in Python",
            )
