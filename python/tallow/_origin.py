"""Where a session's model came from, so that the session can be pickled.

A session keeps only packed weights, from which no model can be rebuilt. A pickle therefore carries
the model's files, and opens on a machine that does not have them.
"""

import contextlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tallow._arrays import Array
from tallow._values import Model
from tallow.errors import FileError


class Contents(NamedTuple):
    """A model and its external data by location. Pickle passes arrays without copying them."""

    model: Array
    data: dict[str, Array]

    def contents(self) -> "Contents":
        return self

    @contextlib.contextmanager
    def as_model(self) -> Iterator[Model]:
        """Gives something that a session can open within the block."""
        if not self.data:
            yield self.model.data
            return
        with tempfile.TemporaryDirectory(prefix="tallow-") as name:
            folder = Path(name)
            for location, data in self.data.items():
                (folder / location).parent.mkdir(parents=True, exist_ok=True)
                data.tofile(folder / location)
            # The model needs a name that none of its data files has.
            with tempfile.NamedTemporaryFile(dir=folder, suffix=".onnx") as file:
                self.model.tofile(file.name)
                yield file.name


class _File:
    """A file as it was at one time."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self._stamp = self._current_stamp()

    def _current_stamp(self) -> tuple[int, int, int] | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    def read(self) -> Array:
        # Checked after reading too, in case the file is being written.
        self._require_unchanged()
        data = np.fromfile(self._path, np.uint8)
        self._require_unchanged()
        return data

    def _require_unchanged(self) -> None:
        if self._stamp is None or self._current_stamp() != self._stamp:
            raise FileError(
                f'cannot pickle the session: "{self._path}" has been changed or removed since the '
                "session was opened"
            )

    def beside(self, location: str) -> "_File":
        return _File(self._path.parent / location)


class Files:
    """A model's files, which are read again only if the session is pickled."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._model = _File(Path(os.fsdecode(path)))
        self._data: dict[str, _File] = {}

    def add_data(self, locations: Iterable[str]) -> None:
        self._data = {location: self._model.beside(location) for location in locations}

    def contents(self) -> Contents:
        data = {location: file.read() for location, file in self._data.items()}
        return Contents(self._model.read(), data)


def origin_of(model: Any) -> Files | Contents:
    """Notes the file's state, or holds the bytes. Those that could change are copied."""
    try:
        view = memoryview(model)
    except TypeError:
        return Files(model)
    unchanging = model if isinstance(model, bytes) else view.tobytes()
    return Contents(np.frombuffer(unchanging, np.uint8), {})
