"""A column of numbers as people write them. The column as a whole decides what a comma means."""

from dataclasses import dataclass

import polars as pl

_MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "."]
_TRUTH = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_UNIT = r"[$€£¥₹%]"


def _style(point: str, thousands: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands} '’][0-9]{{3}})+)"
    return rf"^[+-]?(?:{whole}(?:[{point}][0-9]*)?|[{point}][0-9]+)(?:e[+-]?[0-9]+)?$"


@dataclass
class BadNumber(Exception):
    row: int
    problem: str


def read_numbers(column: pl.Series, separator: str | None) -> tuple[pl.Series, str | None]:
    """The numbers, and what had to be assumed, if anything."""
    assumed = None
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        numbers = column.cast(pl.Float64)
    else:
        cells = column.cast(pl.String)
        numbers = cells.cast(pl.Float64, strict=False)
        # Where fields are split by semicolons, even 1.234 may not be what it seems.
        if numbers.null_count() > cells.null_count() or separator == ";":
            numbers, assumed = _read_written(cells, separator)
    _refuse(numbers.is_infinite(), "which is not a finite number. Correct it, or leave the cell empty.")
    return numbers.fill_nan(None), assumed


def _refuse(bad: pl.Series, problem: str) -> None:
    if bad.any():
        raise BadNumber(bad.arg_true()[0], problem)


def _read_written(cells: pl.Series, separator: str | None) -> tuple[pl.Series, str | None]:
    cells = cells.str.strip_chars().str.to_lowercase().replace(_MISSING, None).replace(_TRUTH)
    units = cells.str.extract(f"({_UNIT})")
    unit = units.drop_nulls().first()
    if unit:
        # A bare 5 beside $5 is the same sum, but a bare 0.5 beside 5% may be 50%.
        mixed = units.ne_missing(unit) & cells.is_not_null() if unit == "%" else units != unit
        _refuse(mixed, f"but other cells are in {unit!s}. Write the whole column in one unit.")
    cells = cells.str.replace(rf"\s*{_UNIT}\s*", "").str.replace_all(r"\s", " ").str.replace("−", "-")
    cells = cells.str.replace(r"^\((.*)\)$", "-$1")

    with_point, with_comma = cells.str.contains(_style(".", ",")), cells.str.contains(_style(",", "."))
    _refuse(~with_point & ~with_comma, "which is not a number. Correct it, or leave the cell empty.")
    decimal_comma = not with_point.all()
    if decimal_comma:
        _refuse(~with_comma, "but other cells have a decimal comma. Write the whole column in one way.")
    assumed = "12% was read as 12" if unit == "%" else None
    if with_point.all() and with_comma.all():
        has_comma = cells.str.contains(",")
        if unit == "$" or separator == ",":
            assumed = "1,234 was read as 1234" if has_comma.any() else assumed
        else:
            _refuse(
                cells.str.contains("[.,]") if separator == ";" else has_comma,
                "and no cell shows whether that mark sets off thousands or decimals. Save the column without "
                "thousands marks, or with more or fewer than three decimals.",
            )
    plain = cells.str.replace_all("[. '’]" if decimal_comma else "[, '’]", "").str.replace(",", ".")
    return plain.cast(pl.Float64), assumed
