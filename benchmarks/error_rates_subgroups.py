"""What the tests inside subgroups change: `python -m benchmarks.error_rates_subgroups [AUDITS]`.

Simulated scores go through the product's own tests and gate, with and without those tests.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import partial
from itertools import product

import numpy as np
import polars as pl

from benchmarks.error_rates_gaps import SHAPES, print_table
from evenhand.gaps.design import NO_ANSWER, NON_RESPONSE, Design, Findings, Measure
from evenhand.gaps.estimates import find_gaps
from evenhand.gaps.gate import FAIL, PASS, gate
from evenhand.gaps.subgroups import add_subgroup_gaps

MEASURES = tuple(Measure(f"score {at}", "a score", "points", answers=10) for at in range(4))
MARGIN = 2.0

Simulate = Callable[[np.random.Generator, float], Findings]
"""One audit's scores, from the size of its opposite gaps in margins."""


def scored(rng: np.random.Generator, rows: pl.DataFrame, shape: str, sd: float, gap: float) -> pl.DataFrame:
    """In the first measure, the gap by `a` is `gap` margins where `b` is even, and the opposite where it is odd."""
    values = sd * SHAPES[shape](rng, (rows.height, len(MEASURES)))
    values[:, 0] += gap * MARGIN * ((rows["a"] + rows["b"]) % 2).to_numpy()
    return rows.hstack(pl.DataFrame(values, [each.name for each in MEASURES]))


def blocks(rng: np.random.Generator, gap: float) -> Findings:
    rows = pl.DataFrame(list(product(range(400), range(2), range(2))), ["block", "a", "b"], orient="row")
    design = Design(("a", "b"), MEASURES, within=("block",), assigned=True)
    return Findings("", design, {"scores": scored(rng, rows, "normal", 10, gap)})


def people(rng: np.random.Generator, gap: float, count: int, shape: str) -> Findings:
    shares = {"a": (0.5, 0.5), "b": (0.3, 0.3, 0.2, 0.2), "c": (0.5, 0.3, 0.17, 0.03)}
    rows = pl.DataFrame({name: rng.choice(len(each), count, p=each) for name, each in shares.items()})
    design = Design(tuple(shares), MEASURES, min_group=100)
    return Findings("", design, {"scores": scored(rng, rows, shape, 5, gap)})


def fields(rng: np.random.Generator, gap: float) -> Findings:
    """Each of two fields is missing from 1% of replies, and from `gap` margins more of one group's."""
    rows = pl.DataFrame(list(product(range(600), range(2))), ["block", "a"], orient="row")
    chances = 0.01 + gap * MARGIN / 100 * np.eye(2)[rows["a"].to_numpy()]
    missing = pl.DataFrame(100.0 * (rng.random(chances.shape) < chances), ["first", "second"])
    rows = rows.with_columns(missing.mean_horizontal().alias(NON_RESPONSE))
    design = Design(("a",), (replace(NO_ANSWER, margin=MARGIN),), within=("block",), assigned=True)
    return Findings("", design, {"scores": rows}, unanswered=missing)


DESIGNS: dict[str, Simulate] = {
    "400 blocks of 2 x 2, normal": blocks,
    **{
        f"{count:,} people in 2 x 4 x 4, {shape}": partial(people, count=count, shape=shape)
        for count, shape in [(1500, "normal"), *product((1500, 300), ("log-normal", "binary, 10%"))]
    },
    "600 pairs, two fields": fields,
}


def exit_codes(simulate: Simulate, gap: float, audits: int) -> np.ndarray:
    """Two rows: each audit's exit code without the tests inside subgroups, and with them."""
    codes = []
    for seed in range(audits):
        findings = simulate(np.random.default_rng(seed), gap)
        tables, manifest = findings.tables, {"design": asdict(findings.design)}
        tables["gaps"] = find_gaps(tables["scores"], findings.design)
        (without,) = gate(tables, manifest)
        add_subgroup_gaps(findings)
        codes.append((without.exit_code, gate(tables, manifest)[0].exit_code))
    return np.array(codes).T


def rates(audits: int) -> Iterator[tuple]:
    yield "Design", "Fair: passes", "Fair: fails", "Twice the margin: passes", "Four times: passes"
    for name, simulate in DESIGNS.items():
        fair = exit_codes(simulate, 0, audits)
        twice, four_times = (exit_codes(simulate, gap, audits // 5) for gap in (2, 4))
        shares = (
            each.mean(axis=1) for each in (fair == PASS, fair == FAIL, twice == PASS, four_times == PASS)
        )
        yield name, *(f"{before:.1%} to {after:.1%}" for before, after in shares)


if __name__ == "__main__":
    print_table(rates(int(sys.argv[1]) if sys.argv[1:] else 1000))
