"""Tensors on the CPU or a GPU, and DLPack in and out."""

import enum
import operator
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from tallow import _native
from tallow._arrays import Array, numpy_dtype
from tallow.errors import ArgumentError, InputError, UnsupportedError

_DLPACK_VERSION = (1, 1)
_LEGACY_DEFAULT_STREAM = 1


class _DeviceType(enum.IntEnum):
    """DLPack's numbers."""

    CPU = 1
    CUDA = 2
    CUDA_MANAGED = 13


class Tensor:
    """A dense array that stays on one device.

    Args:
        data: Anything that a run can be fed. It is copied; `from_dlpack` shares memory instead.
        device: "cpu", "cuda", "cuda:N" or "auto"; None for the default (see `tallow.device`).
    """

    __slots__ = ("_memory",)

    def __init__(self, data: object, device: str | None = None) -> None:
        self._memory = _native.copy(data, device)

    @classmethod
    def _over(cls, memory: _native.Memory) -> Self:
        tensor = cls.__new__(cls)
        tensor._memory = memory
        return tensor

    @classmethod
    def from_dlpack(cls, producer: object) -> Self:
        """Shares the memory of an object with `__dlpack__`. Strided elements are copied."""
        if not hasattr(producer, "__dlpack__"):
            raise TypeError(f"a {type(producer).__name__} has no __dlpack__ method")
        return cls._over(_consume(producer))

    @classmethod
    def from_address(
        cls, address: int, shape: Iterable[int], dtype: DTypeLike, device: str
    ) -> Self:
        """Shares the dense elements at an address, whose memory must outlive the tensor."""
        name = np.dtype(dtype).name
        return cls._over(_native.from_address(operator.index(address), tuple(shape), name, device))

    @property
    def address(self) -> int:
        """The address of the elements on the tensor's device."""
        return self._memory.address()

    def assign(self, data: object) -> None:
        """Overwrites the elements with those of an array or tensor of the same type and shape."""
        self._memory.assign(share("data", data) or _native.copy(data, "cpu"))

    @property
    def dtype(self) -> np.dtype[Any]:
        return numpy_dtype(self._memory.describe()[0])

    @property
    def shape(self) -> tuple[int, ...]:
        return self._memory.describe()[1]

    @property
    def device(self) -> str:
        """Where the elements are: "cpu" or "cuda:N"."""
        return self._memory.describe()[2]

    def to(self, device: str) -> Self:
        """Returns this tensor if `device` names where it is, and else a copy on that device."""
        name = "cuda:0" if device == "cuda" else device
        return self if name == self.device else type(self)(self, device)

    def numpy(self) -> Array:
        """Returns an array over the tensor's memory on the CPU, or a copy of it on a GPU."""
        return self.to("cpu")._memory.to_array()

    def __array__(self, dtype: np.dtype[Any] | None = None, copy: bool | None = None) -> Array:
        on_cpu = self.device == "cpu"
        if copy is False and not (on_cpu and (dtype is None or dtype == self.dtype)):
            raise ValueError(f"{self!r} cannot become that array without a copy")
        array = self.numpy()
        return array.astype(array.dtype if dtype is None else dtype, copy=bool(copy and on_cpu))

    def __dlpack_device__(self) -> tuple[int, int]:
        _, on_gpu, ordinal = self.device.partition("cuda:")
        return (_DeviceType.CUDA, int(ordinal)) if on_gpu else (_DeviceType.CPU, 0)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """Returns a DLPack capsule. The elements are complete, so any stream may use them."""
        device = self.device if dl_device is None else _device_name(*dl_device)
        if stream is not None and (device == "cpu" or stream == 0 or stream < -1):
            raise ArgumentError(f"DLPack does not allow the stream {stream} on {device}")
        if device != self.device and copy is False:
            raise BufferError(f"{self!r} cannot reach {device} without a copy")
        copied = bool(copy) or device != self.device
        memory = _native.copy(self, device) if copied else self._memory
        versioned = max_version is not None and max_version[0] >= _DLPACK_VERSION[0]
        try:
            return memory.to_capsule(versioned, copied)
        except UnsupportedError as problem:
            raise BufferError(str(problem)) from None

    def __repr__(self) -> str:
        dtype, shape, device = self._memory.describe()
        return f"<tallow.Tensor {dtype}{list(shape)} on {device}>"


from_dlpack = Tensor.from_dlpack


def _device_name(device_type: int, ordinal: int) -> str:
    if device_type == _DeviceType.CPU:
        return "cpu"
    if device_type == _DeviceType.CUDA:
        return f"cuda:{ordinal}"
    raise BufferError(f"the DLPack device type {device_type} is neither the CPU nor CUDA")


def _consume(producer: Any) -> _native.Memory:
    """A run's work follows the legacy default stream, so that is the one to ask a producer for."""
    device_type, _ = producer.__dlpack_device__()
    on_gpu = device_type in (_DeviceType.CUDA, _DeviceType.CUDA_MANAGED)
    stream = _LEGACY_DEFAULT_STREAM if on_gpu else None
    try:
        capsule = producer.__dlpack__(stream=stream, max_version=_DLPACK_VERSION)
    except TypeError:  # a producer from before DLPack 1.0
        capsule = producer.__dlpack__(stream=stream)
    return _native.from_capsule(capsule)


def share(name: str, value: object) -> _native.Memory | None:
    """Returns the memory of an input that is a tensor or a DLPack producer, and else None."""
    if isinstance(value, Tensor):
        return value._memory
    # NumPy's DLPack lacks some types and byte orders that its arrays have.
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        return None
    try:
        return _consume(value)
    except (ArgumentError, UnsupportedError, BufferError) as problem:
        raise InputError(f'input "{name}": {problem}') from None


def as_tensors(outputs: dict[str, Any]) -> dict[str, Any]:
    """Wraps the outputs that the extension has left on the device."""
    return {
        name: Tensor._over(value) if isinstance(value, _native.Memory) else value
        for name, value in outputs.items()
    }
