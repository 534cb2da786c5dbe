"""Runs a model on the rows of a table whose columns are arrays, so that each row gets its answer.

A column is one array with the rows along its first axis, or a vector of objects where the rows
differ in shape.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tallow._arrays import Array
from tallow._session import Session
from tallow._values import ContainerInfo, ValueInfo
from tallow.errors import ArgumentError, InputError, UnsupportedError

_Info = ValueInfo | ContainerInfo


class RowRunner:
    """Feeds columns to a session. The arguments are those of `tallow.ray.Predictor`."""

    columns: dict[str, str]
    """The column of each input."""

    def __init__(
        self,
        session: Session,
        inputs: Mapping[str, str],
        outputs: Iterable[str] | None,
        by_row: bool,
    ) -> None:
        if not session.inputs:
            raise ArgumentError("the model has no input for the rows")
        for info in session.inputs:
            if not _is_tensor(info):
                raise UnsupportedError(f'input "{info.name}" is not a tensor, so no column fits it')
        self._session = session
        self._by_row = by_row
        self.columns = {info.name: info.name for info in session.inputs}
        self.columns |= {info.name: inputs[info.name] for info in _named(session.inputs, inputs)}
        self._outputs = session.outputs if outputs is None else _named(session.outputs, outputs)
        firsts = [_first_size(info) for info in session.inputs]
        self._fixed_rows = next((size for size in firsts if isinstance(size, int)), None)
        if not by_row:
            for info in self._outputs:
                _require_batch_axis(info, firsts)

    def run(self, table: Mapping[str, Array]) -> dict[str, Array]:
        """Returns a column for each output."""
        fed = self._fed_columns(table)
        count = len(next(iter(fed.values())))
        if count == 0:
            return {info.name: np.empty(0, info.dtype) for info in self._outputs}
        if self._by_row:
            parts = [self._run_row(fed, row) for row in range(count)]
        else:
            step = 1 if any(map(_is_ragged, fed.values())) else self._fixed_rows or count
            starts = range(0, count, step)
            parts = [self._run_rows(fed, start, min(step, count - start)) for start in starts]
        return {info.name: _join([part[info.name] for part in parts]) for info in self._outputs}

    def _fed_columns(self, table: Mapping[str, Array]) -> dict[_Info, Array]:
        fed = {}
        for info in self._session.inputs:
            column = self.columns[info.name]
            if column in table:
                fed[info] = table[column]
            elif column != info.name or not (isinstance(info, ContainerInfo) and info.optional):
                raise InputError(
                    f'input "{info.name}" needs the column "{column}", but the columns are '
                    f'{list(table)}; name another with inputs={{"{info.name}": ...}}'
                )
        if not fed:
            raise InputError(f"none of the columns {list(table)} is an input of the model")
        return fed

    def _run_rows(self, fed: Mapping[_Info, Array], start: int, count: int) -> dict[str, Array]:
        """Runs some rows as one batch. If the model fixes its size, the last row fills it up."""
        size = self._fixed_rows or count
        rows = np.minimum(np.arange(size), count - 1) if size > count else slice(None)
        results = self._session.run(
            {
                info.name: _typed(info, _dense(column[start : start + count])[rows])
                for info, column in fed.items()
            }
        )
        columns = {}
        for info in self._outputs:
            result = results[info.name]
            column = _objects(result) if isinstance(result, list) else np.asarray(result)
            if column.shape[:1] != (size,):
                raise _no_batch_axis(info, f"the shape {column.shape} for {size} rows")
            columns[info.name] = column[:count]
        return columns

    def _run_row(self, fed: Mapping[_Info, Array], row: int) -> dict[str, Array]:
        """Runs one row, with a batch axis for each input that has room for one."""
        feeds = {}
        for info, column in fed.items():
            value = _dense(column[row : row + 1])
            if info.shape is not None and len(info.shape) < value.ndim:
                value = value[0, ...]
            feeds[info.name] = _typed(info, value)
        results = self._session.run(feeds)
        return {
            name: result[np.newaxis] if isinstance(result, np.ndarray) else _objects([result])
            for name, result in results.items()
        }


def _named(infos: Sequence[_Info], names: Iterable[str]) -> tuple[_Info, ...]:
    known = {info.name: info for info in infos}
    try:
        return tuple(known[name] for name in ([names] if isinstance(names, str) else names))
    except KeyError as name:
        raise ArgumentError(f"the model has no {name} among {list(known)}") from None


def _is_tensor(info: _Info) -> bool:
    return isinstance(info, ValueInfo) or info.kind == "tensor"


def _first_size(info: _Info) -> int | str | None:
    return info.shape[0] if _is_tensor(info) and info.shape else None


def _require_batch_axis(output: _Info, batch_sizes: Sequence[int | str | None]) -> None:
    """Refuses a first axis that would match the number of rows only by chance."""
    first = _first_size(output)
    if first is None or first in batch_sizes or None in batch_sizes:
        return
    names = {size for size in batch_sizes if isinstance(size, str)}
    if isinstance(first, int) or names.intersection(output.shape or ()):
        raise _no_batch_axis(output, f"the shape {output.shape}")


def _no_batch_axis(output: _Info, found: str) -> InputError:
    return InputError(
        f'output "{output.name}" has {found}, so its first axis is not the rows; '
        "leave it out of outputs=, or pass by_row=True"
    )


def _is_ragged(column: Array) -> bool:
    return column.dtype == object and len({np.shape(row) for row in column}) > 1


def _dense(rows: Array) -> Array:
    """Makes one array of rows that have one shape."""
    is_nested = rows.dtype == object and isinstance(rows[0], np.ndarray | list)
    return np.stack(list(rows)) if is_nested else rows


def _typed(info: _Info, value: Array) -> Any:
    """A table's numbers are often wider than the model's, so they convert as Python's do."""
    if value.dtype == info.dtype or info.dtype is None:
        return value
    if info.dtype.kind == "f" and np.can_cast(value.dtype, info.dtype, "same_kind"):
        with np.errstate(over="ignore"):
            converted = value.astype(info.dtype)
        if np.array_equal(np.isinf(converted), np.isinf(value)):
            return converted
    return value.tolist()  # which the session checks number by number


def _objects(rows: Sequence[object]) -> Array:
    return np.fromiter(rows, object, len(rows))


def _join(parts: Sequence[Array]) -> Array:
    if len(parts) == 1:
        return parts[0]
    if len({part.shape[1:] for part in parts}) == 1:
        return np.concatenate(parts)
    return _objects([row for part in parts for row in part])
