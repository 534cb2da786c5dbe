"""The standard's quantized operators, and its operators on packed codes."""

import re

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper

import tallow
from models import model
from oracles import check, codes, floats, one_node, one_node_model, reference, scales

NEWEST = 29
BYTES = [np.uint8, np.int8]
INTEGERS = [*BYTES, np.uint16, np.int16, "int4", "uint4", "int2", "uint2"]
FLOATS = ["float8_e4m3fn", "float8_e5m2fnuz", "float4_e2m1fn", "float6_e3m2fn"]
# The input's shape, the scale's shape, and the attributes.
GRANULARITIES = [
    ((), (), {}),
    ((7,), (1,), {}),
    ((2, 0, 3), (), {}),
    ((2, 3, 4), (3,), {}),
    ((2, 3, 4), (4,), {"axis": -1}),
    ((6, 4), (3, 4), {"axis": 0, "block_size": 2}),
    ((2, 7, 3), (2, 3, 3), {"block_size": 3}),
    ((2, 5), (2, 1), {"block_size": 64}),
]


def diagnose(op, *inputs, **attributes):
    node, arrays = one_node(op, inputs, ["y"], **attributes)
    proto = one_node_model(node, arrays, NEWEST, fed=["x0"], dynamic=False)
    [found] = tallow.infer_shapes(proto.SerializeToString()).diagnostics
    return found.message


@pytest.mark.parametrize("dtype", [*INTEGERS, *FLOATS])
@pytest.mark.parametrize(("shape", "scale_shape", "attributes"), GRANULARITIES)
def test_quantize_and_dequantize(rng, dtype, shape, scale_shape, attributes):
    scale = scales(rng, *scale_shape)
    zero = np.zeros(scale_shape, dtype) if dtype in FLOATS else codes(rng, dtype, *scale_shape)
    options = {"opset": NEWEST, **attributes}
    x = floats(rng, *shape) * np.float32(5)
    node = helper.make_node("QuantizeLinear", ["x0", "x1", "x2"], ["y"], **attributes)
    arrays = {"x0": np.asarray(x), "x1": scale, "x2": zero}
    [y] = reference(one_node_model(node, arrays, NEWEST, fed=arrays, dynamic=False), arrays)
    check("QuantizeLinear", x, scale, zero, oracle=[y], **options)
    check("DequantizeLinear", y, scale, zero, oracle=reference, **options)


def test_a_scale_of_unknown_size_may_serve_an_axis_or_the_whole_tensor():
    graph = model("(int8[n, c] x, float[k] s) => (y) { y = DequantizeLinear(x, s) }")
    assert "y" in tallow.infer_shapes(graph).shapes
    session = tallow.Session(graph)
    x = np.int8([[1, 2, 3]])
    for scale in (np.float32([2, 3, 4]), np.float32([2])):
        np.testing.assert_array_equal(session.run({"x": x, "s": scale})["y"], x * scale)


def test_quantize_rounds_to_even_before_it_shifts_and_saturates():
    x = np.float32([0.5, 1.5, 2.5, -0.5, 1e30, -np.inf])
    want = np.int8([3, 5, 5, 3, 127, -128])
    check("QuantizeLinear", x, np.float32(1), np.int8(3), opset=10, oracle=[want])


def test_quantize_divides_in_the_precision_asked_for():
    x, scale = np.float32([2049]), np.float32(1)
    for precision, want in [(onnx.TensorProto.FLOAT16, 2048), (onnx.TensorProto.FLOAT, 2049)]:
        options = {"precision": precision, "output_dtype": onnx.TensorProto.INT16}
        check("QuantizeLinear", x, scale, opset=NEWEST, oracle=[np.int16([want])], **options)


def test_dequantize_by_powers_of_two():
    x = np.float32([[1, -6, 0.5, 3]]).astype(ml_dtypes.float4_e2m1fn)
    scale = np.float32([[2**-20, 2**40]]).astype(ml_dtypes.float8_e8m0fnu)
    want = x.astype(np.float32) * scale.astype(np.float32).repeat(2)
    check("DequantizeLinear", x, scale, opset=NEWEST, block_size=2, output_dtype=1, oracle=[want])


@pytest.mark.parametrize("x", [[0, 0], [1, 2, 3], [-4, -1], [[-1.5, 0.3], [2, 7]]])
def test_dynamic_quantize(x):
    check("DynamicQuantizeLinear", np.float32(x), outputs=3)


