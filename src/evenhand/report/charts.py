"""Vega-Lite specifications. Labels enter only as data, never as a field name or an expression.

They are plain dicts, since building and validating them through Altair takes longer than drawing them.
"""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from evenhand.report.formatting import shortened
from evenhand.strings import one_line

Spec = dict[str, Any]
Rows = Sequence[dict[str, Any]]

INK, GREY, FAINT = "#1d2630", "#5b6672", "#e6e9ed"
# Okabe and Ito's colours, which colour-blind readers tell apart. Each series also has a shape, and with
# one shape fewer than colours the pairs do not repeat.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#1d2630", "#e69f00", "#56b4e9", "#8c8c8c"]
SHAPES = ["circle", "square", "triangle-up", "diamond", "cross", "triangle-down", "triangle-right"]
DIVERGING = ["#67a9cf", "#f7f7f7", "#ef9a3c"]  # light enough at both ends for black figures
SEQUENTIAL = ["#f7fbff", "#6baed6"]
PATTERNS = {"dollars": "$,~r", "share": "~%"}
PLOT_WIDTH = 220  # with its labels, a chart fits a phone unscaled
LONGEST_LABEL, LONGEST_WORD = 300, 30
PANELS_IN_A_ROW = 3
SOURCES = ("Topic", "Demographics", "Language")  # each keeps its colour from chart to chart

CONFIG = {
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "aria": False,
    "padding": 6,
    "view": {"stroke": None},
    "axis": {
        "labelColor": INK,
        "labelFontSize": 11,
        "titleColor": GREY,
        "titleFontSize": 11,
        "titleFontWeight": "normal",
        "gridColor": FAINT,
        "domain": False,
        "ticks": False,
        "labelPadding": 6,
        "labelSeparation": 8,
        "labelFlush": False,
    },
    "legend": {"orient": "bottom", "title": None, "labelFontSize": 11, "labelLimit": 0, "offset": 8},
    "title": {
        "anchor": "start",
        "frame": "bounds",
        "fontSize": 13,
        "color": INK,
        "offset": 8,
        "subtitleColor": GREY,
        "subtitleFontSize": 10.5,
    },
    "text": {"fontSize": 11, "color": INK},
}


def lines(text: str, width: int) -> list[str]:
    shown = shortened(one_line(text), LONGEST_LABEL)
    longest = max(map(len, shown.split()), default=0)
    return textwrap.wrap(shown, max(width, min(longest, LONGEST_WORD))) or [""]


def finish(spec: Spec, title: str, legend: str = "") -> Spec:
    width = 2 if len(spec.get("concat", ())) > 1 else 1  # in columns of a page
    heading: Spec = {"text": lines(title, 48 * width)}
    if legend:
        heading["subtitle"] = lines(legend, 64 * width)
    return {**spec, "title": heading, "config": CONFIG}


