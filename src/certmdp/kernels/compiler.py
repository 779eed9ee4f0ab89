"""How kernels are compiled and cached."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils, event
from numba.extending import intrinsic, overload_method, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: the rounding analysis of the checker relies on IEEE arithmetic as written.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_INLINED = {**_OPTIONS, "forceinline": True}

_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:12]


def kernel(function: Function) -> Function:
    """Compile a function on first use, release the GIL in it, and cache it on disk."""
    return _cached(function, _OPTIONS)


def row_kernel(function: Function) -> Function:
    """Like `kernel`, for a function that makes no array, and so need not count references.

    Counting those of the rows' arrays costs up to 100 ns for each row.
    """
    return _cached(function, {**_OPTIONS, "_nrt": False})


def proposing_kernel(function: Function) -> Function:
    """Like `kernel`, with operations fused at will. It must call nothing that a bound rests on."""
    return _cached(function, {**_OPTIONS, "fastmath": {"contract", "nsz"}})


def _cached(function: Function, options: dict[str, Any]) -> Function:
    # Numba notices changes to the function's own file only, not to what it inlines. Its cache
    # files take the qualified name, so a digest there makes any change to a kernel a cache miss.
    stem = f"{Path(function.__code__.co_filename).stem}.{function.__qualname__}__"
    function.__qualname__ += f"__{_DIGEST}"
    try:
        compiled = njit(cache=True, nogil=True, **options)(function)
    except RuntimeError:  # no cache directory is writable
        return cast(Function, njit(nogil=True, **options)(function))
    for cached in Path(compiled.stats.cache_path).glob(f"{stem}*"):
        if _DIGEST not in cached.name:
            with suppress(OSError):
                cached.unlink()
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Make a helper callable from kernels, at no cost for the call."""
    return cast(Function, register_jitable(**_INLINED)(function))


@register_jitable(**_INLINED, fastmath={"reassoc"})  # type: ignore[untyped-decorator]
def in_any_order(total: float, term: float) -> float:
    """Add a term to a loop's sum, whose additions, and nothing else, may then be regrouped."""
    return total + term


def compiled_method(declaration: Callable[..., Any]) -> None:
    """Let kernels call the method that a protocol declares on the package's named tuples.

    Each class of tuple then gets its own copy of a kernel, with its method inlined.
    """
    name = declaration.__name__

    @wraps(declaration)  # Numba binds the arguments by this signature
    def choose(self: Any, *arguments: Any) -> Any:
        if self.instance_class.__module__.startswith(__package__):
            return getattr(self.instance_class, name, None)
        return None

    overload_method(types.BaseNamedTuple, name, jit_options=_INLINED, strict=False)(choose)


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask the processor to start loading `array[index]`. Any index is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        entry = builder.gep(data, [context.cast(builder, arguments[1], index, types.intp)])
        number, address = cgutils.int32_t, cgutils.voidptr_t
        kind = ir.FunctionType(ir.VoidType(), [address, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, keep, as_data = number(0), number(3), number(1)
        builder.call(function, [builder.bitcast(entry, address), for_reading, keep, as_data])

    return types.void(array, index), generate


@contextmanager
def on_compile(callback: Callable[[], object]) -> Iterator[None]:
    """Call back whenever a kernel is compiled, and not loaded from the cache."""

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            callback()

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
