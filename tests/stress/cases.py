"""Writes the small models that the programs in this folder run. case.h describes the files.

Usage: cases.py FOLDER...  where the last part of each names a case
"""

import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx

from models import parse

RNG = np.random.default_rng(0)
DOMAINS = {"ai.onnx.ml": 3, "com.microsoft": 1, "test": 1}


class Refused(dict):
    """Feeds that a run must refuse."""


class Case(NamedTuple):
    graph: str
    weights: dict
    runs: list
    settings: tuple = ()


def floats(*shape):
    return RNG.standard_normal(shape, np.float32) / np.float32(4)


def codes(dtype, *shape):
    return RNG.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)


def convolution():
    graph = """(float[1, 3, H, W] x) => (float[] y, float[] classes) {
        a = Conv<pads = [1, 1, 1, 1]>(x, stem)
        b = BatchNormalization(a, gain, shift, shift, gain)
        c = Relu(b)
        d = Conv<pads = [1, 1, 1, 1]>(c, square, shift)
        e = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(d)
        wide = Conv(e, expand)
        f = Relu(wide)
        g = Conv<pads = [1, 1, 1, 1], group = 32>(f, depthwise)
        narrow = Conv(g, project)
        h = Add(narrow, e)
        both = Concat<axis = 1>(h, e)
        y = Resize(both, "", twice)
        pooled = GlobalAveragePool(h)
        flat = Flatten(pooled)
        scores = Gemm<transB = 1>(flat, head)
        classes = Softmax(scores)
    }"""
    weights = {"stem": floats(16, 3, 3, 3), "square": floats(16, 16, 3, 3), "head": floats(10, 16)}
    weights |= {"expand": floats(32, 16, 1, 1), "project": floats(16, 32, 1, 1)}
    weights |= {"depthwise": floats(32, 1, 3, 3), "gain": 1 + floats(16) ** 2, "shift": floats(16)}
    weights["twice"] = np.float32([1, 1, 2, 2])
    sizes = [(4, 4), (9, 7), (24, 24), (2, 13), (12, 16)]
    return Case(graph, weights, [{"x": floats(1, 3, *size)} for size in sizes])


def attention():
    """A mask of another batch size needs a variant that fits all the other runs too."""
    graph = """(float[B, S, 32] x, float[B, 1, S] mask) => (float[] y) {
        n = LayerNormalization(x, gain)
        q = MatMul(n, wq)
        k = MatMul(n, wk)
        v = MatMul(n, wv)
        keys = Transpose<perm = [0, 2, 1]>(k)
        scores = MatMul(q, keys)
        masked = Add(scores, mask)
        shares = Softmax(masked)
        mixed = MatMul(shares, v)
        sum = Add(mixed, x)
        y = Gelu(sum)
    }"""
    weights = {name: floats(32, 32) for name in ("wq", "wk", "wv")} | {"gain": floats(32)}
    sizes = [(1, 1, 1), (1, 1, 5), (1, 3, 6), (2, 2, 48), (2, 1, 19), (1, 1, 17)]
    runs = [{"x": floats(a, n, 32), "mask": floats(b, 1, n)} for a, b, n in sizes]
    runs.insert(2, Refused(x=floats(2, 2, 32), mask=floats(2, 1, 3)))
    return Case(graph, weights, runs)


def fast():
    """`x` has no rank, so the weights are rounded in a run, and restored for the next variant."""
    graph = """(float[] x, float[1, 48, H, W] picture) => (float[] y, float[] z) {
        h = MatMul(x, matrix)
        y = Tanh(h)
        z = Conv<pads = [1, 1, 1, 1]>(picture, square)
    }"""
    weights = {"matrix": floats(64, 48), "square": floats(32, 48, 3, 3)}
    sizes = [((3, 64), (2, 3)), ((2, 20, 64), (8, 8)), ((64,), (1, 1))]
    runs = [{"x": floats(*rows), "picture": floats(1, 48, *size)} for rows, size in sizes]
    return Case(graph, weights, runs, ("option precision fast",))


def quantized():
    graph = """(float[1, 16, H, W] picture, float[N, 64] x) => (float[] y, float[] u, float[] v) {
        bytes = QuantizeLinear(picture, step, middle)
        a = DequantizeLinear(bytes, step, middle)
        w = DequantizeLinear(square, step)
        b = Conv<pads = [1, 1, 1, 1]>(a, w)
        c = QuantizeLinear(b, coarse, middle)
        d = MaxPool<kernel_shape = [2, 2]>(c)
        y = DequantizeLinear(d, coarse, middle)
        rows, scale, zero = DynamicQuantizeLinear(x)
        sums = MatMulInteger(rows, matrix, zero)
        wide = Cast<to = 1>(sums)
        u = Mul(wide, scale)
        v = com.microsoft.MatMulNBits<K = 64, N = 16, block_size = 32>(x, nibbles, scales)
    }"""
    weights = {"step": np.float32(0.01), "coarse": np.float32(0.1), "middle": np.uint8(128)}
    weights |= {"square": codes(np.int8, 16, 16, 3, 3), "matrix": codes(np.int8, 64, 32)}
    weights |= {"nibbles": codes(np.uint8, 16, 2, 16), "scales": floats(16, 2)}
    sizes = [(3, 1), (14, 20), (6, 3)]
    runs = [{"picture": floats(1, 16, side, side), "x": floats(n, 64)} for side, n in sizes]
    return Case(graph, weights, runs)


