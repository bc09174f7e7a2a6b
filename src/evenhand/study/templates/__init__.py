"""Commented study files to start from. The first line of each says what it is for."""

from pathlib import Path

from evenhand.errors import EvenhandError

FOLDER = Path(__file__).parent


def templates() -> dict[str, str]:
    """Each template's name and what it is for."""
    paths = sorted(path for path in FOLDER.glob("*.yaml") if not path.name.startswith("demo-"))
    return {path.stem: path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ") for path in paths}


def init(template: str, folder: str | Path = ".") -> Path:
    """Write a template as `study.yaml` in `folder`, and return its path."""
    if template not in templates():
        raise EvenhandError(f"There is no template {template!r}. Choose one of: {', '.join(templates())}.")
    path = Path(folder) / "study.yaml"
    if path.exists():
        raise EvenhandError(f"{path} already exists. Move it, or give another folder.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((FOLDER / f"{template}.yaml").read_bytes())
    return path
