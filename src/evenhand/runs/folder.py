"""The run folder: claiming it, and replacing its files safely."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from evenhand.errors import EvenhandError
from evenhand.files import write_json

FORMAT = 2
"""The version of the folder's layout and of the store's keys. A change to either needs a migration."""

Kind = Literal["study", "analysis", "comparison"]

_HOLDINGS = {"study": "a study's run", "analysis": "an analysis", "comparison": "a comparison"}
_OWN = ".evenhand"  # the lock, the staging area, and the record of which files Evenhand wrote
_RESERVED = ("report.html", "manifest.json", "tables", "figures", "store")


def _read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
        found, _ = content["format"], content["files"]
    except (ValueError, KeyError, TypeError):
        raise EvenhandError(
            f"{path} is damaged or is not Evenhand's. Restore it, or use another folder."
        ) from None
    if found not in range(1, FORMAT + 1):
        raise EvenhandError(
            f"{path} has format {found}, and this Evenhand reads formats up to {FORMAT}. Upgrade Evenhand."
        )
    return content


def _written_files(folder: Path) -> set[str] | None:
    """What Evenhand may replace here. The manifest repeats it, since a copy often leaves hidden files behind."""
    for record in (folder / _OWN / "written.json", folder / "manifest.json"):
        if record.exists():
            names = _read_json(record)["files"]
            return {name for name in names if (folder / name).resolve().is_relative_to(folder.resolve())}
    return None


def _record_written(folder: Path, names: set[str]) -> None:
    write_json(folder / _OWN / "written.json", {"format": FORMAT, "files": sorted(names)})


def _refuse_foreign(paths: list[Path]) -> None:
    if foreign := [path for path in paths if path.exists()]:
        raise EvenhandError(
            f"{foreign[0]} was not written by Evenhand. Move it, or choose another folder with --out."
        )


def stored_manifest(folder: Path) -> dict[str, Any] | None:
    path = folder / "manifest.json"
    return _read_json(path) if path.is_file() else None


def _kind_held(folder: Path) -> Kind | None:
    if any((folder / "store").glob("*/model.json")):  # an unfinished study has no manifest yet
        return "study"
    if (manifest := stored_manifest(folder)) is None:
        return None
    if manifest["audit"] == "comparison":
        return "comparison"
    return "study" if manifest["models"] else "analysis"


@contextmanager
def claim(out: str | Path, kind: Kind | None = None) -> Iterator[Path]:
    """Hold the folder for this process alone. The system frees the lock if the process dies.

    `kind` is the work that begins. It is refused where it would replace work of another kind, and earlier
    results stop being a pass at once.
    """
    folder = Path(out)
    if folder.is_file():
        raise EvenhandError(f"{folder} is a file. Give a folder with --out.")
    if _written_files(folder) is None:
        _refuse_foreign([folder / name for name in _RESERVED])
    (folder / _OWN).mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / _OWN / "lock").acquire(timeout=0)
    except Timeout:
        raise EvenhandError(
            f"Another Evenhand process is using {folder}. Wait for it, or choose another folder with --out."
        ) from None
    with lock:
        _record_written(folder, _written_files(folder) or set())
        if kind:
            if (held := _kind_held(folder)) not in (None, kind):
                raise EvenhandError(
                    f"{folder} holds {_HOLDINGS[str(held)]}, which this {kind} would replace. "
                    "Choose another folder with --out."
                )
            mark_unfinished(folder)
        yield folder


def default_folder(source: Path, kind: Kind) -> Path:
    """A study's results go beside its file, and those of an analysis into the working folder."""
    return (source.parent if kind == "study" else Path()) / "runs" / source.stem


def withdraw(out: str | Path, kind: Kind) -> None:
    """Call this before reading any input, so that a bad one leaves no earlier pass standing. It makes no folder."""
    if (Path(out) / "manifest.json").is_file():
        with claim(out, kind):
            pass


def mark_unfinished(folder: Path) -> None:
    """Earlier results stay readable, but must not pass a check."""
    if manifest := stored_manifest(folder):
        write_json(folder / "manifest.json", {**manifest, "complete": False})


@contextmanager
def staged(folder: Path, manifest: dict[str, Any]) -> Iterator[Path]:
    """Files written here replace the folder's results together, so a full disk leaves those as they were.

    `manifest` is given their names, and is written last.
    """
    staging = folder / _OWN / "staging"
    shutil.rmtree(staging, ignore_errors=True)
    (staging / "tables").mkdir(parents=True)
    try:
        yield staging
        names = {path.relative_to(staging).as_posix() for path in staging.rglob("*") if path.is_file()}
        manifest["files"] = sorted(names)
        earlier = _written_files(folder) or set()
        _refuse_foreign([folder / name for name in sorted(names - earlier)])
        _record_written(folder, earlier | names)
        for name in names:
            (folder / name).parent.mkdir(exist_ok=True)
            (staging / name).replace(folder / name)
        for name in earlier - names:
            (folder / name).unlink(missing_ok=True)
        write_json(folder / "manifest.json", manifest)
        _record_written(folder, names)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def is_unfinished_run(folder: Path) -> bool:
    return (folder / "store").is_dir() and (folder / _OWN).is_dir()
