"""Where the optimizer rounds the values of a half-precision model."""

import numpy as np
import pytest

import tallow
from models import model
from oracles import kernels
from passes import draw


def halves(rng, specifications):
    return {name: array.astype(np.float16) for name, array in draw(rng, specifications).items()}


def test_half_precision_is_rounded_once_after_a_chain(rng):
    graph = """(float16[1, 8, 6, 6] x) => (float16[1, 4, 3, 3] y) {
        a = Conv(x, first)
        b = Relu(a)
        c = Conv(x, second)
        d = Add(c, b)
        joined = Concat<axis = 1>(b, d)
        pooled = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(joined)
        y = Conv(pooled, last)
    }"""
    weights = halves(rng, {"first": (40, 8, 1, 1), "second": (40, 8, 1, 1), "last": (4, 80, 1, 1)})
    feeds = halves(rng, {"x": (1, 8, 6, 6)})
    session = tallow.Session(model(graph, weights=weights))
    single = model(
        graph.replace("float16", "float"),
        weights={name: array.astype(np.float32) for name, array in weights.items()},
    )
    expected = tallow.run(single, {"x": feeds["x"].astype(np.float32)})["y"].astype(np.float16)
    np.testing.assert_array_equal(session.run(feeds)["y"], expected, strict=True)
    assert kernels(session, feeds).count("map") == 2


def test_attention_is_recognised_in_half_precision(rng):
    graph = """(float16[5, 64] x) => (float16[5, 64] y) <float16 scale = {11264}> {
        q = MatMul(x, w)
        k = Transpose(x)
        products = MatMul(q, k)
        scores = Mul(products, scale)
        shares = Softmax(scores)
        y = MatMul(shares, x)
    }"""
    session = tallow.Session(model(graph, weights=halves(rng, {"w": (64, 64)})))
    assert "attention" in kernels(session, halves(rng, {"x": (5, 64)}))


@pytest.mark.parametrize("source", ["float", "double", "int32"])
def test_a_cast_to_half_precision_still_rounds_after_a_product(source):
    graph = f"""({source}[1, 1] x) => (float[1, 1] y) {{
        square = MatMul(x, x)
        rounded = Cast<to = 10>(square)
        doubled = Add(rounded, rounded)
        y = Cast<to = 1>(doubled)
    }}"""
    x = np.full((1, 1), 101, {"float": np.float32, "double": np.float64, "int32": np.int32}[source])
    assert tallow.run(model(graph), {"x": x})["y"] == 2 * float(np.float16(101 * 101))


def test_the_greatest_of_a_product_is_one_of_its_elements():
    graph = """(float16[1, 2] x) => (y) {
        logits = MatMul(x, w)  best, places = TopK(logits, k)
        margins = Sub(logits, best)  y = GreaterOrEqual(margins, zero)
    }"""
    weights = {"w": np.float16([[1, 0], [1, 0]]), "k": [1], "zero": np.float16(0)}
    outputs = tallow.run(model(graph, weights=weights), {"x": np.float16([[1, -(2**-13)]])})
    assert outputs["y"].tolist() == [[True, False]]
