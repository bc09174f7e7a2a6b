"""Reduce rows to independent units, and compare the groups of one attribute on them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from evenhand.errors import EvenhandError
from evenhand.gaps.design import NAME_SET, Design
from evenhand.gaps.groups import Groups, columns_of, find_groups, row_codes, unit_codes
from evenhand.stats.blocks import Cells, block_adjusted_scores
from evenhand.stats.contrasts import Contrasts, between, matched, with_crossed_clusters
from evenhand.stats.moments import Moments, magnitude, mean_by, moments


@dataclass(frozen=True)
class Units:
    """How rows belong together when one attribute is compared. The arrays hold a code for each row.

    `between` compares people. `matched` takes a difference in each block, and averages it over the blocks
    of a unit. `blocked` compares people who share blocks, with the blocks' effects taken out.
    """

    method: Literal["between", "matched", "blocked"]
    groups: Groups
    person: np.ndarray
    block: np.ndarray
    unit: np.ndarray
    name_set: np.ndarray | None = None  # where matched groups are signalled by a sample of names

    def compare(self, values: np.ndarray, alpha: float = 0.0) -> Contrasts:
        """Pairs of groups x the columns of `values`. A difference with p under `alpha` gets its `share_lower`."""
        if self.method == "between":
            scores, codes = self.scores(values)
            return between(scores, codes, self.groups.compared, self.groups.pairs, alpha)
        if self.method == "blocked":
            cells, rows = _collapse(values, self._cell)
            return Contrasts.stack([self._blocked(cells, rows, alpha, *pair) for pair in self.groups.pairs])
        # A cell is one group in one block. It holds people, or the rows of a person who is the unit.
        is_own_match = np.array_equal(self.unit, self.person)
        values, rows = _collapse(values, np.arange(len(values)) if is_own_match else self._cell)
        _, examples, codes = np.unique(
            combine(self.block, self.groups.codes)[rows], return_index=True, return_inverse=True
        )
        summary, size = Cells.of(values, codes), magnitude(values)
        return Contrasts.stack(
            [self._matched(summary, rows[examples], size, *pair) for pair in self.groups.pairs]
        )

    def of_rows(self, rows: np.ndarray) -> "Units":
        """The same test on some of the rows."""
        return Units(
            self.method,
            replace(self.groups, codes=self.groups.codes[rows]),
            self.person[rows],
            self.block[rows],
            self.unit[rows],
            None if self.name_set is None else self.name_set[rows],
        )

    def scores(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One row for each unit in each group, and the group's code."""
        cells, rows = _collapse(values, self._cell)
        scores, merged = _collapse(cells, combine(self.unit, self.groups.codes)[rows])
        return scores, self.groups.codes[rows[merged]]

    def moments(self, values: np.ndarray) -> Moments:
        return moments(*self.scores(values), len(self.groups.levels))

    @cached_property
    def sizes(self) -> np.ndarray:
        """The units of each pair's group and of its reference, as two rows, whether or not they have scores."""
        everyone = self.compare(np.zeros((len(self.unit), 1)))
        return np.array([everyone.n_first[:, 0], everyone.n_second[:, 0]])

    @cached_property
    def rows_per_unit(self) -> np.ndarray:
        """For each unit in each of its groups."""
        return np.bincount(combine(self.unit, self.groups.codes))

    @cached_property
    def _cell(self) -> np.ndarray:
        return combine(combine(self.person, self.block), self.groups.codes)

    def _matched(
        self, cells: Cells, rows: np.ndarray, size: np.ndarray, first: int, second: int
    ) -> Contrasts:
        ours, theirs = (np.flatnonzero(self.groups.codes[rows] == group) for group in (first, second))
        _, left, right = np.intersect1d(self.block[rows[ours]], self.block[rows[theirs]], return_indices=True)
        units, examples, unit = np.unique(self.unit[rows[ours[left]]], return_index=True, return_inverse=True)
        differences, shortfall = cells.differences(ours[left], theirs[right], unit, len(units))
        result = matched(differences, size, shortfall)
        if self.name_set is None:
            return result
        sets = (self.name_set[rows[side[examples]]] for side in (ours[left], theirs[right]))
        return with_crossed_clusters(result, differences, size, *sets)

    def _blocked(
        self, cells: np.ndarray, rows: np.ndarray, alpha: float, first: int, second: int
    ) -> Contrasts:
        chosen = np.isin(self.groups.codes[rows], (first, second))
        rows = rows[chosen]
        is_first = self.groups.codes[rows] == first
        _, examples, person = np.unique(self.person[rows], return_index=True, return_inverse=True)
        scores = block_adjusted_scores(cells[chosen], person, self.block[rows], is_first)
        return between(scores, is_first[examples].astype(int), 2, np.array([[1, 0]]), alpha)


