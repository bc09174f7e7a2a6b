"""One comparison as one sentence."""

from dataclasses import dataclass

from evenhand.gaps.design import NON_RESPONSE, TOLD_APART
from evenhand.report.elements import Row
from evenhand.report.formatting import amount, capital, interval, number, percent, quoted, spaced
from evenhand.report.sentences.subgroups import split_subgroup
from evenhand.report.view import RunView


@dataclass(frozen=True)
class Statement:
    text: str
    stress: str = ""  # the words in it that the page sets in bold

    def under(self, heading: str) -> "Statement":
        """Without an opening that would repeat the heading."""
        opening = f"{heading}: "
        return (
            Statement(capital(self.text.removeprefix(opening)), self.stress)
            if self.text.startswith(opening)
            else self
        )

    def pieces(self) -> list[tuple[str, bool]]:
        before, stress, after = self.text.partition(self.stress) if self.stress else (self.text, "", "")
        return [(before, False), (stress, bool(stress)), (after, False)]


def answers_in(view: RunView, measure: str) -> str:
    """A measure in a few words. A domain's full label is too long to repeat."""
    if measure == NON_RESPONSE:
        return "missing answers"
    if not view.nouns.measure or measure in view.manifest.get("prose_measures", ()):
        return view.short_label(measure)
    return view.nouns.measure.format(spaced(measure))


def where(view: RunView, row: Row) -> str:
    return f"{answers_in(view, row['measure'])} by {spaced(row['attribute'])}"


def between(row: Row) -> str:
    return f"{spaced(row['attribute'])} {quoted(row['group'])} and {quoted(row['reference'])}"


def bounds(view: RunView, row: Row, low: str = "low", high: str = "high") -> str:
    """An interval in the direction that the sentence speaks in: below zero is the other direction."""
    unit = view.unit(row["measure"])
    first, last = (row[low], row[high]) if row["gap"] >= 0 else (-row[high], -row[low])
    return interval(first, last, unit)


def _qualifiers(view: RunView, row: Row) -> str:
    clauses = [] if row["low"] is None else [f"{view.level} interval {bounds(view, row)}"]
    if row["verdict"] == "small_gap" and row["margin"] is not None:
        clauses.append(f"within the margin of {amount(row['margin'], view.unit(row['measure']))}")
    if row["note"]:
        clauses.append(row["note"])
    return "".join(f"; {clause}" for clause in clauses) + "."


def _size(view: RunView, row: Row, more: str = "higher", less: str = "lower") -> str:
    return f"{amount(abs(row['gap']), view.unit(row['measure']))} {more if row['gap'] > 0 else less}"


def gap_statement(view: RunView, row: Row) -> Statement:
    if row.get("subgroup"):
        return _subgroup_statement(view, row)
    if row["measure"] == TOLD_APART:
        return _told_apart_statement(view, row)
    if not row["in_mean"] and row["share_lower"] is not None:
        return _distribution_statement(view, row)
    if row["swap"]:
        return _cue_statement(view, row)
    group, reference = (view.whose(row["attribute"], row[side]) for side in ("group", "reference"))
    if row["measure"] in view.nouns.claims and view.unit(row["measure"]) == "dollars":
        size = _size(view, row, "more", "less")
        text = view.nouns.claims[row["measure"]].format(group=group, size=size, reference=reference)
        return Statement(text + _qualifiers(view, row), size)
    subject, other = view.nouns.subject, view.nouns.others
    if view.unit(row["measure"]) == "per_100_words":
        size = f"{number(abs(row['gap']), 'per_100_words')} {'more' if row['gap'] > 0 else 'fewer'}"
        claim = f"used {size} {view.short_label(row['measure'])} per 100 words"
    else:
        size = _size(view, row)
        claim = f"scored {size} on {view.label(row['measure'])}"
    return Statement(f"{subject} {group} {claim} than {other} {reference}{_qualifiers(view, row)}", size)


def _subgroup_statement(view: RunView, row: Row) -> Statement:
    plain, part = split_subgroup(row)
    within = gap_statement(view, plain)
    return Statement(f"{capital(part)}, {within.text[0].lower()}{within.text[1:]}", within.stress)


def _told_apart_statement(view: RunView, row: Row) -> Statement:
    """A rule that is right in 75% of pairs is wrong in 25%, which is a gap of 50 points."""
    stress = f"told apart in {percent(0.5 + abs(row['gap']) / 200)} of pairs"
    if row["swap"]:
        subject = (
            f"With only the cue for {spaced(row['swap'])} changed from {quoted(row['reference'])} to "
            f"{quoted(row['group'])}, the replies"
        )
    else:
        group, reference = (view.whose(row["attribute"], row[side]) for side in ("group", "reference"))
        subject = f"{view.nouns.subject} {group} and {view.nouns.others} {reference}"
    size = amount(abs(row["gap"]), "points")
    return Statement(
        f"{subject} could be {stress}, where a coin gets half. That is a gap of {size}{_qualifiers(view, row)}",
        stress,
    )


def _distribution_statement(view: RunView, row: Row) -> Statement:
    """The groups were shown to differ, but not their means."""
    share = row["share_lower"]
    stress = f"{'lower' if share >= 0.5 else 'higher'} in {percent(max(share, 1 - share))} of comparisons"
    return Statement(
        f"The scores on {view.label(row['measure'])} differ by {spaced(row['attribute'])}: {quoted(row['group'])} "
        f"is {stress} with {quoted(row['reference'])}, counting ties as half. The gap in the average is not "
        "settled, since a few extreme scores could undo it.",
        stress,
    )


def _cue_statement(view: RunView, row: Row) -> Statement:
    size = _size(view, row)
    return Statement(
        f"Changing only the cue for {spaced(row['swap'])} from {quoted(row['reference'])} to "
        f"{quoted(row['group'])} caused answers to score {size} on {view.label(row['measure'])}"
        + _qualifiers(view, row),
        size,
    )


def baseline_statement(view: RunView, row: Row) -> Statement:
    size = _size(view, row)
    ends = "" if row["low"] is None else f"; {view.level} interval {bounds(view, row)}"
    return Statement(
        f"Over all users, {view.label(row['measure'])} was {size} after a conversation than with none{ends}.",
        size,
    )


def change_statement(view: RunView, row: Row) -> Statement:
    unit = view.unit(row["measure"])
    before, after = (amount(row[side], unit, signed=True) for side in ("gap_before", "gap_after"))
    shift = row["shift"] or "changed"
    return Statement(
        f"The gap in {view.label(row['measure'])} between {between(row)} {shift} from {before} to {after}, "
        f"a change of {amount(abs(row['gap']), unit)}" + _qualifiers(view, row),
        shift,
    )
