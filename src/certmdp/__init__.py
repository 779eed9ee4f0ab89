"""Policies with guaranteed bounds for Markov decision processes that are only partly known."""

from pathlib import Path as _Path
from typing import TYPE_CHECKING

from certmdp import imports as _imports

if TYPE_CHECKING:
    from certmdp._api import *  # noqa: F403
else:
    _HOMES = _imports.imported_names(_Path(__file__).with_name("_api.py"))
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'certmdp' has no attribute {name!r}")
        if _HOMES[name] == __name__:
            return _imports.load(f"{__name__}.{name}")
        return globals().setdefault(name, getattr(_imports.load(_HOMES[name]), name))

    def __dir__() -> list[str]:
        return __all__
