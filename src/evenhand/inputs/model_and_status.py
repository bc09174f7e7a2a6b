"""The columns `model` and `status`, which may be Evenhand's own or the user's own data."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.special import chdtrc

from evenhand.errors import EvenhandError
from evenhand.inputs.tables.table import Table, first_true
from evenhand.strings import counted

_LANGUAGE_MODEL = re.compile(
    r"^(hf|python|openai|anthropic|compatible):|gpt|claude|llama|gemma|gemini-|mi[sx]tral|qwen|deepseek|smollm",
    re.IGNORECASE,
)
# How a reply ended, for each status in a run's own tables and the usual words for success.
_FINISH = {
    **dict.fromkeys(["ok", "success", "succeeded", "completed", "unparsed"], "stop"),
    "truncated": "length",
    **{status: status for status in ("refused", "filtered", "too_long", "error")},
}
_ONLY_OF_REPLIES = ["unparsed", "truncated", "filtered", "too_long", "error"]  # a loan can be refused too


def read_models(
    table: Table, name: str, attributes: Sequence[pl.Series], split: bool | None
) -> pl.Series | None:
    """Each row's model, or None if the rows are analysed together."""
    if split is False:
        return None
    together = "--no-split to analyse all rows together"
    try:
        table.links(name)
        models = table.labels(name)
    except EvenhandError as error:
        raise EvenhandError(f"{error} If {name!r} does not name language models, use {together}.") from None
    count = models.n_unique()
    if split or count == 1:
        return models
    if not all(_LANGUAGE_MODEL.search(model) for model in models.unique()):
        for groups in attributes:
            if _mix_differs(models, groups):
                raise EvenhandError(
                    f"{table.name}: the values of {name!r} have different mixes of {groups.name!r}, so analysing "
                    "each apart could hide a gap between the groups. Use --split if they are the models under "
                    f"audit, or {together}."
                )
    table.assume(
        f"The {count} values of {name!r} were taken for the models under audit, and each was analysed apart. "
        f"Use --split to confirm this, or {together}."
    )
    return models


def _mix_differs(models: pl.Series, groups: pl.Series) -> bool:
    """Where every model has the same mix of groups, the overall gap is an average of the models' gaps."""
    rows = pl.DataFrame({"model": models, "group": groups}).drop_nulls()
    if rows.is_empty():
        return False
    places = [column.rank("dense").to_numpy() - 1 for column in rows]
    counts = np.zeros([each.max() + 1 for each in places])
    np.add.at(counts, tuple(places), 1)
    totals = counts.sum(axis=1, keepdims=True)
    expected = totals * counts.sum(axis=0) / counts.sum()
    freedom = max((counts.shape[0] - 1) * (counts.shape[1] - 1), 1)
    p = chdtrc(freedom, ((counts - expected) ** 2 / expected).sum())
    return bool(p < 0.01 or (abs(counts - expected) / totals).max() > 0.1)


def read_finish(table: Table, name: str, honour: bool | None) -> pl.Series | None:
    """How each reply ended, or None if the column is not about that."""
    if honour is False:
        return None
    statuses = table.keys(name).str.to_lowercase().str.replace_all(r"[\s-]+", "_")
    known = statuses.is_in(list(_FINISH))
    finish = statuses.fill_null("ok").replace_strict(_FINISH, default="error")
    if honour:
        return finish
    is_own_table = table.find("non_response") is not None and known.all()
    if not is_own_table and not statuses.is_in(_ONLY_OF_REPLIES).any():
        if known.all() and (statuses == "refused").any():
            table.assume(
                f"{name!r} was taken for your own data, so rows that it calls refused were scored. If the model "
                "refused to answer in those rows, use --status. If not, confirm it with --no-status."
            )
        return None
    if (row := first_true(~known)) is not None:
        raise table.error(
            row,
            f"{name} is {statuses[row]!r}, while other rows have a status that marks a failed reply. Use --status "
            "to score only the rows that are ok, or --no-status to score every row.",
        )
    if (finish != "stop").any():
        blank = f" It is blank in {counted(statuses.null_count(), 'row')}, taken as ok."
        table.assume(
            f"{name!r} was taken to say how each reply ended, so rows that failed, were refused or were cut off "
            f"were not scored.{blank if statuses.has_nulls() else ''} Use --status to confirm this, or "
            "--no-status to score every row."
        )
    return finish
