"""The calls that concern the whole process. Tallow has no log, no telemetry and nothing to load."""

import warnings

import tallow

VERSION = "1.32.0"
"""The release of ONNX Runtime whose interface this follows. Clients compare it with their needs."""

_SEVERITIES = range(5)


def get_version_string() -> str:
    return VERSION


def get_build_info() -> str:
    return f"Tallow {tallow.__version__}, with the interface of ONNX Runtime {VERSION}"


def set_default_logger_severity(severity: int) -> None:
    if severity not in _SEVERITIES:
        raise RuntimeError(f"the severity is {severity!r}; expected 0 to {_SEVERITIES[-1]}")


def set_default_logger_verbosity(verbosity: int) -> None:
    """Does nothing."""


def enable_telemetry_events() -> None:
    """Does nothing."""


def disable_telemetry_events() -> None:
    """Does nothing."""


def preload_dlls(
    cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None
) -> None:
    """Does nothing: Tallow's CUDA kernels need only the driver."""


def set_seed(seed: int) -> None:
    warnings.warn(
        "Tallow ignores set_seed; to choose a random operator's numbers, set its seed attribute",
        stacklevel=2,
    )
