"""The optimizer keeps results with any pass off, and says what it did."""

import numpy as np
import pytest

import tallow
from models import model
from passes import PASSES, assert_passes_keep_results, draw
from random_graphs import random_model


@pytest.mark.parametrize("seed", range(300))
def test_random_graph(seed):
    rng = np.random.default_rng(seed)
    subset = [name for name in PASSES if rng.random() < 0.5]
    assert_passes_keep_results(*random_model(seed), more_settings=[subset])


def test_a_fused_step_names_its_nodes_with_the_main_one_first(rng):
    graph = """(float[2, 8] x) => (float[2, 8] y) {
        a = MatMul(x, w)
        b = Add(bias, a)
        gate = Sigmoid(b)
        y = Mul(b, gate)
    }"""
    data = model(graph, weights=draw(rng, {"w": (8, 8), "bias": (8,)}))
    (step,) = tallow.Session(data).profile(draw(rng, {"x": (2, 8)}))
    assert step.ops == ("MatMul", "Add", "Sigmoid", "Mul")


def test_an_unknown_pass_is_an_error_that_lists_them_all():
    data = model("(float[1] x) => (float[1] y) { y = Relu(x) }")
    with pytest.raises(tallow.errors.Error, match=f'"fusion".*{", ".join(PASSES)}$'):
        tallow.Session(data, disable="layout,fusion")


def test_values_made_from_sizes_stay_right_from_run_to_run(rng):
    """They are computed once for each size, beside values that are not."""
    session = tallow.Session(
        model(
            """(float[N] x) => (float[M] y) <int64 zero = {0}, int64 one = {1}> {
                shape = Shape(x)
                n = Gather(shape, zero)
                range = Range(zero, n, one)
                steps = Cast<to = 1>(range)
                negated = Neg(x)
                running = CumSum(negated, zero)
                squares = CumSum(steps, zero)
                shifted = Add(running, squares)
                joined = Concat<axis = 0>(steps, shifted)
                y = CumSum(joined, zero)
            }"""
        )
    )
    for size in (5, 5, 5, 9, 9, 5, 5):
        x = rng.integers(9, size=size).astype(np.float32)
        steps = np.arange(size)
        want = np.concatenate([steps, np.cumsum(-x) + np.cumsum(steps)]).cumsum()
        np.testing.assert_array_equal(session.run({"x": x})["y"], want)


def test_a_huge_shift_there_and_back_still_rounds(rng):
    graph = """(float[N, 8] x) => (y) <float shift = {12582912}> {
        product = Gemm(x, w, bias) raised = Add(product, shift) y = Sub(raised, shift)
    }"""
    weights, feeds = draw(rng, {"w": (8, 4), "bias": (4,)}), draw(rng, {"x": (5, 8)})
    y = tallow.run(model(graph, weights=weights), feeds)["y"]
    np.testing.assert_array_equal(y, np.round(feeds["x"] @ weights["w"] + weights["bias"]))
