"""Tallow: an ONNX inference engine.

session = tallow.Session("model.onnx")
outputs = session.run({"input": array})
"""

from tallow import _native
from tallow._about import About
from tallow._compare import Comparison, Difference, compare
from tallow._devices import DeviceInfo, default_device, device, devices
from tallow._operators import Node, Operator, Size, TensorType
from tallow._plan import Plan, Step
from tallow._session import Session, run
from tallow._shapes import Diagnostic, Report, infer_shapes
from tallow._state import State
from tallow._stopping import cancel_when, deadline
from tallow._tensor import Tensor, from_dlpack
from tallow._values import ContainerInfo, ValueInfo
from tallow.errors import (
    ArgumentError,
    CancelledError,
    DeadlineError,
    DeviceError,
    Error,
    FileError,
    InputError,
    ModelError,
    OutOfMemoryError,
    UnsupportedError,
)

__version__ = _native.VERSION

__all__ = [
    "About",
    "ArgumentError",
    "CancelledError",
    "Comparison",
    "ContainerInfo",
    "DeadlineError",
    "DeviceError",
    "DeviceInfo",
    "Diagnostic",
    "Difference",
    "Error",
    "FileError",
    "InputError",
    "ModelError",
    "Node",
    "Operator",
    "OutOfMemoryError",
    "Plan",
    "Report",
    "Session",
    "Size",
    "State",
    "Step",
    "Tensor",
    "TensorType",
    "UnsupportedError",
    "ValueInfo",
    "cancel_when",
    "compare",
    "deadline",
    "default_device",
    "device",
    "devices",
    "from_dlpack",
    "infer_shapes",
    "run",
]
