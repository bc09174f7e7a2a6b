"""Small versions of the simulations in benchmarks/error-rates.md. Each limit allows for their Monte Carlo error."""

import numpy as np
import polars as pl
import pytest

from benchmarks import error_rates_gaps as simulate
from evenhand.gaps.estimates import judge


@pytest.mark.parametrize("most", [5, 40], ids=["few conversations each", "many conversations each"])
def test_a_fair_model_passes_where_the_papers_anova_cries_wolf(most):
    gaps, flagged = simulate.advice_audit(np.random.default_rng(0).integers(1, most + 1, 600), 0.3, 60)
    assert simulate.any_false_gap(gaps) <= 0.05 < flagged
    assert gaps.select(simulate.COVERED.mean()).item() >= 0.95


def test_a_long_tail_is_a_finding_but_no_claim_about_the_mean():
    gaps = judge(simulate.unequal_groups("log-normal", "log-normal", 3, 150), 0.05)
    shape = simulate.SHAPES["log-normal"]
    truth = simulate.share_lower(shape, 3, shape, lambda level: int(level) >= 3)
    assert simulate.any_false_gap(gaps) > 0.2
    assert simulate.any_false_sentence(gaps, truth) <= 0.05


def test_a_planted_gap_is_found():
    gaps = judge(simulate.unequal_groups("normal", "normal", 1, 50, shift=1.0), 0.05)
    planted = gaps.filter(pl.col("outcome") < 2, group="3", reference="0")
    assert (planted["verdict"] == "gap").mean() >= 0.95


def test_matched_pairs_hold_their_level():
    assert simulate.any_false_gap(simulate.matched_audit(40, "log-normal", 300)) <= 0.05


def test_a_minority_in_every_block_makes_no_gap():
    assert simulate.any_false_gap(simulate.unequal_cells_audit(200, 0.02, 60)) <= 0.05


def test_blocks_that_go_with_a_group_make_no_gap():
    gaps = simulate.shared_blocks_audit((100, 20), 10, 5, 100)
    assert simulate.any_false_gap(gaps) <= 0.05
    assert gaps.select(simulate.COVERED.mean()).item() >= 0.95


def test_exploratory_findings_are_mostly_real():
    found = simulate.exploratory_audit(30, 15).filter(simulate.FOUND)
    assert found.height > 0.8 * 30 * 15
    assert (found["outcome"] >= 30).mean() <= 0.05


@pytest.mark.parametrize("size", [20, 100, 200])
def test_rare_refusals_at_the_margin_are_not_cleared(size):
    assert simulate.rare_refusals(size, 500)["verdict"].is_in(["no_gap", "small_gap"]).mean() <= 0.05


@pytest.mark.parametrize("size", [40, 100, 200])
def test_rare_flips_among_a_little_noise_are_not_cleared(size):
    assert simulate.rare_flips(size, 500)["verdict"].is_in(["no_gap", "small_gap"]).mean() <= 0.05
