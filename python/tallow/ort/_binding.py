"""IOBinding: inputs and outputs that stay in the caller's memory, on either device."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from numpy.typing import DTypeLike

from tallow._arrays import Array
from tallow.ort._value import OrtValue, device_named, moved

if TYPE_CHECKING:
    from tallow.ort._session import InferenceSession


class IOBinding:
    """The inputs and outputs of `InferenceSession.run_with_iobinding`.

    Bound memory is read anew by each run, and must outlive the binding.
    """

    def __init__(self, session: "InferenceSession") -> None:
        inputs = [*session.get_inputs(), *session.get_overridable_initializers()]
        self._input_names = [value.name for value in inputs]
        self._inputs: dict[str, Any] = {}
        self._targets: dict[str, OrtValue | str] = {}  # the memory to fill, or a device's name
        self._outputs: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Array | OrtValue) -> None:
        if name not in self._input_names:
            raise RuntimeError(f'there is no input "{name}"; the model takes {self._input_names}')
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, ortvalue)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: int | DTypeLike,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        """Binds the dense elements at an address."""
        device = device_named(device_type, device_id)
        self.bind_ortvalue_input(name, OrtValue._at(device, element_type, shape, buffer_ptr))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        """Makes each run write the output into this value, which must have its type and shape."""
        self._targets[name] = self._outputs[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: int | DTypeLike | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Binds the memory at an address. Without one, each run makes a new value on the device."""
        device = device_named(device_type, device_id)
        if buffer_ptr is None:
            self._targets[name] = device
            self._outputs[name] = OrtValue(None)
        elif element_type is None or shape is None:
            raise ValueError(f'the output "{name}" has an address, so it needs a type and a shape')
        else:
            self.bind_ortvalue_output(name, OrtValue._at(device, element_type, shape, buffer_ptr))

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._targets.clear()
        self._outputs.clear()

    def synchronize_inputs(self) -> None:
        """Does nothing: a run follows the work on CUDA's legacy default stream."""

    def synchronize_outputs(self) -> None:
        """Does nothing: the outputs are complete when a run returns."""

    def get_outputs(self) -> list[OrtValue]:
        """The outputs, in the order in which they were first bound."""
        return list(self._outputs.values())

    def copy_outputs_to_cpu(self) -> list[Any]:
        outputs = [moved(output._contents, "cpu") for output in self._outputs.values()]
        return [output if output is None else output.copy() for output in outputs]

    def _store(self, results: list[Any]) -> None:
        """Takes a run's results, one for each target."""
        for (name, target), result in zip(self._targets.items(), results, strict=True):
            if isinstance(target, str):
                self._outputs[name] = OrtValue(moved(result, target))
                continue
            try:
                target._assign(OrtValue(result)._tensor)
            except RuntimeError as problem:
                raise RuntimeError(f'output "{name}": {problem}') from None
