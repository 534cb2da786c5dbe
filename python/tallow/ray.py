"""A predictor for Ray Data's `map_batches`. It needs the extra `ray`.

model = tallow.ray.share("model.onnx")
dataset.map_batches(tallow.ray.Predictor, fn_constructor_args=[model], batch_size=64, num_cpus=2)
"""

import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from tallow._arrays import Array
from tallow._operators import Operator
from tallow._rows import RowRunner
from tallow._session import Session
from tallow._values import Model
from tallow.errors import ArgumentError, InputError

try:
    import ray
except ModuleNotFoundError as problem:
    problem.add_note('tallow.ray needs Ray: install Tallow\'s extra "ray", or "ray[data]"')
    raise

__all__ = ["Predictor", "SharedModel", "assignment", "share"]


class SharedModel(NamedTuple):
    """A model and its external data in Ray's object store, which `share` put there."""

    reference: Any


def share(model: Model, *, operators: Iterable[Operator] = ()) -> SharedModel:
    """Puts a model in Ray's object store, for workers that cannot see its files.

    The model is opened here first, on the CPU, so a faulty one fails before any job starts.
    """
    with Session(model, "cpu", operators=operators) as session:
        return SharedModel(ray.put(session._contents()))


def assignment() -> dict[str, Any]:
    """The `device` and `threads` for a session in this Ray task or actor; nothing outside one."""
    if not ray.is_initialized() or ray.get_runtime_context().worker.mode != ray.WORKER_MODE:
        return {}
    context = ray.get_runtime_context()
    cores = int(context.get_assigned_resources().get("CPU", 0))
    gpus = context.get_accelerator_ids().get("GPU")
    # Never "auto", nor 0 threads: the node's other GPUs and cores belong to other workers.
    return {"device": _device_of(gpus[0]) if gpus else "cpu", "threads": max(cores, 1)}


def _device_of(gpu: str) -> str:
    """CUDA counts only the visible GPUs. Ray hides the others, unless it is told not to."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return f"cuda:{gpu if visible is None else visible.split(',').index(gpu)}"


def _open(model: Model | SharedModel, options: Mapping[str, Any]) -> Session:
    if isinstance(model, Session):
        raise ArgumentError(
            "a predictor opens its own session, on what Ray assigns to its worker; "
            "give it tallow.ray.share(path) in place of a Session"
        )
    if not isinstance(model, SharedModel):
        return Session(model, **options)
    with ray.get(model.reference).as_model() as source:
        return Session(source, **options)


class Predictor:
    """Runs a model on batches of rows. Ray makes one in each worker, which opens the model once.

    Args:
        model: What `share` returned, a path that every worker can read, or the file's bytes.
        inputs: The column for each input whose name is not that of its column.
        outputs: The outputs that become columns; by default all.
        keep_inputs: Whether the columns that were fed stay in the result. The others always do.
        by_row: Whether to run each row alone and give it each output whole, for a model whose
            outputs have no batch axis.
        options: Those of `Session`. `device` and `threads` override Ray's assignment.
    """

    session: Session

    def __init__(
        self,
        model: Model | SharedModel,
        *,
        inputs: Mapping[str, str] | None = None,
        outputs: Iterable[str] | None = None,
        keep_inputs: bool = False,
        by_row: bool = False,
        **options: Any,
    ) -> None:
        self.session = _open(model, assignment() | options)
        self._runner = RowRunner(self.session, inputs or {}, outputs, by_row)
        self._dropped = set() if keep_inputs else set(self._runner.columns.values())

    def __call__(self, batch: Mapping[str, Array]) -> dict[str, Array]:
        """Returns the batch's other columns and one for each output, with the rows in order."""
        if not isinstance(batch, Mapping):
            raise InputError(
                f'the batch is a {type(batch).__name__}; give map_batches batch_format="numpy"'
            )
        kept = {name: column for name, column in batch.items() if name not in self._dropped}
        results = self._runner.run(batch)
        if clashes := sorted(kept.keys() & results.keys()):
            raise InputError(f"outputs would replace the columns {clashes}; rename or drop those")
        return kept | results
