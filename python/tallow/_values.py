"""Descriptions of a model and of its values."""

import os
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from tallow._arrays import numpy_dtype

Model = str | os.PathLike[str] | bytes | bytearray | memoryview
"""The path of an ONNX file, or its contents. A model with external data needs a path."""

Feeds = Mapping[str, Any]
"""Input name to array, `Tensor`, DLPack producer, or anything that NumPy can make an array of."""

Shape = tuple[int | str, ...]
"""Each size is a number, or a Python expression over the names of input sizes."""


class ValueInfo(NamedTuple):
    """The type and shape of one of a model's tensors. What is unknown is None."""

    name: str
    dtype: np.dtype[Any] | None
    shape: Shape | None


class ContainerInfo(NamedTuple):
    """The same for a sequence, a map or an optional, whose tensors `dtype` and `shape` describe.

    A size that may differ between those is "?".
    """

    name: str
    dtype: np.dtype[Any] | None
    shape: Shape | None
    kind: Literal["tensor", "sequence", "map"]
    key: np.dtype[Any] | None
    """The type of the keys of a map, or of a sequence's maps."""
    optional: bool


NativeValue = tuple[str, str | None, Shape | None, int, str | None, int]

_KINDS: tuple[Literal["tensor", "sequence", "map"], ...] = ("tensor", "sequence", "map")


def _dtype(name: str | None) -> np.dtype[Any] | None:
    return None if name is None else numpy_dtype(name)


def value_infos(values: tuple[NativeValue, ...]) -> tuple[ValueInfo | ContainerInfo, ...]:
    """Converts the extension's descriptions."""
    return tuple(
        ContainerInfo(name, _dtype(dtype), shape, _KINDS[kind], _dtype(key), bool(optional))
        if _KINDS[kind] != "tensor" or optional
        else ValueInfo(name, _dtype(dtype), shape)
        for name, dtype, shape, kind, key, optional in values
    )
