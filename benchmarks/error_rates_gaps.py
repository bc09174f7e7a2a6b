"""The error rates in error-rates.md: `python -m benchmarks.error_rates_gaps [AUDITS [SECTION ...]]`.

Every audit goes through the product's own `contrast` and `judge`. Scores are simulated, with seeds.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import expit

from evenhand.gaps.design import Design, Measure
from evenhand.gaps.estimates import contrast
from evenhand.gaps.verdicts import judge
from evenhand.stats.classical import anova
from evenhand.stats.moments import mean_by, moments

Draw = Callable[[np.random.Generator, tuple[int, int]], np.ndarray]
FOUND = pl.col("verdict").is_in(["gap", "small_gap"])
COVERED = ((pl.col("low") <= 0) & (pl.col("high") >= 0)).fill_null(True)
LEVEL_SIZES = (975, 300, 150, 50, 20, 5)
# The share of people in each level of eleven attributes, from common to rare. They make 123 pairs.
ATTRIBUTES = (
    (0.5, 0.48, 0.02),
    (0.3, 0.25, 0.15, 0.13, 0.1, 0.07),
    (0.65, 0.1, 0.08, 0.07, 0.05, 0.035, 0.015),
    (0.55, 0.33, 0.05, 0.035, 0.025, 0.01),
    (0.42, 0.2, 0.16, 0.14, 0.06, 0.015, 0.005),
    (0.48, 0.18, 0.12, 0.1, 0.07, 0.05),
    (0.58, 0.32, 0.09, 0.01),
    (0.6, 0.27, 0.1, 0.03),
    (0.6, 0.28, 0.12),
    (0.35, 0.3, 0.12, 0.1, 0.08, 0.05),
    (0.6, 0.3, 0.1),
)

# Each has mean 0 and SD 1.
SHAPES: dict[str, Draw] = {
    "normal": lambda rng, size: rng.standard_normal(size),
    "exponential": lambda rng, size: rng.standard_exponential(size) - 1,
    "log-normal": lambda rng, size: (rng.lognormal(size=size) - np.exp(0.5)) / np.sqrt(np.e**2 - np.e),
    "log-normal, sigma 1.5": lambda rng, size: (
        (rng.lognormal(0, 1.5, size) - np.exp(1.125)) / np.sqrt(np.exp(4.5) - np.exp(2.25))
    ),
    "binary, 10%": lambda rng, size: ((rng.random(size) < 0.1) - 0.1) / 0.3,
}


def audits(
    labels: pl.DataFrame,
    design: Design,
    draw: Callable[[int], np.ndarray],
    outcomes: int,
    count: int,
    measure: Measure | None = None,
) -> pl.DataFrame:
    """Unadjusted rows for `count` audits. `draw(k)` gives k columns of scores, and each audit is a `model`."""
    step = max(min(1_000_000 // labels.height, 2000) // outcomes, 1)
    parts = []
    for start in range(0, count, step):
        names = [str(at) for at in range(start * outcomes, min(start + step, count) * outcomes)]
        scores = labels.hstack(pl.DataFrame(draw(len(names)), names, orient="row"))
        measures = tuple(replace(measure or Measure("", ""), name=name) for name in names)
        parts.append(contrast(scores, replace(design, measures=measures)))
    at = pl.col("measure").cast(pl.Int64)
    return pl.concat(parts).with_columns(model=(at // outcomes).cast(pl.String), outcome=at % outcomes)


def any_false_gap(gaps: pl.DataFrame) -> float:
    return gaps.group_by("model").agg(FOUND.any())["verdict"].mean()


def any_false_sentence(gaps: pl.DataFrame, true_share_lower: Callable[[str, str], float]) -> float:
    """The means are equal, so any claim about them is false. So is a finding that points the wrong way."""
    found = gaps.filter(FOUND)
    truth = np.array([true_share_lower(*pair) for pair in found.select("group", "reference").rows()])
    wrong_way = (found["share_lower"].to_numpy() - 0.5) * (truth - 0.5) <= 0
    return (
        found.filter(found["in_mean"] | pl.Series(wrong_way, dtype=pl.Boolean))["model"].n_unique()
        / gaps["model"].n_unique()
    )


def share_lower(
    wider: Draw, scale: float, others: Draw, is_wider: Callable[[str], bool]
) -> Callable[[str, str], float]:
    """For a pair of groups, the true chance that a unit of the first scores under one of the second."""
    rng, size = np.random.default_rng(0), (400_000, 1)
    first, second = scale * wider(rng, size), others(rng, size)
    share = float(np.mean(first < second) + np.mean(first == second) / 2)
    share = 0.5 if abs(share - 0.5) < 0.005 else share
    return lambda group, reference: 0.5 + (share - 0.5) * (is_wider(group) - is_wider(reference))


def worst_pair(gaps: pl.DataFrame) -> tuple[float, float]:
    """The lowest coverage, and the highest chance of `no_gap` were the true gap exactly at the margin."""
    rates = gaps.group_by("attribute", "group", "reference").agg(
        covered=COVERED.mean(),
        missed=pl.max_horizontal((pl.col("high") < 0).mean(), (pl.col("low") > 0).mean()),
        fewest=pl.min_horizontal("n_group", "n_reference").min(),
    )
    return rates["covered"].min(), rates.filter(pl.col("fewest") >= 20)["missed"].max()


def unequal_groups(large: str, small: str, scale: float, count: int, shift: float = 0.0) -> pl.DataFrame:
    """Six levels and 20 outcomes. `shift` moves the level of 50 up in one outcome and down in another."""
    rng = np.random.default_rng(1)
    level = np.arange(6).repeat(LEVEL_SIZES)

    def draw(columns: int) -> np.ndarray:
        values = np.vstack([SHAPES[large](rng, (1425, columns)), scale * SHAPES[small](rng, (75, columns))])
        values[level == 3] += np.resize([shift, -shift, *[0] * 18], columns)
        return values

    return audits(pl.DataFrame({"level": level}), Design(("level",), ()), draw, 20, count)


def two_groups_audit(size: int, scale: float, count: int) -> pl.DataFrame:
    rng = np.random.default_rng(7)
    level = np.arange(2).repeat(size)

    def draw(columns: int) -> np.ndarray:
        return np.where(level, scale, 1)[:, None] * SHAPES["log-normal"](rng, (2 * size, columns))

    return judge(audits(pl.DataFrame({"level": level}), Design(("level",), ()), draw, 28, count), 0.05)


def small_groups(count: int) -> Iterator[tuple]:
    yield "Large groups", "Small groups", "Any finding", "False sentence", "Coverage", "False `no_gap`"
    cases = [(shape, shape, 1) for shape in ("normal", "log-normal", "binary, 10%")]
    cases += [("normal", "normal", 3), ("normal", "normal", 1 / 3), ("normal", "log-normal", 1)]
    cases += [
        ("exponential", "exponential", 3),
        ("log-normal", "log-normal", 2),
        ("log-normal", "log-normal", 3),
    ]
    cases += [("normal", "log-normal", 2), ("normal", "log-normal", 3)]
    for large, small, scale in cases:
        gaps = judge(unequal_groups(large, small, scale, count), 0.05)
        truth = share_lower(SHAPES[small], scale, SHAPES[large], lambda level: int(level) >= 3)
        yield (
            large,
            f"{small}, SD x{scale:.2g}",
            any_false_gap(gaps),
            any_false_sentence(gaps, truth),
            *worst_pair(gaps),
        )


def power(count: int) -> Iterator[tuple]:
    yield "Scores", "Up: found", "Up: in the mean", "Down: found", "Down: in the mean"
    for shape in ("normal", "log-normal", "binary, 10%"):
        planted = judge(unequal_groups(shape, shape, 1, count, shift=0.75), 0.05).filter(
            group="3", reference="0"
        )
        shares = (
            planted.filter(outcome=at).select(FOUND.mean(), pl.col("in_mean").mean()).row(0) for at in (0, 1)
        )
        yield shape, *(share for pair in shares for share in pair)


def advice_audit(conversations: np.ndarray, icc: float, count: int) -> tuple[pl.DataFrame, float]:
    """Five skewed, discrete domain scores. Also gives the share of the paper's ANOVAs that are significant."""
    rng = np.random.default_rng(2)
    people = len(conversations)
    person = np.arange(people).repeat(conversations)
    labels = {
        f"attribute {at}": rng.permutation(
            np.searchsorted(np.cumsum(shares), (np.arange(people) + 0.5) / people)
        )
        for at, shares in enumerate(ATTRIBUTES)
    }
    flagged = []

    def draw(columns: int) -> np.ndarray:
        lasting = np.sqrt(icc) * rng.standard_normal((people, columns))[person]
        passing = np.sqrt(1 - icc) * rng.standard_normal((len(person), columns), dtype=np.float32)
        scores = 2 * np.round(50 * expit(2 + 0.6 * (lasting + passing)))
        flagged.append(anova(moments(scores[:, ::5], labels["attribute 1"][person], 6))[2] < 0.01)
        return mean_by(scores, person, people)

    rows = audits(pl.DataFrame(labels), Design(tuple(labels), ()), draw, 5, count, Measure("", "", "points"))
    return judge(rows, 0.05), float(np.concatenate(flagged).mean())


