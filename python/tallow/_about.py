"""What a model's file says of itself."""

from typing import NamedTuple

from tallow._values import ContainerInfo, NativeValue, ValueInfo, value_infos

NativeAbout = tuple[
    tuple[str, str, str, str, str, int],
    tuple[tuple[str, str], ...],
    tuple[NativeValue, ...],
    tuple[NativeValue, ...],
    tuple[str, ...],
]


class About(NamedTuple):
    """A model's metadata and declarations, unchecked. What the file leaves out is empty or -1."""

    producer: str
    domain: str
    description: str
    graph_name: str
    graph_description: str
    version: int
    properties: dict[str, str]
    inputs: tuple[ValueInfo | ContainerInfo, ...]
    """With the weights that may be overridden. A size is a number, its declared name, or ""."""
    outputs: tuple[ValueInfo | ContainerInfo, ...]
    data_files: tuple[str, ...]
    """The files of external data, as paths from the model's folder."""


def about_from(native: NativeAbout) -> About:
    """Converts the extension's description."""
    texts, properties, inputs, outputs, data_files = native
    return About(*texts, dict(properties), value_infos(inputs), value_infos(outputs), data_files)
