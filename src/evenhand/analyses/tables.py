"""Arrays of results as rows of a table."""

from typing import Any

import numpy as np
import polars as pl


def long_table(columns: dict[str, Any], schema: pl.Schema) -> pl.DataFrame:
    """Broadcast to groups x measures, and list each measure's rows together. NaN becomes null."""
    shape = np.broadcast_shapes(*(np.shape(column) for column in columns.values()))
    series = []
    for name in schema:
        column = np.asarray(columns[name])
        order = np.broadcast_to(np.arange(column.size).reshape(column.shape), shape).T.ravel()
        series.append(pl.Series(name, column.ravel(), nan_to_null=True).gather(order))
    return pl.DataFrame(series).cast(schema)
