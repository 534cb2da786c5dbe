"""Taking the place of the onnxruntime package."""

import sys
import warnings
from pathlib import Path

from tallow.ort import capi

_NAME = "onnxruntime"

# A process that multiprocessing spawns gets its parent's sys.path, but none of its modules.
_REDIRECT = str(Path(__file__).with_name("_redirect"))


def install() -> None:
    """Makes `import onnxruntime` give `tallow.ort`, here and in multiprocessing's children.

    Call it before importing a library that uses ONNX Runtime. A second call does nothing.
    """
    ours = sys.modules["tallow.ort"]
    present = sys.modules.get(_NAME)
    if present is ours:
        return
    if present is not None:
        warnings.warn(
            "onnxruntime was imported before tallow.ort.install(), so the code that imported it "
            "still runs on ONNX Runtime; call install() first",
            stacklevel=2,
        )
    for name in [name for name in sys.modules if name.startswith(f"{_NAME}.")]:
        del sys.modules[name]
    sys.modules[_NAME] = ours
    sys.modules[f"{_NAME}.capi"] = capi
    for name in capi.SUBMODULES:
        sys.modules[f"{_NAME}.capi.{name}"] = capi
    if _REDIRECT not in sys.path:
        sys.path.insert(0, _REDIRECT)
