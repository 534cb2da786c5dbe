"""Running models."""

import operator
from collections.abc import Iterable, Mapping
from typing import Any, Self

from tallow import _native
from tallow._about import About, about_from
from tallow._operators import Operator
from tallow._origin import Contents, Files, origin_of
from tallow._plan import Plan, Step, plan_from
from tallow._state import State
from tallow._tensor import as_tensors
from tallow._values import ContainerInfo, Feeds, Model, ValueInfo, value_infos
from tallow.errors import ArgumentError


class Session:
    """A compiled model. Any number of threads may run it at once.

    A pickled session holds the model, its external data and the arguments, and nothing of a device.
    Unpickling compiles it anew. Pickling reads the model's files again, and fails if they changed.

    Args:
        model: The path of an ONNX file, or its contents. No run needs either.
        device: "cpu", "cuda", "cuda:N" or "auto"; None for the default (see `tallow.device`).
        threads: How many threads a run may use; 0 for the cores that this process may use.
        precision: "f32", or "fast" for 16-bit products with about the accuracy of TF32.
        isa: The CPU kernels to use: "auto", "avx512", "avx2", "neon", "portable" or "reference".
        disable: Optimizer passes to switch off, or "all".
        operators: Custom operators.
        memory_budget: The most that the session, its states and its live outputs may hold, in bytes
            or as a text such as "500MB"; 0 for no limit.
    """

    inputs: tuple[ValueInfo | ContainerInfo, ...]
    """The inputs that a run must be given."""
    outputs: tuple[ValueInfo | ContainerInfo, ...]
    """The outputs, in the model's order, with inferred shapes."""
    device: str
    """The device in use."""
    device_reason: str
    """What the device is, and why it was chosen."""
    about: About
    """What the model's file says of itself."""

    def __init__(
        self,
        model: Model,
        device: str | None = None,
        threads: int = 0,
        precision: str = "f32",
        *,
        isa: str = "auto",
        disable: str | Iterable[str] = (),
        operators: Iterable[Operator] = (),
        memory_budget: int | str = 0,
    ) -> None:
        options = {
            "threads": str(operator.index(threads)),
            "precision": precision,
            "isa": isa,
            "memory_budget": str(memory_budget),
        }
        if device is not None:
            options["device"] = device
        if passes := disable if isinstance(disable, str) else ",".join(disable):
            options["disable"] = passes
        self._operators = tuple(operators)  # which the extension only borrows
        self._options = options
        origin = origin_of(model)
        self._open(model)
        # A pickled copy opens where this thread's default no longer applies.
        if device is None and (default := _native.default_device()) is not None:
            options["device"] = default
        if isinstance(origin, Files):
            origin.add_data(self.about.data_files)
        self._origin: Files | Contents | None = origin

    def _open(self, model: Model) -> None:
        self._native = _native.Session(model, self._options, self._operators)
        self.about = about_from(self._native.about())
        inputs, outputs, self.device, self.device_reason = self._native.describe()
        self.inputs = value_infos(inputs)
        self.outputs = value_infos(outputs)

    def run(self, feeds: Feeds) -> dict[str, Any]:
        """Runs the model and returns its outputs by name, in the model's order.

        An array must have the type that the model declares; lists and Python numbers are converted
        to it. Inputs are never written, and the outputs are the caller's to keep and change.
        Strings are object arrays, sequences lists, maps dicts, and an absent optional is None.
        """
        return self._native.run(feeds)

    def run_on_device(self, feeds: Feeds) -> dict[str, Any]:
        """Like `run`, but leaves the outputs on the session's device, for example to feed them."""
        return as_tensors(self._native.run_on_device(feeds))

    def new_state(self, pairs: Mapping[str, str] | None = None) -> State:
        """Makes a state, which keeps some outputs and feeds them to its next run.

        `pairs` maps each such input to its output. By default the usual names are paired, such as
        "past_key_values.0.key" with "present.0.key", and "state" with "stateN".
        """
        return State(self, self._native.new_state(tuple((pairs or {}).items())))

    def explain(self, feeds: Feeds) -> Plan:
        """Runs the model, and returns the optimized plan that the run went through."""
        return plan_from(self._native.profile(feeds))

    def profile(self, feeds: Feeds) -> list[Step]:
        """Runs the model, timing each step, and discards the outputs."""
        return self.explain(feeds).steps

    def close(self) -> None:
        """Frees the model, as soon as the runs in progress have returned. Outputs stay valid."""
        self._native.close()
        self._origin = None

    def _contents(self) -> Contents:
        if self._origin is None:
            raise ArgumentError("cannot pickle the session: it is closed")
        return self._origin.contents()

    def __getstate__(self) -> dict[str, Any]:
        state = {**vars(self), "_origin": self._contents()}
        for name in ("_native", "about", "inputs", "outputs", "device", "device_reason"):
            del state[name]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        with state["_origin"].as_model() as model:
            self._open(model)

    def __copy__(self) -> Self:
        """Shares the compiled model, where `copy.deepcopy` compiles it again."""
        twin = type(self).__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        inputs = [value.name for value in self.inputs]
        outputs = [value.name for value in self.outputs]
        return f"<tallow.Session on {self.device}: {inputs} -> {outputs}>"


def run(
    model: Model,
    feeds: Feeds,
    device: str | None = None,
    threads: int = 0,
    precision: str = "f32",
    *,
    isa: str = "auto",
    disable: str | Iterable[str] = (),
    operators: Iterable[Operator] = (),
    memory_budget: int | str = 0,
) -> dict[str, Any]:
    """Opens a model, runs it once and closes it. The arguments are those of `Session`."""
    with Session(
        model,
        device,
        threads,
        precision,
        isa=isa,
        disable=disable,
        operators=operators,
        memory_budget=memory_budget,
    ) as session:
        return session.run(feeds)
