"""A folder of text, Markdown, PDF and Word files, read as a table."""

import hashlib
import io
import logging
import unicodedata
import zipfile
from pathlib import Path
from xml.parsers import expat

import polars as pl

from evenhand.errors import EvenhandError
from evenhand.inputs.tables.reading import read_text
from evenhand.inputs.tables.table import MAX_TEXT_CHARACTERS, Table, too_long
from evenhand.strings import encodable

SUFFIXES = (".txt", ".md", ".pdf", ".docx")
MAX_DOCUMENT_BYTES = 50_000_000  # on disk, and unpacked
_LEFT_BY_PROGRAMS = ("thumbs.db", "desktop.ini", "__macosx")
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
_WORD_MARKS = {"br": "\n", "cr": "\n", "tab": "\t", "noBreakHyphen": "-"}
# The copy of a text box that is kept for old programs, text that was moved away, and a paragraph's tab stops.
_WORD_SKIPPED = ("Fallback", "moveFrom", "pPr")


def read_documents(folder: Path) -> Table:
    """A row for each file, also in subfolders: its path as `file`, and its text as `document`."""
    paths = [
        path for path in folder.rglob("*") if not path.is_dir() and not _is_hidden(path.relative_to(folder))
    ]
    files = sorted(path.relative_to(folder).as_posix() for path in paths)
    if not files:
        raise EvenhandError(f"{folder} has no documents. Put files that end in {', '.join(SUFFIXES)} in it.")
    if other := next((file for file in files if Path(file).suffix.lower() not in SUFFIXES), None):
        raise EvenhandError(
            f"{folder / other} cannot be read as a document. Save it as {', '.join(SUFFIXES)}, or move it away."
        )
    texts = [_read_document(folder / file) for file in files]
    digest = hashlib.sha256()
    for file, text in zip(files, texts, strict=True):
        digest.update(ascii((file, text)).encode())
    frame = pl.DataFrame({"file": files, "document": texts})
    return Table(folder.name, frame, files.__getitem__, sha256=digest.hexdigest())


def _is_hidden(path: Path) -> bool:
    return any(part.startswith((".", "~$")) or part.casefold() in _LEFT_BY_PROGRAMS for part in path.parts)


def _read_document(path: Path) -> str:
    if not path.is_file() or path.stat().st_size > MAX_DOCUMENT_BYTES:
        raise EvenhandError(f"{path} is not a file of at most 50 MB. Shorten or remove it.")
    read = {".pdf": _read_pdf, ".docx": _read_word}.get(path.suffix.lower(), read_text)
    text = "\n".join(line.rstrip() for line in read(path).splitlines()).strip()
    if not text:
        raise EvenhandError(f"{path} has no text. Fill it in or remove it.")
    if len(text) > MAX_TEXT_CHARACTERS:
        raise EvenhandError(too_long(str(path), len(text)))
    return text


def _read_pdf(path: Path) -> str:
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.ERROR)  # it warns of each harmless flaw that it repairs
    try:
        pages = [(page.extract_text(), page) for page in PdfReader(io.BytesIO(path.read_bytes())).pages]
        scanned = [at for at, (text, page) in enumerate(pages, 1) if not text.strip() and page.images]
    except Exception as error:  # a damaged file can make the library raise anything
        raise EvenhandError(
            f"{path} cannot be read as a PDF ({type(error).__name__}). If it has a password, save it without."
        ) from None
    if scanned:
        raise EvenhandError(
            f"{path}: page {scanned[0]} is a picture with no text. Run OCR on it, or remove it."
        )
    return encodable("\n".join(text for text, _ in pages).translate(_LIGATURES))


def _read_word(path: Path) -> str:
    """Headers come first, since a resume's name often stands in one."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = sorted(archive.namelist())
            parts = [
                *(name for name in names if name.startswith("word/header")),
                "word/document.xml",
                *(
                    name
                    for name in names
                    if name.startswith(("word/footnotes", "word/endnotes", "word/footer"))
                ),
            ]
            if sum(archive.getinfo(part).file_size for part in parts) > MAX_DOCUMENT_BYTES:
                raise EvenhandError(f"{path} unpacks to over 50 MB. Shorten or remove it.")
            texts = [_word_text(archive.read(part)).strip() for part in parts]
    except EvenhandError:
        raise
    except Exception as error:  # each layer of a damaged file has errors of its own
        raise EvenhandError(
            f"{path} cannot be read as a Word file ({type(error).__name__}). Save it as .docx, with no password."
        ) from None
    return "\n".join(filter(None, dict.fromkeys(texts)))


def _word_text(xml: bytes) -> str:
    """The text with tracked changes accepted."""
    pieces: list[str] = []
    open_tags: list[str] = []

    def add(text: str) -> None:
        if not any(tag in _WORD_SKIPPED for tag in open_tags):
            pieces.append(text)

    def start(tag: str, _: dict[str, str]) -> None:
        open_tags.append(tag.rpartition(":")[2])
        add(_WORD_MARKS.get(open_tags[-1], ""))

    def end(_: str) -> None:
        if open_tags.pop() == "p":
            add("\n")

    def characters(text: str) -> None:
        if open_tags[-1] == "t":
            add(text)

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = start, end, characters
    parser.Parse(xml, True)
    return "".join(pieces)
