"""Typical blocks of networks are recognised, and take few steps."""

from typing import NamedTuple

import numpy as np
import pytest

import tallow
from models import model
from oracles import ints, kernels
from passes import assert_passes_keep_results, draw


class Block(NamedTuple):
    graph: str
    inputs: dict  # name to the shape of a random array, or to an array
    weights: dict  # the same
    steps: int  # that remain, with the copies to and from channels-last


BLOCKS = {
    "residual": Block(
        """(float[N, 8, H, W] x) => (float[N, 8, H, W] y) {
            a = Conv<pads = [1, 1, 1, 1]>(x, w)
            b = BatchNormalization(a, scale, bias, mean, variance)
            c = PRelu(b, slope)
            d = Conv<pads = [1, 1, 1, 1]>(c, w, bias)
            shortcut = Conv(x, point)
            e = Add(d, shortcut)
            y = Relu(e)
        }""",
        {"x": (2, 8, 6, 5)},
        {"w": (8, 8, 3, 3), "point": (8, 8, 1, 1), "slope": (8, 1, 1)}
        | {"scale": (8,), "bias": (8,), "mean": (8,), "variance": np.full(8, 2, np.float32)},
        steps=5,
    ),
    "dense_block": Block(
        """(float[N, 8, H, W] x) => (float[N, 8, H, W] y) {
            a = Conv(x, w8)
            b = Conv(a, w8)
            ab = Concat<axis = 1>(a, b)
            c = Conv(ab, w16)
            abc = Concat<axis = 1>(a, b, c)
            y = Conv(abc, w24)
        }""",
        {"x": (2, 8, 6, 5)},
        {"w8": (8, 8, 1, 1), "w16": (8, 16, 1, 1), "w24": (8, 24, 1, 1)},
        steps=6,
    ),
    "position_bias_and_mask": Block(
        """(float[2, S, 4] q, float[2, 4, S] k, float[2, S, S] bias, float[S] mask)
            => (float[2, S, 4] y) {
            scores = MatMul(q, k)
            biased = Add(scores, bias)
            masked = Add(mask, biased)
            weights = Softmax(masked)
            y = MatMul(weights, q)
        }""",
        {"q": (2, 9, 4), "k": (2, 4, 9), "bias": (2, 9, 9), "mask": (9,)},
        {},
        steps=3,
    ),
    "squeeze_excite": Block(
        """(float[1, 8, H, W] x) => (float[1, 8, H, W] y) {
            a = Conv(x, w)
            b = HardSwish(a)
            pooled = GlobalAveragePool(b)
            c = Conv(pooled, w)
            d = Add(c, bias)
            gate = HardSigmoid(d)
            e = Mul(gate, b)
            y = Conv(e, w)
        }""",
        {"x": (1, 8, 4, 5)},
        {"w": (8, 8, 1, 1), "bias": (1, 8, 1, 1)},
        steps=7,
    ),
    "channel_shuffle": Block(
        """(float[N, 8, 4, 5] x) => (float[N, 8, 4, 5] y) {
            a = Conv(x, w)
            b = Reshape(a, split)
            c = Transpose<perm = [0, 2, 1, 3, 4]>(b)
            d = Reshape(c, merged)
            y = Conv(d, w)
        }""",
        {"x": (2, 8, 4, 5)},
        {"w": (8, 8, 1, 1), "split": ints(-1, 2, 4, 4, 5), "merged": ints(-1, 8, 4, 5)},
        steps=5,
    ),
    "depth_to_space": Block(
        """(float[1, 8, H, W] x) => (float[1, 8, ?, ?] y) {
            a = Conv(x, w)
            b = DepthToSpace<blocksize = 2, mode = "CRD">(a)
            y = Conv(b, narrow)
        }""",
        {"x": (1, 8, 4, 5)},
        {"w": (8, 8, 1, 1), "narrow": (8, 2, 1, 1)},
        steps=5,
    ),
    "detection_heads": Block(
        """(float[1, 8, H, W] x) => (float[?, 2] scores, float[?, 8] boxes) {
            a = Conv<pads = [1, 1, 1, 1]>(x, classes)
            b = Transpose<perm = [2, 3, 0, 1]>(a)
            c = Reshape(b, pairs)
            scores = Sigmoid(c)
            d = Conv<pads = [1, 1, 1, 1]>(x, w, bias)
            e = Mul(d, scale)
            f = Transpose<perm = [2, 3, 0, 1]>(e)
            boxes = Reshape(f, eights)
        }""",
        {"x": (1, 8, 4, 5)},
        {"classes": (2, 8, 3, 3), "w": (8, 8, 3, 3), "bias": (8,), "scale": ()}
        | {"pairs": ints(-1, 2), "eights": ints(-1, 8)},
        steps=4,
    ),
    "feed_forward": Block(
        """(float[N, T, 8] x) => (float[N, T, 8] y)
           <float half = {0.5}, float one = {1}, float two = {2}, float root = {1.4142135}> {
            mean = ReduceMean(x, last)
            deviation = Sub(x, mean)
            square = Pow(deviation, two)
            variance = ReduceMean(square, last)
            padded = Add(variance, half)
            spread = Sqrt(padded)
            a = Div(deviation, spread)
            b = Mul(a, scale)
            c = Add(b, bias)
            d = MatMul(c, w)
            e = Add(bias, d)
            f = Div(e, root)
            g = Erf(f)
            h = Add(g, one)
            i = Mul(e, h)
            j = Mul(i, half)
            k = MatMul(j, w)
            y = Add(x, k)
        }""",
        {"x": (2, 3, 8)},
        {"w": (8, 8), "scale": (8,), "bias": (8,), "last": ints(-1)},
        steps=3,
    ),
    "grouped_attention_with_a_masked_row": Block(
        """(float[1, 4, M, 8] q, float[1, 2, 3, 8] k, float[1, 2, 3, 8] v, bool[M, 3] keep)
           => (float[1, 4, M, 8] y) <float zero = {0}, float scale = {0.35}> {
            k1 = Unsqueeze(k, third)
            k2 = Expand(k1, repeated)
            k3 = Reshape(k2, heads)
            k4 = Transpose<perm = [0, 1, 3, 2]>(k3)
            v1 = Unsqueeze(v, third)
            v2 = Expand(v1, repeated)
            v3 = Reshape(v2, heads)
            a = MatMul(q, k4)
            b = Mul(a, scale)
            c = Where(keep, b, fill)
            p = Softmax(c)
            undefined = IsNaN(p)
            weights = Where(undefined, zero, p)
            y = MatMul(weights, v3)
        }""",
        {"q": (1, 4, 2, 8), "k": (1, 2, 3, 8), "v": (1, 2, 3, 8)}
        | {"keep": np.array([[True, False, True], [False, False, False]])},
        {"third": ints(2), "repeated": ints(1, 2, 2, 3, 8), "heads": ints(1, 4, 3, 8)}
        | {"fill": np.array(-np.inf, np.float32)},
        steps=2,
    ),
    "scores_that_a_mask_hides": Block(
        """(float[2, 2] q, float[2, 4] k, float[4, 3] v, bool[4] keep) => (float[2, 3] y) {
            a = MatMul(q, k)
            b = Where(keep, a, fill)
            p = Softmax(b)
            y = MatMul(p, v)
        }""",
        {"q": (2, 2), "k": np.array([[1, np.nan, 2, np.inf], [3, 0, 1, 0]], np.float32)}
        | {"v": (4, 3), "keep": np.array([True, False, True, False])},
        {"fill": np.array(-2, np.float32)},
        steps=3,
    ),
    "nan_through_a_clamp": Block(
        """(float[3, 2] x) => (float[3, 2] y) <float low = {-1}, float high = {-2}> {
            a = MatMul(x, w)
            y = Clip(a, low, high)
        }""",
        {"x": np.array([[np.nan, 1], [np.inf, 1], [0, 1]], np.float32)},
        {"w": (2, 2)},
        steps=1,
    ),
    "wrapping_and_rounding": Block(
        """(int8[4] x) => (float[4] y) <float third = {0.33333}> {
            square = Mul(x, x)
            a = Cast<to = 1>(square)
            b = Mul(a, third)
            rounded = Cast<to = 10>(b)
            c = Cast<to = 1>(rounded)
            y = Sub(c, b)
        }""",
        {"x": np.array([-128, 11, 100, 127], np.int8)},
        {},
        steps=1,
    ),
}


