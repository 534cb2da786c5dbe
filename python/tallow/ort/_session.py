"""InferenceSession, over a tallow.Session."""

import os
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import tallow
from tallow._values import Feeds
from tallow.ort import capi
from tallow.ort._binding import IOBinding
from tallow.ort._declarations import ModelMetadata, NodeArg, declarations_of, metadata_of
from tallow.ort._options import RunOptions, SessionOptions
from tallow.ort._providers import Options, Providers, choose_device, providers_of
from tallow.ort._value import OrtValue

# A warning names the line that called InferenceSession.
_CALLER = 3

# Tallow's limit. Clients ask for a thread for each core, and some machines have more.
_MOST_THREADS = 256

_EXACT_IN_FLOAT64 = 2**53


class InferenceSession:
    """A model that is ready to run. Any number of threads may run it at once, and it pickles.

    Args:
        path_or_bytes: The path of an ONNX file, or its contents.
        sess_options: The thread count, among settings that mostly have no effect here.
        providers: Names or (name, options) pairs. The first that can be used is, or else the CPU.
        provider_options: Options for each provider. Only CUDA's "device_id" has an effect.
        kwargs: Accepted, without effect.
    """

    # Clients read these attributes of ONNX Runtime's class.
    _model_path: str | None
    _model_bytes: bytes | None
    _sess_options: SessionOptions
    _providers: list[str]
    _provider_options: dict[str, dict[str, str]]

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Options] | None = None,
        **kwargs: object,
    ) -> None:
        if isinstance(path_or_bytes, bytes):
            self._model_path, self._model_bytes = None, path_or_bytes
        else:
            self._model_path, self._model_bytes = os.fspath(path_or_bytes), None
        self._sess_options = SessionOptions() if sess_options is None else sess_options
        self._sess_options._warn_of_missing_files(_CALLER)
        self.__open(self.__choose(providers, provider_options))

    # Clients subclass this class, so its own members have private names.

    def __choose(self, providers: Providers | None, options: Sequence[Options] | None) -> str:
        may_fall_back = self._sess_options._entries.get("session.disable_cpu_ep_fallback") != "1"
        return choose_device(providers, options, may_fall_back)

    def __open(self, device: str) -> None:
        options = self._sess_options
        model = self._model_bytes or b"" if self._model_path is None else self._model_path
        threads = min(max(options.intra_op_num_threads, 0), _MOST_THREADS)
        precision = options._entries.get("tallow.precision", "f32")
        budget = options._entries.get("tallow.memory_budget", 0)
        try:
            session = tallow.Session(model, device, threads, precision, memory_budget=budget)
        except tallow.Error as problem:
            raise capi.translated(problem) from None
        self.__session = session
        self.__declarations = declarations_of(session, options._sizes)
        self.__output_names = [info.name for info in session.outputs]
        self.__dtypes = {
            info.name: info.dtype
            for info in session.about.inputs
            if isinstance(info, tallow.ValueInfo)
        }
        self._provider_options = providers_of(session.device)
        self._providers = list(self._provider_options)

    def get_inputs(self) -> list[NodeArg]:
        return list(self.__declarations.inputs)

    def get_outputs(self) -> list[NodeArg]:
        return list(self.__declarations.outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return list(self.__declarations.overridable)

    def get_modelmeta(self) -> ModelMetadata:
        return metadata_of(self.__session.about)

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        """The provider in use, followed by the CPU's if it is another."""
        return self._providers

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return self._provider_options

    def set_providers(
        self, providers: Providers | None = None, provider_options: Sequence[Options] | None = None
    ) -> None:
        """Opens the model again, if these providers mean another device."""
        device = self.__choose(providers, provider_options)
        if device != self.__session.device:
            self.__open(device)

    def disable_fallback(self) -> None:
        """Does nothing: a run that fails is never tried again on another device."""

    def enable_fallback(self) -> None:
        """Does nothing."""

    def end_profiling(self) -> str:
        """The path of the profile, which is empty because none is written."""
        return ""

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feeds,
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """Returns the named outputs, or all of them for None or an empty list."""
        return self.__run(self.__session.run, output_names, input_feed, run_options)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Feeds,
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        outputs = self.__run(self.__session.run, output_names, input_dict_ort_values, run_options)
        return [OrtValue(output) for output in outputs]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feeds,
        callback: Callable[[list[Any], Any, str], object],
        user_data: object,
        run_options: RunOptions | None = None,
    ) -> None:
        """Runs on a new thread, which calls `callback(outputs, user_data, error message)`."""
        feeds = dict(input_feed)

        def work() -> None:
            try:
                outputs = self.__run(self.__session.run, output_names, feeds, run_options)
            except Exception as problem:
                callback([], user_data, str(problem))
            else:
                callback(outputs, user_data, "")

        threading.Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        """Raises RuntimeError on any failure, as ONNX Runtime does here."""
        if not iobinding._targets:
            raise RuntimeError("no output is bound")
        session = self.__session
        run = session.run if session.device == "cpu" else session.run_on_device
        try:
            names = list(iobinding._targets)
            iobinding._store(self.__run(run, names, iobinding._inputs, run_options))
        except tallow.Error as problem:
            raise RuntimeError(*problem.args) from problem

    def __run(
        self,
        run: Callable[[Feeds], dict[str, Any]],
        names: Sequence[str] | None,
        feeds: Feeds,
        options: RunOptions | None,
    ) -> list[Any]:
        for value in feeds.values():
            if type(value) is not np.ndarray:
                feeds = self.__adapted(feeds)
                break
        try:
            outputs = run(feeds) if options is None else _run_until_terminated(run, feeds, options)
        except tallow.Error as problem:
            raise capi.translated(problem) from None
        if isinstance(names, str):
            raise TypeError(f'output_names must be a list of names, such as ["{names}"]')
        try:
            return [outputs[name] for name in names or self.__output_names]
        except KeyError as problem:
            message = f'there is no output "{problem.args[0]}"; the model gives {list(outputs)}'
            raise capi.ArgumentError(message) from None

    def __adapted(self, feeds: Feeds) -> Feeds:
        """The feeds as Tallow takes them. None stands for an input that is left out."""
        adapted = {}
        for name, value in feeds.items():
            given = value._contents if isinstance(value, OrtValue) else value
            if isinstance(given, list):
                given = _from_list(given, self.__dtypes.get(name))
            if given is not None:
                adapted[name] = given
        return adapted


def _run_until_terminated(
    run: Callable[[Feeds], dict[str, Any]], feeds: Feeds, options: RunOptions
) -> dict[str, Any]:
    try:
        with tallow.cancel_when(lambda: options.terminate):
            return run(feeds)
    except tallow.CancelledError as problem:
        if not options.terminate:
            raise
        raise tallow.CancelledError(f"{problem}, because its options say to terminate") from None


def _from_list(numbers: list[Any], dtype: np.dtype[Any] | None) -> object:
    """Lets [1.0] feed integers and [1] feed bools. Tallow converts any other list, or says why."""
    if dtype is None or dtype.kind not in "biu":
        return numbers
    try:
        array = np.asarray(numbers)
    except ValueError:
        return numbers
    # A large integer beside a float has been rounded already.
    small_floats = array.dtype.kind == "f" and np.all(abs(array) < _EXACT_IN_FLOAT64)
    if not (array.dtype.kind in "biu" or small_floats):
        return numbers
    with np.errstate(invalid="ignore"):
        converted = array.astype(dtype)
    return converted if np.array_equal(converted, array) else numbers
