"""Two groups of people who each appear in several blocks, such as prompts."""

import numpy as np

from evenhand.stats.moments import ratio, sum_by


def block_adjusted_scores(
    values: np.ndarray, person: np.ndarray, block: np.ndarray, is_first: np.ndarray
) -> np.ndarray:
    """One score per person, with the blocks' effects taken out. `values` has a row per person and block.

    The groups' mean scores differ by the group coefficient of a regression on group and block, in which
    each person has weight 1. A score's distance from its group's mean is that person's influence on the
    coefficient, with each block's effect refitted without them. A two-sample test of the scores is thus
    clustered by person.
    """
    people, blocks = person.max() + 1, block.max() + 1
    first = is_first[:, None]
    seen = ~np.isnan(values)
    seen &= ((sum_by(seen & first, block, blocks) > 0) & (sum_by(seen & ~first, block, blocks) > 0))[block]
    cells = sum_by(seen, person, people)
    weight = ratio(seen, cells[person], 0.0)
    block_weight = sum_by(weight, block, blocks)

    def centre(column: np.ndarray) -> np.ndarray:
        return column - ratio(sum_by(weight * column, block, blocks), block_weight, 0.0)[block]

    values = np.where(seen, values, 0.0)
    x, y = centre(first), centre(values)
    pull = ratio(weight * x, (weight * x * x).sum(axis=0), 0.0)
    gap = (pull * y).sum(axis=0)
    residuals = ratio(y - gap * x, 1 - ratio(weight, block_weight[block], 0.0), 0.0)
    influence = np.where(cells > 0, sum_by(pull * residuals, person, people), np.nan)

    # The level is put back so that rounding is judged against the size of the scores.
    level = ratio((weight * values).sum(axis=0), weight.sum(axis=0))
    scores = np.full_like(influence, np.nan)
    for members, sign in ((np.unique(person[is_first]), 1), (np.unique(person[~is_first]), -1)):
        n = (cells[members] > 0).sum(axis=0)
        own = influence[members]
        scores[members] = level + sign * (gap / 2 + n * own - np.nansum(own, axis=0))
    return scores