@pytest.mark.parametrize("name", BLOCKS)
def test_typical_block(name, rng):
    block = BLOCKS[name]
    data = model(block.graph, weights=draw(rng, block.weights))
    feeds = draw(rng, block.inputs)
    assert_passes_keep_results(data, feeds)
    steps = tallow.Session(data).profile(feeds)
    assert len(steps) <= block.steps, [(step.kernel, step.ops) for step in steps]


@pytest.mark.parametrize("transposed", [0, 1])
def test_merged_projections_hold_their_weights_once(transposed, rng):
    graph = f"""(float[N, 256] x, float[N] other) => (float[N, 416] y, float[N] z) {{
        q = Gemm<transB={transposed}>(x, wq, bias)
        k = Gemm<transB={transposed}>(x, wk)
        v = Gemm<transB={transposed}>(x, wv)
        y = Concat<axis = 1>(v, q, k)
        z = Neg(other)
    }}"""
    weights = draw(rng, {"wq": (256, 256), "wk": (256, 96), "wv": (256, 64), "bias": (256,)})
    stored = {name: array.T if transposed else array for name, array in weights.items()}
    session = tallow.Session(model(graph, weights=stored))
    # The second run gives N two sizes, so the model is compiled again.
    for others in (50, 3):
        feeds = draw(rng, {"x": (50, 256), "other": (others,)})
        q, k, v = (feeds["x"] @ weights[name] for name in ("wq", "wk", "wv"))
        expected = np.hstack([v, q + weights["bias"], k])
        np.testing.assert_allclose(session.run(feeds)["y"], expected, atol=2e-4)
        plan = session.explain(feeds)
        assert sum(step.flops > 0 for step in plan.steps) == 1
        assert plan.constant_bytes < 1.05 * sum(array.nbytes for array in weights.values())


