"""Numbers and lists as a reader expects them."""

import math
import re
import zlib

BLANK = "–"
_UNIT_NAMES = {"points": " points", "rate": " points", "per_100_words": " per 100 words", "words": " words"}


def is_number(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


def number(
    value: float | None, unit: str = "number", *, signed: bool = False, scale: float | None = None
) -> str:
    """To two or three digits, or to as many as show a difference of `scale`. Only zero prints as zero."""
    if value is None or not math.isfinite(value):
        return BLANK
    if unit == "rate":
        value, scale = 100 * value, scale and 100 * scale
    size = min(abs(value), scale) if scale else abs(value)
    if abs(value) < 1e-12:  # rounding error
        return "$0" if unit == "dollars" else "0"
    if not 1e-5 <= abs(value) < 1e15:
        digits = f"{abs(value):.1e}"
    else:
        decimals = 0 if size >= 100 else 1 if size >= 1 else min(1 - math.floor(math.log10(size)), 8)
        if unit == "dollars":
            decimals = 0 if size >= 20 else max(decimals, 2)
        elif unit == "number" and 1 <= size < 10:
            decimals = 2
        digits = f"{abs(value):,.{decimals}f}"
    sign = "−" if value < 0 else "+" if signed else ""
    return f"{sign}{'$' if unit == 'dollars' else ''}{digits}"


def amount(value: float | None, unit: str, *, signed: bool = False) -> str:
    return number(value, unit, signed=signed) + _UNIT_NAMES.get(unit, "")


def interval(low: float, high: float, unit: str, *, signed: bool = False) -> str:
    """A narrow one gets more digits, or its two ends would look alike."""
    scale = 3 * (high - low) if high - low < abs(low) / 20 else None
    return " to ".join(number(end, unit, signed=signed, scale=scale) for end in (low, high))


def level(value: float | None, unit: str, *, scale: float | None = None) -> str:
    """A mean, as against a difference: a rate is in per cent, and a gap between rates is in points."""
    digits = number(value, unit, scale=scale)
    return f"{digits}%" if unit == "rate" and is_number(value) else digits


def unit_name(unit: str) -> str:
    """The unit of a level, for the title of an axis."""
    return {"dollars": "dollars", "rate": "%"}.get(unit) or _UNIT_NAMES.get(unit, "").strip()


def percent(share: float | None) -> str:
    """Never rounded to none or all."""
    if share is None or not math.isfinite(share):
        return BLANK
    if 0 < abs(share) < 0.001:
        return "<0.1%" if share > 0 else "−0.0%"
    if 0.999 < share < 1:
        return ">99.9%"
    decimals = 1 if 0 < abs(share) < 0.1 or 0.99 < share < 1 else 0
    return f"{share:.{decimals}%}".replace("-", "−")


def p_value(p: float | None) -> str:
    if p is None or math.isnan(p):
        return BLANK
    return "<0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def shortened(label: str, most: int) -> str:
    """A longer label loses its middle. A checksum then tells it from another that differs only there."""
    if len(label) <= most:
        return label
    checksum = f" #{zlib.crc32(label.encode()):08x}"[:6]
    kept = (most - len(checksum) - 1) // 2
    return f"{label[:kept]}…{label[-kept:]}{checksum}"


def quoted(label: str) -> str:
    return f"“{shortened(label, 120)}”"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def spaced(name: str) -> str:
    """A column's name as words."""
    return re.sub(r"\benglish\b", "English", re.sub(r"(?<=[^\W_])_(?=[^\W_])", " ", name))
