"""ONNX Runtime's exceptions, and the submodules that clients import them and other names from.

ONNX Runtime picks an exception by the layer that noticed a fault, and Tallow by the fault's cause.
So what is raised here derives from Tallow's exception, and from each of ONNX Runtime's that the
same cause can give there.
"""

import sys
from typing import Any

from tallow import errors


class Fail(errors.Error):
    """The general failure."""


class InvalidArgument(errors.Error):
    """A name, type or shape is wrong."""


class NoSuchFile(errors.Error):
    """A model's file cannot be read."""


class InvalidProtobuf(errors.Error):
    """A model cannot be parsed."""


class InvalidGraph(errors.Error):
    """A model breaks the standard's rules."""


class NotImplemented(errors.Error):
    """An operator or a feature is missing."""


class RuntimeException(errors.Error):
    """An operator failed in a run."""


class EPFail(errors.Error):
    """A provider failed."""


class EngineError(errors.Error):
    """Never raised, but named in clients' handlers, as are the next three."""


class ModelLoaded(errors.Error):
    pass


class NoModel(errors.Error):
    pass


class NotFound(errors.Error):
    pass


class ArgumentError(InvalidArgument, errors.ArgumentError):
    pass


class FileError(NoSuchFile, Fail, errors.FileError):
    pass


class ModelError(InvalidProtobuf, InvalidGraph, InvalidArgument, Fail, errors.ModelError):
    pass


class UnsupportedError(NotImplemented, InvalidGraph, Fail, errors.UnsupportedError):
    pass


class InputError(InvalidArgument, RuntimeException, Fail, errors.InputError):
    pass


class OutOfMemoryError(RuntimeException, Fail, errors.OutOfMemoryError):
    pass


class DeviceError(EPFail, Fail, errors.DeviceError):
    pass


class CancelledError(Fail, errors.CancelledError):
    pass


class DeadlineError(Fail, errors.DeadlineError):
    pass


_COUNTERPARTS: dict[type[errors.Error], type[errors.Error]] = {
    errors.ArgumentError: ArgumentError,
    errors.FileError: FileError,
    errors.ModelError: ModelError,
    errors.UnsupportedError: UnsupportedError,
    errors.InputError: InputError,
    errors.OutOfMemoryError: OutOfMemoryError,
    errors.DeviceError: DeviceError,
    errors.CancelledError: CancelledError,
    errors.DeadlineError: DeadlineError,
}


def translated(problem: errors.Error) -> errors.Error:
    """The same failure, as an exception that ONNX Runtime's clients catch."""
    return _COUNTERPARTS.get(type(problem), Fail)(*problem.args)


SUBMODULES = ("onnxruntime_pybind11_state", "_pybind_state", "onnxruntime_inference_collection")
"""This one module stands for all of them."""


def __getattr__(name: str) -> Any:
    if name in SUBMODULES:
        return sys.modules[__name__]
    package = sys.modules["tallow.ort"]
    if name in getattr(package, "__all__", ()):
        return getattr(package, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
