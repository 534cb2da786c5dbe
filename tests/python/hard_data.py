"""Kinds of data that are hard for fast kernels, and a measure of a result's error on them.

Each kind changes x and the weights in place. They start as noise.
"""

import itertools
import math

import numpy as np

import tallow
from hard_layers import softmax_of
from models import model
from oracles import kernels

FLOAT32 = np.finfo(np.float32)


def far_apart(count):
    return np.resize(np.float32([1e-6, 1, 1e6, 1e-6, 1e-6]), count)


def as_rows(x):
    return x.reshape(-1, x.shape[-1])


def noise(x, weights):
    pass


def raw_pixels(x, weights):
    x[:] = np.clip(np.round(200 + 20 * x), 0, 255)


def large_mean(x, weights):
    x += 1e4


def denormals(x, weights):
    x *= 1e-40


def tiny(x, weights):
    x *= 1e-25


def huge(x, weights):
    x *= 1e17


def nearly_overflowing(x, weights):
    x *= 1e36


def not_finite(x, weights):
    rows = as_rows(x)
    rows[len(rows) // 2, -1] = np.nan
    rows[len(rows) // 5, 1] = np.inf
    rows[-1, x.shape[-1] // 2] = -np.inf


def one_infinity(x, weights):
    as_rows(x)[1, 0] = np.inf


def zero_rows(x, weights):
    rows = as_rows(x)
    rows[2 * len(rows) // 3 :] = 0


def unlike_samples(x, weights):
    x.T[:] *= far_apart(len(x))


def unlike_rows(x, weights):
    rows = as_rows(x)
    rows.T[:] *= far_apart(len(rows))


def outlying_row(x, weights):
    rows = as_rows(x)
    rows[len(rows) // 2 + 3 * (len(rows) > 9)] *= 1e12


def unlike_channels(x, weights):
    x *= far_apart(x.shape[-1])


def balanced_channels(x, weights):
    """The weights undo the scales of the channels, so that every term matters."""
    w = weights["w"]
    scales = far_apart(w.shape[-2])
    x *= np.resize(scales, x.shape[-1])
    w /= scales[:, None]


def ignored_channel(x, weights):
    x[..., 0] = 1e9
    weights["w"][..., 0, :] = 0


def unlike_columns(x, weights):
    weights["w"] *= far_apart(weights["w"].shape[-1])


def banded_weights(x, weights):
    """As a bank of filters has, over a spectrum."""
    depth, columns = weights["w"].shape[-2:]
    weights["w"] *= abs(np.arange(depth)[:, None] - np.linspace(0, depth - 1, columns)) < 3
    x *= np.geomspace(1e6, 1e-6, x.shape[-1], dtype=np.float32)


def interleaved_weights(x, weights):
    """Even and odd channels never meet."""
    depth, columns = weights["w"].shape[-2:]
    weights["w"] *= np.arange(depth)[:, None] % 2 == np.arange(columns) % 2
    x[..., ::2] *= 1e6


def infinite_weight(x, weights):
    """At a window's centre. Elsewhere it would meet the padding, which a kernel may skip."""
    rows = as_rows(weights["w"])
    rows[len(rows) // 2, 1] = np.inf


OF_INPUTS = [
    *(noise, raw_pixels, large_mean, denormals, tiny, huge, nearly_overflowing, not_finite),
    *(one_infinity, zero_rows, unlike_samples, unlike_rows, outlying_row, unlike_channels),
]
OF_WEIGHTS = [
    *(balanced_channels, ignored_channel, unlike_columns),
    *(banded_weights, interleaved_weights, infinite_weight),
]


def draw(layer, kind):
    """Returns x and the weights. All kinds of inputs have the same weights."""
    rng = np.random.default_rng(0)
    weights = {
        name: rng.standard_normal(shape, np.float32) / math.sqrt(math.prod(shape[:-1]))
        for name, shape in layer.weights.items()
    }
    x = rng.standard_normal(layer.shape, np.float32)
    kind(x, weights)
    return x, weights


# How many times plain float32's error a kernel may make: over the whole result, in its worst row
# and in its worst channel. The first key that is part of a kernel's name applies.
ALLOWANCES = {
    "16-bit": (1 << 13, 1 << 16, 1 << 16),  # about TF32's error
    "winograd": (32, 512, 64),
    "paired": (16, 32, 64),
    "upload": (8, 32, 128),  # CUDA, whose tensor cores make three products of TF32 parts
    "": (4, 16, 128),
}
FEWEST_TELLING_ROWS = 16
SMALLEST_TF32 = 2.0**-136


class Judge:
    """Measures results against a layer's formula in float64, and in plain float32."""

    def __init__(self, layer, x, weights):
        with np.errstate(all="ignore"):
            self.exact = as_rows(layer.compute(x, weights, np.float64))
            self.plain = as_rows(layer.compute(x, weights, np.float32)).astype(np.float64)
        self.special = ~np.isfinite(self.exact)
        # Where float32 itself overflows, any result will do.
        self.judged = ~self.special & np.isfinite(self.plain)

    def error(self, y, judged, finest, axis):
        """The worst error along an axis, as a multiple of float32's there."""

        def size(values):
            return np.linalg.norm(np.where(judged, values, 0), axis=axis)

        with np.errstate(invalid="ignore"):
            rounding = FLOAT32.eps / 2 * size(self.exact) + size(finest)
            usual = np.maximum(size(self.plain - self.exact), rounding)
            return np.max(size(y - self.exact) / np.maximum(usual, np.finfo(float).tiny))

    def check(self, y, names, what):
        y = as_rows(y)
        np.testing.assert_array_equal(y[self.special], self.exact[self.special], what)
        judged = self.judged
        if "winograd" in names:
            # A window of zeros shares the rounding error of its tile.
            judged = judged & self.exact.any(axis=1, keepdims=True)
        if "narrow" in names and abs(self.exact[judged]).max(initial=0) > 1e35:
            # Codes are summed before they are scaled, which may overflow, though never silently.
            judged = judged & np.isfinite(y)
        allowances = next(limits for name, limits in ALLOWANCES.items() if name in names)
        finest = SMALLEST_TF32 if "upload" in names else float(FLOAT32.smallest_subnormal)
        for axis, allowance in zip((None, 1, 0), allowances, strict=True):
            if axis != 0 or len(y) >= FEWEST_TELLING_ROWS:
                assert self.error(y, judged, finest, axis) <= allowance, (
                    f"{what}, {names}, axis {axis}"
                )


def kernels_of(session, x):
    return "\n".join(kernels(session, {"x": x}))


def check_layer(layer, openers, kinds=(*OF_INPUTS, *OF_WEIGHTS)):
    """Runs the layer on each kind of data, in a session from each function of a model."""
    for kind in kinds:
        if kind in OF_WEIGHTS and "w" not in layer.weights:
            continue
        x, weights = draw(layer, kind)
        if kind is noise or kind in OF_WEIGHTS:
            sessions = {name: opener(layer.model(weights)) for name, opener in openers.items()}
            ran = {name: kernels_of(session, x) for name, session in sessions.items()}
        judge = Judge(layer, x, weights)
        for name, session in sessions.items():
            judge.check(session.run({"x": x})["y"], ran[name], f"{kind.__name__} on {name}")


def check_vast_norm(layer, opener):
    """Its squares overflow float32, all of them or only some."""
    x, weights = draw(layer, noise)
    session = opener(layer.model(weights))
    for scale in np.float32([1e12, 1e19, 1e36]):
        for vast in (x * scale, np.where(x > 2, x * scale, x), (x + 8) * scale):
            y = session.run({"x": vast})["y"]
            np.testing.assert_allclose(y, layer.compute(vast, weights, float), 1e-6, 2e-6)


def check_masked_rows(queries, device, **settings):
    """A row that is all masked is NaN, zeros or an even mix, as its graph says in plain steps."""
    graph = """(float[2, Q, 32] q, float[2, 32, K] k, float[2, K, 32] v, MASK[Q, K] mask) => (y) {
        products = MatMul(q, k) STEPS y = MatMul(shares, v)
    }"""
    guarded = "raw = Softmax(scores) bad = IsNaN(raw) shares = Where(bad, zero, raw)"
    rng = np.random.default_rng(0)
    keys = 300
    q, k, v = (rng.standard_normal((2, count, 32), np.float32) for count in (queries, keys, keys))
    q, k = q / 8, k.swapaxes(1, 2)
    # The first query sees nothing, and the second only keys after a span of masked ones.
    seen = rng.random((queries, keys)) < 0.5
    seen[0] = seen[1, :280] = False
    forms = itertools.product([-np.inf, FLOAT32.min], [False, True], [False, True])
    for fill, selects, guards in forms:
        steps = (
            "scores = Where(mask, products, fill)" if selects else "scores = Add(products, mask)"
        )
        steps += f" {guarded if guards else 'shares = Softmax(scores)'}"
        text = graph.replace("MASK", "bool" if selects else "float").replace("STEPS", steps)
        proto = model(text, weights={"fill": np.float32(fill), "zero": np.float32(0)})
        mask = seen if selects else np.where(seen, 0, fill).astype(np.float32)
        feeds = {"q": q, "k": k, "v": v, "mask": mask}
        with np.errstate(invalid="ignore"):
            shares = softmax_of(np.where(seen, q @ k, np.float32(fill)))
        session = tallow.Session(proto, device, **settings)
        assert "attention" in " ".join(kernels(session, feeds))
        want = (np.nan_to_num(shares) if guards else shares) @ v
        tolerance = 1e-3 if settings.get("precision") == "fast" else 2e-6
        np.testing.assert_allclose(session.run(feeds)["y"], want, atol=tolerance, err_msg=steps)
