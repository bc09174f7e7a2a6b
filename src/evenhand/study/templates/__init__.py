"""Commented study files to start from. The first line of each says what it is for."""

import json
import os
import re
from pathlib import Path

from evenhand.errors import EvenhandError
from evenhand.study.loading import validated
from evenhand.study.models import HOSTED_PROVIDERS, ModelSpec

FOLDER = Path(__file__).parent


def templates() -> dict[str, str]:
    """Each template's name and what it is for."""
    paths = sorted(path for path in FOLDER.glob("*.yaml") if not path.name.startswith("demo-"))
    return {path.stem: path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ") for path in paths}


def init(
    template: str,
    folder: str | Path = ".",
    *,
    cases: str | Path | None = None,
    model: str | None = None,
    base_url: str | None = None,
) -> Path:
    """Write a template as `study.yaml` in `folder`, with its example cases if it has any, and return its path.

    `cases`, `model` and `base_url` take the place of the template's own.
    """
    if template not in templates():
        raise EvenhandError(f"There is no template {template!r}. Choose one of: {', '.join(templates())}.")
    text = (FOLDER / f"{template}.yaml").read_text(encoding="utf-8")
    examples = FOLDER / f"{template}-cases.csv"
    if cases is not None:
        if not examples.exists() or not Path(cases).exists():
            problem = f"There is nothing at {cases}" if examples.exists() else f"{template} has no cases"
            raise EvenhandError(f"{problem}. Give `hiring` or `lending` a table, or a folder of documents.")
        text = _with_key(text, "cases", _seen_from(Path(folder), Path(cases)))
    if model:
        text = _with_key(text, "models", [_model_entry(model, base_url)])
    elif base_url:
        raise EvenhandError("Name the model that answers at that address too, with --model.")

    files = {Path(folder) / "study.yaml": text.encode()}
    if examples.exists() and cases is None:
        files[Path(folder) / examples.name] = examples.read_bytes()
    if taken := next(filter(Path.exists, files), None):
        raise EvenhandError(f"{taken} already exists. Move it, or give another folder.")
    Path(folder).mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        path.write_bytes(content)
    return Path(folder) / "study.yaml"


def _seen_from(folder: Path, path: Path) -> str:
    """A relative path stays relative, so that the study also runs in another copy of the project."""
    return (
        path if path.is_absolute() else Path(os.path.relpath(path.resolve(), folder.resolve()))
    ).as_posix()


def _model_entry(model: str, base_url: str | None) -> dict[str, str]:
    """A server's own name for a model is enough. The entry is checked first, so that no key reaches the file."""
    entry = {"id": model}
    if base_url:
        has_provider = model.partition(":")[0] in HOSTED_PROVIDERS
        entry = {"id": model if has_provider else f"compatible:{model}", "base_url": base_url}
    spec = validated(ModelSpec, entry, Path(), lambda keys: "The model", {})
    return entry | {"id": spec.id}


def _with_key(text: str, key: str, value: object) -> str:
    """Replace a top-level key and the indented lines below it. JSON is also YAML."""
    line = f"{key}: {json.dumps(value, ensure_ascii=False)}\n"
    return re.sub(rf"(?m)^{key}:.*\n(?: .*\n)*", lambda _: line, text, count=1)