@pytest.mark.parametrize("left", BYTES)
@pytest.mark.parametrize("right", BYTES)
@pytest.mark.parametrize(
    "shapes",
    [
        [(5, 7), (7, 19), (), ()],
        [(5, 7), (7, 19), (5,), (19,)],
        [(2, 9, 7), (2, 7, 3), (2, 9, 1), (2, 1, 3)],
        [(2, 1, 3, 7), (4, 7, 3), (1,), (1,)],
        [(2, 1, 3, 7), (4, 7, 3), (2, 1, 1, 1), (4, 1, 1)],
        [(7,), (2, 7, 3), (), (2, 1, 3)],
        [(5, 7), (7, 3), (5, 7), (7, 1)],
        [(3, 0), (0, 2), (3,), (1, 2)],
        [(7,), (7, 3), (1,), (3,)],
        [(3, 7), (7,), (3,), ()],
        [(3, 0), (0, 2), (), ()],
    ],
)
def test_matmul_integer(rng, left, right, shapes):
    a, b, a_zero, b_zero = (
        codes(rng, dtype, *shape) for dtype, shape in zip([left, right] * 2, shapes, strict=True)
    )
    rows = a_zero[:, None] if a_zero.ndim == 1 and a.ndim > 1 else a_zero
    want = (a.astype(np.int32) - rows) @ (b.astype(np.int32) - b_zero)
    check("MatMulInteger", a, b, a_zero, b_zero, oracle=[want])


def test_integer_sums_stay_exact_past_the_precision_of_floats(rng):
    a = rng.integers(250, 256, (3, 4001)).astype(np.uint8)
    check("MatMulInteger", a, a.T, oracle=[a.astype(np.int32) @ a.T.astype(np.int32)])
    x = rng.integers(250, 256, (1, 64, 12, 12)).astype(np.uint8)
    check("ConvInteger", x, rng.integers(250, 256, (32, 64, 3, 3)).astype(np.uint8))


def test_qlinear_matmul_per_column(rng):
    a = [codes(rng, np.uint8, 2, 5, 9), scales(rng), codes(rng, np.uint8)]
    b = [codes(rng, np.uint8, 9, 4), scales(rng, 4), codes(rng, np.uint8, 4)]
    check("QLinearMatMul", *a, *b, np.float32(3), np.uint8(120))


@pytest.mark.parametrize(
    ("x", "w", "attributes"),
    [
        ((2, 3, 9), (5, 3, 2), {"pads": [2, 1]}),
        ((1, 6, 7, 8), (4, 3, 3, 3), {"group": 2, "strides": [2, 1], "auto_pad": "SAME_UPPER"}),
        ((1, 19, 6, 6), (19, 1, 3, 3), {"group": 19, "pads": [1] * 4, "dilations": [2, 1]}),
        ((1, 2, 4, 4, 4), (3, 2, 2, 1, 3), {"pads": [1, 0, 1, 0, 0, 1]}),
    ],
)
def test_integer_convolutions(rng, x, w, attributes):
    filters = w[0]
    x, w = codes(rng, np.uint8, *x), codes(rng, np.uint8, *w)
    x_zero, w_zero = np.uint8(100), np.uint8(140)
    check("ConvInteger", x, w, x_zero, w_zero, **attributes)
    bias = rng.integers(-999, 999, filters).astype(np.int32)
    operands = [x, scales(rng), x_zero, w, scales(rng, filters), w_zero]
    check("QLinearConv", *operands, np.float32(3), np.uint8(120), bias, **attributes)


@pytest.mark.parametrize(
    "nodes",
    [
        "y = MatMulInteger(x, w, z, z)",
        "d = DequantizeLinear(w, s, z) f = Cast<to=1>(x) y = MatMul(f, d)",
    ],
)
def test_large_weights_stay_narrow(rng, nodes):
    weights = {"w": codes(rng, np.uint8, 512, 512), "z": np.uint8(3), "s": np.float32(0.5)}
    session = tallow.Session(model(f"(uint8[1, 512] x) => (y) {{ {nodes} }}", weights=weights))
    plan = session.explain({"x": codes(rng, np.uint8, 1, 512)})
    assert plan.constant_bytes < 1.1 * weights["w"].nbytes


