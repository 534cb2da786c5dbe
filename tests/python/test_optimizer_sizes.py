"""Passes beside sizes that are empty, vast or known only part-way through a run."""

import numpy as np
import pytest

import tallow
from models import model
from oracles import ints


def test_a_product_does_not_move_above_the_choice_of_its_weights():
    graph = """(float[1, 1, 1, 1] x, float[4] marks) => (first, second) {
        first = Conv(x, w)
        found = NonZero(marks)  count = Size(found)  chosen = Gather(bank, count)
        second = Conv(x, chosen)
    }"""
    bank = np.arange(10, dtype=np.float32).reshape(5, 2, 1, 1, 1)
    session = tallow.Session(model(graph, weights={"w": bank[1], "bank": bank}))
    for count in (3, 1):
        feeds = {"x": np.ones((1, 1, 1, 1), np.float32), "marks": np.float32(np.arange(4) < count)}
        assert session.run(feeds)["second"].ravel().tolist() == bank[count].ravel().tolist()


def test_attention_that_is_too_large_to_fuse_stays_apart():
    graph = """(float[1, 1, 1048576] q, float16[1, 1048576, 1] k, float16[1073741824, 1, 1] v)
        => (y) {
        keys = Cast<to = 1>(k)  values = Cast<to = 1>(v)
        scores = MatMul(q, keys)  shares = Softmax(scores)  y = MatMul(shares, values)
    }"""
    assert tallow.Session(model(graph)).outputs[0].shape == (2**30, 1, 1)


def test_a_reshape_of_repeats_may_be_empty():
    graph = """(float[n, 1] x, float[m] like) => (y) {
        shape = Shape(like)  wide = Expand(x, shape)
        flat = Reshape<allowzero = 1>(wide, shape)  y = Neg(flat)
    }"""
    session = tallow.Session(model(graph))
    for n, m in (1, 2), (0, 0):
        feeds = {"x": np.ones((n, 1), np.float32), "like": np.ones(m, np.float32)}
        assert session.run(feeds)["y"].tolist() == [-1] * m


def test_an_axis_that_breaks_an_earlier_check_is_reported_there():
    graph = "(float[2, 3] x, int64[1] a) => (z, y) { z = ConstantOfShape(a)  y = ReduceSum(x, a) }"
    with pytest.raises(tallow.InputError, match=r"ConstantOfShape.*negative"):
        tallow.run(model(graph), {"x": np.ones((2, 3), np.float32), "a": [-1]})


def test_folding_into_wide_epilogues_costs_little():
    additions = " ".join(f"t{i + 1} = Add(t{i}, one)" for i in range(500))
    graph = f"(float[1, 1] x, float[1, 1048576] w) => (t500) {{ t0 = MatMul(x, w) {additions} }}"
    contents = model(graph, weights={"one": np.float32(1)})
    assert tallow.Session(contents, memory_budget="1GB").outputs[0].shape == (1, 2**20)


def test_statistics_that_repeat_one_number_are_not_all_read():
    graph = "(float[1, C] x) => (y) { c = Expand(one, n)  y = BatchNormalization(x, c, c, c, c) }"
    contents = model(graph, weights={"one": np.float32(1), "n": [2**40]})
    assert tallow.Session(contents).outputs[0].shape == (1, 2**40)


@pytest.mark.parametrize(
    ("nodes", "size", "wanted"),
    [("y = Div(n, n)", 0, 0), ("p = Mul(n, vast)  y = Mod(p, thousand)", 20000, 384)],
)
def test_arithmetic_on_sizes_gives_what_kernels_would(nodes, size, wanted):
    graph = f"(float[N] x) => (y) {{ n = Size(x)  {nodes} }}"
    contents = model(graph, weights={"vast": 2**50 + 1, "thousand": 1000})
    assert tallow.run(contents, {"x": np.ones(size, np.float32)})["y"] == wanted


def test_long_steps_that_are_not_taken_do_not_multiply():
    slices = " ".join(f"x{i + 1} = Slice(x{i}, zero, end, zero, step)" for i in range(5))
    weights = {"zero": ints(0), "end": ints(2**62), "step": ints(2**16)}
    contents = model(f"(float[n] x0) => (x5) {{ {slices} }}", weights=weights)
    assert tallow.run(contents, {"x0": [7.0, 8.0]})["x5"].tolist() == [7]
