"""Operators whose inputs hold indices and sizes, and a check of them on extreme values."""

import itertools
from typing import NamedTuple

import numpy as np
from onnx import helper

import tallow
from models import model
from oracles import assert_same, ints, one_node, one_node_model, onnx_runtime, reference

OPSET = 24
BUDGETS = {"cpu": "16MiB", "cuda": "32MiB"}  # a GPU run has 16 MiB of staging memory
EXTREME_INTEGERS = [0, -1, 4, -5, 1 << 31, -(1 << 31), 1 << 32, 1 << 62, (1 << 63) - 1, -(1 << 63)]
# The standard says nothing of the last five, so only their harmlessness is checked.
EXTREME_FLOATS = [0, -1, 1e10, -1e10, 1e-40, 3e38, np.inf, -np.inf, np.nan]


class Case(NamedTuple):
    op: str
    inputs: list  # good ones; None for one that is absent
    varied: list  # the places of those that get extreme values
    attributes: dict = {}  # noqa: RUF012
    outputs: int = 1
    oracle: object = reference  # as in `oracles`; None if the standard leaves the results open
    is_open: object = None  # whether it does so for some extreme input, or the oracle refuses that


def ramp(*shape):
    return np.sin(np.arange(1, np.prod(shape) + 1, dtype=np.float32)).reshape(shape)


def reals(*values):
    return np.float32(values)


def has_crop_or_long_pad(pads):
    return pads.min() < 0 or pads.max() > 3


def is_not_positive(numbers):
    return numbers.min() <= 0


MATRIX = ramp(3, 4)
IMAGE = ramp(1, 2, 3, 4)
HEADS = ramp(2, 1, 3, 4)
STEPS = [ramp(3, 2, 4), ramp(1, 12, 4), ramp(1, 12, 4), None]
BOXES = reals([0.5, 0.5, 2, 2], [1, 0, 3, 1.5])

