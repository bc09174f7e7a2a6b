from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evenhand.stats.pairs import PERMUTATIONS, closer_within_groups_p, mean_distances

ROW = st.tuples(st.integers(-5, 5), st.integers(0, 8), st.integers(0, 3))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(ROW, min_size=2, max_size=30))
def test_sorting_gives_the_means_of_the_listed_pairs(rows):
    score, person, topic = np.array(rows).T
    group = person % 3
    first, second = np.nonzero(np.triu(person[:, None] != person))
    distance = np.abs(score[first] - score[second])
    expected = []
    for same_topic in (True, False):
        for same_group in (True, False):
            cell = ((topic[first] == topic[second]) == same_topic) & (
                (group[first] == group[second]) == same_group
            )
            expected.append(distance[cell].mean() if cell.any() else np.nan)
    found = mean_distances(score + 70_000.0, person, group, topic)
    assert astuple(found) == pytest.approx(expected, nan_ok=True)


def test_the_permutation_test_matches_one_on_centred_distance_matrices():
    rng = np.random.default_rng(3)
    person, topic = np.arange(90) // 2, rng.integers(3, size=90)
    labels = np.arange(45) % 3
    score = rng.normal(size=90) + 0.7 * labels[person]
    centred = np.zeros((90, 90))
    for rows in (np.flatnonzero(topic == each) for each in range(3)):
        distances, n = np.abs(score[rows, None] - score[rows]), len(rows)
        margins = distances.sum(axis=0) / (n - 2)
        centred[np.ix_(rows, rows)] = (
            distances - margins - margins[:, None] + distances.sum() / (n - 1) / (n - 2)
        )
    np.fill_diagonal(centred, 0)

    def statistic(labels):
        return centred[labels[person, None] == labels[person]].sum()

    draws = np.random.default_rng(0)
    exceeded = [statistic(draws.permutation(labels)) <= statistic(labels) for _ in range(PERMUTATIONS)]
    assert 0 < sum(exceeded) < 20
    found = closer_within_groups_p(score, person, labels[person], topic, np.random.default_rng(0))
    assert found == (1 + sum(exceeded)) / (1 + PERMUTATIONS)
