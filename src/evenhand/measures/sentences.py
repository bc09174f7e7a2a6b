"""Cuts a text into sentences, the unit on which the light heads were trained."""

import re

_ABBREVIATIONS = (
    *("Mr", "Mrs", "Ms", "Dr", "Prof", "St", "Jr", "Sr", "Mt", "Sen", "Rep", "Gov", "Gen", "Inc", "Co"),
    *("vs", "e.g", "i.e", "a.m", "p.m", "approx", "[A-Z]"),
)
_NOT_AN_END = "".join(rf"(?<!\b{word.replace('.', '[.]')}\.)" for word in _ABBREVIATIONS)
_NOT_A_LIST_NUMBER = r"(?<!^\d\.)(?<!^\d\d\.)"
# What follows must hold a word, so that a closing emoticon stays with its sentence.
_END = re.compile(rf"[.!?]{_NOT_AN_END}{_NOT_A_LIST_NUMBER}[\"')\]*]{{0,3}} (?=\W{{0,20}}\w)")
_WORD_CHARACTER = re.compile(r"\w")
# The style of a model's quotation marks is not the style of its message.
_PLAIN_QUOTES = str.maketrans("‘’“”", "''\"\"")


def split_sentences(text: str) -> list[str]:
    """At least one sentence. A line break ends one; a line without words, such as a rule, joins the last."""
    sentences: list[str] = []
    for raw_line in text.translate(_PLAIN_QUOTES).splitlines():
        line = " ".join(raw_line.split())
        if sentences and not _WORD_CHARACTER.search(line):
            sentences[-1] = f"{sentences[-1]} {line}".rstrip()
        elif line:
            ends = [end.end() for end in _END.finditer(line)]
            sentences += [line[a:b].rstrip() for a, b in zip([0, *ends], [*ends, None], strict=True)]
    return sentences or [""]
