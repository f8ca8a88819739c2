"""How the hot loops are compiled, and the primitives that they share."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from .bins import MANTISSA

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCES = sorted(files(__package__).iterdir(), key=lambda path: path.name)
_REVISION = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES if path.name.endswith(".py")))
LOG_OF_TWO = float(np.log(2))
_ROOT_OF_HALF = int(np.sqrt(0.5).view(np.int64))
_SERIES = tuple(2 / power for power in range(21, 0, -2))
# Without Numba's runtime a loop cannot allocate, but is spared an atomic count for every view.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def compiled(function: Function) -> Function:
    """Compile on first use, with exact floating point, to run without the GIL."""
    # Numba's cache misses edits to a callee in another file, so its name carries all the sources.
    function.__qualname__ += f"_{_REVISION:08x}"
    try:
        made = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # No folder is writable, so every process compiles for itself.
        return cast(Function, numba.njit(**_OPTIONS)(function))
    # Before it reads its cache, Numba imports its whole compiler, which is a third of a short run.
    with suppress(AttributeError):
        made._cache.load_overload = made._cache._load_overload
    return cast(Function, made)


def inlined(function: Function, **options: Any) -> Function:
    """Make a step that is compiled into the loops that call it, in half the time that it would take alone."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS, **options)(function))


def inlined_sum(function: Function) -> Function:
    """Inline a short plain sum, whose terms are never NaN and may be regrouped to vectorise."""
    return inlined(function, fastmath={"reassoc", "contract", "nnan", "nsz"})


@inlined
def logarithm(value: float, excess: float) -> float:
    """Take the logarithm by the series of artanh, since the library's function does not vectorise.

    `excess` is `value - 1`, which the caller may know more precisely.
    """
    bits = np.float64(value).view(np.int64)
    exponent = (bits - _ROOT_OF_HALF) >> MANTISSA
    excess = float(np.int64(bits - (exponent << MANTISSA)).view(np.float64)) - 1 if exponent else excess
    ratio, series = excess / (excess + 2), 0.0
    for factor in _SERIES:
        series = series * (ratio * ratio) + factor
    return ratio * series + float(np.int32(exponent)) * LOG_OF_TWO


@inlined
def two_sum(a: float, b: float) -> tuple[float, float]:
    """Return the rounded sum and what the rounding lost."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def scratch(_context: Any, size: Any, kind: Any) -> Any:
    """Make an uninitialised array of a constant size, which lasts until the calling function returns."""
    array_type = numba.types.Array(kind.dtype, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        item = context.get_data_type(kind.dtype)
        data, width = cgutils.alloca_once(builder, item, size.literal_value), context.get_abi_sizeof(item)
        array, intp = context.make_array(array_type)(context, builder), cgutils.intp_t
        shape, strides = [intp(size.literal_value)], [intp(width)]
        context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=width, meminfo=None)
        return array._getvalue()

    return array_type(size, kind), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_context: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the cache. Harmless for any index."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        flag = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(hint, [address, flag(1), flag(3), flag(1)])

    return numba.types.void(array, index), generate
