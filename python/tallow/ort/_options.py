"""The settings of a session and of a run.

Most only tune ONNX Runtime's memory, scheduling or log, and are kept without effect. One that would
change a result is refused, and one that asks for a file brings a warning.
"""

import enum
import warnings
from dataclasses import dataclass, field
from typing import NoReturn

from tallow.ort import capi


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def _refuse(what: str, cure: str) -> NoReturn:
    raise capi.UnsupportedError(f"Tallow cannot {what}; {cure}")


def _entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise RuntimeError(f'there is no entry "{key}"')
    return entries[key]


@dataclass(slots=True, eq=False, kw_only=True)
class SessionOptions:
    """Settings for an `InferenceSession`."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    use_per_session_threads: bool = True
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    use_deterministic_compute: bool = False
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    _entries: dict[str, str] = field(default_factory=dict, init=False)
    _sizes: dict[str, int] = field(default_factory=dict, init=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Only these have an effect: "tallow.precision", "tallow.memory_budget" and
        "session.disable_cpu_ep_fallback".
        """
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Makes the session report this size for the name. A run may still have any."""
        self._sizes[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        warnings.warn(
            f'Tallow ignores denotations, so the sizes marked "{denotation}" stay free',
            stacklevel=2,
        )

    def add_initializer(self, *arguments: object) -> NoReturn:
        _refuse("take weights from outside the model", "store them in it, or feed them as inputs")

    add_external_initializers = add_initializer
    add_external_initializers_from_files_in_memory = add_initializer

    def register_custom_ops_library(self, path: str) -> NoReturn:
        _refuse(f'load the operators in "{path}"', "give tallow.Session a tallow.Operator for each")

    def _warn_of_missing_files(self, stacklevel: int) -> None:
        if self.enable_profiling:
            message = "Tallow writes no profile; use tallow.Session.profile or `tallow bench`"
            warnings.warn(message, stacklevel=stacklevel)
        if self.optimized_model_filepath:
            message = f'Tallow writes no optimized model to "{self.optimized_model_filepath}"'
            warnings.warn(message, stacklevel=stacklevel)


@dataclass(slots=True, eq=False, kw_only=True)
class RunOptions:
    """Settings for one run."""

    terminate: bool = False
    """While this is set, runs with these options fail, also those that have started."""
    only_execute_path_to_fetches: bool = False
    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    _entries: dict[str, str] = field(default_factory=dict, init=False)

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_active_adapter(self, adapter: object) -> NoReturn:
        _refuse("apply an adapter", "feed its weights as inputs")
