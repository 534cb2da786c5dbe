"""Shape inference."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from tallow import _native
from tallow._operators import Operator
from tallow._values import ContainerInfo, Model, Shape, ValueInfo, value_infos


class Diagnostic(NamedTuple):
    """One root fault. Nodes that only follow from a fault get none."""

    severity: Literal["error", "warning"]
    """After an error the model cannot run; after a warning it can."""
    node: str
    """The node's name, else that of its first output; empty if no node is at fault."""
    op: str
    message: str

    def __str__(self) -> str:
        place = f'{self.op} "{self.node}": ' if self.node else ""
        return f"{self.severity}: {place}{self.message}"


class Report(NamedTuple):
    """What is known of a model's values, each listed after those it is computed from."""

    shapes: dict[str, Shape]
    """Each tensor whose rank is known."""
    dtypes: dict[str, np.dtype[Any]]
    """Each tensor whose type is known."""
    diagnostics: list[Diagnostic]
    containers: dict[str, ContainerInfo]
    """Each sequence, map and optional."""


def infer_shapes(
    model: Model,
    shapes: Mapping[str, Iterable[int]] | None = None,
    *,
    operators: Iterable[Operator] = (),
    memory_budget: int | str = 0,
) -> Report:
    """Infers the type and shape of every value, without running the model.

    Inputs left out of `shapes` keep their declared ones. Faults in the graph become diagnostics;
    only a file that cannot be read as a model, or one that is too large, raises.
    """
    given = tuple((name, tuple(shape)) for name, shape in (shapes or {}).items())
    options = {"memory_budget": str(memory_budget)}
    native_values, diagnostics = _native.infer_shapes(model, given, options, tuple(operators))
    infos = value_infos(native_values)
    values = [info for info in infos if isinstance(info, ValueInfo)]
    return Report(
        shapes={value.name: value.shape for value in values if value.shape is not None},
        dtypes={value.name: value.dtype for value in values if value.dtype is not None},
        diagnostics=[Diagnostic(*diagnostic) for diagnostic in diagnostics],
        containers={info.name: info for info in infos if isinstance(info, ContainerInfo)},
    )
