"""Indices and sizes from data give an error or the standard's result. tests/devices has CUDA's."""

import numpy as np
import pytest

import tallow
from bad_inputs import CASES, check_arithmetic, check_casts, check_extremes
from models import INTEGERS, model


@pytest.mark.parametrize("as_weights", [False, True], ids=["fed", "constant"])
@pytest.mark.parametrize("name", CASES)
def test_extreme_indices_and_sizes(name, as_weights):
    check_extremes(CASES[name], "cpu", as_weights=as_weights)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_arithmetic_wraps_and_never_traps(dtype):
    check_arithmetic(dtype, "cpu")


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint64])
def test_floats_out_of_range_cast_to_integers(dtype):
    check_casts(dtype, "cpu")


def test_a_range_up_to_nan_is_an_error():
    graph = "(float start, float limit, float delta) => (y) { y = Range(start, limit, delta) }"
    with pytest.raises(tallow.InputError, match=r"Range.*NaN"):
        tallow.run(model(graph), {"start": 0.0, "limit": np.nan, "delta": 1.0})


def test_threads_report_the_first_bad_index():
    graph = "(float[8, 64] table, int64[N] index) => (y) { y = Gather(table, index) }"
    session = tallow.Session(model(graph), "cpu", 3)
    table, index = np.ones((8, 64), np.float32), np.zeros(20_000, np.int64)
    index[[9_000, -1]] = 8, -9
    for _ in range(5):
        with pytest.raises(tallow.InputError, match="index 8 "):
            session.run({"table": table, "index": index})
