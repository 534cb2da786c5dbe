"""ONNX Runtime's Python inference interface, over Tallow.

import tallow.ort
tallow.ort.install()  # from here on, `import onnxruntime` gives this module
"""

from tallow.ort import capi as capi
from tallow.ort._binding import IOBinding
from tallow.ort._declarations import ModelMetadata, NodeArg
from tallow.ort._install import install
from tallow.ort._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from tallow.ort._process import (
    VERSION,
    disable_telemetry_events,
    enable_telemetry_events,
    get_build_info,
    get_version_string,
    preload_dlls,
    set_default_logger_severity,
    set_default_logger_verbosity,
    set_seed,
)
from tallow.ort._providers import get_all_providers, get_available_providers, get_device
from tallow.ort._session import InferenceSession
from tallow.ort._value import OrtValue

__version__ = VERSION

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_version_string",
    "install",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_seed",
]
