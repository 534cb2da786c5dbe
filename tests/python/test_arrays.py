"""How Python's values become inputs, and outputs become arrays."""

import array
import sys
import tracemalloc

import numpy as np
import pytest
from ml_dtypes import bfloat16

import tallow
from models import DTYPES, identity, model

LARGE = 1 << 20


def echo(value, dtype):
    return tallow.run(identity(dtype, None), {"x": value})["y"]


def misaligned(values):
    return np.frombuffer(b"\0" + values.tobytes(), values.dtype, offset=1).reshape(values.shape)


@pytest.mark.parametrize("dtype", [*DTYPES, np.longlong])
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_every_type_comes_back(dtype, shape, rng):
    x = rng.integers(0, 100, shape).astype(dtype)
    np.testing.assert_array_equal(echo(x, x.dtype.name), x, strict=True)


@pytest.mark.parametrize(
    "rearrange",
    [
        np.asfortranarray,
        misaligned,
        lambda x: x[::-1, ::2],
        lambda x: np.broadcast_to(x[0], x.shape),
        lambda x: x.astype(x.dtype.newbyteorder()),
        lambda x: x[1, 2],
        lambda x: array.array("f", x[0]),
    ],
    ids=["fortran", "misaligned", "strided", "broadcast", "swapped", "scalar", "array"],
)
def test_any_arrangement_in_memory_gives_the_same_values(rearrange, rng):
    x = rearrange(rng.random((4, 6), np.float32))
    np.testing.assert_array_equal(echo(x, np.float32), np.asarray(x, np.float32), strict=True)


@pytest.mark.parametrize("dtype", [np.float32, bfloat16])
def test_only_scattered_inputs_are_copied(dtype):
    session = tallow.Session(identity(dtype, ["n"]))
    x = np.ones(2 * LARGE, dtype)
    x.flags.writeable = False

    def peak_allocation(value):
        tracemalloc.start()
        session.run({"x": value})
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak

    assert peak_allocation(x) < LARGE < peak_allocation(x[::2])


def test_an_output_is_writable_and_shares_nothing():
    x = np.ones(4, np.float32)
    y = echo(x, np.float32)
    y[:] = 7
    assert not y.flags.owndata
    np.testing.assert_array_equal(x, 1)


def test_runs_keep_no_references():
    session = tallow.Session(model("(float[N] a, float[N] b) => (float[N] y) { y = Add(a, b) }"))
    a = np.ones(4, np.float32)
    before = sys.getrefcount(a)
    session.run({"a": a, "b": a})
    for wrong in (a[:3].copy(), "text"):
        with pytest.raises(tallow.InputError):
            session.run({"a": a, "b": wrong})
    assert sys.getrefcount(a) == before


@pytest.mark.parametrize(
    ("value", "found"),
    [
        (np.zeros(2), "float64"),
        (np.float64(1), "float64"),
        (np.zeros((2, 2), np.int32).T, "int32"),
        (np.zeros(2, bfloat16), "bfloat16"),
        (np.zeros(2, np.complex64), "complex64"),
        (object(), "object"),
    ],
)
def test_an_array_is_never_cast(value, found):
    with pytest.raises(tallow.InputError, match=f'"x" has the type {found}; expected float32'):
        echo(value, np.float32)


def test_none_is_refused_for_an_input_that_is_not_optional():
    with pytest.raises(tallow.InputError, match="NoneType; expected float32"):
        echo(None, np.float32)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (16000, np.int64),
        (True, np.bool_),
        ([True, False], np.int32),
        ([[1, 2], [3, 255]], np.uint8),
        ([1, 2**64 - 1], np.uint64),
        (range(3), np.int16),
        ([], np.int64),
        ([], np.bool_),
        ((1, 0.1, float("inf")), np.float32),
        ([3, 1.5], bfloat16),
        (2**70, np.float64),
        ([-3.4028235e38, 0.0], np.float32),
    ],
)
def test_python_numbers_take_the_declared_type(value, dtype):
    np.testing.assert_array_equal(echo(value, dtype), np.array(value, dtype), strict=True)


@pytest.mark.parametrize(
    ("value", "dtype", "message"),
    [
        ([1.5], np.int64, "float64 values; expected int64"),
        ([0, 1], np.bool_, "int64 values; expected bool"),
        (["1"], np.float32, "expected float32"),
        ([1, 256], np.uint8, "256, which uint8 cannot hold"),
        (-1, np.uint64, "-1, which uint64 cannot hold"),
        (2**70, np.int64, "which int64 cannot hold"),
        ([3.4028236e38], np.float32, "which float32 cannot hold"),
        ([1e5], np.float16, "100000.0, which float16 cannot hold"),
        (10**400, np.float64, "which float64 cannot hold"),
        ([[1], [2, 3]], np.int64, "not an array"),
    ],
)
def test_python_numbers_never_change_meaning(value, dtype, message):
    with pytest.raises(tallow.InputError, match=message):
        echo(value, dtype)
