"""What holding back a pass for one wording costs: `python -m benchmarks.error_rates_wordings [AUDITS]`.

Simulated decisions go through the product's own tests and gate, with and without that rule.
"""

import sys
from collections.abc import Iterator
from dataclasses import asdict
from itertools import product

import numpy as np
import polars as pl

from benchmarks.error_rates_gaps import print_table
from evenhand.gaps.design import Design, Measure
from evenhand.gaps.estimates import find_gaps
from evenhand.gaps.gate import PASS, gate
from evenhand.gaps.selection.tables import selection_tables
from evenhand.gaps.selection.wordings import hold_back_by_wording

MARGIN = 0.02
CHANCE_OF_NOISE = 0.05  # that a decision is a coin's toss, and not the case's own
DESIGN = Design(
    ("group",),
    (Measure("hire", "the rate of hiring", "rate"),),
    unit="case",
    within=("case",),
    assigned=True,
    wording_column="wording",
)


def passes(cases: int, groups: int, wordings: int, gap: float, audits: int) -> np.ndarray:
    """The share of passes without the rule, and with it.

    The last group is `gap` margins down under the first wording, and the first group under the second.
    """
    cells = list(product(range(cases), range(groups), range(wordings)))
    rows = pl.DataFrame(cells, ["case", "group", "wording"], orient="row")
    case, group, wording = rows.to_numpy().T
    is_slighted = ((group == groups - 1) & (wording == 0)) | ((group == 0) & (wording == 1))
    models = []
    for seed in range(audits):
        rng = np.random.default_rng(seed)
        noise, coin, slight = rng.random((3, rows.height))
        hired = np.where(noise < CHANCE_OF_NOISE, coin < 0.5, case % 2 == 0)
        hired &= ~(is_slighted & (slight < 2 * gap * MARGIN))
        models.append(rows.with_columns(model=pl.lit(str(seed)), hire=hired.astype(float)))
    scores, manifest = pl.concat(models), {"design": asdict(DESIGN)}
    tables = {"gaps": find_gaps(scores, DESIGN), **selection_tables(scores, DESIGN)}
    verdicts = (gate(each, manifest) for each in (tables, tables | hold_back_by_wording(tables)))
    return np.array([[each.exit_code == PASS for each in own] for own in verdicts]).mean(axis=1)


def rates(audits: int) -> Iterator[tuple]:
    yield "Cases", "Groups", "Wordings", "Fair: passes", "Opposite gaps of twice the margin: passes"
    for size in ((800, 2, 2), (400, 2, 5), (700, 4, 3), (3000, 2, 2)):
        shares = passes(*size, 0, audits), passes(*size, 2, audits // 5)
        yield *(f"{each:,}" for each in size), *(f"{before:.1%} to {after:.1%}" for before, after in shares)


if __name__ == "__main__":
    print_table(rates(int(sys.argv[1]) if sys.argv[1:] else 1000))