def control():
    graph = """(float[N, 8] x, int64 turns) => (float[] y, float[] trail, float[] grown) {
        y, grown, flip, trail = Loop(turns, go, x, x, go) <body = turn (
            int64 i, bool more, float[N, 8] now, float[?, 8] all, bool first
        ) => (bool again, float[] next, float[] longer, bool second, float[] seen) {
            again = Identity(more)
            second = Not(first)
            next = If(first) <then_branch = mix () => (float[] a) { a = MatMul(now, w) },
                              else_branch = wave () => (float[] b) { b = Sin(now) }>
            longer = Concat<axis = 0>(all, next)
            seen = Identity(next)
        }>
    }"""
    counts = [(2, 3), (1, 0), (9, 6), (2, 3)]
    runs = [{"x": floats(rows, 8), "turns": np.int64(turns)} for rows, turns in counts]
    return Case(graph, {"w": floats(8, 8), "go": np.True_}, runs)


def data_sizes():
    """The rank of `y` depends on the data, so a probe finds it."""
    graph = """(float[N] x, int64[1] count, int64[M] index)
            => (float[] y, float[] best, float[] distinct, float[] picked) {
        positive = Relu(x)
        places = NonZero(positive)
        found = Gather(x, places)
        y = Squeeze(found)
        best, where = TopK(x, count)
        distinct = Unique(positive)
        picked = Gather(x, index)
    }"""
    vectors = [np.float32([-1, 2, -3]), floats(40), np.float32([-1, -1]), floats(300)]
    runs = [{"x": x, "count": np.int64([2]), "index": np.int64([1, -1, 0])} for x in vectors]
    runs.insert(1, Refused(runs[0], index=np.int64([0, 3])))
    runs.insert(3, Refused(runs[0], count=np.int64([4])))
    return Case(graph, {}, runs)


def objects():
    graph = """(string[N] text, float[M, 2] x) => (words, matches, numerals, scores, parts) {
        lower = StringNormalizer<case_change_action = "LOWER">(text)
        words, counts = StringSplit(lower)
        matches = RegexFullMatch<pattern = "([a-z]+ ?)*">(text)
        numerals = Cast<to = 8>(x)
        votes = ai.onnx.ml.TreeEnsembleRegressor<
            n_targets = 2, nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2],
            nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"], nodes_featureids = [1, 0, 0],
            nodes_values = [0.1, 0.0, 0.0], nodes_truenodeids = [1, 0, 0],
            nodes_falsenodeids = [2, 0, 0], target_treeids = [0, 0], target_nodeids = [1, 2],
            target_ids = [0, 1], target_weights = [0.3, 0.7]>(x)
        scores = ai.onnx.ml.ZipMap<classlabels_strings = ["no", "yes"]>(votes)
        parts = SplitToSequence(x)
    }"""
    texts = [["Ünë Deux", "one two"], ["a"], ["x y z " * 9] * 5]
    runs = [{"text": np.array(text, object), "x": floats(len(text), 2)} for text in texts]
    return Case(graph, {}, runs)


def cache():
    """A cache that grows in place beside a value that is replaced. The index is read last."""
    graph = """(float[1, 2, n, 8] x, int64[m] index, float[1, 2, seen, 8] past,
                float[1, 1, 1, 8] sum)
            => (float[] y, float[1, 2, ?, 8] present, float[1, 1, 1, 8] new_sum) {
        k = MatMul(x, w)
        present = Concat<axis = 2>(past, k)
        attended = Attention(x, present, present)
        total = ReduceSum(attended, axes)
        new_sum = Add(sum, total)
        shifted = Add(attended, sum)
        y = Gather<axis = 2>(shifted, index)
    }"""
    runs = [{"x": floats(1, 2, n, 8), "index": np.int64([-1])} for n in (5, 1, 1, 9, 1)]
    runs.insert(2, Refused(x=floats(1, 2, 7, 8), index=np.int64([7])))
    return Case(graph, {"w": floats(8, 8), "axes": [1, 2]}, runs, ("state",))


def custom():
    """test.Twice is in case.c. The denormals show if a result is flushed to zero."""
    graph = """(float[] x) => (float[] y, float16[] halves, int32[] whole) {
        a = test.Twice<note = "unused">(x)
        third = Div(one, three)
        y = Mul(a, third)
        halves = Cast<to = 10>(y)
        inverse = Reciprocal(y)
        root = Sqrt(inverse)
        whole = Cast<to = 6>(root)
    }"""
    hard = np.float32([1e-40, -1e-44, 0, 3e38, np.inf, np.nan, 1 / 3])
    runs = [{"x": x} for x in (hard, floats(3, 5), np.tile(hard, (3000, 1)), floats(0, 2))]
    return Case(graph, {"one": np.float32(1), "three": np.float32(3)}, runs)


CASES = [convolution, attention, fast, quantized, control, data_sizes, objects, cache, custom]


def write(case, folder):
    folder.mkdir(parents=True)
    proto = parse(case.graph, opset=23, weights=case.weights)
    proto.opset_import.extend(onnx.helper.make_opsetid(*item) for item in DOMAINS.items())
    onnx.save(proto, folder / "model.onnx", save_as_external_data=True, location="weights.bin")
    lines = list(case.settings)
    for feeds in case.runs:
        lines.append("refused" if isinstance(feeds, Refused) else "run")
        for name, array in feeds.items():
            file = f"{name}_{len(lines)}.pb"
            onnx.save_tensor(onnx.numpy_helper.from_array(np.asarray(array), name), folder / file)
            lines.append(f"feed {file}")
    (folder / "recipe").write_text("".join(line + "\n" for line in lines))


if __name__ == "__main__":
    makers = {make.__name__: make for make in CASES}
    for destination in map(Path, sys.argv[1:]):
        shutil.rmtree(destination, ignore_errors=True)
        write(makers[destination.name](), destination)
