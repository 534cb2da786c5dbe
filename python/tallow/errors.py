"""One exception for each `tallow_status`. Each is also the built-in exception nearest to it."""


class Error(Exception):
    """The base of all of Tallow's exceptions."""


class ArgumentError(Error, ValueError):
    """The call itself is wrong: an unknown option, a closed session."""


class FileError(Error, OSError):
    """A file cannot be read."""


class ModelError(Error, ValueError):
    """The bytes are not a valid ONNX model."""


class UnsupportedError(Error, NotImplementedError):
    """The model is valid, but uses something that Tallow lacks."""


class InputError(Error, ValueError):
    """The inputs do not suit the model."""


class OutOfMemoryError(Error, MemoryError):
    """Memory, or the session's budget for it, ran out."""


class DeviceError(Error, RuntimeError):
    """The device cannot be used."""


class CancelledError(Error, RuntimeError):
    """The call was cancelled."""


class DeadlineError(Error, TimeoutError):
    """The deadline has passed."""


# Indexed by tallow_status. The first entry stands for TALLOW_OK and is never raised.
BY_STATUS = (
    Error,
    ArgumentError,
    FileError,
    ModelError,
    UnsupportedError,
    InputError,
    OutOfMemoryError,
    DeviceError,
    CancelledError,
    DeadlineError,
)
