"""What the extension asks of NumPy: types by name, and inputs that it cannot use as they lie."""

import functools
import math
from typing import Any

import numpy as np

from tallow.errors import InputError

Array = np.ndarray[Any, np.dtype[Any]]

# Plain Python values have a kind but no width, so they take the input's declared type.
_UNTYPED = (bool, int, float, list, tuple, range)


def numpy_dtype(name: str) -> np.dtype[Any]:
    """The type that `tallow_dtype_name` calls `name`."""
    if name == "string":
        return np.dtype(object)
    if name in np.sctypeDict:
        return np.dtype(name)
    import ml_dtypes  # noqa: PLC0415 - few models need it, and importing it delays start-up

    scalar_type: type[np.generic] = getattr(ml_dtypes, name)
    return np.dtype(scalar_type)


def prepare(name: str, value: object, expected: str | None) -> tuple[Array, str]:
    """Returns `value` as a dense, aligned array in native byte order, and the name of its type.

    `expected` names the type that the model declares for the input, if that is known.
    """
    try:
        array = np.asarray(value)
    except ValueError as problem:
        raise InputError(f'input "{name}" is not an array: {problem}') from None
    if expected is not None:
        if type(value) in _UNTYPED:
            array = _convert(name, value, array, numpy_dtype(expected))
        elif array.dtype.name != expected:
            found = type(value).__name__ if array.dtype == object else array.dtype.name
            raise InputError(f'input "{name}" has the type {found}; expected {expected}')
    array = np.require(array, array.dtype.newbyteorder("="), ["C_CONTIGUOUS", "ALIGNED"])
    return array, array.dtype.name


def _convert(name: str, value: object, array: Array, dtype: np.dtype[Any]) -> Array:
    """Converts Python numbers, which NumPy reads as `array`, unless that changes their meaning."""
    if array.size == 0 or array.dtype == dtype or array.dtype.kind == "b":
        return array.astype(dtype)
    if _fits(array, dtype):
        return array.astype(dtype)
    # NumPy reads integers past int64 as floats or objects, so look at the originals.
    numbers = np.asarray(value, dtype=object)
    to_integers = "int" in dtype.name
    kinds = (int, np.integer) if to_integers else (int, np.integer, float, np.floating)
    if dtype.kind == "b" or not all(isinstance(number, kinds) for number in numbers.flat):
        raise InputError(f'input "{name}" holds {array.dtype.name} values; expected {dtype.name}')
    least, greatest = _range_of(dtype)
    for number in numbers.flat:
        if not (least <= number <= greatest or _survives(number, dtype)):
            raise InputError(f'input "{name}" holds {number}, which {dtype.name} cannot hold')
    return numbers.astype(dtype)


def _fits(array: Array, dtype: np.dtype[Any]) -> bool:
    """Settles the usual case without a visit to each number. False decides nothing."""
    if dtype.kind not in "iuf" or array.dtype.kind not in ("iuf" if dtype.kind == "f" else "iu"):
        return False
    least, greatest = _range_of(dtype)
    return bool(least <= array.min().item() and array.max().item() <= greatest)


def _survives(number: float, dtype: np.dtype[Any]) -> bool:
    """Whether a number outside the type's range keeps its meaning all the same.

    An infinity or NaN does if the type has it. So does a number that only rounds to the end of the
    range, as float32's greatest does in the digits with which it is printed.
    """
    if isinstance(number, int) or "int" in dtype.name:
        return False
    with np.errstate(over="ignore"):
        stored = float(dtype.type(number))
    if math.isfinite(number):
        return dtype.kind == "f" and dtype.itemsize > 1 and math.isfinite(stored)
    return repr(stored) == repr(float(number))


@functools.cache
def _range_of(dtype: np.dtype[Any]) -> tuple[float, float]:
    """The least and greatest finite values."""
    import ml_dtypes  # noqa: PLC0415 - importing it delays start-up

    describe: Any = ml_dtypes.iinfo if "int" in dtype.name else ml_dtypes.finfo
    limits = describe(dtype)
    exact = int if "int" in dtype.name else float
    return exact(limits.min), exact(limits.max)
