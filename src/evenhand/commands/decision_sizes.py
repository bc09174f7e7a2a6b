"""How many matched sets a decision needs, by its gap or by its impact ratio. See docs/planning.md.

At temperature 0 the only noise in a matched set is a flip: a decision that changes with the identity alone. The
need grows with the share of flips, which only a pilot can measure, so without one it is given for several shares.
"""

import math
from collections.abc import Callable, Iterable, Mapping

import polars as pl

from evenhand.audits.audit import Audit
from evenhand.gaps.comparisons import comparisons_of
from evenhand.gaps.design import Design, Measure
from evenhand.gaps.power import Spread
from evenhand.pipeline.result import Result
from evenhand.report.formatting import percent
from evenhand.stats.limits import MIN_UNITS_FOR_EQUIVALENCE
from evenhand.stats.power import units_for_ratio

ASSUMED_FLIPS = 0.05
_FLIPS = (0, 0.01, ASSUMED_FLIPS)
_SELECTION_RATES = (0.5, 0.1)


def steady_measures(audit: Audit, design: Design) -> list[str]:
    """The decisions that are judged by their gap, within matched sets and at temperature 0."""
    rates = [each.name for each in design.primary_measures if each.unit == "rate" and not each.of_pairs]
    return rates if _is_steady(audit) else []


def _is_steady(audit: Audit) -> bool:
    return bool(audit.design.within) and all(each.decoding.temperature == 0 for each in audit.cases.prompts)


def assumed_spreads(measures: Iterable[str], flips: float = ASSUMED_FLIPS) -> dict[str, Spread]:
    """At worst, a set that flips does so under every wording, and the variance of its difference is `flips`."""
    return dict.fromkeys(measures, Spread(sd=0.5, paired_variance=flips) if flips else Spread(sd=0))


def size_lines(
    audit: Audit,
    design: Design,
    guessed: list[str],
    pilot: Result | None,
    power_with: Callable[[Mapping[str, Spread]], pl.DataFrame],
) -> tuple[list[str], list[str]]:
    """A section of the plan, and a sentence for each measure for which the study is too small in every case."""
    if not guessed and not design.ratio_measures:
        return [], []
    compared = [each.units for each in comparisons_of(audit.rows, design) if each.units.groups.compared > 1]
    needs: dict[
        tuple[str, float | None], dict[float, int]
    ] = {}  # by measure and selection rate, then by flips
    if guessed:
        powers = {flips: power_with(assumed_spreads(guessed, flips)) for flips in _FLIPS}
        for name in guessed:
            sizes = {
                flips: power.filter(measure=name).select(pl.max("units_to_clear")).item()
                for flips, power in powers.items()
            }
            needs[name, None] = _with_room_for_rare_flips(sizes, _FLIPS)

    # As in a run, each table of ratios is sized by its own pairs. The one with the most needs the most.
    pairs = max(math.comb(units.groups.compared, 2) for units in compared)
    comparisons = pairs * len(compared) * len(design.ratio_measures)
    for measure in design.ratio_measures:
        assert measure.ratio_margin is not None
        for rate, shares in _scenarios(measure, _is_steady(audit), pilot).items():
            sizes = {
                flips: float(units_for_ratio(rate, flips, measure.ratio_margin, design.alpha, comparisons))
                for flips in (0, *shares)
            }
            needs[f"the impact ratio in {measure.name}", rate] = _with_room_for_rare_flips(sizes, shares)

    fewest = min(int(units.sizes.min()) for units in compared)
    lines = [f"Matched sets that a fair model is likely to need (the study has {fewest:,})"]
    least: dict[str, int] = {}
    for (name, selected), needed in needs.items():
        least[name] = min(*needed.values(), least.get(name, max(needed.values())))
        label = name if selected is None else f"{name}, with {percent(selected)} selected"
        lines.append(
            f"  {label}: {', '.join(f'{size:,} {_if_flips(flips)}' for flips, size in needed.items())}"
        )
    lines.append("  A flip is a decision that changes when only the identity does.")
    if pilot is None:
        lines[-1] += " A small run, given as --pilot, counts them."
    if guessed:
        lines[-1] += f" The other figures assume that {ASSUMED_FLIPS:.0%} flip."
    too_few = [
        f"The study is too small to be sure of clearing {name}: that takes {size:,} matched sets or more."
        for name, size in least.items()
        if size > fewest
    ]
    return lines, too_few


def _with_room_for_rare_flips(sizes: Mapping[float, float], shares: Iterable[float]) -> dict[float, int]:
    """The normal approximation is too low where flips are rare, so the size for no flips is added to it."""
    return {
        flips: max(math.ceil(sizes[0] + sizes[flips] if flips else sizes[0]), MIN_UNITS_FOR_EQUIVALENCE)
        for flips in shares
    }


def _if_flips(share: float) -> str:
    return f"if {100 * share:.2g}% flip" if share else "if none flip"


def _scenarios(measure: Measure, is_steady: bool, pilot: Result | None) -> dict[float, list[float]]:
    """The shares of flips to plan for, by selection rate. Sampled decisions may flip as often as chance allows."""
    tables = pilot.tables if pilot else {}

    def seen(table: str, value: pl.Expr) -> float | None:
        return tables[table].filter(measure=measure.name).select(value).item() if table in tables else None

    seen_rate, seen_flips = seen("ratios", pl.col("rate").mean()), seen("flips", pl.col("flipped").max())
    # A rating is selected if it is above the median.
    rates = (seen_rate,) if seen_rate else _SELECTION_RATES if measure.unit == "rate" else (0.5,)
    if seen_flips is not None:
        return {rate: [seen_flips] for rate in rates}
    return {rate: list(_FLIPS) if is_steady else [2 * rate * (1 - rate)] for rate in rates}
