"""A model's inputs, outputs and metadata, as ONNX Runtime describes them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import tallow
from tallow._values import Shape
from tallow.ort._types import type_name

_NO_VERSION = 2**63 - 1

_Info = tallow.ValueInfo | tallow.ContainerInfo
_Size = int | str | None


class NodeArg:
    """One of a model's inputs or outputs."""

    __slots__ = ("_shape", "name", "type")

    def __init__(self, name: str, type: str, shape: tuple[_Size, ...]) -> None:
        self.name = name
        self.type = type
        self._shape = shape

    @property
    def shape(self) -> list[_Size]:
        """A new list of numbers, declared names and None. It is empty if the rank is unknown."""
        return list(self._shape)

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self.shape})"


@dataclass
class ModelMetadata:
    """What a model's file says of itself."""

    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]


class Declarations(NamedTuple):
    inputs: list[NodeArg]
    outputs: list[NodeArg]
    overridable: list[NodeArg]


def metadata_of(about: tallow.About) -> ModelMetadata:
    return ModelMetadata(
        producer_name=about.producer,
        graph_name=about.graph_name,
        graph_description=about.graph_description,
        domain=about.domain,
        description=about.description,
        version=_NO_VERSION if about.version < 0 else about.version,
        custom_metadata_map=dict(about.properties),
    )


def _node_arg(info: _Info, shape: tuple[_Size, ...], fixed: Mapping[str, int]) -> NodeArg:
    text = f"tensor({type_name(info.dtype)})"
    if isinstance(info, tallow.ContainerInfo):
        text = text if info.key is None else f"map({type_name(info.key)},{text})"
        text = f"seq({text})" if info.kind == "sequence" else text
        text = f"optional({text})" if info.optional else text
        shape = shape if info.kind == "tensor" else ()
    sizes = (fixed.get(size, size or None) if isinstance(size, str) else size for size in shape)
    return NodeArg(info.name, text, tuple(sizes))


def _merged_size(declared: int | str, inferred: int | str, names: set[int | str]) -> _Size:
    if isinstance(inferred, int):
        return inferred if isinstance(declared, str) or declared == inferred else None
    if declared != "":
        return declared
    return inferred if inferred in names else None


def _merged_shape(
    declared: Shape | None, inferred: Shape | None, names: set[int | str]
) -> tuple[_Size, ...]:
    """An output's declared shape, with what inference adds. `names` are the inputs' sizes."""
    if inferred is None:
        return declared or ()
    if declared is None or len(declared) != len(inferred):
        declared = ("",) * len(inferred)
    return tuple(_merged_size(*sizes, names) for sizes in zip(declared, inferred, strict=True))


def declarations_of(session: tallow.Session, fixed: Mapping[str, int]) -> Declarations:
    """Describes a session's values. `fixed` gives numbers for some names of sizes."""
    found = Declarations([], [], [])
    required = {info.name for info in session.inputs}
    for info in session.about.inputs:
        group = found.inputs if info.name in required else found.overridable
        group.append(_node_arg(info, info.shape or (), fixed))
    names = {size for info in session.about.inputs for size in info.shape or ()}
    for declared, inferred in zip(session.about.outputs, session.outputs, strict=True):
        shape = _merged_shape(declared.shape, inferred.shape, names)
        found.outputs.append(_node_arg(inferred, shape, fixed))
    return found
