"""The CPU's tuned kernels on hard data, and from run to run. tests/devices has CUDA's."""

import functools
from pathlib import Path

import numpy as np
import pytest

import tallow
from hard_data import (
    check_layer,
    check_masked_rows,
    check_vast_norm,
    draw,
    kernels_of,
    noise,
    zero_rows,
)
from hard_layers import LAYERS
from models import identity, model


def has_isa(isa):
    try:
        tallow.Session(identity(np.float32, [1]), "cpu", isa=isa)
    except tallow.DeviceError:
        return False
    return True


ISAS = [isa for isa in ("avx512", "avx2", "neon", "portable") if has_isa(isa)]


def opener(layer, threads, isa="auto"):
    return functools.partial(
        tallow.Session, device="cpu", threads=threads, precision=layer.precision, isa=isa
    )


def open_on_noise(layer, threads):
    x, weights = draw(layer, noise)
    return opener(layer, threads)(layer.model(weights)), x


@pytest.mark.parametrize("name", LAYERS)
def test_the_layer_runs_on_its_kernel(name):
    """Processors choose differently. The sizes suit those that have every kernel."""
    processor = Path("/proc/cpuinfo").read_text()
    if "AuthenticAMD" not in processor or "avx512_vnni" not in processor:
        pytest.skip("this processor lacks some kernels")
    layer = LAYERS[name]
    assert f"\n{layer.kernel}" in "\n" + kernels_of(*open_on_noise(layer, threads=2))


@pytest.mark.parametrize("name", LAYERS)
def test_hard_data(name, is_sanitized):
    """The instruction sets share their source, so one is enough for the slow sanitizers."""
    layer = LAYERS[name]
    check_layer(layer, {isa: opener(layer, 2, isa) for isa in ISAS[: 1 if is_sanitized else None]})


@pytest.mark.parametrize("name", [name for name, layer in LAYERS.items() if layer.kernel == "norm"])
def test_a_norm_is_right_although_its_squares_overflow(name):
    for isa in ISAS:
        check_vast_norm(LAYERS[name], opener(LAYERS[name], 2, isa))


@pytest.mark.parametrize("training", [0, 1])
def test_a_batch_norm_keeps_the_digits_under_a_large_mean(training):
    outputs = "y, next_mean, next_variance" if training else "y"
    graph = f"""(float[4, 1] x) => (y) {{
        {outputs} = BatchNormalization<training_mode = {training}>(x, scale, bias, mean, variance)
    }}"""
    statistics = {"scale": 0.3, "bias": 0.1, "mean": 1e6, "variance": 5}
    proto = model(graph, weights={name: np.float32([value]) for name, value in statistics.items()})
    deviations = np.float32([[-3], [-1], [1], [3]])
    y = tallow.run(proto, {"x": 1e6 + deviations}, "cpu")["y"]
    np.testing.assert_allclose(y, deviations / np.sqrt(5) * 0.3 + 0.1, atol=1e-6)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize(("queries", "precision"), [(2, "f32"), (40, "f32"), (96, "fast")])
def test_masked_rows(queries, precision, isa):
    check_masked_rows(queries, "cpu", isa=isa, precision=precision)


@pytest.mark.parametrize("name", [name for name in LAYERS if "winograd" in name])
def test_blank_regions_do_not_cost_winograd_its_speed(name):
    """A layer that ran again directly would differ in its last bits."""
    session, x = open_on_noise(LAYERS[name], threads=2)
    blanked, _ = draw(LAYERS[name], zero_rows)
    first, second = (session.run({"x": each})["y"][0, 0, 0] for each in (x, blanked))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(
    ("nodes", "shape", "window", "unread"),
    [
        (
            "c = Conv(x, w)  y = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(c)",
            (25, 25),
            (3, 3),
            np.s_[:],
        ),
        ("y = Conv(x, w)", (401,), (13,), np.s_[:-1]),
    ],
    ids=["dropped_by_a_pool", "past_a_short_segment"],
)
def test_a_vast_last_pixel_spoils_no_other_result(nodes, shape, window, unread, rng):
    weights = {"w": rng.standard_normal((32, 32, *window), np.float32) / 20}
    contents = model(f"(x) => (y) {{ {nodes} }}", weights=weights)
    x = rng.standard_normal((1, 32, *shape), np.float32)
    x[0, :, -1] *= 1e9
    y, wanted = (
        tallow.Session(contents, "cpu", isa=isa).run({"x": x})["y"] for isa in ("auto", "reference")
    )
    np.testing.assert_allclose(y[..., unread], wanted[..., unread], atol=1e-4)


def test_vast_pixels_at_both_ends_of_a_tile_spoil_nothing_between(rng):
    weights = {"w": rng.standard_normal((32, 32, 3, 3), np.float32) / 20}
    contents = model("(x) => (y) { y = Conv<pads = [1, 1, 1, 1]>(x, w) }", weights=weights)
    x = rng.standard_normal((1, 32, 96, 6), np.float32)
    x[..., [0, 5]] = 1e8
    y, wanted = (
        tallow.Session(contents, "cpu", isa=isa).run({"x": x})["y"] for isa in ("auto", "reference")
    )
    np.testing.assert_allclose(y[..., 2:4], wanted[..., 2:4], atol=1e-4)


@pytest.mark.parametrize("name", LAYERS)
def test_results_depend_on_neither_timing_nor_earlier_runs(name):
    session, x = open_on_noise(LAYERS[name], threads=3)
    first = session.run({"x": x})["y"].tobytes()
    # These leave NaN in all of the session's memory, and other choices of kernel.
    for count in (len(x), 2 * len(x) + 1, 1):
        session.run({"x": np.full((count, *x.shape[1:]), np.nan, np.float32)})
        for _ in range(2):
            assert session.run({"x": x})["y"].tobytes() == first


@pytest.mark.parametrize("mask_size", ["N", "M"], ids=["one_name", "broadcast"])
def test_a_run_that_breaks_an_assumption_changes_no_later_one(mask_size, rng):
    """Attention is recognised only where the mask's rows are known to be the queries'."""
    graph = f"""(float[N, 16] x, float[{mask_size}, 20] mask) => (y) {{
        products = MatMul(x, keys) scores = Add(products, mask)
        shares = Softmax(scores) y = MatMul(shares, values)
    }}"""
    x, mask, keys, values = (
        rng.standard_normal(shape, np.float32) for shape in [(9, 16), (9, 20), (16, 20), (20, 16)]
    )
    session = tallow.Session(model(graph, weights={"keys": keys, "values": values}), "cpu")
    first = session.run({"x": x, "mask": mask})["y"]
    session.run({"x": x[:1], "mask": mask})
    assert session.run({"x": x, "mask": mask})["y"].tobytes() == first.tobytes()
