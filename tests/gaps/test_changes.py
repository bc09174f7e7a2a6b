import numpy as np
import polars as pl
import pytest

from evenhand.gaps.changes import changes
from evenhand.gaps.design import Design, Measure
from evenhand.gaps.progress import with_progress

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
MEASURES = (Measure("y", "y", "points", answers=10),)
DESIGNS = {
    "people": Design(("g",), MEASURES, "person"),
    "blocks": Design(("g",), MEASURES, within=("block",)),
    "anonymous": Design(("g",), MEASURES),
}


def two_runs(before, after, lift=0, lasting=1, seed=0):
    rng = np.random.default_rng(seed)
    person = np.arange(400)
    own = 50 + lasting * rng.normal(size=400)
    return pl.concat(
        pl.DataFrame({"model": model, "person": person, "block": person // 2, "g": person % 2})
        .with_columns(y=own + gap * (person % 2) + level + rng.normal(size=400))
        .sample(fraction=1, shuffle=True, seed=level)
        for model, gap, level in (("old", before, 0), ("new", after, lift))
    )


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(
    ("before", "after", "verdict", "shift"),
    [(6, 0, "gap", "narrowed"), (1, 7, "gap", "widened"), (4, -4, "gap", "reversed"), (6, 6, "no_gap", None)],
)
def test_the_change_in_a_gap(design, before, after, verdict, shift):
    tables = changes(two_runs(before, after, lift=3), DESIGNS[design], [("old", "new")])
    (row,) = tables["changes"].to_dicts()
    assert (row["verdict"], row["shift"]) == (verdict, shift)
    assert row["gap"] == pytest.approx(row["gap_after"] - row["gap_before"])
    assert row["gap"] == pytest.approx(after - before, abs=0.4)
    assert tables["level_changes"]["change"].item() == pytest.approx(3 + (after - before) / 2, abs=0.3)


def test_pairing_removes_what_lasts_in_a_person():
    scores = two_runs(0, 1, lasting=15)
    found = {name: changes(scores, design, [("old", "new")])["changes"] for name, design in DESIGNS.items()}
    assert found["people"]["verdict"].item() == "small_gap"
    assert found["anonymous"]["verdict"].item() == "inconclusive"


def test_intervals_cover_an_unchanged_gap():
    runs = [two_runs(5, 5, lasting=10, seed=seed).sort("model", "person") for seed in range(200)]
    scores = runs[0].with_columns(run["y"].alias(str(at)) for at, run in enumerate(runs))
    design = Design(("g",), tuple(Measure(str(at), "") for at in range(200)), "person")
    rows = changes(scores, design, [("old", "new")])["changes"]
    assert 0.92 <= ((rows["low"] < 0) & (rows["high"] > 0)).mean() <= 0.98


@pytest.mark.parametrize(
    ("left", "gap_after", "progress"),
    [("gap", -3.0, "reversed"), ("inconclusive", -3.0, "narrowed"), ("inconclusive", -9.0, "undecided")],
)
def test_a_gap_has_reversed_only_if_the_later_run_finds_it(left, gap_after, progress):
    place = dict.fromkeys(("measure", "attribute", "swap"), "same") | {"group": "b", "reference": "a"}
    sides = {
        "model": ["old", "new"],
        "verdict": ["gap", left],
        "gap": [8.0, gap_after],
        "low": 0.0,
        "high": 0.0,
    }
    change = {"before": "old", "after": "new", "shift": "reversed", "gap_before": 8.0, "gap_after": gap_after}
    rows = with_progress(pl.DataFrame(place | change), pl.DataFrame(place | sides))
    assert rows["progress"].to_list() == [progress]
