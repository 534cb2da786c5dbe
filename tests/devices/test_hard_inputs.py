"""Bad indices and hard data on CUDA. The checks are those of the CPU, in tests/python."""

import functools

import numpy as np
import pytest

import hard_data
import tallow
from bad_inputs import CASES, check_arithmetic, check_casts, check_extremes
from hard_layers import LAYERS
from models import identity, model

# One for each of CUDA's kernels, which are fewer than the CPU's.
SMALL_LAYERS = [
    *("gemv", "gemm", "direct_conv", "depthwise_conv", "batch_norm", "short_softmax"),
    *("log_softmax", "short_norm", "written_out_norm", "instance_norm", "max_pool"),
    *("attention_spans", "lstm", "gelu", "nibble_gemv"),
]


@pytest.fixture(autouse=True)
def loaded_kernels(driver):
    """Keeps the GPU open between sessions. Loading the kernels takes longer than these runs."""
    anchor = tallow.Session(identity(np.float32, [1]), "cuda")
    yield
    anchor.close()


def test_extreme_indices_and_sizes():
    for case in CASES.values():
        check_extremes(case, "cuda")


def test_integer_arithmetic_and_casts():
    for dtype in (np.int32, np.int64, np.uint64):
        check_arithmetic(dtype, "cuda")
        check_casts(dtype, "cuda")


def test_a_mean_of_integers_fits_where_their_sum_does_not():
    contents = model("(int32[4] x) => (y) { y = ReduceMean(x) }")
    assert tallow.run(contents, {"x": np.full(4, 2**30, np.int32)}, "cuda")["y"] == 2**30


def test_the_mean_of_nothing_is_zero():
    contents = model("(float[n, 3] x) => (y) { y = ReduceMean(x) }")
    assert tallow.run(contents, {"x": np.zeros((0, 3), np.float32)}, "cuda")["y"] == 0


def test_hard_data():
    for name in SMALL_LAYERS:
        hard_data.check_layer(
            LAYERS[name], {name: functools.partial(tallow.Session, device="cuda")}
        )


def test_a_norm_is_right_although_its_squares_overflow():
    for layer in LAYERS.values():
        if layer.kernel == "norm":
            hard_data.check_vast_norm(layer, functools.partial(tallow.Session, device="cuda"))


def test_masked_rows():
    hard_data.check_masked_rows(2, "cuda")
