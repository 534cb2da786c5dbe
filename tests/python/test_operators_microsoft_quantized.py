"""ONNX Runtime's quantized operators, against ONNX Runtime.

Its products of uint8 by int8 saturate on some processors, so int8 weights here are small.
"""

import functools

import numpy as np
import pytest
from onnx import helper

import oracles
import tallow
from oracles import codes, floats, ints, one_node, one_node_model, onnx_runtime, scales

BYTES = [np.uint8, np.int8]
check = functools.partial(oracles.check, domain="com.microsoft", opset=1)


def operand(rng, dtype, *shape):
    return [codes(rng, dtype, *shape), scales(rng), codes(rng, dtype) // dtype(2)]


def weights(rng, dtype, *shape):
    return np.asarray(codes(rng, dtype, *shape) // dtype(2))


def outputs_of_both(op, inputs, **attributes):
    node, arrays = one_node(op, inputs, ["y"], domain="com.microsoft", **attributes)
    proto = one_node_model(node, arrays, 1, fed=["x0"], dynamic=True)
    feeds = {"x0": arrays["x0"]}
    return tallow.run(proto.SerializeToString(), feeds)["y"], onnx_runtime(proto, feeds)[0]


def check_codes(op, *inputs, **attributes):
    """A number that is all but halfway between two codes may become either."""
    got, want = outputs_of_both(op, inputs, **attributes)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    errors = np.abs(got.astype(int) - want)
    assert errors.max() <= 1
    assert errors.mean() < 0.02
    assert len(np.unique(want)) > 3


@pytest.mark.parametrize("dtype", BYTES)
def test_elementwise(rng, dtype):
    a, b = operand(rng, dtype, 4, 5, 30), operand(rng, dtype, 5, 1)
    result = [np.float32(0.13), dtype(60)]
    check_codes("QLinearAdd", *a, *b, *result)
    check_codes("QLinearMul", *a, *b, *result)
    check_codes("QLinearLeakyRelu", *a, *result, alpha=0.2)
    check_codes("QLinearSigmoid", *a, np.float32(0.009), dtype(0))
    check_codes("QLinearWhere", floats(rng, 4, 5, 30) > 0, *a, *b, *result)
    check_codes("QLinearConcat", *result, *a, *operand(rng, dtype, 4, 2, 30), axis=-2)


@pytest.mark.parametrize(("opset", "axis"), [(11, 1), (13, 1), (13, -1)])
def test_softmax(rng, opset, axis):
    x = operand(rng, np.uint8, 9, 4, 5)
    check_codes("QLinearSoftmax", *x, np.float32(1 / 256), np.uint8(0), opset=opset, axis=axis)


@pytest.mark.parametrize("channels_last", [0, 1])
def test_pools(rng, channels_last):
    inputs = [*operand(rng, np.uint8, 2, 7, 8, 9), np.float32(0.037), np.uint8(20)]
    check_codes("QLinearGlobalAveragePool", *inputs, channels_last=channels_last)
    window = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "strides": [2, 1]}
    for counted in (0, 1):
        options = {"channels_last": channels_last, "count_include_pad": counted}
        check_codes("QLinearAveragePool", *inputs, **window, **options)


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, "int4"])
def test_its_own_quantize_and_dequantize(rng, dtype):
    scale, zero = scales(rng, 3), codes(rng, dtype, 3)
    x = codes(rng, dtype, 2, 3, 4)
    want = (x.astype(np.float32) - zero.astype(np.float32)[:, None]) * scale[:, None]
    check("DequantizeLinear", x, scale, zero, oracle=[want])
    check("QuantizeLinear", want, scale, zero, axis=1, oracle=[x])


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize("columns", [(), (6,)])
def test_products(rng, dtype, columns):
    b, scale, zero = weights(rng, dtype, 9, 6), scales(rng, *columns), weights(rng, dtype, *columns)
    a, a_scale, a_zero = operand(rng, np.uint8, 5, 9)
    bias = floats(rng, 6)
    check("DynamicQuantizeMatMul", floats(rng, 2, 5, 9), b, scale, zero, bias)
    check("DynamicQuantizeMatMul", floats(rng, 9), b, scale)
    check("MatMulIntegerToFloat", a, b, a_scale, scale, a_zero, zero, bias)
    addend = rng.integers(-999, 999, 6).astype(np.int32)
    check("QGemm", a.T, a_scale, a_zero, b, scale, zero, addend, transA=1, alpha=0.5)
    result = [np.float32(1.3), np.uint8(99)]
    check_codes("QGemm", a, a_scale, a_zero, b.T, scale, zero, None, *result, transB=1)


