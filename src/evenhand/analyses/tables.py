"""Arrays of results as rows of a table."""

from typing import Any

import numpy as np
import polars as pl


def long_table(columns: dict[str, Any], schema: pl.Schema) -> pl.DataFrame:
    """Broadcast to groups x measures, and list each measure's rows together. NaN becomes null."""
    shape = np.broadcast_shapes(*(np.shape(column) for column in columns.values()))

    def spread(name: str) -> pl.Series:
        column = np.asarray(columns[name])
        if column.dtype.kind != "U":
            return pl.Series(name, np.broadcast_to(column, shape).T.ravel(), nan_to_null=True)
        # Converting text is slow, so each label is converted once.
        order = np.broadcast_to(np.arange(column.size).reshape(column.shape), shape).T.ravel()
        return pl.Series(name, column.ravel().tolist())[order]

    return pl.DataFrame([spread(name).cast(dtype) for name, dtype in schema.items()])
