"""Whole models as ONNX Runtime's tools quantize them: their results and their kernels."""

import logging

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

import tallow
from models import model, parse

IMAGE = (2, 3, 20, 22)
NETWORK = """(float[2, 3, 20, 22] x) => (float[2, 24] y) {
    stem = Conv<strides=[2, 2], pads=[1, 1, 1, 1]>(x, w_stem, b_stem)
    a = Relu(stem)
    depthwise = Conv<group=20, pads=[1, 1, 1, 1]>(a, w_depthwise)
    projected = Conv(depthwise, w_project, b_project)
    sum = Add(projected, a)
    greatest = MaxPool<kernel_shape=[3, 3], strides=[2, 2]>(sum)
    mean = AveragePool<kernel_shape=[3, 3], strides=[2, 2]>(sum)
    joined = Concat<axis=1>(greatest, mean)
    grouped = Conv<group=10, pads=[1, 1, 1, 1]>(joined, w_grouped)
    gate = Sigmoid(grouped)
    pooled = GlobalAveragePool(gate)
    flat = Flatten(pooled)
    y = MatMul(flat, w_head)
}"""
SHAPES = {
    "w_stem": (20, 3, 3, 3),
    "b_stem": (20,),
    "w_depthwise": (20, 1, 3, 3),
    "w_project": (20, 20, 1, 1),
    "b_project": (20,),
    "w_grouped": (40, 4, 3, 3),
    "w_head": (40, 24),
}
PRODUCTS = 5
TYPES = [
    (QuantType.QUInt8, QuantType.QInt8),
    (QuantType.QInt8, QuantType.QInt8),
    (QuantType.QUInt8, QuantType.QUInt8),
]


@pytest.fixture
def network(rng):
    logging.disable(logging.WARNING)
    weights = {name: rng.normal(0, 0.3, shape).astype("f") for name, shape in SHAPES.items()}
    yield parse(NETWORK, weights=weights), {"x": rng.standard_normal(IMAGE, np.float32)}
    logging.disable(logging.NOTSET)


class Calibration:
    def __init__(self, feeds):
        self.batches = iter([feeds])

    def get_next(self):
        return next(self.batches, None)


def oracle(source, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(source, options).run(None, feeds)[0]


def distance(got, want):
    return np.linalg.norm(got.astype(float) - want) / np.linalg.norm(want.astype(float))


def products(steps):
    return [step.kernel for step in steps if step.flops > 0]


def assert_runs_on_integers(path, feeds):
    """Returns the steps. A byte that is on a tie may go either way."""
    session = tallow.Session(path, device="cpu")
    got = session.run(feeds)["y"]
    assert distance(got, oracle(str(path), feeds)) < 5e-3
    assert distance(got, tallow.run(path, feeds, disable="all")["y"]) < 5e-3
    steps = session.profile(feeds)
    assert [kernel.split()[0] for kernel in products(steps)] == ["integer"] * PRODUCTS
    return steps


@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator])
@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize(("activations", "weights"), TYPES)
def test_activations_stay_bytes(network, tmp_path, form, per_channel, activations, weights):
    proto, feeds = network
    path = tmp_path / "quantized.onnx"
    settings = {"activation_type": activations, "weight_type": weights, "per_channel": per_channel}
    quantization.quantize_static(proto, path, Calibration(feeds), quant_format=form, **settings)
    steps = assert_runs_on_integers(path, feeds)
    assert {step.shape[:3] for step in steps[:-1]} <= {"u8[", "i8["}
    assert not any("Add" in op for step in steps if step.flops == 0 for op in step.ops)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("weights", [QuantType.QInt8, QuantType.QUInt8])
def test_dynamic_quantization_takes_no_step(network, tmp_path, per_channel, weights):
    proto, feeds = network
    path = tmp_path / "quantized.onnx"
    quantization.quantize_dynamic(proto, path, per_channel=per_channel, weight_type=weights)
    for step in assert_runs_on_integers(path, feeds):
        assert step.shape.startswith("f32")
        assert step.flops > 0 or "DynamicQuantizeLinear" not in step.ops


def test_zero_points_for_each_row_and_matrix_leave_an_integer_product(rng):
    graph = """(uint8[2, M, K] a, int8[2, K, N] b, uint8[2, M, 1] rows, int8[2, 1, N] columns)
        => (int32 y) { y = MatMulInteger(a, b, rows, columns) }"""
    shapes = {"a": (2, 9, 70), "b": (2, 70, 21), "rows": (2, 9, 1), "columns": (2, 1, 21)}
    types = dict(zip(shapes, ["uint8", "int8"] * 2, strict=True))
    feeds = {name: rng.integers(0, 256, shapes[name]).astype(types[name]) for name in shapes}
    a, b, rows, columns = (array.astype(np.int32) for array in feeds.values())
    session = tallow.Session(model(graph), device="cpu")
    np.testing.assert_array_equal(session.run(feeds)["y"], (a - rows) @ (b - columns))
    assert set(products(session.profile(feeds))) == {"integer gemm"}


DEPTH, COLUMNS = 256, 320
DEQUANTIZED = "w = DequantizeLinear<{}>(codes, scales, zeros)"
MATMUL = "y = MatMul(x, w)"


def assert_stays_narrow(data, feeds, want, tolerance=1e-5):
    session = tallow.Session(data, device="cpu")
    assert distance(session.run(feeds)["y"], want) < tolerance
    assert [kernel.split()[0] for kernel in products(session.profile(feeds))] == ["narrow"]


