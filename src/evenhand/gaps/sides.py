"""The same comparisons, told from the other group's side."""

import polars as pl

_SIDES = [(f"{prefix}group", f"{prefix}reference") for prefix in ("", "n_", "size_", "mean_")]
_INTERVALS = [(f"low{suffix}", f"high{suffix}") for suffix in ("", "_simultaneous", "_left")]
_DIFFERENCES = ("gap", "gap_before", "gap_after", "gap_left")


def turned(rows: pl.DataFrame) -> pl.DataFrame:
    """Each row with its reference first. `rows` has any of the columns of `gaps` or `changes`."""
    columns = {name: -pl.col(name) for name in _DIFFERENCES} | {"share_lower": 1 - pl.col("share_lower")}
    for group, reference in _SIDES:
        columns |= {group: pl.col(reference), reference: pl.col(group)}
    for low, high in _INTERVALS:
        columns |= {low: -pl.col(high), high: -pl.col(low)}
    return rows.with_columns(**{name: each for name, each in columns.items() if name in rows.columns})