@pytest.mark.parametrize(
    "encoding",
    [
        "hot = OneHot(x, depth, values)",
        "column = Unsqueeze(x, last) same = Equal(column, classes) hot = Cast<to = 1>(same)",
    ],
)
@pytest.mark.parametrize("corner", [1, np.inf])
def test_a_product_with_one_hot_rows_is_a_look_up(encoding, corner, rng):
    graph = f"""(int64[N] x) => (float[N, 3] y)
        <int64 depth = {{5}}, float[2] values = {{0, 1}}, int64[1] last = {{-1}}> {{
        {encoding}
        y = Gemm(hot, table, bias)
    }}"""
    weights = draw(rng, {"table": (5, 3), "bias": (3,), "classes": np.arange(5)})
    weights["table"][0, 0] = corner
    data = model(graph, weights=weights)
    feeds = {"x": np.array([4, 0, -1, 5, -9, 2, 2**40])}
    assert_passes_keep_results(data, feeds)
    multiplies = any(step.flops for step in tallow.Session(data).profile(feeds))
    assert multiplies == np.isinf(corner)


def test_rotary_positions_are_one_step(rng):
    graph = """(float[3, N, 12] all, float[N, 8] cos, float[N, 8] sin) => (float[3, N, 8] y) {
        x = Slice(all, zero, eight, last)
        low = Slice(x, zero, four, last)
        high = Slice(x, four, eight, last)
        negated = Neg(high)
        turned = Concat<axis = -1>(negated, low)
        straight = Mul(x, cos)
        across = Mul(turned, sin)
        y = Add(straight, across)
    }"""
    numbers = {"last": -1, "zero": 0, "four": 4, "eight": 8}
    data = model(graph, weights={name: [number] for name, number in numbers.items()})
    feeds = draw(rng, {"all": (3, 5, 12), "cos": (5, 8), "sin": (5, 8)})
    assert_passes_keep_results(data, feeds)
    shapes = [step.shape for step in tallow.Session(data).profile(feeds)]
    assert sum(shape.startswith("f32[3,") for shape in shapes) == 1


def test_attention_over_shifted_windows_is_recognised(rng):
    graph = """(float[8, 3, 9, 4] q, float[8, 3, 4, 9] k, float[8, 3, 9, 4] v)
        => (float[8, 3, 9, 4] y) {
        scores = MatMul(q, k)
        biased = Add(scores, bias)
        parted = Reshape(biased, windows)
        masked = Add(parted, mask)
        merged = Reshape(masked, batch)
        shares = Softmax(merged)
        y = MatMul(shares, v)
    }"""
    shapes = {"windows": np.array([2, 4, 3, 9, 9]), "batch": np.array([8, 3, 9, 9])}
    data = model(graph, weights=draw(rng, {"bias": (3, 9, 9), "mask": (4, 1, 9, 9)} | shapes))
    feeds = draw(rng, {"q": (8, 3, 9, 4), "k": (8, 3, 4, 9), "v": (8, 3, 9, 4)})
    assert_passes_keep_results(data, feeds)
    assert "attention" in kernels(tallow.Session(data), feeds)