CASES = {
    "Gather": Case("Gather", [MATRIX, ints(1, 2)], [1], {"axis": 1}),
    "Gather_scalar": Case("Gather", [MATRIX, np.int64(1)], [1]),
    "Gather_int32": Case("Gather", [MATRIX, np.int32([1, 2])], [1]),
    "GatherElements": Case("GatherElements", [MATRIX, ints([1, 2, 0, 1])], [1]),
    "GatherND": Case("GatherND", [MATRIX, ints([1, 2], [0, 1])], [1]),
    "ScatterElements": Case("ScatterElements", [MATRIX, ints([1, 2, 0, 1]), ramp(1, 4)], [1]),
    "ScatterND": Case("ScatterND", [MATRIX, ints([1, 2], [0, 1]), ramp(2)], [1]),
    "ScatterND_add": Case(
        "ScatterND", [MATRIX, ints([1], [0]), ramp(2, 4)], [1], {"reduction": "add"}
    ),
    "TensorScatter": Case("TensorScatter", [HEADS, ramp(2, 1, 2, 4), ints(0, 1)], [2]),
    "TensorScatter_circular": Case(
        "TensorScatter", [HEADS, ramp(2, 1, 2, 4), ints(0, 1)], [2], {"mode": "circular"}
    ),
    "Reshape": Case("Reshape", [MATRIX, ints(4, 3)], [1]),
    "Reshape_inferring": Case("Reshape", [MATRIX, ints(2, -1, 3)], [1]),
    "Reshape_empty": Case("Reshape", [ramp(0, 4), ints(4, 0, 4)], [1], {"allowzero": 1}),
    "Squeeze": Case("Squeeze", [IMAGE, ints(0)], [1]),
    "Unsqueeze": Case("Unsqueeze", [MATRIX, ints(1, 2)], [1]),
    "Expand": Case("Expand", [ramp(1, 4), ints(2, 3, 4)], [1]),
    "Tile": Case("Tile", [MATRIX, ints(2, 1)], [1]),
    "ConstantOfShape": Case("ConstantOfShape", [ints(4, 2)], [0]),
    "Pad": Case("Pad", [MATRIX, ints(1, 0, 2, 1)], [1]),
    "Pad_axes": Case("Pad", [MATRIX, ints(1, 2), None, ints(1)], [3]),
    "Pad_reflect": Case(
        "Pad", [MATRIX, ints(1, 0, 2, 1)], [1], {"mode": "reflect"}, is_open=has_crop_or_long_pad
    ),
    "Pad_wrap": Case(
        "Pad", [MATRIX, ints(1, 0, 2, 1)], [1], {"mode": "wrap"}, is_open=has_crop_or_long_pad
    ),
    "CenterCropPad": Case("CenterCropPad", [MATRIX, ints(2, 6)], [1]),
    "Slice": Case("Slice", [MATRIX, ints(1), ints(3), ints(1), ints(1)], [1, 2, 3, 4]),
    "Slice_backward": Case("Slice", [MATRIX, ints(3), ints(0), ints(1), ints(-2)], [1, 2]),
    "Split": Case("Split", [MATRIX, ints(1, 3)], [1], {"axis": 1}, outputs=2),
    "Trilu": Case("Trilu", [MATRIX, np.int64(1)], [1], is_open=lambda k: k == -(1 << 63)),
    "Range": Case("Range", [np.int64(1), np.int64(7), np.int64(2)], [0, 1, 2]),
    "Range_float": Case("Range", [np.float32(1), np.float32(7), np.float32(2)], [0, 1, 2]),
    "TopK": Case("TopK", [MATRIX, ints(2)], [1], outputs=2, oracle=onnx_runtime),
    "OneHot": Case("OneHot", [ints(1, 2), np.int64(4), reals(0, 1)], [0, 1]),
    "OneHot_float": Case("OneHot", [reals(1, 2), np.float32(4), reals(0, 1)], [0, 1]),
    "CumSum": Case("CumSum", [MATRIX, np.int64(1)], [1]),
    "ReduceSum": Case("ReduceSum", [MATRIX, ints(1)], [1]),
    "Resize_sizes": Case("Resize", [ramp(3), None, None, ints(5)], [3], {"mode": "linear"}),
    "Resize_scales": Case("Resize", [ramp(3), None, reals(2)], [2]),
    "Resize_region": Case(
        "Resize",
        [ramp(3), reals(0.25, 0.75), None, ints(5)],
        [1],
        {"mode": "linear", "coordinate_transformation_mode": "tf_crop_and_resize"},
        is_open=lambda region: abs(region).max() > 1,
    ),
    "ReverseSequence": Case("ReverseSequence", [ramp(3, 2), ints(2, 3)], [1]),
    "GRU": Case("GRU", [*STEPS, np.int32([3, 3])], [4], {"hidden_size": 4}, oracle=onnx_runtime),
    "RoiAlign": Case("RoiAlign", [IMAGE, BOXES, ints(0, 0)], [1, 2], {"sampling_ratio": 2}),
    "RoiAlign_adaptive": Case("RoiAlign", [IMAGE, BOXES, ints(0, 0)], [1]),
    "MaxRoiPool": Case(
        "MaxRoiPool", [IMAGE, reals([0, 0, 0, 2, 2])], [1], {"pooled_shape": [2, 2]}, oracle=None
    ),
    **{
        f"GridSample_{mode}_{outside}": Case(
            "GridSample", [IMAGE, ramp(1, 1, 2, 2)], [1], {"mode": mode, "padding_mode": outside}
        )
        for mode, outside in [("linear", "zeros"), ("nearest", "border"), ("cubic", "reflection")]
    },
    "AffineGrid": Case(
        "AffineGrid", [ramp(1, 2, 3), ints(1, 1, 2, 3)], [1], is_open=is_not_positive
    ),
    "DeformConv": Case("DeformConv", [IMAGE, ramp(1, 2, 2, 2), ramp(1, 8, 2, 3)], [2]),
    "MaxUnpool": Case(
        "MaxUnpool",
        [ramp(1, 1, 2), ints([[1, 2]]), ints(1, 1, 4)],
        [1, 2],
        {"kernel_shape": [2], "strides": [2]},
        is_open=is_not_positive,
    ),
    "Col2Im": Case("Col2Im", [ramp(1, 4, 6), ints(3, 4), ints(2, 2)], [1, 2]),
    "Attention": Case("Attention", [HEADS, HEADS, HEADS, None, None, None, ints(2, 3)], [6]),
    "Attention_causal": Case(
        "Attention", [HEADS, HEADS, HEADS, None, None, None, ints(3, 3)], [6], {"is_causal": 1}
    ),
    "RotaryEmbedding": Case(
        "RotaryEmbedding", [HEADS, ramp(4, 2), ramp(4, 2), ints([0, 1, 2], [1, 2, 3])], [3]
    ),
    "NegativeLogLikelihoodLoss": Case("NegativeLogLikelihoodLoss", [MATRIX, ints(0, 1, 3)], [1]),
    "NonMaxSuppression": Case("NonMaxSuppression", [BOXES[None], ramp(1, 1, 2), ints(2)], [2]),
    "DFT": Case("DFT", [ramp(1, 4, 1), np.int64(3), np.int64(1)], [1, 2]),
    "STFT": Case("STFT", [ramp(1, 8, 1), np.int64(2), None, np.int64(4)], [1, 3]),
    "HannWindow": Case("HannWindow", [np.int64(3)], [0]),
}