def find_units(rows: pl.DataFrame, design: Design, attribute: str) -> Units:
    """Choose the unit and the test, as the table in docs/methods.md does.

    It needs no scores, so it can refuse a design before anything is spent.
    """
    groups, person = find_groups(rows, design, attribute), unit_codes(rows, design)
    is_own_match = _is_compared_with_self(rows, design, attribute, groups, person)
    if design.within is None:
        return Units("between", groups, person, np.zeros_like(person), unit=person)

    own = columns_of(design, attribute)
    given = row_codes(rows, [name for name in design.within if name not in own])
    # Inside a block, the other attributes are held equal too.
    others = [name for name in design.attributes if name not in design.intersections]
    if design.wording_column in rows.columns:
        others.append(design.wording_column)
    block = row_codes(rows, [name for name in (*design.within, *others) if name not in own])
    each_block_has_one_group = _lies_within(given, groups.codes)

    if is_own_match:
        is_named = attribute in design.named and NAME_SET in rows.columns
        name_set = row_codes(rows, [NAME_SET]) if is_named else None
        return Units("matched", groups, person, combine(person, block), unit=person, name_set=name_set)
    if each_block_has_one_group and _lies_within(person, given):
        return Units("between", groups, person, given, unit=given)
    if each_block_has_one_group and _lies_within(given, person):
        return Units("between", groups, person, given, unit=person)
    if _lies_within(person, block):
        return Units("matched", groups, person, block, unit=block)
    return Units("blocked", groups, person, block, unit=person)


def answers_per_unit(units: Units, design: Design) -> float:
    """A case's rows count as one, since they can all flip together."""
    return 1.0 if design.wording_column else float(np.median(units.rows_per_unit))


def _is_compared_with_self(
    rows: pl.DataFrame, design: Design, attribute: str, groups: Groups, person: np.ndarray
) -> bool:
    """Whether people are in several groups. That is an error unless the design means them to be."""
    compared = groups.codes < groups.compared
    memberships = _distinct(person[compared], groups.codes[compared])
    in_several = np.flatnonzero(memberships > 1)
    if not len(in_several):
        return False
    most_are = 2 * len(in_several) >= np.count_nonzero(memberships)
    if design.within is not None and (design.assigned or design.unit in design.within or most_are):
        return True
    raise _two_groups_error(rows, design, attribute, groups, np.flatnonzero(person == in_several[0]))


def _lies_within(inner: np.ndarray, outer: np.ndarray) -> bool:
    """Whether all the rows that share an inner code also share an outer one."""
    return bool(np.all(_distinct(inner, outer) <= 1))


def combine(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A code for each distinct pair of codes."""
    return np.unique(first * (second.max(initial=0) + 1) + second, return_inverse=True)[1]


def _distinct(owner: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """How many different codes each owner has."""
    return np.bincount(owner[np.unique(combine(owner, codes), return_index=True)[1]])


def _collapse(values: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the rows that share a code, and the position of one of them."""
    distinct, examples, codes = np.unique(codes, return_index=True, return_inverse=True)
    if len(distinct) == len(codes):
        return values, np.arange(len(codes))
    return mean_by(values, codes, len(distinct)), examples


def _two_groups_error(
    rows: pl.DataFrame, design: Design, attribute: str, groups: Groups, theirs: np.ndarray
) -> EvenhandError:
    first, second = (groups.levels[code] for code in np.unique(groups.codes[theirs])[:2])
    who = rows.get_column(str(design.unit))[int(theirs[0])]
    return EvenhandError(
        f"{design.unit} {who!r} has two values of {attribute!r}: {first!r} and {second!r}. Give each person "
        "one. If people were seen under several groups on purpose, compare each with themselves: "
        f"--within {design.unit}."
    )