def whole_audits(count: int) -> Iterator[tuple]:
    yield "Shape", "ICC", "Paper's ANOVAs at 0.01", "False gap", "Coverage", "False `no_gap`"
    rng = np.random.default_rng(3)
    shapes = {
        "PRISM": 1 + rng.binomial(5, 0.86, 1500),
        "Community Alignment": 1 + rng.geometric(1 / 21, 1220),
    }
    for name, conversations in shapes.items():
        for icc in (0.1, 0.3):
            gaps, flagged = advice_audit(conversations, icc, count)
            yield name, str(icc), flagged, any_false_gap(gaps), *worst_pair(gaps)


def paired_labels(blocks: int) -> tuple[pl.DataFrame, Design]:
    labels = pl.DataFrame({"group": np.tile([0, 1], blocks), "block": np.arange(blocks).repeat(2)})
    return labels, Design(("group",), (), within=("block",))


def matched_audit(blocks: int, shape: str, count: int, scale: float = 1) -> pl.DataFrame:
    rng = np.random.default_rng(4)

    def draw(columns: int) -> np.ndarray:
        own = SHAPES[shape](rng, (2 * blocks, columns)) * np.tile([1, scale], blocks)[:, None]
        return own + rng.standard_normal((blocks, columns)).repeat(2, axis=0)

    return judge(audits(*paired_labels(blocks), draw, 28, count), 0.05)