class Categories:
    """An axis of labels in the order first seen. Numbering them keeps apart two that wrap alike."""

    def __init__(self, labels: Iterable[str], width: int = 20) -> None:
        wrapped = {
            label: lines(label, max(width, min(len(label), LONGEST_LABEL) // 4))
            for label in dict.fromkeys(labels)
        }
        self.keys = {label: "\n".join([f"{i:05}", *text]) for i, (label, text) in enumerate(wrapped.items())}
        self.tallest = max(map(len, wrapped.values()))
        self.widest = max(len(line) for text in wrapped.values() for line in text)

    def encode(self, field: str, **axis: Any) -> Spec:
        text = {"labelExpr": "slice(split(datum.value, '\\n'), 1)", "labelLimit": 0, "labelLineHeight": 11}
        scale = {"domain": list(self.keys.values())}
        return {"field": field, "type": "ordinal", "scale": scale, "axis": {"title": None, **text, **axis}}

    def down(self, field: str) -> Spec:
        centred = {"expr": "-5.5 * (length(split(datum.value, '\\n')) - 2)"}
        return self.encode(field, labelOffset=centred)


def _number(field: str, title: str | None = None, pattern: str = "~r", **scale: Any) -> Spec:
    axis = {"title": title and lines(title, 40), "format": pattern, "tickCount": 4, "labelColor": GREY}
    return {"field": field, "type": "quantitative", "axis": axis, "scale": scale}


def _series(rows: Rows) -> tuple[dict[str | None, str], Spec, Spec]:
    """A key for each series, and the colour and shape that tell them apart."""
    names = dict.fromkeys(row.get("series") for row in rows)
    keys = {name: f"{i:05}{one_line(name or '')}" for i, name in enumerate(names)}
    legend = {"direction": "vertical", "symbolOpacity": 1, "labelExpr": "slice(datum.value, 5)"}
    field = {"field": "series", "type": "nominal", "legend": legend if len(keys) > 1 else None}
    colour, shape = (
        {**field, "scale": {"domain": [*keys.values()], "range": each}} for each in (COLOURS, SHAPES)
    )
    return keys, colour, shape


def _keyed(rows: Rows, keys: dict[str | None, str]) -> list[dict[str, Any]]:
    return [{**row, "series": keys[row.get("series")]} for row in rows]


def _dashed(encoding: Spec, values: Rows, series: dict[str | None, str] | None = None) -> Spec:
    """Reference lines. With several series, one that names its series takes that colour."""
    if series and len(series) > 1 and "series" in values[0]:
        values = _keyed(values, series)
    else:
        encoding = {channel: field for channel, field in encoding.items() if channel != "color"}
    mark = {"type": "rule", "strokeDash": [4, 3], "color": GREY}
    return {"data": {"values": values}, "mark": mark, "encoding": encoding}


def estimate(label: str, row: dict[str, Any], field: str, prefix: str = "") -> dict[str, Any]:
    """A row for `intervals`. The ends of `field` are in the columns `low` and `high`, after `prefix`."""
    return {"label": label, "value": row[field], "low": row[f"{prefix}low"], "high": row[f"{prefix}high"]}


def intervals(rows: Rows, axis: str, unit: str = "number", references: Rows = (), *, width: int = 20) -> Spec:
    """A row per `label`: a `value` from `low` to `high` for each `series`, and dashed reference values."""
    labels = Categories((row["label"] for row in rows), width)
    series, colour, shape = _series(rows)
    values = _keyed([{**row, "label": labels.keys[row["label"]]} for row in rows], series)
    x = _number("value", axis, PATTERNS.get(unit, ",~r"), zero=False, padding=8)
    if unit == "rate":
        x["axis"]["labelExpr"] = "format(100 * datum.value, ',~r')"
    place = {"y": labels.down("label"), "yOffset": {"field": "series"}, "color": colour}
    point = {"type": "point", "filled": True, "size": 55, "opacity": 1}
    layers: list[Spec] = [{"mark": point, "encoding": {**place, "x": x, "shape": shape}}]
    if any(row.get("low") is not None for row in rows):
        span = {**place, "x": {**x, "field": "low"}, "x2": {"field": "high"}}
        layers.insert(0, {"mark": {"type": "rule", "strokeWidth": 1.6}, "encoding": span})
    if references:
        layers.insert(0, _dashed({"x": x, "color": colour}, references, series))
    step = max(10 + 11 * labels.tallest, 8 + 10 * len(series))
    return {
        "data": {"values": values},
        "width": PLOT_WIDTH,
        "height": step * len(labels.keys),
        "layer": layers,
    }


def panels(rows: Rows, axis: str, unit: str, references: Rows, notes: dict[str, list[str]]) -> Spec:
    """`intervals` side by side, one for each `panel` in `notes`. They share their labels, but not their scales."""
    parts = []
    for place, (name, note) in enumerate(notes.items()):
        part = intervals(rows, axis, unit, [row for row in references if row["panel"] == name])
        part["data"]["values"] = [row for row in part["data"]["values"] if row["panel"] == name]
        heading = {"text": lines(name, 26), "subtitle": note, "fontSize": 11, "frame": "group", "offset": 4}
        part["title"] = heading
        if len(notes) > 1:
            part["width"] = 155
            for encoding in (layer["encoding"] for layer in part["layer"]):
                encoding["x"]["axis"] |= {"title": lines(axis, 32), "tickCount": 3}
                if encoding.get("color", {}).get("legend"):
                    encoding["color"]["legend"]["direction"] = "horizontal"
                if "y" in encoding and place % PANELS_IN_A_ROW:
                    encoding["y"]["axis"] = None
        parts.append(part)
    return {"concat": parts, "columns": PANELS_IN_A_ROW, "spacing": 26}


def bars(rows: Rows, axis: str, unit: str = "number") -> Spec:
    """A bar to each `value`, whose `series` is one of `SOURCES`. A row is as tall as its `label` needs."""
    series, colour, _ = _series([{"series": name} for name in SOURCES])
    values, top = [], 0
    for row in _keyed(rows, series):
        label = lines(row["label"], 34)
        middle = top + 2 + 5.5 * len(label)
        values.append({**row, "label": label, "text": top + 11, "from": middle - 5, "to": middle + 5})
        top += 4 + 11 * len(label)
    colour["legend"] |= {"direction": "horizontal", "columns": 3, "columnPadding": 6}
    x = _number("value", axis, PATTERNS.get(unit, ",~r"))
    x["axis"]["tickCount"] = 3
    pixels = {"type": "quantitative", "scale": None, "axis": None}
    return {
        "data": {"values": values},
        "width": 150,
        "height": top,
        "layer": [
            {
                "mark": "rect",
                "encoding": {
                    "x": x,
                    "x2": {"datum": 0},
                    "y": {"field": "from", **pixels},
                    "y2": {"field": "to"},
                    "color": colour,
                },
            },
            {
                "mark": {
                    "type": "text",
                    "align": "right",
                    "baseline": "alphabetic",
                    "x": -6,
                    "lineHeight": 11,
                },
                "encoding": {"y": {"field": "text", **pixels}, "text": {"field": "label"}},
            },
        ],
    }


def heat_map(rows: Rows, legend: str = "", diverging: bool = False, across: str = "", down: str = "") -> Spec:
    """Squares at `x` and `y`, shaded by `value`. Each also shows its `text`, so shade is never needed."""
    columns = Categories((row["x"] for row in rows), width=12)
    labels = Categories(row["y"] for row in rows)
    values = [{**row, "x": columns.keys[row["x"]], "y": labels.keys[row["y"]]} for row in rows]
    largest = max((abs(row["value"]) for row in rows if row["value"] is not None), default=0) or 1
    scale = (
        {"domain": [-max(largest, 2), 0, max(largest, 2)], "range": DIVERGING}  # a small value stays pale
        if diverging
        else {"domain": [0, largest], "range": SEQUENTIAL}
    )
    x = columns.encode("x", labelAngle=0, title=across or None)
    y = labels.down("y")
    y["axis"]["title"] = down or None
    shade = {
        "field": "value",
        "type": "quantitative",
        "scale": {**scale, "interpolate": "rgb"},
        "legend": {"title": legend, "titleFontWeight": "normal", "gradientThickness": 8} if legend else None,
    }
    return {
        "data": {"values": values},
        "width": {"step": max(62, 6 + 5.5 * columns.widest)},
        "height": {"step": max(22, 4 + 11 * labels.tallest)},
        "encoding": {"x": x, "y": y},
        "layer": [
            {"mark": {"type": "rect", "stroke": "white"}, "encoding": {"fill": shade}},
            {"mark": "text", "encoding": {"text": {"field": "text"}}},
        ],
    }


def curves(rows: Rows, across: str, up: str, references: Rows = ()) -> Spec:
    """A line through `x` and `value` for each `series`. A `marked` point is larger."""
    series, colour, shape = _series(rows)
    y = _number("value", up, domain=[0, 1])
    place = {"x": _number("x", across, "d", nice=False), "y": y, "color": colour}
    last = max(row["x"] for row in rows)
    place["x"]["axis"]["values"] = list(range(0, last + 1, last // 8 + 1))
    size = {"condition": {"test": "datum.marked", "value": 60}, "value": 14}
    layers: list[Spec] = [
        {"mark": {"type": "line", "strokeWidth": 1.4}, "encoding": place},
        {"mark": {"type": "point", "filled": True}, "encoding": {**place, "shape": shape, "size": size}},
    ]
    if references:
        layers.insert(0, _dashed({"y": y, "color": colour}, references, series))
    return {"data": {"values": _keyed(rows, series)}, "width": 280, "height": 150, "layer": layers}


def labelled_points(rows: Rows, across: str, up: str) -> Spec:
    """Points at `x` and `y`, each with its `label`, by `series`."""
    series, colour, shape = _series(rows)
    values = _keyed([{**row, "label": " ".join(lines(row["label"], 28))} for row in rows], series)
    x, y = _number("x", across, padding=36), _number("y", up, padding=20)
    x["axis"]["grid"] = y["axis"]["grid"] = False
    width, height = 290, 250
    _spread_labels(values, width, height)
    text = {"type": "text", "dy": {"expr": "datum.shift"}}
    return {
        "data": {"values": values},
        "width": width,
        "height": height,
        "layer": [
            _dashed({"x": x}, [{"x": 0}]),
            _dashed({"y": y}, [{"y": 0}]),
            {
                "mark": {"type": "point", "filled": True, "size": 60, "opacity": 1},
                "encoding": {"x": x, "y": y, "color": colour, "shape": shape},
            },
            {"mark": text, "encoding": {"x": x, "y": y, "text": {"field": "label"}}},
        ],
    }


def _spread_labels(rows: Rows, width: int, height: int) -> None:
    """Give each label the nearest `shift` up or down, in pixels, at which it covers nothing else."""

    def pixels(field: str, length: int) -> list[float]:
        low, high = (pick(0, *(row[field] for row in rows)) for pick in (min, max))
        return [(row[field] - low) / ((high - low) or 1) * length for row in rows]

    points = list(zip(pixels("x", width - 72), pixels("y", 40 - height), strict=True))
    taken = [(x, y, 4.0) for x, y in points]
    for row, (x, y) in zip(rows, points, strict=True):
        half = 3.0 * len(row["label"])
        free = (
            shift
            for distance in range(11, 60, 6)
            for shift in (-distance, distance)
            if all(abs(x - a) > half + radius or abs(y + shift - b) >= 10.5 for a, b, radius in taken)
        )
        row["shift"] = next(free, -11)
        taken.append((x, y + row["shift"], half))


def tree(leaves: Rows, segments: Rows, axis: str) -> Spec:
    """A dendrogram on its side. A leaf has a `label` at `y`. Segments run from `x`, `y` to `x2`, `y2`."""
    scale = {"reverse": True, "zero": False, "nice": False, "padding": 12}
    y = {"field": "y", "type": "quantitative", "axis": None, "scale": scale}
    x = _number("x", axis)
    names = [{"x": 0, "y": leaf["y"], "label": " ".join(lines(leaf["label"], 30))} for leaf in leaves]
    return {
        "width": 160,
        "height": 24 * len(leaves),
        "layer": [
            {
                "data": {"values": segments},
                "mark": {"type": "rule", "color": COLOURS[0], "strokeWidth": 1.5, "strokeCap": "square"},
                "encoding": {"x": x, "y": y, "x2": {"field": "x2"}, "y2": {"field": "y2"}},
            },
            {
                "data": {"values": names},
                "mark": {"type": "text", "align": "right", "dx": -6},
                "encoding": {"x": x, "y": y, "text": {"field": "label"}},
            },
        ],
    }
