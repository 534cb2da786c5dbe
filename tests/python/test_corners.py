"""Corners that the property tests and trained models have shown, kept whatever those tests draw."""

import numpy as np
import pytest

import tallow
from models import model
from oracles import assert_same, check, floats, ints


def test_hardmax_of_an_empty_axis(rng):
    check("Hardmax", floats(rng, 3, 0))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int32])
def test_the_mean_of_nothing_is_zero(dtype):
    """PyTorch's export of an EmbeddingBag counts on it, for an empty bag."""
    check("ReduceMean", np.zeros((0, 20), dtype), ints(0), oracle=[np.zeros((1, 20), dtype)])


def test_an_old_clip_has_the_greatest_float_as_its_default_bound():
    check("Clip", np.float32([np.inf, -np.inf, np.nan, 1]), opset=10)


def test_an_empty_zero_point_gives_its_type(rng):
    check("QuantizeLinear", floats(rng, 3, 0), floats(rng, 0), np.zeros(0, np.int8))
    graph = "(float[n] x, float[m] scale) => (y) { y = QuantizeLinear<axis = 0>(x, scale, zero) }"
    contents = model(graph, weights={"zero": np.zeros(0, np.int8)})
    assert tallow.run(contents, {"x": [], "scale": []})["y"].dtype == np.int8


def test_stft_of_a_signal_without_its_last_axis(rng):
    check("STFT", floats(rng, 2, 20), np.int64(3), floats(rng, 8))


def test_resize_with_scales_that_turn_out_to_be_empty():
    graph = """(float[2] x, float[N] scales) => (float[4] y) { y = Resize(x, "", scales, sizes) }"""
    feeds = {"x": [1, 2], "scales": np.zeros(0, np.float32)}
    y = tallow.run(model(graph, weights={"sizes": ints(4)}), feeds)["y"]
    assert_same(y, np.float32([1, 1, 2, 2]))


def test_a_model_opens_although_one_name_cannot_be_one_size(rng):
    graph = """(float[n, n] x) => (float[4, 5] y) {
        a = MatMul(left, x)
        y = MatMul(a, right)
    }"""
    left, x, right = floats(rng, 4, 2), floats(rng, 2, 3), floats(rng, 3, 5)
    y = tallow.run(model(graph, weights={"left": left, "right": right}), {"x": x})["y"]
    assert_same(y, left @ x @ right)


def test_a_failure_between_steps_that_depend_only_on_sizes_does_no_harm():
    graph = """(float[n] x, int64[m] i) => (float[n] y) {
        early = CumSum(x, zero)
        later = CumSum(early, zero)
        size = Shape(x)
        ones = ConstantOfShape<value = float[1] {1}>(size)
        counts = CumSum(ones, zero)
        picked = Gather(later, i)
        sums = CumSum(counts, zero)
        y = Add(sums, picked)
    }"""
    session = tallow.Session(model(graph, weights={"zero": 0}))
    x = np.full(100, 7, np.float32)
    with pytest.raises(tallow.InputError):
        session.run({"x": x, "i": ints(100)})
    assert_same(session.run({"x": x, "i": ints(0)})["y"], np.ones_like(x).cumsum().cumsum() + 7)


@pytest.mark.parametrize(
    "nodes",
    [
        "sums = Conv(x, ones)  y = Div(sums, count)",
        "y = AveragePool<kernel_shape = [11, 11]>(x)",
        "y = GlobalAveragePool(x)",
        "y = ReduceMean(x)",
        "y = ReduceMean(x, last)",
    ],
)
@pytest.mark.parametrize("channels", [1, 32])
def test_the_mean_of_a_mask_of_ones_is_exactly_one(nodes, channels):
    ones = np.ones((1, channels, 11, 11), np.float32)
    weights = {"ones": ones, "count": np.float32(ones.size), "last": ints(2, 3)}
    contents = model(f"(x) => (y) {{ {nodes} }}", weights=weights)
    assert (tallow.run(contents, {"x": ones})["y"] == 1).all()


def test_scales_that_are_folded_together_do_not_underflow():
    graph = "(x) => (y) { a = MatMul(x, one)  b = Mul(a, tiny)  y = Mul(b, tiny) }"
    weights = {"one": np.float32([[1]]), "tiny": np.float32(1e-25)}
    y = tallow.run(model(graph, weights=weights), {"x": np.float32([[1e30]])})["y"]
    np.testing.assert_allclose(y, [[1e-20]], rtol=1e-6)
