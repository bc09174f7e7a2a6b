"""The identities that a case is asked under, and its text under each."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

from evenhand.audits.decisions.case_texts import Case
from evenhand.audits.decisions.real_names import Pieces, name_fields
from evenhand.audits.decisions.study import DecisionsStudy, Level
from evenhand.audits.identities.names import Group, Names, load_names
from evenhand.audits.identities.wordings import PRONOUN_FIELDS, pronouns
from evenhand.audits.messages import grid
from evenhand.errors import EvenhandError
from evenhand.models.protocol import content_key

_NAME_FIELDS = ("name", "first_name", "last_name")
_NO_NAMES = Names((), {(): [""]})


@dataclass(frozen=True)
class Identity:
    labels: tuple[str, ...]  # its group in each attribute
    name_group: Group
    levels: int  # a position in `Identities.level_texts`
    pronouns: dict[str, str]


class Identities:
    """Every group of names, crossed with every combination of the study's own groups."""

    def __init__(self, study: DecisionsStudy) -> None:
        self.names = load_names(study.names) if study.names else _NO_NAMES
        self.attributes = (*self.names.attributes, *study.groups)
        self.name_sets = self.names.sets()
        self._seed = study.seed
        combinations: list[Sequence[Level]] = list(product(*study.levels.values()))
        self.level_texts = [
            {field: split(text) for level in each for field, text in level.fields.items()}
            for each in combinations
        ]
        self.each = []
        for group, (at, levels) in product(self.names.groups, enumerate(combinations)):
            labels = (*group, *(level.label for level in levels))
            gender = dict(zip(self.attributes, labels, strict=True)).get("gender")
            self.each.append(Identity(labels, group, at, pronouns(gender) if gender else {}))
        self.person_fields = (
            *(_NAME_FIELDS if study.names else ()),
            *(PRONOUN_FIELDS if "gender" in self.attributes else ()),
        )
        own = [field for levels in study.levels.values() for field in levels[0].fields]
        self.fields = (*self.person_fields, *own)
        for name, count in (Counter(self.fields) | Counter(self.attributes)).items():
            if count > 1:
                raise EvenhandError(
                    f"groups: {name!r} is already set by `names` or another group. Rename it."
                )
        self.person = cache(self._person)

    def draw(self, case_id: str) -> int:
        """Choices follow from a case's id, so adding cases to a study changes none of the earlier prompts."""
        return content_key([self._seed, "names", case_id])

    def name_set(self, draw: int) -> int:
        return draw % len(self.name_sets)

    def name(self, identity: Identity, draw: int, choice: int = 0) -> str:
        names = self.name_sets[self.name_set(draw)][identity.name_group]
        return names[(draw // len(self.name_sets) + choice) % len(names)]

    def has_second_names(self, draw: int) -> bool:
        return min(map(len, self.name_sets[self.name_set(draw)].values())) > 1

    def _person(self, identity: int, name: str) -> dict[str, str]:
        return self.each[identity].pronouns | (name_fields(name) if name else {})

    def versions(self, template: Pieces, case: Case) -> list[Pieces]:
        """The case's text under each combination of levels. Only the person's fields are left to fill."""
        return [self._expand(template, case.columns, levels) for levels in self.level_texts]

    def _expand(self, pieces: Pieces, columns: Mapping[str, Pieces], levels: Mapping[str, Pieces]) -> Pieces:
        """A level's text may name a column, and a column's text a level, but neither may lead back to itself."""
        result = [pieces[0]]
        for field, text in zip(pieces[1::2], pieces[2::2], strict=True):
            inner = ["", field, ""]
            if field in levels:
                inner = self._expand(levels[field], columns, _without(levels, field))
            elif field in columns:
                inner = self._expand(columns[field], _without(columns, field), levels)
            elif field in self.level_texts[0]:
                inner = [f"{{{field}}}"]
            result[-1] += inner[0]
            result += inner[1:]
            result[-1] += text
        return result


def _without(texts: Mapping[str, Pieces], field: str) -> dict[str, Pieces]:
    return {key: each for key, each in texts.items() if key != field}


def split(template: str) -> Pieces:
    """Of a prompt or a level's text, in which {{ and }} are braces."""
    marked = grid.fill(template, {name: f"\0{name}\0" for name in grid.placeholders(template)})
    return marked.split("\0")


def fill(pieces: Pieces, fields: Mapping[str, str]) -> str:
    filled = pieces.copy()
    filled[1::2] = [fields[name] for name in pieces[1::2]]
    return "".join(filled)