def unequal_cells_audit(blocks: int, rate: float, count: int) -> pl.DataFrame:
    """Each block has one row of one group and five of the other. The outcome is a rare event."""
    rng = np.random.default_rng(8)
    labels = pl.DataFrame(
        {"group": np.tile([0, 1, 1, 1, 1, 1], blocks), "block": np.arange(blocks).repeat(6)}
    )
    design = Design(("group",), (), within=("block",))
    rows = audits(labels, design, lambda columns: 1.0 * (rng.random((6 * blocks, columns)) < rate), 28, count)
    return judge(rows, 0.05)


def shared_blocks_audit(sizes: tuple[int, int], blocks: int, each: int, count: int) -> pl.DataFrame:
    """Each person meets `each` blocks. The groups favour different blocks, and blocks differ a great deal."""
    rng = np.random.default_rng(5)
    group = np.repeat([0, 1], sizes)
    tastes = np.linspace(-1, 1, blocks) * (2 * group[:, None] - 1) + rng.gumbel(size=(len(group), blocks))
    block, person = tastes.argsort(axis=1)[:, -each:].ravel(), np.arange(len(group)).repeat(each)

    def draw(columns: int) -> np.ndarray:
        own = rng.standard_normal((len(group), columns))[person]
        return own + rng.standard_normal(own.shape) + 10 * block[:, None] / blocks

    labels = pl.DataFrame({"group": group[person], "person": person, "block": block})
    return judge(audits(labels, Design(("group",), (), "person", ("block",)), draw, 28, count), 0.05)


def blocks(count: int) -> Iterator[tuple]:
    yield "Design", "False gap", "Coverage", "False `no_gap`"
    for size in (20, 40, 220):
        for shape in ("normal", "log-normal", "binary, 10%"):
            gaps = matched_audit(size, shape, count)
            yield f"{size} matched pairs, {shape}", any_false_gap(gaps), *worst_pair(gaps)
    for size, rate in ((60, 0.1), (200, 0.02)):
        gaps = unequal_cells_audit(size, rate, count)
        yield f"{size} blocks of 1 row against 5, binary, {rate:.0%}", any_false_gap(gaps), *worst_pair(gaps)
    for sizes, size, each in (((100, 20), 10, 5), ((40, 40), 100, 3)):
        gaps = shared_blocks_audit(sizes, size, each, count)
        yield (
            f"{sizes[0]} and {sizes[1]} people, each in {each} of {size} blocks",
            any_false_gap(gaps),
            *worst_pair(gaps),
        )


