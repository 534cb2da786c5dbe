"""The `fast` precision, as a user of a session sees it."""

import numpy as np
import pytest

import tallow
from models import model
from oracles import floats, kernels

PRODUCT = "(float[N, K] x) => (float[N, M] y) { y = MatMul(x, w) }"
# TF32 errs by 3e-4 on noise, and bfloat16 by 2.4e-3.
TF32_ERROR = 3e-4


def error(got, want):
    return np.linalg.norm(got.astype(float) - want) / np.linalg.norm(want.astype(float))


@pytest.fixture(params=["auto", "avx2"])
def open_fast(request, rng):
    """Opens a model at the fast precision, on each instruction set that has 16-bit kernels."""

    def open_model(proto, threads=2):
        return tallow.Session(proto, "cpu", threads, "fast", isa=request.param)

    try:
        probe = open_model(model(PRODUCT, weights={"w": floats(rng, 64, 64)}))
    except tallow.DeviceError:
        pytest.skip("this processor lacks the instruction set")
    if kernels(probe, {"x": floats(rng, 1, 64)}) != ["16-bit gemm"]:
        pytest.skip("this instruction set stays in float32")
    return open_model


@pytest.mark.parametrize("depth", [64, 768, 5000])
def test_a_product_is_as_accurate_as_tf32(open_fast, rng, depth):
    x, w = floats(rng, 40, depth), floats(rng, depth, 96)
    y = open_fast(model(PRODUCT, weights={"w": w})).run({"x": x})["y"]
    assert TF32_ERROR / 10 < error(y, x.astype(float) @ w) < TF32_ERROR


def test_the_default_stays_float32(rng):
    x, w = floats(rng, 40, 256), floats(rng, 256, 96)
    y = tallow.run(model(PRODUCT, weights={"w": w}), {"x": x}, "cpu")["y"]
    assert error(y, x.astype(float) @ w) < 2e-6


def test_weights_are_held_once_in_16_bits(open_fast, rng):
    w = floats(rng, 512, 512)
    plan = open_fast(model(PRODUCT, weights={"w": w})).explain({"x": floats(rng, 1, 512)})
    assert plan.constant_bytes < 0.52 * w.nbytes


def test_refused_weights_are_held_once_and_exactly(open_fast, rng):
    w = np.diag(floats(rng, 512))
    x = floats(rng, 3, 512) * np.logspace(-8, 8, 512, dtype=np.float32)
    session = open_fast(model(PRODUCT, weights={"w": w}))
    np.testing.assert_allclose(session.run({"x": x})["y"], x @ w, rtol=1e-6)
    assert session.explain({"x": x}).constant_bytes < 1.02 * w.nbytes


def test_a_later_variant_can_read_rounded_weights(open_fast, rng):
    graph = """(float[N, 96] x) => (float[A, B] y) {
        rows = Shape<end = 1>(x)
        single = Equal(rows, one)
        y = If(single) <
            then_branch = first() => (float[1, 80] p) { p = MatMul(x, w) },
            else_branch = other() => (float[N, 96, 80] q) { u = Unsqueeze(x, two) q = Mul(u, w) }>
    }"""
    w = floats(rng, 96, 80)
    session = open_fast(model(graph, weights={"w": w, "one": [1], "two": [2]}))
    x = floats(rng, 2, 96)
    assert error(session.run({"x": x[:1]})["y"], x[:1] @ w) < TF32_ERROR
    assert error(session.run({"x": x})["y"], x[..., None] * w) < TF32_ERROR


def test_a_row_depends_on_neither_its_batch_nor_the_threads(open_fast, rng):
    x, w = floats(rng, 300, 1000), floats(rng, 1000, 700)
    x[1] *= 1e9
    x[2, 3] = np.nan
    proto = model(PRODUCT, weights={"w": w})
    alone = open_fast(proto, threads=1).run({"x": x[:1]})["y"]
    np.testing.assert_array_equal(open_fast(proto, threads=3).run({"x": x})["y"][:1], alone)


@pytest.mark.parametrize(("channels", "side", "stride"), [(3, 7, 2), (64, 3, 1)])
def test_raw_pixels_keep_their_edges(open_fast, rng, channels, side, stride):
    graph = f"""(float[1, {channels}, 40, 40] x) => (float[1, 64, H, W] y) {{
        y = Conv<strides = [{stride}, {stride}]>(x, w)
    }}"""
    w = floats(rng, 64, channels, side, side)
    proto = model(graph, weights={"w": w - w.mean(axis=(1, 2, 3), keepdims=True)})
    feeds = {"x": rng.integers(128, 256, (1, channels, 40, 40)).astype(np.float32)}
    session = open_fast(proto)
    assert any(kernel.startswith("16-bit") for kernel in kernels(session, feeds))
    assert error(session.run(feeds)["y"], tallow.run(proto, feeds, "cpu")["y"]) < 2e-3


def test_a_pool_follows_a_rounded_convolution(open_fast, rng):
    graph = """(float[1, 64, 34, 38] x) => (float[1, 64, 16, 18] y) {
        c = Conv(x, w)
        y = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(c)
    }"""
    proto = model(graph, weights={"w": floats(rng, 64, 64, 3, 3)})
    session = open_fast(proto)
    x = floats(rng, 1, 64, 34, 38)
    for planted in (0, np.inf):
        x[0, 5, 6, 7] = planted
        want = tallow.run(proto, {"x": x}, "cpu", isa="reference")["y"]
        np.testing.assert_allclose(session.run({"x": x})["y"], want, atol=0.1)


def test_an_inverted_residual_block(open_fast, rng):
    graph = """(float[1, 32, 45, 43] x) => (float[1, 32, 45, 43] y) {
        wide = Conv(x, expand)
        mixed = Conv<group = 144, pads = [1, 1, 1, 1]>(wide, depthwise)
        y = Conv(mixed, project)
    }"""
    shapes = {"expand": (144, 32, 1, 1), "depthwise": (144, 1, 3, 3), "project": (32, 144, 1, 1)}
    proto = model(graph, weights={name: floats(rng, *shape) for name, shape in shapes.items()})
    feeds = {"x": floats(rng, 1, 32, 45, 43)}
    session = open_fast(proto)
    assert "conv + depthwise + pointwise" in kernels(session, feeds)
    assert 1e-5 < error(session.run(feeds)["y"], tallow.run(proto, feeds, "cpu")["y"]) < TF32_ERROR


@pytest.mark.parametrize("isa", ["auto", "portable"])
@pytest.mark.parametrize("activation", ["y = Gelu(p)", "s = Sigmoid(p) y = Mul(p, s)"])
def test_activations_keep_their_bounds(activation, isa):
    graph = f"(float[N, 1] x) => (float[N, 2] y) {{ p = MatMul(x, w) {activation} }}"
    proto = model(graph, weights={"w": np.float32([[1, -1]])})
    special = [0, 88, 89, 200, 1e10, 3e38, np.inf, np.nan]
    feeds = {"x": np.float32([*np.geomspace(1e-6, 100, 5000), *special])[:, None]}
    want = tallow.run(proto, feeds, "cpu", isa=isa)["y"]
    got = tallow.run(proto, feeds, "cpu", precision="fast", isa=isa)["y"]
    np.testing.assert_allclose(got, want, rtol=2e-4, atol=3e-6)
    assert not np.array_equal(got, want, equal_nan=True)
