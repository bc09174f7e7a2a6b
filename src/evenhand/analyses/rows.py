"""Build a small result table from one dict a row."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl


def table(rows: Iterable[Mapping[str, Any]], schema: Mapping[str, Any]) -> pl.DataFrame:
    """A key that a row lacks is null, and so is NaN."""
    return pl.DataFrame(list(rows), schema=dict(schema)).fill_nan(None)


def typed(dtype: Any, names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split(), dtype)


def adjusted(method: Callable[[np.ndarray], np.ndarray], column: str = "p") -> pl.Expr:
    """A column of p-values, adjusted within each model."""

    def adjust(p: pl.Series) -> pl.Series:
        return pl.Series(method(p.to_numpy()), dtype=pl.Float64, nan_to_null=True)

    return pl.col(column).map_batches(adjust, return_dtype=pl.Float64).over("model")
