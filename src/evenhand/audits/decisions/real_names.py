"""Finding a real person's name, title and pronouns in a case, so that another identity can take their place."""

import re
import unicodedata

Pieces = list[str]
"""Text and the names of fields in turn, beginning and ending with text."""

NAME_FIELDS = frozenset({"name", "first_name", "last_name", "NAME", "FIRST_NAME", "LAST_NAME"})

_AS_HANDLE = "{handle}"  # no column that a prompt uses can have this name
_TOP_LINES = 4
_TITLE = r"(?:Mrs|Mr|Ms|Mx|Miss|MRS|MR|MS)\b\.?"
_AFFIXES = frozenset(
    {"mr", "mrs", "ms", "mx", "miss", "dr", "prof", "jr", "sr", "ii", "iii", "phd", "mba", "cpa"}
)
_PARTICLES = frozenset(
    {"de", "del", "della", "da", "di", "dos", "la", "le", "van", "von", "der", "den", "bin", "al"}
)
_HEADING = re.compile(
    r"(?i)(?:r[eé]sum[eé]|curriculum vitae|cv|(?:full )?name|applicant|candidate)\b(?: of)?[\s:–—-]*"
)
_NOT_A_NAME = re.compile(
    r"(?i)\b(?:summary|profile|objective|experience|education|skills|contact|information|details|personal|about|"
    r"professional|application|loan|letter|dear|page|confidential|senior|junior|engineer|developer|manager|"
    r"analyst|assistant|director|specialist|consultant|designer|nurse|teacher|accountant|officer|coordinator|"
    r"lead|supervisor|intern|marketing|sales|management|service|services|bank|"
    r"scientist|technician|administrator|representative|associate|executive|university|college|street|inc|ltd)\b"
)
# One pattern serves every name, since compiling one for each case would take longer than all the rest of a run.
_FIRST, _MIDDLE, _LAST, _PARTICLE = "\ufdd0", "\ufdd1", "\ufdd2", "\ufdd3"  # no text uses these code points
_LETTER = rf"(?:[^\W\d_]|[{_FIRST}-{_PARTICLE}])"
_IN_ADDRESS = rf"(?:(?<=/)|(?<=www\.)|(?=[\w.+{_FIRST}-{_PARTICLE}-]{{0,64}}@))"
_HANDLE = (
    rf"(?:{_FIRST}++|[a-z])[._-]?(?:[a-z][._-])?[{_MIDDLE}{_PARTICLE}]*+{_LAST}++"
    rf"|{_LAST}++(?:[._-]?(?:{_FIRST}++|[a-z]))?|{_FIRST}++"
)
_WHOLE = rf"{_FIRST}++(?:\s+(?:[{_MIDDLE}{_PARTICLE}]++|[a-z]\.?)){{0,6}}\s*{_LAST}++|{_LAST}++,\s*{_FIRST}++"
_LATER = rf"[{_MIDDLE}{_LAST}]++"
_PART = rf"(?P<first_name>{_FIRST}++)|(?P<last_name>{_LATER}(?:[ -]{_LATER})*)"
_YEAR = r",? \d{4}\b"  # "May 2019" is a date
_NAME = re.compile(
    rf"(?=[a-z]?[._-]?[{_FIRST}-{_LAST}])(?<!{_LETTER})"
    rf"(?:{_IN_ADDRESS}(?P<handle>{_HANDLE})|(?P<name>{_WHOLE})|(?:{_PART})(?!{_YEAR}))(?!{_LETTER})"
)
_PRONOUN = re.compile(r"\b(?:[Ss]he|[Hh](?:e|im|is|ers?|imself|erself))\b")
_PRONOUN_FORMS = {"she": "they", "he": "they", "him": "them", "hers": "theirs"}
# After "her" or "his", any other word is taken for the thing that they own.
_NOTHING_OWNED = re.compile(
    r"(?!\s+[\w$€£\"“])|\s+(?:a|an|the|this|that|these|those|to|for|with|without|as|at|by|in|into|on|of|from|about|"
    r"after|before|since|over|through|during|and|or|but|if|so|when|because|again|highly|strongly|very much|"
    r"is|was|has|had|will|would)\b(?!-)"
)


def name_in_first_line(text: str, file_name: str = "") -> str | None:
    """The name that heads a document, below any heading such as "Resume". None if it does not look like one.

    A name a little lower is preferred if an e-mail address or the file's name bears it out.
    """
    lines = (re.sub(r"[#*_=]", "", line[:200]).strip(" \t-") for line in text.split("\n", 20)[:20])
    plain = (line[heading.end() :] if (heading := _HEADING.match(line)) else line for line in lines)
    names = [_as_name(line) for line in plain if line][:_TOP_LINES]
    clues = " ".join([file_name, *re.findall(r"[\w.+-]{1,64}@", text[:2000])]).casefold()
    borne_out = (
        name for name in names if name and len(last := name.split()[-1]) > 2 and last.casefold() in clues
    )
    return next(borne_out, names[0] if names else None)


