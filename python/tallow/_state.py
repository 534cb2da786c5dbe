"""What a model hands from one run to the next."""

from typing import Any

from tallow import _native
from tallow._arrays import Array
from tallow._plan import Plan, plan_from
from tallow._tensor import as_tensors
from tallow._values import ContainerInfo, Feeds, ValueInfo, value_infos


class State:
    """A key-value cache or a streaming model's state, kept on the session's device.

    `Session.new_state` makes one. Its values start as zeros, and a cache starts empty. A call that
    fails leaves it as it was. Different threads may run different states at once.
    """

    pairs: dict[str, str]
    """Each input that the state holds, with the output that gives its next value."""
    inputs: tuple[ValueInfo | ContainerInfo, ...]
    """The inputs that a run must still be given."""
    outputs: tuple[ValueInfo | ContainerInfo, ...]
    """The outputs that a run returns."""

    def __init__(self, session: object, native: _native.State) -> None:
        self._session = session  # which keeps its custom operators alive
        self._native = native
        pairs, inputs, outputs = native.describe()
        self.pairs = dict(pairs)
        self.inputs = value_infos(inputs)
        self.outputs = value_infos(outputs)

    def run(self, feeds: Feeds) -> dict[str, Any]:
        """Runs the model, keeps the paired outputs, and returns the others by name."""
        return self._native.run(feeds)

    def run_on_device(self, feeds: Feeds) -> dict[str, Any]:
        """Like `run`, but leaves the outputs on the session's device."""
        return as_tensors(self._native.run_on_device(feeds))

    def explain(self, feeds: Feeds) -> Plan:
        """The plan that `run` would go through, with times. The state does not advance."""
        return plan_from(self._native.profile(feeds))

    @property
    def length(self) -> int:
        """How many positions the longest cache holds; 0 if there is no cache."""
        return self._native.length()

    def truncate(self, length: int) -> None:
        """Goes back to an earlier length, if the model has only appended to the state."""
        self._native.truncate(length)

    def reset(self) -> None:
        """Goes back to the start, and frees the values."""
        self._native.reset()

    def copy(self) -> "State":
        """An independent state with the same values."""
        return State(self._session, self._native.copy())

    __copy__ = copy

    def get(self, name: str) -> Array:
        """A copy of what the next run will be given for this input."""
        return self._native.get(name)

    def set(self, name: str, value: object) -> None:
        """Replaces that with a copy of anything that a run could be fed."""
        self._native.set({name: value})

    def __repr__(self) -> str:
        return f"<tallow.State of {len(self.pairs)} values, with length {self.length}>"
