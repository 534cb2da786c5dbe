"""OrtValue: a tensor on a device, or any other value that a run gives."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

import tallow
from tallow._arrays import Array
from tallow.ort import capi
from tallow.ort._types import dtype_of, type_name, type_number


def device_named(device_type: str, device_id: int) -> str:
    """Tallow's name for a device. Pinned memory is the host's."""
    if device_type in ("cpu", "cuda_pinned"):
        return "cpu"
    if device_type in ("cuda", "gpu"):
        return f"cuda:{device_id}"
    raise capi.DeviceError(f'Tallow has no device of the type "{device_type}"; use cpu or cuda')


def moved(contents: Any, device: str) -> Any:
    """An array on the CPU, or a Tensor on a GPU. What is not a tensor of numbers stays as it is."""
    if isinstance(contents, tallow.Tensor):
        return contents.numpy() if device == "cpu" else contents.to(device)
    if device != "cpu" and isinstance(contents, np.ndarray) and not contents.dtype.hasobject:
        return tallow.Tensor(contents, device)
    return contents


class OrtValue:
    """A value that a run takes or gives. The class methods make one."""

    __slots__ = ("_contents",)

    def __init__(self, contents: Any) -> None:
        """Takes a dense array, a Tensor on a GPU, a list, a dict or None."""
        self._contents = contents

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> Self:
        """Shares a dense array's memory on the CPU, and copies it to a GPU."""
        array = np.asarray(numpy_obj, order="C")
        array = array.astype(object) if array.dtype.kind in "SU" else array
        return cls(moved(array, device_named(device_type, device_id)))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Array, /, onnx_element_type: int) -> Self:
        """Reads an array's memory as elements of another type, of the same width."""
        dtype = dtype_of(onnx_element_type)
        if dtype.itemsize != data.itemsize or _is_packed_by_onnx(dtype):
            raise capi.ArgumentError(f"cannot read {data.dtype} elements as {dtype}")
        return cls.ortvalue_from_numpy(data.view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: int | DTypeLike,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> Self:
        """Makes a tensor of zeros."""
        zeros = np.zeros(shape, dtype_of(element_type))
        return cls.ortvalue_from_numpy(zeros, device_type, device_id)

    @classmethod
    def from_dlpack(cls, data: object, /) -> Self:
        """Shares the memory of an object with `__dlpack__`."""
        return cls._over(tallow.from_dlpack(data))

    @classmethod
    def _at(
        cls, device: str, element_type: int | DTypeLike, shape: Sequence[int], address: int
    ) -> Self:
        dtype = dtype_of(element_type)
        if _is_packed_by_onnx(dtype):
            raise capi.UnsupportedError(f"Tallow cannot bind packed {dtype} elements by address")
        return cls._over(tallow.Tensor.from_address(address, shape, dtype, device))

    @classmethod
    def _over(cls, tensor: tallow.Tensor) -> Self:
        return cls(moved(tensor, tensor.device))

    @property
    def _tensor(self) -> Array | tallow.Tensor:
        if not self.is_tensor():
            raise RuntimeError(f"the value holds a {type(self._contents).__name__}, not a tensor")
        tensor: Array | tallow.Tensor = self._contents
        return tensor

    def is_tensor(self) -> bool:
        return isinstance(self._contents, np.ndarray | tallow.Tensor)

    def is_tensor_sequence(self) -> bool:
        items = self._contents
        return isinstance(items, list) and all(isinstance(item, np.ndarray) for item in items)

    def is_sparse_tensor(self) -> bool:
        return False

    def has_value(self) -> bool:
        return self._contents is not None

    def device_name(self) -> str:
        return "cuda" if isinstance(self._contents, tallow.Tensor) else "cpu"

    def shape(self) -> list[int]:
        return list(self._tensor.shape)

    def data_type(self) -> str:
        if self.is_tensor_sequence() and self._contents:
            return f"seq(tensor({type_name(self._contents[0].dtype)}))"
        return f"tensor({type_name(self._tensor.dtype)})"

    def element_type(self) -> int:
        return type_number(self._tensor.dtype)

    def tensor_size_in_bytes(self) -> int:
        return math.prod(self._tensor.shape) * self._tensor.dtype.itemsize

    def data_ptr(self) -> int:
        tensor = self._tensor
        return tensor.address if isinstance(tensor, tallow.Tensor) else tensor.ctypes.data

    def numpy(self) -> Array:
        """An array over the same memory on the CPU, or a copy from a GPU."""
        return np.asarray(self._tensor)

    def update_inplace(self, data: "Array | OrtValue") -> None:
        """Overwrites the elements with those of a tensor of the same type and size."""
        source = data._tensor if isinstance(data, OrtValue) else np.asarray(data)
        if isinstance(source, np.ndarray) and source.size == math.prod(self._tensor.shape):
            source = source.reshape(self._tensor.shape)
        self._assign(source)

    def _assign(self, source: Array | tallow.Tensor) -> None:
        target = self._tensor
        if (source.dtype, source.shape) != (target.dtype, target.shape):
            raise RuntimeError(
                f"cannot write {source.dtype}{list(source.shape)} into a tensor of "
                f"{target.dtype}{list(target.shape)}"
            )
        if isinstance(target, tallow.Tensor):
            target.assign(source)
        else:
            target[...] = np.asarray(source)

    def __array__(self, dtype: np.dtype[Any] | None = None, copy: bool | None = None) -> Array:
        array = self.numpy()
        return array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))

    def __dlpack__(self, **options: Any) -> object:
        return self._tensor.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._tensor.__dlpack_device__()


def _is_packed_by_onnx(dtype: np.dtype[Any]) -> bool:
    """ONNX Runtime stores several such elements in a byte, and Tallow one."""
    return dtype.name.lstrip("u").startswith(("int2", "int4", "float4", "float6"))