@pytest.mark.parametrize("word", [onnx.TensorProto.UINT8, onnx.TensorProto.UINT32])
@pytest.mark.parametrize(
    "packing",
    [
        *({"bits": bits} for bits in range(1, 9)),
        *({"radix": r, "group_size": g} for r, g in [(3, 5), (5, 3), (2, 62), (3, 39), (256, 7)]),
    ],
)
def test_pack_and_unpack(rng, word, packing):
    radix = packing.get("radix") or 2 ** packing["bits"]
    for shape, axis in [((2, 41, 3), 1), ((1,), -1), ((2, 0), 1)]:
        x = rng.integers(0, radix, shape).astype(np.uint8)
        node = helper.make_node("Pack", ["x0"], ["y"], axis=axis, output_type=word, **packing)
        [y] = reference(
            one_node_model(node, {"x0": x}, NEWEST, fed=["x0"], dynamic=False), {"x0": x}
        )
        options = {"opset": NEWEST, "axis": axis, **packing}
        check("Pack", x, output_type=word, oracle=[y], **options)
        check("Unpack", y, np.int64(shape[axis]), oracle=[x], **options)


# The elements and the bytes of a block.
GGUF = {
    **{"q1_0": (128, 18), "q2_0": (64, 18), "q4_0": (32, 18), "q4_1": (32, 20), "q5_0": (32, 22)},
    **{"q5_1": (32, 24), "q8_0": (32, 34), "q8_1": (32, 36), "q2_k": (256, 84), "q3_k": (256, 110)},
    **{"q4_k": (256, 144), "q5_k": (256, 176), "q6_k": (256, 210), "q8_k": (256, 292)},
    **{"iq4_nl": (32, 18), "iq4_xs": (256, 136), "tq1_0": (256, 54), "tq2_0": (256, 66)},
    **{"mxfp4": (32, 17), "nvfp4": (64, 36)},
}


@pytest.mark.parametrize("name", GGUF)
def test_gguf_formats_decode_exactly(rng, name):
    elements, size = GGUF[name]
    feeds = {"x0": codes(rng, np.uint8, 300 * size)}
    shape = [150, 2 * elements]
    node = helper.make_node("DequantizePacked", ["x0"], ["y"], format=f"gguf:{name}", shape=shape)
    proto = one_node_model(node, feeds, NEWEST, fed=feeds, dynamic=False)
    with np.errstate(all="ignore"):
        [want] = reference(proto, feeds)
    np.testing.assert_array_equal(tallow.run(proto.SerializeToString(), feeds)["y"], want)


X = np.zeros((2, 6), np.uint8)
ONE = np.float32(1)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("DequantizeLinear", [X, np.ones(5, "f")], {}, "axis and the scale differ: 6 and 5"),
        ("DequantizeLinear", [X, np.ones((2, 2), "f")], {"block_size": 2}, "blocks .* 3 and 2"),
        ("DequantizeLinear", [X, np.ones(3, "f")], {"block_size": 2}, "has rank 1"),
        ("DequantizeLinear", [X, np.ones((2, 2), "f")], {"block_size": -1}, "block_size is -1"),
        ("DequantizeLinear", [X, ONE, X], {}, "x_zero_point must have one element"),
        ("QuantizeLinear", [ONE, ONE, np.int8(0)], {"output_dtype": 2}, "zero point is i8"),
        ("QuantizeLinear", [ONE, ONE], {"output_dtype": 1}, "not a quantized type"),
        ("MatMulInteger", [X, X], {}, "inner sizes differ: 6 and 2"),
        ("ConvInteger", [X[None], X[None, :1]], {}, "channels"),
        ("Pack", [X], {"bits": 9}, "bits is 9"),
        ("Pack", [X], {"radix": 3, "group_size": 2**62}, "does not fit"),
        ("Unpack", [X, np.int64(3)], {"bits": 4}, "words .* 6 and 2"),
        ("DequantizePacked", [X[0]], {"format": "gguf:q4_0", "shape": [32]}, "bytes .* 6 and 18"),
        ("DequantizePacked", [X[0]], {"format": "gguf:iq1_s", "shape": [0]}, "not supported"),
    ],
)
def test_faults_are_named(op, inputs, attributes, message):
    assert re.search(message, diagnose(op, *inputs, **attributes))