@pytest.mark.parametrize("unidirectional", [0, 1])
def test_attention(rng, unidirectional):
    x, x_scale, x_zero = operand(rng, np.uint8, 2, 3, 8)
    w = [weights(rng, np.int8, 8, 24), floats(rng, 24), x_scale, scales(rng, 24) / 50]
    options = {"num_heads": 2, "unidirectional": unidirectional}
    check("QAttention", x, *w, np.int32([3, 2]), x_zero, weights(rng, np.int8, 24), **options)
    check("QAttention", x, *w, None, x_zero, None, floats(rng, 2, 2, 2, 5, 4), outputs=2, **options)


@pytest.mark.parametrize("gates", [(), (20,)])
def test_lstm(rng, gates):
    """ONNX Runtime rounds the activations to 8 bits too, so it is only near."""
    w, r = weights(rng, np.int8, 2, 7, 20), weights(rng, np.int8, 2, 5, 20)
    parameters = [scales(rng, 2, *gates) / 9, np.zeros((2, *gates), np.int8)] * 2
    inputs = [floats(rng, 4, 3, 7), w, r, floats(rng, 2, 40), *[None] * 4, *parameters]
    got, want = outputs_of_both(
        "DynamicQuantizeLSTM", inputs, hidden_size=5, direction="bidirectional"
    )
    np.testing.assert_allclose(got, want, atol=0.02)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("depth", [32, 70])
@pytest.mark.parametrize("zeros", ["none", "packed", "float"])
def test_matmul_nbits(rng, bits, depth, zeros):
    columns, block = 5, 16
    blocks = -(-depth // block)
    b = codes(rng, np.uint8, columns, blocks, block * bits // 8)
    scale, bias = scales(rng, columns, blocks), floats(rng, columns)
    zero = codes(rng, np.uint8, columns, -(-blocks * bits // 8))
    offsets = unpack(zero, bits)[:, :blocks].astype(np.float32)
    if zeros == "none":
        zero, offsets = None, np.full_like(offsets, 2 ** (bits - 1))
    elif zeros == "float":
        zero = offsets = offsets + 0.25
    options = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    a = floats(rng, 2, 3, depth)
    for groups in (None, rng.integers(blocks, size=depth).astype(np.int32)):
        places = np.arange(depth) // block if groups is None else groups
        w = (unpack(b.reshape(columns, -1), bits)[:, :depth] - offsets[:, places]) * scale[
            :, places
        ]
        check("MatMulNBits", a, b, scale, zero, groups, bias, oracle=[a @ w.T + bias], **options)
    if bits == 4:
        check("MatMulNBits", a[0, 0], b, scale, zero, **options)


def unpack(packed, bits):
    shifted = packed[..., None] >> np.arange(0, 8, bits, dtype=np.uint8)
    return (shifted & (2**bits - 1)).reshape(*packed.shape[:-1], -1)


def test_matmul_nbits_keeps_its_weights_packed(rng):
    arrays = {"x0": floats(rng, 1, 1024), "b": codes(rng, np.uint8, 512, 8, 64)}
    arrays["scale"] = scales(rng, 512, 8)
    options = {"domain": "com.microsoft", "K": 1024, "N": 512, "block_size": 128}
    node = helper.make_node("MatMulNBits", list(arrays), ["y"], **options)
    proto = one_node_model(node, arrays, 1, fed=["x0"], dynamic=False)
    plan = tallow.Session(proto.SerializeToString()).explain({"x0": arrays["x0"]})
    assert plan.constant_bytes < 1.1 * arrays["b"].nbytes


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_gather_of_packed_bytes(rng, bits):
    data, scale = codes(rng, np.uint8, 6, 48 * bits // 8), scales(rng, 6, 3)
    indices = ints(5, 0, -2, 3).reshape(2, 2)
    for zero in (None, codes(rng, np.uint8, 6, -(-3 * bits // 8))):
        check("GatherBlockQuantized", data, indices, scale, zero, bits=bits, block_size=16)


@pytest.mark.parametrize("dtype", ["int4", "uint4"])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_gather_of_narrow_integers(rng, dtype, axis):
    data, zero = codes(rng, dtype, 3, 40, 4), codes(rng, dtype, 3, 3, 4)
    scale = scales(rng, 3, 3, 4)
    blocks = np.arange(40) // 16
    table = (data.astype("f") - zero.astype("f")[:, blocks]) * scale[:, blocks]
    indices = np.int32([2, -1, 40, -41])
    want = np.take(table, [2, -1, 0, 0], axis)
    np.moveaxis(want, axis, 0)[2:] = 0
    options = {"gather_axis": axis, "block_size": 16, "oracle": [want]}
    check("GatherBlockQuantized", data, indices, scale, zero, **options)


def test_gather_of_float8_with_one_scale(rng):
    data = floats(rng, 5, 7).astype("float8_e4m3fn")
    want = data.astype(np.float32)[3] * 3
    check("GatherBlockQuantized", data, np.int64(3), np.float32([[3]]), block_size=0, oracle=[want])