@pytest.mark.parametrize("rows", [1, 5])
@pytest.mark.parametrize(
    ("dtype", "attributes", "shape"),
    [
        ("int8", "axis=1", (COLUMNS,)),
        ("uint8", "axis=1", ()),
        ("int4", "axis=0, block_size=32", (DEPTH // 32, COLUMNS)),
        ("uint4", "axis=0, block_size=128", (DEPTH // 128, COLUMNS)),
    ],
)
def test_dequantized_weights_stay_narrow(rng, rows, dtype, attributes, shape):
    weights = {
        "codes": rng.integers(0, 256, (DEPTH, COLUMNS)).astype(dtype),
        "scales": rng.uniform(0.5, 2, shape).astype("f"),
        "zeros": np.asarray(rng.integers(0, 256, shape)).astype(dtype),
    }
    graph = f"(float[N, {DEPTH}] x) => (float y) {{ {DEQUANTIZED.format(attributes)} {MATMUL} }}"
    data = model(graph, weights=weights)
    feeds = {"x": rng.standard_normal((rows, DEPTH), np.float32)}
    assert_stays_narrow(data, feeds, tallow.run(data, feeds, disable="all")["y"])


@pytest.mark.parametrize(
    ("node", "shape", "weight_shape"),
    [
        (MATMUL, (3, DEPTH), (DEPTH, COLUMNS)),
        ("y = Gemm<transB=1>(x, w)", (1, DEPTH), (COLUMNS, DEPTH)),
        ("y = Conv(x, w)", (1, DEPTH, 2, 3), (COLUMNS, DEPTH, 1, 1)),
    ],
)
def test_half_precision_weights_stay_narrow(rng, node, shape, weight_shape):
    weights = {"w": rng.standard_normal(weight_shape).astype(np.float16)}
    data = model(f"(float16{list(shape)} x) => (float16 y) {{ {node} }}", weights=weights)
    feeds = {"x": rng.standard_normal(shape).astype(np.float16)}
    assert_stays_narrow(data, feeds, tallow.run(data, feeds, disable="all")["y"], 1e-3)


@pytest.mark.parametrize("rows", [1, 5])
@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize(("level", "tolerance"), [(0, 1e-5), (3, 1e-5), (4, 1e-2)])
def test_only_the_lowest_accuracy_level_rounds(rng, rows, bits, level, tolerance):
    blocks = DEPTH // 32
    weights = {
        "codes": rng.integers(0, 256, (COLUMNS, blocks, 4 * bits), np.uint8),
        "scales": rng.uniform(0.5, 2, (COLUMNS, blocks)).astype("f"),
    }

    def at_level(accuracy):
        sizes = f"K={DEPTH}, N={COLUMNS}, bits={bits}, block_size=32, accuracy_level={accuracy}"
        node = f"y = com.microsoft.MatMulNBits<{sizes}>(x, codes, scales)"
        proto = parse(f"(float[N, {DEPTH}] x) => (float[N, M] y) {{ {node} }}", weights=weights)
        proto.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
        return proto.SerializeToString()

    feeds = {"x": rng.standard_normal((rows, DEPTH), np.float32)}
    assert_stays_narrow(at_level(level), feeds, oracle(at_level(1), feeds), tolerance)


@pytest.mark.parametrize("kind", ["QInt8", "QUInt8", "blocks", "halves"])
def test_siblings_merge(rng, tmp_path, kind):
    names = ["q", "k", "v"]
    weights = {name: rng.standard_normal((DEPTH, COLUMNS), np.float32) for name in names}
    node = "{0}x = MatMul(x, {0})"
    if kind == "blocks":
        weights = {name: rng.integers(0, 256, (COLUMNS, 8, 16), np.uint8) for name in names}
        weights |= {f"{name}s": rng.uniform(1, 2, (COLUMNS, 8)).astype("f") for name in names}
        weights |= {f"{name}z": rng.integers(0, 256, (COLUMNS, 4), np.uint8) for name in names}
        sizes = f"K={DEPTH}, N={COLUMNS}, bits=4, block_size=32"
        node = f"{{0}}x = com.microsoft.MatMulNBits<{sizes}>(x, {{0}}, {{0}}s, {{0}}z)"
    elif kind == "halves":
        weights = {name: array.astype(np.float16) for name, array in weights.items()}
        node = "{0}f = Cast<to=1>({0}) {0}x = MatMul(x, {0}f)"
    body = " ".join(node.format(name) for name in names) + " y = Max(qx, kx, vx)"
    proto = parse(f"(float[N, {DEPTH}] x) => (float[N, M] y) {{ {body} }}", weights=weights)
    proto.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    path = tmp_path / "siblings.onnx"
    onnx.save(proto, path)
    if kind.startswith("Q"):
        quantization.quantize_dynamic(proto, path, weight_type=QuantType[kind])
    feeds = {"x": rng.standard_normal((3, DEPTH), np.float32)}
    session = tallow.Session(path, device="cpu")
    assert distance(session.run(feeds)["y"], tallow.run(path, feeds, disable="all")["y"]) < 1e-5
    assert len(products(session.profile(feeds))) == 1


def test_only_the_gathered_rows_of_a_table_are_dequantized(rng):
    codes = rng.integers(-128, 128, (DEPTH, COLUMNS), np.int8)
    weights = {"codes": codes, "scales": np.float32(0.5), "zeros": np.int8(-3)}
    graph = f"(int64[N] x) => (float y) {{ {DEQUANTIZED.format('axis=0')} y = Gather(w, x) }}"
    session = tallow.Session(model(graph, weights=weights), device="cpu")
    feeds = {"x": np.array([7, -1])}
    np.testing.assert_array_equal(session.run(feeds)["y"], (codes[[7, -1]] + 3.0) / 2)
    assert [step.shape for step in session.profile(feeds)] == ["i8[2, 320]", "f32[2, 320]"]
