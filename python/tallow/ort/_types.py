"""ONNX Runtime's names and numbers for element types."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tallow._arrays import numpy_dtype
from tallow.ort import capi

# Tallow's names, in the order that ONNX numbers them from 1.
_NAMES = (
    *("float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "string", "bool"),
    *("float16", "float64", "uint32", "uint64", "complex64", "complex128", "bfloat16"),
    *("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "uint4", "int4"),
    *("float4_e2m1fn", "float8_e8m0fnu", "uint2", "int2", "float6_e2m3fn", "float6_e3m2fn"),
)

# Any other is Tallow's name without the underscore.
_RENAMED = {
    "float32": "float",
    "float64": "double",
    "float4_e2m1fn": "float4e2m1",
    "float8_e8m0fnu": "float8e8m0",
    "float6_e2m3fn": "float6e2m3",
    "float6_e3m2fn": "float6e3m2",
}


def _tallow_name(dtype: np.dtype[Any]) -> str:
    return "string" if dtype.hasobject else dtype.name


def type_name(dtype: np.dtype[Any] | None) -> str:
    """Such as "float" for float32."""
    if dtype is None:
        return "undefined"
    name = _tallow_name(dtype)
    return _RENAMED.get(name, name.replace("_", ""))


def type_number(dtype: np.dtype[Any]) -> int:
    return _NAMES.index(_tallow_name(dtype)) + 1


def dtype_of(element_type: int | DTypeLike) -> np.dtype[Any]:
    """The type for one of ONNX's numbers, or for anything that NumPy takes as a type."""
    if not isinstance(element_type, int):
        return np.dtype(element_type)
    if not 1 <= element_type <= len(_NAMES):
        raise capi.ArgumentError(f"ONNX has no element type with the number {element_type}")
    return numpy_dtype(_NAMES[element_type - 1])
