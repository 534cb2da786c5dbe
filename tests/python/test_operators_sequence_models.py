"""Attention and the other layers of language models, their losses, and Scan."""

import numpy as np
import pytest

import tallow
from models import model, parse
from oracles import assert_same, check, floats, ints, onnx_runtime, reference


@pytest.mark.parametrize("outputs", [3, 4])
@pytest.mark.parametrize("key_heads", [1, 2, 4])
@pytest.mark.parametrize("mask_shape", [(6,), (3, 7), (4, 1, 7), (2, 1, 3, 5)])
def test_attention_with_a_cache(rng, outputs, key_heads, mask_shape):
    q, k, v = floats(rng, 2, 3, 4 * 5), floats(rng, 2, 2, key_heads * 5), floats(rng, 2, 2, 8)
    past = floats(rng, 2, key_heads, 5, 5), floats(rng, 2, key_heads, 5, 8 // key_heads)
    mask = rng.random(mask_shape) < 0.6
    settings = {"q_num_heads": 4, "kv_num_heads": key_heads, "is_causal": 1, "left_window_size": 3}
    check(
        "Attention", q, k, v, mask, *past, outputs=outputs, opset=25, oracle=reference, **settings
    )


@pytest.mark.parametrize("settings", [{}, {"is_causal": 1}, {"softcap": 0.5}, {"scale": 0.0}])
def test_attention_with_padded_keys(rng, settings):
    q, k, v = floats(rng, 3, 4, 3, 2), floats(rng, 3, 2, 5, 2), floats(rng, 3, 2, 5, 6)
    rest = floats(rng, 3, 5), None, None, ints(0, 2, 5)
    check("Attention", q, k, v, *rest, opset=24, oracle=reference, **settings)


def test_a_mask_of_one_key_broadcasts_in_the_first_opset(rng):
    q, v = floats(rng, 1, 1, 2, 4), np.ones((1, 1, 2, 1), np.float32).cumsum(axis=2)
    wanted = np.array([1.5, 0], np.float32).reshape(v.shape)
    check("Attention", 0 * q, q, v, np.array([[True], [False]]), opset=23, oracle=[wanted])


def test_a_mask_does_not_hide_a_nan_query(rng):
    q = floats(rng, 1, 1, 2, 4)
    q[0, 0, 1, 0] = np.nan
    check("Attention", q, q[:, :, :1], q[:, :, :1], opset=23, oracle=reference, is_causal=1)


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("turned", [0, 4])
def test_rotary_embedding(rng, interleaved, turned):
    tables = floats(rng, 2, 9, (turned or 6) // 2)
    settings = {"interleaved": interleaved, "rotary_embedding_dim": turned, "num_heads": 2}
    inputs = floats(rng, 2, 3, 12), *tables, rng.integers(9, size=(2, 3))
    check("RotaryEmbedding", *inputs, opset=23, oracle=reference, **settings)


@pytest.mark.parametrize(("mode", "starts"), [("linear", (0, 3)), ("circular", (4, 13))])
def test_tensor_scatter(rng, mode, starts):
    inputs = floats(rng, 2, 3, 5, 2), floats(rng, 2, 3, 2, 2), ints(*starts)
    check("TensorScatter", *inputs, opset=24, oracle=reference, mode=mode)


@pytest.mark.parametrize("length", [0, 3])
@pytest.mark.parametrize(("query_heads", "value_heads"), [(2, 0), (6, 0), (2, 4)])
def test_linear_attention(rng, length, query_heads, value_heads):
    heads = value_heads or 2
    q, k, v = (floats(rng, 2, length, width) for width in (query_heads * 3, 2 * 3, heads * 5))
    gates = -abs(floats(rng, 2, length, heads * 3)), floats(rng, 2, length, heads) / 4
    settings = {"q_num_heads": query_heads, "kv_num_heads": 2, "v_num_heads": value_heads}
    inputs = q, k, v, floats(rng, 2, heads, 3, 5), *gates
    check("LinearAttention", *inputs, outputs=3, opset=29, oracle=reference, **settings)


@pytest.mark.parametrize(("length", "kernel"), [(0, 3), (1, 3), (7, 3), (2, 1)])
def test_causal_conv(rng, length, kernel):
    inputs = floats(rng, 2, 3, length), floats(rng, 3, 1, kernel), floats(rng, 3)
    history = floats(rng, 2, 3, 2 * (kernel - 1))
    settings = {"dilation": 2, "activation": "silu"}
    check(
        "CausalConvWithState", *inputs, history, outputs=2, opset=29, oracle=reference, **settings
    )


@pytest.mark.parametrize(("tokens", "choices"), [(0, 2), (3, 0), (1, 1), (7, 3)])
def test_grouped_matmul(rng, tokens, choices):
    chosen = rng.integers(5, size=(tokens, choices))
    inputs = floats(rng, tokens, 4), floats(rng, 5, 3, 4), chosen, floats(rng, 5, 3)
    check("GroupedMatMul", *inputs, opset=29, oracle=reference, transB=1)


@pytest.mark.parametrize("op", ["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"])
@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
def test_losses(rng, op, reduction):
    labels = np.array([[0, -100, 3], [2, 2, -100]])
    inputs = floats(rng, 2, 4, 3), labels, abs(floats(rng, 4))
    check(op, *inputs, oracle=reference, reduction=reduction, ignore_index=-100)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("axis", [0, 1])
def test_log_softmax_keeps_a_logarithm_near_zero(dtype, axis):
    x = np.full((70, 70), -40, dtype) * (1 - np.eye(70, dtype=dtype))
    kind = "float" if dtype == np.float32 else "double"
    data = model(f"({kind}[N, N] x) => (y) {{ y = LogSoftmax <axis = {axis}> (x) }}")
    y = tallow.run(data, {"x": x})["y"]
    np.testing.assert_allclose(y.diagonal(), -69 * np.exp(-40), rtol=1e-5)


def test_log_cum_sum_exp_is_stable():
    x = np.array([[-np.inf, -np.inf, -900, -900, 900], [0, np.inf, np.inf, np.nan, 1]], np.float32)
    with np.errstate(invalid="ignore"):
        wanted = np.logaddexp.accumulate(x, axis=1)
    check("LogCumSumExp", x, opset=29, oracle=[wanted], axis=-1)


def test_an_lstm_clips_the_argument_of_every_activation():
    """As the standard says. ONNX Runtime leaves out the cell state's."""
    clip, steps = 0.75, 6
    gate, cell, wanted = 1 / (1 + np.exp(-clip)), 0, []
    for _ in range(steps):
        cell = gate * cell + gate * np.tanh(clip)
        wanted.append(gate * np.tanh(min(cell, clip)))
    x, weights = np.ones((steps, 1, 1), np.float32), np.ones((1, 4, 1), np.float32)
    y = np.array(wanted, np.float32).reshape(steps, 1, 1, 1)
    check("LSTM", x, weights, weights, oracle=[y], hidden_size=1, clip=clip)


def test_multinomial_follows_its_distribution():
    chances = np.array([[0.1, 0, 0.6, 0.3, 0], [0, 0, 0, 0, 1]], np.float32)
    data = model("(float[N, C] x) => (y) { y = Multinomial <sample_size = 20000> (x) }")
    with np.errstate(divide="ignore"):
        samples = tallow.run(data, {"x": np.log(chances) + 200})["y"]
    assert samples.dtype == np.int32
    shares = np.array([np.bincount(row, minlength=5) / row.size for row in samples])
    np.testing.assert_allclose(shares, chances, rtol=0.15)


SCAN_BODY = """body = step (float[2] s, float[2] a, float[2] b) => (float[2] t, float[2] z) {
    p = Mul(s, a)
    t = Add(p, b)
    z = Mul(t, outer)
}"""


def assert_as_onnx_runtime(proto, feeds):
    results = tallow.run(proto.SerializeToString(), feeds)
    for got, want in zip(results.values(), onnx_runtime(proto, feeds), strict=True):
        assert_same(got, want)


def test_scan_with_axes_and_directions(rng):
    proto = parse(f"""(float[2] s0, float[T, 2] xs, float[2, T] ys, float[2] outer) => (last, zs) {{
        last, zs = Scan <num_scan_inputs = 2, scan_input_axes = [0, -1],
            scan_input_directions = [1, 0], scan_output_axes = [1], scan_output_directions = [1],
            {SCAN_BODY}> (s0, xs, ys)
    }}""")
    feeds = {"s0": floats(rng, 2), "outer": floats(rng, 2)}
    assert_as_onnx_runtime(proto, {**feeds, "xs": floats(rng, 5, 2), "ys": floats(rng, 2, 5)})
    assert tallow.infer_shapes(proto.SerializeToString()).shapes["zs"] == (2, "T")
    empty = {"xs": floats(rng, 0, 2), "ys": floats(rng, 2, 0)}
    results = tallow.run(proto.SerializeToString(), {**feeds, **empty})
    assert_same(results["last"], feeds["s0"])
    assert results["zs"].shape == (2, 0)


def test_scan_with_a_batch_and_lengths(rng):
    graph = f"""(int64[B] n, float[B, 2] s0, float[B, T, 2] xs, float[2] outer) => (last, zs) {{
        last, zs = Scan <num_scan_inputs = 2, directions = [1, 0], {SCAN_BODY}> (n, s0, xs, xs)
    }}"""
    feeds = {"s0": floats(rng, 3, 2), "xs": floats(rng, 3, 4, 2), "outer": floats(rng, 2)}
    assert_as_onnx_runtime(parse(graph, opset=8), {**feeds, "n": ints(4, 1, 2)})
    with pytest.raises(tallow.Error, match="Scan"):
        tallow.run(model(graph, opset=8), {**feeds, "n": ints(4, 5, 2)})


@pytest.mark.parametrize(
    ("inputs", "node", "message"),
    [
        ("float[1, 2, 8] a", "Attention(a, a, a)", '"q_num_heads" is required'),
        ("float[1, 2, 8] a", "Attention <q_num_heads = 3> (a, a, a)", "head count: 8 and 3"),
        ("float[1, 3, 2, 4] a, float[1, 2, 2, 4] b", "Attention(a, b, b)", "key's: 3 and 2"),
        ("float[1, 1, 2, 4] a, bool[2, 3] b", "Attention(a, a, a, b)", "mask is longer"),
        ("float[1, 1, 2, 4] a, float[1, 2, 3] b", "RotaryEmbedding(a, b, b)", "4 and 6"),
        ("float[1, 2, 4] a, float[1, 3, 4] b", "TensorScatter(a, b)", "longer than the cache"),
        ("float[2, 3] a, int64[3] b", "SoftmaxCrossEntropyLoss(a, b)", "labels on axis 0"),
        ("float[2, 3] a, float[1, 4, 2] b, int64[2, 1] c", "GroupedMatMul(a, b, c)", "3 and 4"),
        (
            "float[1, 2, 4] a",
            "LinearAttention <q_num_heads = 2, kv_num_heads = 2> (a, a, a)",
            "takes a decay",
        ),
        (
            "float[2] a, float[3, 2] b, float[4, 2] c, float[2] outer",
            f"Scan <num_scan_inputs = 2, {SCAN_BODY}> (a, b, c)",
            "sequence lengths differ: 3 and 4",
        ),
        (
            "float[1] a, float[3, 2] b, float[2] outer",
            f"Scan <num_scan_inputs = 2, {SCAN_BODY}> (a, b, b)",
            "changes the size of a state: 1 and 2",
        ),
        ("float[1, 1, 1] a", "RNN <clip = 0.0> (a, a, a)", "clip is 0"),
        ("float[1, 1, 1] a", "RNN <clip = -1.0> (a, a, a)", "clip is -1"),
    ],
)
def test_faults(inputs, node, message):
    (fault,) = tallow.infer_shapes(
        model(f"({inputs}) => (y) {{ y = {node} }}", opset=29)
    ).diagnostics
    assert message in fault.message
