"""Importing on first use, so that a program waits only for what it needs."""

import ast
import gc
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from certmdp.errors import InputError

__all__ = ["extra", "imported_names", "load", "pl"]


def load(module: str) -> Any:
    """Import a module. That makes many objects and no garbage, so the collector may rest."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return import_module(module)
    finally:
        if was_collecting:
            gc.enable()


def imported_names(source: Path) -> dict[str, str]:
    """Map each name that a file imports with `from` to its module, without running the file."""
    return {
        alias.name: statement.module
        for statement in ast.parse(source.read_bytes()).body
        if isinstance(statement, ast.ImportFrom) and statement.module
        for alias in statement.names
    }


def extra(module: str, name: str, purpose: str) -> Any:
    """Import a module that comes with the extra called `name`, or say how to install that."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs {module.partition('.')[0]}, which cannot be imported ({error}). Run "
            f'pip install ".[{name}]" in a clone of certmdp.'
        ) from None


class _Polars:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # a tool that looks through a module's globals
            raise AttributeError(name)
        return getattr(load("polars"), name)


# For modules that make a table only when asked. They must postpone their annotations.
if TYPE_CHECKING:
    import polars as pl
else:
    pl = _Polars()
