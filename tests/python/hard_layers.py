"""A layer for each tuned kernel, at a size that selects it, with its formula in NumPy.

Each has one input x and one output y, with channels last. A formula computes in the type of its
arguments. The weights w have the input channels on their last axis but one.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import ml_dtypes
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from models import model

EPSILON = 1e-5


class Stored(NamedTuple):
    """The weights w as a model has them."""

    numbers: np.ndarray  # that they stand for
    constants: dict
    nodes: str = ""  # which make w of those


def as_floats(w):
    return Stored(w, {"w": w})


def as_halves(w):
    largest = np.finfo(np.float16).max
    halves = np.where(np.isinf(w), w, np.clip(w, -largest, largest)).astype(np.float16)
    return Stored(halves, {"halves": halves}, "w = Cast<to = 1>(halves)")


def as_codes(dtype):
    """In blocks of 32 along the depth. Scales are powers of two, so the numbers are exact."""
    zero = ml_dtypes.iinfo(dtype).max // 2

    def store(w):
        blocks = np.nan_to_num(w, posinf=1).reshape(-1, 32, w.shape[1])
        scales = np.exp2(np.frexp(abs(blocks).max(1) / zero)[1]).astype(np.float32)
        steps = np.round(blocks / scales[:, None])
        constants = {"codes": (steps + zero).reshape(w.shape).astype(dtype), "scales": scales}
        constants["zeros"] = np.full(scales.shape, zero, dtype)
        nodes = "w = DequantizeLinear<axis = 0, block_size = 32>(codes, scales, zeros)"
        return Stored((steps * scales[:, None]).reshape(w.shape), constants, nodes)

    return store


class Layer(NamedTuple):
    kernel: str  # how the name of a step's kernel begins
    shape: tuple  # of x
    body: str
    formula: Callable  # of x and the weights, by name
    weights: dict = {}  # noqa: RUF012 - their shapes
    constants: dict = {}  # noqa: RUF012
    store: Callable = as_floats
    precision: str = "f32"

    def model(self, weights):
        constants = weights | self.constants
        stored = self.store(constants.pop("w")) if "w" in weights else Stored(None, {})
        sizes = ", ".join(["N", *map(str, self.shape[1:])])
        graph = f"(float[{sizes}] x) => (y) {{ {stored.nodes} {self.body} }}"
        return model(graph, opset=23, weights=constants | stored.constants)

    def compute(self, x, weights, dtype):
        if "w" in weights:
            weights = weights | {"w": self.store(weights["w"]).numbers}
        return self.formula(
            x.astype(dtype), **{name: w.astype(dtype) for name, w in weights.items()}
        )


# ---- Products ----


def matmul(kernel, rows, depth, columns, **settings):
    weights = {"w": (depth, columns)}
    return Layer(kernel, (rows, depth), "y = MatMul(x, w)", lambda x, w: x @ w, weights, **settings)


def gram_matrices():
    body = "t = Transpose<perm = [0, 2, 1]>(x) y = MatMul(x, t)"
    return Layer("batched gemm", (3, 40, 24), body, lambda x: x @ x.swapaxes(1, 2))


def windows(x, size, stride=1, fill=0):
    """[batch, height, width, channels, *size], of an image padded to keep its size."""
    padding = [(0, 0), *[(side // 2, (side - 1) // 2) for side in size], (0, 0)]
    padded = np.pad(x, padding, constant_values=fill)
    return sliding_window_view(padded, size, (1, 2))[:, ::stride, ::stride]


def convolve(x, w, stride=1):
    patches = windows(x, w.shape[:2], stride)
    groups = x.shape[-1] // w.shape[-2]
    rows = patches.reshape(-1, groups, w[..., 0].size).swapaxes(0, 1)
    columns = w.transpose(2, 0, 1, 3).reshape(rows.shape[-1], groups, -1).swapaxes(0, 1)
    return (rows @ columns).swapaxes(0, 1).reshape(*patches.shape[:3], -1)


def window_attributes(size, stride):
    pads = [side // 2 for side in size] + [(side - 1) // 2 for side in size]
    return f"kernel_shape = {list(size)}, pads = {pads}, strides = [{stride}, {stride}]"


def conv_node(y, x, w, size, stride=1, groups=1):
    return f"""{w}_moved = Transpose<perm = [3, 2, 0, 1]>({w})
        {y} = Conv<{window_attributes(size, stride)}, group = {groups}>({x}, {w}_moved) """


def on_image(nodes):
    """The nodes make `result` from `image`, both with channels first."""
    return f"""image = Transpose<perm = [0, 3, 1, 2]>(x) {nodes}
        y = Transpose<perm = [0, 2, 3, 1]>(result)"""


def conv(kernel, shape, size, columns, stride=1, groups=1, **settings):
    body = on_image(conv_node("result", "image", "w", size, stride, groups))
    weights = {"w": (*size, shape[-1] // groups, columns)}
    return Layer(kernel, shape, body, lambda x, w: convolve(x, w, stride), weights, **settings)


def conv_and_pool():
    nodes = conv_node("sums", "image", "w", (3, 3))
    nodes += "result = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(sums)"

    def formula(x, w):
        return convolve(x, w).reshape(1, 12, 2, 12, 2, -1).max(axis=(2, 4))

    weights = {"w": (3, 3, 16, 32)}
    return Layer("winograd + pool", (1, 24, 24, 16), on_image(nodes), formula, weights)


def conv_and_batch_norm():
    nodes = conv_node("sums", "image", "w", (1, 1))
    nodes += """variance = Mul(spread, spread)
        normal = BatchNormalization(sums, scale, bias, mean, variance)
        result = LeakyRelu<alpha = 0.25>(normal)"""

    def formula(x, w, scale, bias, mean, spread):
        normal = (convolve(x, w) - mean) / np.sqrt(spread * spread + EPSILON) * scale + bias
        return np.where(normal < 0, normal / 4, normal)

    weights = {"w": (1, 1, 16, 32)} | dict.fromkeys(["scale", "bias", "mean", "spread"], (32,))
    return Layer("pointwise conv", (1, 8, 8, 16), on_image(nodes), formula, weights)


def scaling_and_conv():
    nodes = """scaled = Mul(x, scale) shifted = Add(scaled, shift) active = Relu(shifted)
        image = Transpose<perm = [0, 3, 1, 2]>(active) """
    nodes += conv_node("result", "image", "w", (3, 3))
    nodes += "y = Transpose<perm = [0, 2, 3, 1]>(result)"

    def formula(x, w, scale, shift):
        return convolve(np.maximum(x * scale + shift, 0), w)

    weights = {"w": (3, 3, 32, 32), "scale": (32,), "shift": (32,)}
    return Layer("with the next step\nwinograd", (1, 16, 16, 32), nodes, formula, weights)


def inverted_residual():
    nodes = conv_node("wide", "image", "w", (1, 1))
    nodes += conv_node("mixed", "wide", "depthwise", (3, 3), groups=96)
    nodes += conv_node("result", "mixed", "project", (1, 1))

    def formula(x, w, depthwise, project):
        return convolve(convolve(convolve(x, w), depthwise), project)

    weights = {"w": (1, 1, 16, 96), "depthwise": (3, 3, 1, 96), "project": (1, 1, 96, 16)}
    return Layer("conv + depthwise + pointwise", (2, 24, 24, 16), on_image(nodes), formula, weights)


# ---- Statistics ----


def softmax_of(x, axis=-1):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def softmax(shape, axis):
    return Layer("softmax", shape, f"y = Softmax<axis = {axis}>(x)", lambda x: softmax_of(x, axis))


def log_softmax():
    def formula(x):
        shifted = x - x.max(-1, keepdims=True)
        return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))

    return Layer("softmax", (20, 70), "y = LogSoftmax(x)", formula)


def standardize(x, axes, centered=True):
    deviation = x - x.mean(axes, keepdims=True) if centered else x
    return deviation / np.sqrt((deviation * deviation).mean(axes, keepdims=True) + EPSILON)


def row_norm(shape, body, centered=True):
    def formula(x, scale):
        return standardize(x, -1, centered) * scale

    constants = {"axes": [-1], "epsilon": np.float32(EPSILON)}
    return Layer("norm", shape, body, formula, {"scale": shape[-1:]}, constants)


WRITTEN_OUT_NORM = """mean = ReduceMean(x, axes) deviation = Sub(x, mean)
    square = Mul(deviation, deviation) variance = ReduceMean(square, axes)
    raised = Add(variance, epsilon) spread = Sqrt(raised)
    normal = Div(deviation, spread) y = Mul(normal, scale)"""


def instance_norm():
    def formula(x, scale, bias):
        return standardize(x, (1, 2)) * scale + bias

    body = on_image("result = InstanceNormalization(image, scale, bias)")
    return Layer("norm", (2, 12, 12, 24), body, formula, {"scale": (24,), "bias": (24,)})


def pool(op, formula):
    body = on_image(f"result = {op}{window_attributes((3, 3), 2)}>(image)")
    return Layer("pool", (1, 13, 13, 24), body, formula)


def global_pool():
    body = on_image("result = GlobalAveragePool(image)")
    return Layer("reduce", (2, 40, 40, 24), body, lambda x: x.mean((1, 2), keepdims=True))


# ---- Sequences ----


def attention(kernel, queries, keys, **settings):
    """x has the queries, keys and values side by side."""
    depth = 32

    def formula(x):
        q, k, v = np.split(x, 3, -1)
        return softmax_of(q[:, :queries] @ k.swapaxes(1, 2) * x.dtype.type(0.125)) @ v

    body = """all, k, v = Split<axis = 2, num_outputs = 3>(x)
        q = Slice(all, zero, queries, one)
        across = Transpose<perm = [0, 2, 1]>(k)
        products = MatMul(q, across) scores = Mul(products, scale)
        shares = Softmax(scores) y = MatMul(shares, v)"""
    constants = {"zero": [0], "one": [1], "queries": [queries], "scale": np.float32(0.125)}
    return Layer(kernel, (2, keys, 3 * depth), body, formula, constants=constants, **settings)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def lstm_step(x, r, h, c):
    input_gate, output_gate, forget_gate, candidate = np.split(x + h @ r, 4, -1)
    c = sigmoid(forget_gate) * c + sigmoid(input_gate) * np.tanh(candidate)
    return sigmoid(output_gate) * np.tanh(c), c


def gru_step(x, r, h, c):
    inputs, weights = np.split(x, 3, -1), np.split(r, 3, -1)
    update, reset = (sigmoid(inputs[gate] + h @ weights[gate]) for gate in (0, 1))
    return (1 - update) * np.tanh(inputs[2] + (reset * h) @ weights[2]) + update * h, c


def recurrent(op, gates, step):
    hidden = 24

    def formula(x, w, r):
        h = c = np.zeros((x.shape[1], hidden), x.dtype)
        results = []
        for projected in x @ w[0]:
            h, c = step(projected, r[0], h, c)
            results.append(h)
        return np.stack(results)[:, None]

    body = f"""w_moved = Transpose<perm = [0, 2, 1]>(w) r_moved = Transpose<perm = [0, 2, 1]>(r)
        y = {op}<hidden_size = {hidden}>(x, w_moved, r_moved)"""
    weights = {"w": (1, 16, gates * hidden), "r": (1, hidden, gates * hidden)}
    return Layer("recurrent", (6, 5, 16), body, formula, weights)


def activation(body, formula):
    constants = {"half": np.float32(0.5), "one": np.float32(1), "root": np.float32(math.sqrt(2))}
    return Layer("map", (20, 70), body, formula, constants=constants)


def gelu_of(x):
    return x / 2 * (1 + np.vectorize(math.erf, [x.dtype])(x / math.sqrt(2)))


WRITTEN_OUT_GELU = """scaled = Div(x, root) error = Erf(scaled) gate = Add(error, one)
    gated = Mul(x, gate) y = Mul(gated, half)"""

LAYERS = {
    "gemv": matmul("gemm", 2, 300, 70),
    "gemm": matmul("gemm", 50, 20, 40),
    "paired_gemm": matmul("gemm, paired", 50, 300, 130),
    "paired_gemm_in_passes": matmul("gemm, paired", 30, 1700, 96),
    "batched_gemm": gram_matrices(),
    "half_gemv": matmul("narrow gemv", 2, 256, 256, store=as_halves),
    "half_gemm": matmul("narrow gemm", 20, 256, 256, store=as_halves),
    "byte_gemv": matmul("narrow gemv", 2, 256, 96, store=as_codes(np.uint8)),
    "nibble_gemv": matmul("narrow gemv", 2, 256, 96, store=as_codes(ml_dtypes.uint4)),
    "nibble_gemm": matmul("narrow gemm", 20, 256, 96, store=as_codes(ml_dtypes.uint4)),
    "direct_conv": conv("direct conv", (1, 17, 17, 3), (3, 3), 24, stride=2),
    "paired_conv": conv("direct conv, paired", (1, 15, 15, 32), (3, 3), 160, stride=2),
    "paired_groups": conv("pointwise conv, paired", (1, 7, 9, 303), (1, 1), 240, groups=3),
    "paired_groups_in_passes": conv("direct conv, paired", (1, 7, 9, 240), (3, 3), 288, 2, 2),
    "half_conv": conv("direct conv", (1, 5, 5, 64), (3, 3), 128, stride=2, store=as_halves),
    "depthwise_conv": conv("depthwise conv", (1, 13, 13, 40), (3, 3), 40, groups=40),
    "small_groups": conv("grouped conv", (1, 13, 13, 32), (3, 3), 32, groups=16),
    "winograd_2": conv("winograd 2x2", (2, 2, 40, 128), (3, 3), 64),
    "winograd_4": conv("winograd 4x4", (2, 16, 16, 32), (3, 3), 32),
    "winograd_5": conv("winograd 5x5", (2, 15, 15, 32), (3, 3), 32),
    "winograd_6": conv("winograd 6x6", (2, 24, 24, 32), (3, 3), 32),
    "winograd_small_map": conv("winograd", (1, 8, 8, 64), (3, 3), 64),
    "winograd_groups": conv("winograd", (1, 18, 18, 64), (3, 3), 64, groups=2),
    "winograd_line": conv("winograd line", (1, 1, 600, 64), (1, 7), 96),
    "winograd_strided": conv("winograd strided", (1, 48, 48, 32), (3, 3), 64, stride=2),
    "winograd_after_scaling": scaling_and_conv(),
    "winograd_and_pool": conv_and_pool(),
    "batch_norm": conv_and_batch_norm(),
    "inverted_residual": inverted_residual(),
    "short_softmax": softmax((20, 70), 1),
    "long_softmax": softmax((5, 3000), 1),
    "softmax_across": softmax((70, 90), 0),
    "log_softmax": log_softmax(),
    "short_norm": row_norm((20, 70), "y = LayerNormalization(x, scale)"),
    "long_norm": row_norm((5, 3000), "y = LayerNormalization(x, scale)"),
    "written_out_norm": row_norm((20, 72), WRITTEN_OUT_NORM),
    "rms_norm": row_norm((20, 70), "y = RMSNormalization(x, scale)", centered=False),
    "instance_norm": instance_norm(),
    "max_pool": pool("MaxPool<", lambda x: windows(x, (3, 3), 2, -np.inf).max((4, 5))),
    "average_pool": pool(
        "AveragePool<count_include_pad = 1, ", lambda x: windows(x, (3, 3), 2).mean((4, 5))
    ),
    "global_pool": global_pool(),
    "attention_blocks": attention("attention", 40, 200),
    "attention_spans": attention("attention", 1, 600),
    "lstm": recurrent("LSTM", 4, lstm_step),
    "gru": recurrent("GRU", 3, gru_step),
    "gelu": activation(WRITTEN_OUT_GELU, gelu_of),
    "silu": activation("gate = Sigmoid(x) y = Mul(x, gate)", lambda x: x * sigmoid(x)),
    "fast_gemm": matmul("16-bit gemm", 40, 256, 96, precision="fast"),
    "fast_conv": conv("16-bit conv", (1, 15, 15, 32), (3, 3), 64, stride=2, precision="fast"),
    "fast_winograd": conv("16-bit winograd", (1, 16, 16, 64), (3, 3), 64, precision="fast"),
    "fast_attention": attention("16-bit attention", 100, 100, precision="fast"),
}