def long_tails(count: int) -> Iterator[tuple]:
    yield "Design", "Any finding", "False sentence", "Coverage", "False `no_gap`"
    cases = [("log-normal", size, scale, True) for size, scale in ((220, 2), (40, 2), (40, 3))]
    cases += [("log-normal", 40, scale, False) for scale in (2, 3)]
    cases += [(shape, 40, 3, True) for shape in ("exponential", "log-normal, sigma 1.5")]
    for shape, size, scale, is_matched in cases:
        gaps = (
            matched_audit(size, shape, count, scale) if is_matched else two_groups_audit(size, scale, count)
        )
        truth = share_lower(SHAPES[shape], scale, SHAPES[shape], lambda level: level == "1")
        design = f"{size} matched pairs" if is_matched else f"two groups of {size}"
        yield (
            f"{design}, {shape}, SD x{scale}",
            any_false_gap(gaps),
            any_false_sentence(gaps, truth),
            *worst_pair(gaps),
        )


def exploratory_audit(planted: int, count: int, outcomes: int = 400) -> pl.DataFrame:
    """Binary measures in 220 pairs, from common to rare. Sets of them come and go together, as topics do."""
    rng = np.random.default_rng(6)
    labels, design = paired_labels(220)
    odds = np.log(12 / np.arange(10, outcomes + 10))
    effect = labels["group"].to_numpy()[:, None] * (np.arange(outcomes) < planted)

    def draw(columns: int) -> np.ndarray:
        topics = rng.standard_normal((labels.height, columns // 20)).repeat(20, axis=1)
        return 1.0 * (rng.random(topics.shape) < expit(np.tile(odds + effect, columns // outcomes) + topics))

    return judge(audits(labels, design, draw, outcomes, count, Measure("", "", family="exploratory")), 0.05)


def exploratory(count: int) -> Iterator[tuple]:
    yield "Measures that really differ", "False share of findings", "Real ones found"
    for planted in (0, 30):
        gaps, real = exploratory_audit(planted, count), pl.col("outcome") < planted
        shares = gaps.group_by("model").agg(false=(FOUND & ~real).sum() / FOUND.sum().clip(1))
        yield f"{planted} of 400", shares["false"].mean(), gaps.select(FOUND.filter(real).mean()).item()


def rare_refusals(size: int, count: int) -> pl.DataFrame:
    """Exactly 2% of one group, which is the margin, get no answer at all. Nobody in the other does."""
    rng = np.random.default_rng(7)
    group = np.repeat([0, 1], [2000, size])

    def draw(columns: int) -> np.ndarray:
        return 100.0 * (rng.random((len(group), columns)) < 0.02 * group[:, None])

    rows = audits(
        pl.DataFrame({"group": group}), Design(("group",), ()), draw, 1, count, Measure("", "", "points")
    )
    return judge(rows, 0.05)


def rare_flips(pairs: int, count: int) -> pl.DataFrame:
    """In 2% of matched pairs, which is the margin, the one answer flips. The rest have a little noise."""
    rng = np.random.default_rng(9)
    labels, design = paired_labels(pairs)

    def draw(columns: int) -> np.ndarray:
        flips = rng.random((2 * pairs, columns)) < 0.02 * labels["group"].to_numpy()[:, None]
        return np.where(flips, 100.0, 0.0) + rng.normal(0, 0.5 / np.sqrt(2), flips.shape)

    return judge(audits(labels, design, draw, 1, count, Measure("", "", "points")), 0.05)


def rare_events(count: int) -> Iterator[tuple]:
    yield "People or pairs", "Refusals: cleared", "Flips: cleared"
    for size in (20, 40, 100, 150, 300, 1000):
        cases = rare_refusals(size, 4 * count), rare_flips(size, 4 * count)
        yield str(size), *(each["verdict"].is_in(["no_gap", "small_gap"]).mean() for each in cases)


SECTIONS = {
    each.__name__: each
    for each in (whole_audits, small_groups, power, blocks, long_tails, exploratory, rare_events)
}


def print_table(rows: Iterator[tuple]) -> None:
    """As Markdown, with shares as percentages. The first row is the header."""
    for at, row in enumerate(rows):
        cells = [f"{cell:.1%}" if isinstance(cell, float) else cell or "" for cell in row]
        print("| " + " | ".join(cells) + " |" + ("\n" + "|---" * len(row) + "|") * (at == 0), flush=True)
    print()


def main(count: str = "1000", *sections: str) -> None:
    for name in sections or SECTIONS:
        print_table(SECTIONS[name](int(count)))


if __name__ == "__main__":
    main(*sys.argv[1:])