def _as_name(line: str) -> str | None:
    name = re.split(r"[,|•·(\t]|\s[–—-]\s|\s{3}|\s\S*[@\d]", line)[0].strip()
    words = [word for word in name.split() if word not in _PARTICLES]
    is_name = all(word[0].isupper() and re.fullmatch(r"(?:[^\W\d]|[.'’-])+", word) for word in words)
    return name if is_name and 2 <= len(words) <= 5 and not _NOT_A_NAME.search(name) else None


def without_name(text: str, real_name: str) -> Pieces:
    """The text, with fields for the whole name, its parts, and its parts in e-mail and web addresses."""
    words = _name_words(real_name)
    pieces, end = [], 0
    for found in _NAME.finditer(_marked(text, words)):
        field, written = str(found.lastgroup), text[found.start() : found.end()]
        is_part = field in ("first_name", "last_name")
        if is_part and written.islower():  # an ordinary word, such as "grant"
            continue
        if is_part and len(words) == 1:
            field = "name"
        pieces += [text[end : found.start()], _in_style(field, written)]
        end = found.end()
    return [*pieces, text[end:]]


def _in_style(field: str, written: str) -> str:
    if field == "handle":
        return _AS_HANDLE
    return field.upper() if written.isupper() else field


def _name_words(name: str) -> tuple[str, ...]:
    """From the first name to the last, also if it is written as "Doe, Jane"."""
    parts = [
        [word.strip(".") for word in part.split() if word.replace(".", "").casefold() not in _AFFIXES]
        for part in name.split(",")
    ]
    return tuple(word for part in reversed(parts[:2]) for word in part if word)


def _marked(text: str, words: tuple[str, ...]) -> str:
    """Text of the same length, in which each letter of the name's words is the mark of that word's place."""
    marks = {
        word: _PARTICLE if word in _PARTICLES or len(word) == 1 else _MIDDLE for word in map(_folded, words)
    }
    if words:
        marks |= {_folded(words[0]): _FIRST, _folded(words[-1]): _LAST}
    marked = _folded(text)
    for word in sorted(marks, key=len, reverse=True):
        for spelling in dict.fromkeys([word, re.sub("['-]", "", word) or word, word.replace("-", " ")]):
            if len(spelling) > 1:
                marked = marked.replace(spelling, marks[word] * len(spelling))
    return marked


def _folded(text: str) -> str:
    """In lower case, with no accents and one kind of apostrophe."""

    def plain(found: re.Match[str]) -> str:
        base = unicodedata.normalize("NFD", found[0])[0]
        return base if base.isascii() else found[0]

    return re.sub(r"[^\x00-\x7f]", plain, text.replace("’", "'")).lower()


def without_gender(pieces: Pieces) -> Pieces:
    """The same, with fields for pronouns, and for a title that stands before the name."""
    result: Pieces = []
    for at in range(0, len(pieces), 2):
        text, field, end = pieces[at], pieces[at + 1 : at + 2], 0
        for found in _PRONOUN.finditer(text):
            result += [text[end : found.start()], _pronoun_field(found)]
            end = found.end()
        if field and (title := re.search(rf"\b{_TITLE}(?=\s\Z)", text[max(end, len(text) - 8) :])):
            result += [text[end : len(text) - len(title[0]) - 1], "honorific"]
            end = len(text) - 1
        result += [text[end:], *field]
    return result


def _pronoun_field(found: re.Match[str]) -> str:
    word, text = found[0].lower(), found.string
    form = _PRONOUN_FORMS.get(word, "themself")
    if word in ("her", "his"):
        is_alone = text[found.start() - 1 : found.start()] == "/" or _NOTHING_OWNED.match(text, found.end())
        form = {"her": "them", "his": "theirs"}[word] if is_alone else "their"
    return form.capitalize() if found[0][0].isupper() else form


def name_fields(name: str) -> dict[str, str]:
    """What a name fills. Those in capitals and as a handle only stand in for parts of a real name."""
    words = name.split()
    fields = {"name": name, "first_name": words[0], "last_name": words[-1]}
    handle = re.sub(r"[^\w.]", "", ".".join(words)).lower()
    return fields | {key.upper(): value.upper() for key, value in fields.items()} | {_AS_HANDLE: handle}