def extremes_of(array):
    """Copies of the array, each with an extreme value as its first or last element."""
    values = EXTREME_FLOATS
    if array.dtype.kind == "i":
        limits = np.iinfo(array.dtype)
        values = dict.fromkeys(
            min(max(value, limits.min), limits.max) for value in EXTREME_INTEGERS
        )
    for place in {0, array.size - 1}:
        for value in values:
            changed = array.copy()
            changed.flat[place] = value
            yield changed


def has_an_answer(case, extreme):
    magnitudes = abs(extreme[extreme != 0].astype(float))
    is_ordinary = np.all((magnitudes > 1e-30) & (magnitudes < 1e30))
    return case.oracle and is_ordinary and not (case.is_open and case.is_open(extreme))


def attempt(function, *arguments):
    """The function's result, or None if the inputs or the memory for them were refused."""
    try:
        return function(*arguments)
    except (tallow.InputError, tallow.ModelError, tallow.OutOfMemoryError):
        return None


def check_extremes(case, device, *, as_weights=False):
    """Each extreme input gives an error or the standard's result, and the session goes on."""
    node, good = one_node(case.op, case.inputs, case.outputs, **case.attributes)

    def open_model(arrays, fed):
        proto = one_node_model(node, arrays, OPSET, fed=fed, dynamic=False)
        return tallow.Session(proto.SerializeToString(), device, 1, memory_budget=BUDGETS[device])

    def run_with_weight(arrays, weight):
        feeds = {name: array for name, array in arrays.items() if name != weight}
        return open_model(arrays, feeds).run(feeds)

    proto = one_node_model(node, good, OPSET, fed=good, dynamic=False)
    session = open_model(good, good)
    usual = session.run(good)
    for name in (node.input[place] for place in case.varied):
        for extreme in extremes_of(good[name]):
            feeds = good | {name: extreme}
            if as_weights:
                results = attempt(run_with_weight, feeds, name)
            else:
                results = attempt(session.run, feeds)
                np.testing.assert_equal(session.run(good), usual)
            if results and has_an_answer(case, extreme):
                with np.errstate(all="ignore"):
                    wanted = case.oracle(proto, feeds)
                for got, want in zip(results.values(), wanted, strict=True):
                    assert_same(got, want)


# ---- Integer arithmetic ----


def quotient(a, b):
    return 0 if b == 0 else abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


# In Python's integers, which the check wraps. A divisor of zero gives zero, as in NumPy.
ARITHMETIC = {
    "Div": quotient,
    "Mod": lambda a, b: b and a % b,
    "Mod<fmod = 1>": lambda a, b: b and a - b * quotient(a, b),
    "Mul": lambda a, b: a * b,
    "Sub": lambda a, b: a - b,
}
SHIFTS = {
    'BitShift<direction = "LEFT">': lambda a, b: a << min(b, 64),
    'BitShift<direction = "RIGHT">': lambda a, b: a >> min(b, 64),
}


def check_arithmetic(dtype, device):
    """Tensors, and scalars, whose values are symbols while compiling."""
    limits = np.iinfo(dtype)
    corners = [0, 1, 7, limits.bits, limits.max] + [-1, -7, limits.min] * (limits.min < 0)
    pairs = list(itertools.product(corners, repeat=2))
    operations = ARITHMETIC | (SHIFTS if limits.min == 0 else {})
    name = np.dtype(dtype).name
    outputs = ", ".join(f"y{index}" for index in range(len(operations)))
    nodes = " ".join(f"y{index} = {op}(a, b)" for index, op in enumerate(operations))
    wanted = [[formula(a, b) % (1 << 64) for a, b in pairs] for formula in operations.values()]
    wanted = np.uint64(wanted).astype(dtype)
    a, b = np.array(pairs, dtype).T

    tensors = model(f"({name}[N] a, {name}[N] b) => ({outputs}) {{ {nodes} }}")
    results = tallow.run(tensors, {"a": a, "b": b}, device)
    np.testing.assert_array_equal(list(results.values()), wanted)
    scalars = tallow.Session(model(f"({name} a, {name} b) => ({outputs}) {{ {nodes} }}"), device)
    for index in range(len(pairs)):
        results = scalars.run({"a": a[index], "b": b[index]})
        np.testing.assert_array_equal(list(results.values()), wanted[:, index])


def check_casts(dtype, device):
    """Floats saturate in a wide integer type, and NaN becomes zero."""
    limits = np.iinfo(dtype)
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    graph = f"(float[N] x) => (y) {{ y = Cast<to = {element}>(x) }}"
    x = np.float32([np.nan, np.inf, 3e38, -np.inf, -3e38, 1e-40, 2.9] * 5)
    wanted = [0, limits.max, limits.max, limits.min, limits.min, 0, 2] * 5
    assert tallow.run(model(graph), {"x": x}, device)["y"].tolist() == wanted
