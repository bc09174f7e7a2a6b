"""A name for what a callable does: a digest of its code and of every value that the code can reach.

It errs on one side. A value that changes without changing the replies, such as a call counter, only
causes questions to be asked again.
"""

import copyreg
import dis
import gc
import hashlib
import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

_MOST_VALUES = 3_000_000
_LIBRARY_FOLDERS = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_PLAIN = (str, int, float, complex, bool, type(None), type(...))


def fingerprint(function: object) -> str | None:
    """None if the callable reaches too many values to read them all."""
    digest = hashlib.blake2b(digest_size=16)
    seen: dict[int, tuple[int, object]] = {}  # holds each object, so that its id is not used again
    stack = [function]
    for _ in range(_MOST_VALUES):
        if not stack:
            return digest.hexdigest()
        value = stack.pop()
        if type(value) in _PLAIN:
            digest.update(f"{value!a};".encode("ascii"))
        elif type(value) in (bytes, bytearray):
            digest.update(hashlib.blake2b(value).digest())  # type: ignore[arg-type]
        elif id(value) in seen:
            digest.update(b"@%d;" % seen[id(value)][0])
        else:
            if type(value) not in (tuple, frozenset):  # whether equal constants are shared is an accident
                seen[id(value)] = (len(seen), value)
            parts = _parts(value)
            stack += [*parts, len(parts), type(value).__qualname__]
    return None


def _parts(value: Any) -> list[Any]:
    if type(value) in (list, tuple):
        return list(value)
    if type(value) is dict:
        return [*value, *value.values()]
    if type(value) in (set, frozenset):
        return sorted(value, key=repr)
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_exceptiontable]
    if isinstance(value, FunctionType):
        return _function_parts(value)
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, ModuleType):
        return [value.__name__, *(_members(value) if _is_users(value) else [_version(value.__name__)])]
    if isinstance(value, type):
        if _is_users(sys.modules.get(value.__module__)):
            return [value.__qualname__, value.__bases__, *_members(value)]
        return [value.__module__, value.__qualname__, _version(value.__module__)]
    return [type(value), *_state(value)]


def _function_parts(function: FunctionType) -> list[Any]:
    parts: list[Any] = [function.__code__, function.__defaults__, function.__kwdefaults__, vars(function)]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a variable that is not yet assigned
            parts.append(cell.cell_contents)
    if function.__code__.co_filename.startswith((*_LIBRARY_FOLDERS, "<frozen")):
        return [*parts, _version(function.__module__)]
    for code in _nested(function.__code__):
        names = (name for name in code.co_names if not name.startswith("__"))
        parts += [function.__globals__[name] for name in names if name in function.__globals__]
        for step in dis.get_instructions(code):
            if step.opname == "IMPORT_NAME":
                parts += _sources(step.argval) or _sources(function.__globals__.get("__package__") or "")
    return parts


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _sources(module: str) -> list[bytes]:
    """The files of a user's package that is imported only when the function runs."""
    try:
        spec = importlib.util.find_spec(module.partition(".")[0])
    except ValueError:
        return []
    if spec is None:
        return []
    files = [file for folder in spec.submodule_search_locations or () for file in _python_files(folder)]
    if spec.has_location and spec.origin and not spec.origin.startswith(_LIBRARY_FOLDERS):
        files.append(Path(spec.origin))
    return [b"", *(file.read_bytes() for file in files)]


def _python_files(folder: str) -> list[Path]:
    return [] if folder.startswith(_LIBRARY_FOLDERS) else sorted(Path(folder).rglob("*.py"))


def _version(module: str | None) -> object:
    package = sys.modules.get(str(module).partition(".")[0])
    return vars(package).get("__version__") if package else None


def _members(holder: type | ModuleType) -> list[Any]:
    """Without Python's own bookkeeping, which holds paths, line numbers and caches."""
    return [
        (name, member)
        for name, member in vars(holder).items()
        if not name.startswith(("__", "_abc_")) or isinstance(member, FunctionType)
    ]


def _is_users(module: ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return True
    file = vars(module).get("__file__")
    return file is not None and not file.startswith(_LIBRARY_FOLDERS)


def _state(value: Any) -> list[Any]:
    """What `copy` would carry over or, for what cannot be copied, the objects that it holds."""
    try:
        reducer = copyreg.dispatch_table.get(type(value))
        recipe = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:
        return [vars(value)] if hasattr(value, "__dict__") else gc.get_referents(value)
    if isinstance(recipe, str):
        return [recipe, getattr(value, "__dict__", None)]
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]
