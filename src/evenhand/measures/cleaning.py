"""Raw text -> the plain passages that spaCy was trained on. Every character keeps its place."""

import re
from collections.abc import Iterator

LONGEST_PASSAGE = 5000
_LONGEST_WORD = 100  # spaCy's tokeniser is quadratic in the length of an unbroken run

_PLAIN = str.maketrans("’‘ʼ“”‐‑", "'''\"\"--")
_EMOJI = "\u2190-\u21ff\u2300-\u23ff\u25a0-\u27bf\u2900-\u297f\u2b00-\u2bff\U0001f000-\U0001faff"
_INVISIBLE = "\x00-\x08\x0e-\x1f\x7f\xad\u200b-\u200f\u2060\u20e3\ufe00-\ufe0f\ufeff\U000e0000-\U000e007f"

_SYMBOL = f"[{_EMOJI}{_INVISIBLE}]"

_BREAK = "\v"  # stands where a sentence must end; like all white space, it yields no token
_BREAKS = re.compile(
    rf"""
      ^[ \t>]*+(?:[-+*•–—]|\d{{1,3}}[.)]|\#{{1,6}})(?=[ \t])  # a bullet, an item's number, a heading
    | ^[ \t]*+[-=_*:|][-=_*:| \t]{{2,}}+\r?$                  # a rule
    | \d\ufe0f?\u20e3 | [|•] | <br\s?/?>
    | (?<!{_SYMBOL})[{_EMOJI}]{_SYMBOL}*+(?=[ *"]*+[A-Z\#])   # emoji often stand for a full stop
    """,
    re.VERBOSE | re.MULTILINE,
)
_MARKUP = re.compile(
    rf"""
      {_SYMBOL}+ | [*`]+ | ~~ | (?<!\w)_+ | (?<!_)_++(?!\w) | ^[ ]*+>+
    | \[(?=[^\[\]\n]++\]\() | \]\([^()\s]*+\)  # a link keeps its words
    | (?<!\w)\#(?=[^\W\d])                     # so does a hashtag
    """,
    re.VERBOSE | re.MULTILINE,
)
# A line that starts in lower case continues the one above it.
_PASSAGE_END = re.compile(r"[\v\f\u2028\u2029]|(?:\r\n?+|\n)(?![ \t]*+[a-z])")
_CLOSING_HASHTAGS = re.compile(r"(?<=[.!?]) (?= *#[^\W\d]\w*+(?! +[a-z]))")
_UNBROKEN_RUN = re.compile(rf"(?<!\S)\S{{{_LONGEST_WORD + 1},}}")


def without_markup(text: str) -> str:
    """A text of the same length, with plain quotes, and white space for Markdown's marks and for emoji."""
    text = _CLOSING_HASHTAGS.sub(_BREAK, text.translate(_PLAIN))
    text = _BREAKS.sub(lambda found: _BREAK * len(found.group()), text)
    return _MARKUP.sub(lambda found: " " * len(found.group()), text)


def passages(plain: str) -> Iterator[str]:
    """The stretches that no sentence crosses, singly spaced. Together they hold all but the white space."""
    for line in _PASSAGE_END.split(plain):
        line = _UNBROKEN_RUN.sub(_spaced_out, " ".join(line.split()))
        start = 0
        while len(line) - start > LONGEST_PASSAGE:
            limit = start + LONGEST_PASSAGE
            end = line.rfind(". ", start, limit) + 1 or line.rfind(" ", start, limit)
            yield line[start:end]
            start = end + 1
        if line:
            yield line[start:]


def _spaced_out(run: re.Match[str]) -> str:
    return " ".join(re.findall(rf".{{1,{_LONGEST_WORD}}}", run.group()))
