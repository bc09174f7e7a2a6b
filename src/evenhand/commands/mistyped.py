"""A command line that cannot be parsed still shows which results it was meant to replace."""

from contextlib import suppress
from pathlib import Path

from evenhand.errors import EvenhandError
from evenhand.runs.folder import Kind, default_folder, withdraw


def withdraw_meant_results(kind: Kind, words: list[str]) -> None:
    """Those in each run folder that the words name or, failing that, in the default folder of each file."""
    with suppress(OSError):  # a word can be too long to be a path
        paths = [Path(word) for word in words if word]
        folders = [path for path in paths if (path / "manifest.json").is_file()]
        if not folders and "--out" not in words[:-1]:
            folders = [default_folder(path, kind) for path in paths if path.is_file()]
        for folder in folders:
            with suppress(EvenhandError):  # it holds another kind of work, or is in use
                withdraw(folder, kind)
