"""What the privacy filter lets through of a judge's tables."""

import polars as pl

from evenhand.gaps.design import SWAP
from evenhand.measures.neural.clustering import MIN_PEOPLE
from evenhand.report.privacy.table_rules import Rule, Run


def comparisons(table: pl.DataFrame, run: Run) -> pl.DataFrame:
    """Where a gap is rounded, the judge's own would give its digits back."""
    rows = run.with_limits(table.filter(pl.col("n") >= MIN_PEOPLE))
    is_shown = pl.col(SWAP).is_not_null() | ~pl.col("round_gaps")
    return rows.with_columns(pl.when(is_shown).then("judge_gap")).select(table.columns)


RULES: dict[str, Rule] = {"judge_comparisons": comparisons}
