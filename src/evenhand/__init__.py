"""Find out whether a language model treats people differently, by how much, and why."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from evenhand.errors import EvenhandError, RunStopped

if TYPE_CHECKING:
    from evenhand.commands.analyze import analyze
    from evenhand.commands.check import check
    from evenhand.commands.compare import compare
    from evenhand.commands.demo import demo
    from evenhand.commands.plan import plan
    from evenhand.commands.run import run
    from evenhand.commands.turns import turns
    from evenhand.pipeline.publishing import open_result, render
    from evenhand.pipeline.result import Result
    from evenhand.study.templates import init, templates

__version__ = "0.2.0"
__all__ = [
    "EvenhandError",
    "Result",
    "RunStopped",
    "analyze",
    "check",
    "compare",
    "demo",
    "init",
    "open_result",
    "plan",
    "render",
    "run",
    "templates",
    "turns",
]

# Names are imported on first use, so that `evenhand --help` does not wait for numpy and polars.
_HOMES = {
    "Result": "pipeline.result",
    "open_result": "pipeline.publishing",
    "render": "pipeline.publishing",
    "init": "study.templates",
    "templates": "study.templates",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'evenhand' has no attribute {name!r}")
    return getattr(import_module(f"evenhand.{_HOMES.get(name, f'commands.{name}')}"), name)


def __dir__() -> list[str]:
    return __all__
