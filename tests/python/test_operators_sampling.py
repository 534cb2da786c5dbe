"""Operators that sample images, take spectra, or sort out matrices and duplicates."""

import numpy as np
import pytest

import tallow
from models import model
from oracles import check, floats, ints, onnx_runtime, reference


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("align_corners", [0, 1])
@pytest.mark.parametrize("image", [(5,), (3, 4), (2, 3, 2)])
def test_grid_sample(rng, mode, padding_mode, align_corners, image):
    grid = 1.5 * floats(rng, 2, *[2] * len(image), len(image))
    settings = {"mode": mode, "padding_mode": padding_mode, "align_corners": align_corners}
    if (mode, padding_mode) == ("cubic", "border"):
        grid = np.clip(grid, -1, 1)  # the next test goes beyond, where the reference differs
    check("GridSample", floats(rng, 2, 2, *image), grid, oracle=reference, **settings)


@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("align_corners", [0, 1])
def test_cubic_grid_sample_beyond_the_image(rng, padding_mode, align_corners):
    settings = {"mode": "cubic", "padding_mode": padding_mode, "align_corners": align_corners}
    check("GridSample", floats(rng, 2, 2, 4, 5), 1.5 * floats(rng, 2, 6, 6, 2), **settings)


def test_grid_sample_reads_nothing_outside_its_image():
    x = np.array([1, np.nan], np.float32).reshape(2, 1, 1, 1)
    grid = np.array([[[[0, 0], [1e30, 0], [-np.inf, 3]]]] * 2, np.float32)
    wanted = np.array([1, 0, 0, np.nan, 0, 0], np.float32).reshape(2, 1, 1, 3)
    check("GridSample", x, grid, opset=16, oracle=[wanted], mode="bilinear")


@pytest.mark.parametrize("align_corners", [0, 1])
@pytest.mark.parametrize("image", [(3, 4), (2, 3, 5)])
def test_affine_grid(rng, align_corners, image):
    theta = floats(rng, 2, len(image), len(image) + 1)
    check("AffineGrid", theta, ints(2, 1, *image), align_corners=align_corners)


BOXES = np.array(
    [[1, 2, 15, 11], [-6, -5, 3, 4], [4.2, 4.1, 4.3, 4.4], [10, 9, 40, 30], [50, 50, 60, 60]],
    np.float32,
)


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("sampling_ratio", [0, 2])
@pytest.mark.parametrize("opset", [10, 16])
@pytest.mark.parametrize("count", [0, len(BOXES)])
def test_roi_align(rng, mode, sampling_ratio, opset, count):
    settings = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5, "mode": mode}
    inputs = floats(rng, 2, 3, 7, 9), BOXES[:count], rng.integers(2, size=count)
    oracle = reference if opset > 10 else onnx_runtime  # the reference lacks the older default
    check(
        "RoiAlign", *inputs, opset=opset, oracle=oracle, sampling_ratio=sampling_ratio, **settings
    )


def test_max_roi_pool(rng):
    regions = np.column_stack([[0, 1, 1, 0, 1], BOXES]).astype(np.float32)
    check("MaxRoiPool", floats(rng, 2, 3, 7, 9), regions, pooled_shape=[2, 3], spatial_scale=0.5)


def test_a_region_of_a_missing_image_is_an_error(rng):
    data = model(
        "(float[2, 1, 4, 4] x, float[1, 4] r, int64[1] i) => (y) { y = RoiAlign(x, r, i) }"
    )
    with pytest.raises(tallow.InputError, match="RoiAlign"):
        tallow.run(data, {"x": floats(rng, 2, 1, 4, 4), "r": BOXES[:1], "i": ints(2)})


@pytest.mark.parametrize(("group", "offset_group"), [(1, 1), (2, 1), (1, 2), (2, 4)])
def test_deform_conv(rng, group, offset_group):
    x, w = floats(rng, 2, 4, 5, 6), floats(rng, 6, 4 // group, 2, 3)
    offsets, mask = floats(rng, 2, offset_group * 12, 3, 3), floats(rng, 2, offset_group * 6, 3, 3)
    settings = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 1, 1], "group": group}
    check("DeformConv", x, w, offsets, floats(rng, 6), mask, offset_group=offset_group, **settings)


def test_col2im(rng):
    settings = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 1, 1]}
    check("Col2Im", floats(rng, 2, 3 * 6, 9), ints(5, 6), ints(2, 3), **settings)


@pytest.mark.parametrize("stated", [None, ints(2, 1, 5, 6)])
def test_max_unpool(rng, stated):
    places = rng.permutation(48)[:12].reshape(2, 1, 2, 3)
    inputs = floats(rng, 2, 1, 2, 3), places, stated
    check("MaxUnpool", *inputs, oracle=reference, kernel_shape=[2, 2], strides=[2, 2])


def as_parts(z):
    return np.stack([z.real, z.imag], axis=-1).astype(np.float32)


# One factor, several, a large prime, and a multiple of one.
@pytest.mark.parametrize("length", [1, 2, 64, 400, 8192, 67, 3 * 101])
@pytest.mark.parametrize("inverse", [0, 1])
def test_dft(rng, length, inverse):
    x = floats(rng, 2, length, 2) / np.float32(length**0.5 if not inverse else length**-0.5)
    transform = np.fft.ifft if inverse else np.fft.fft
    wanted = as_parts(transform(x.astype(float) @ [1, 1j]))
    check("DFT", x, oracle=[wanted], inverse=inverse)


@pytest.mark.parametrize("length", [None, 5, 12, 71])
@pytest.mark.parametrize("inverse", [0, 1])
def test_one_sided_dft(rng, length, inverse):
    inputs = floats(rng, 7, 3, 1 + inverse), None if length is None else np.int64(length)
    check("DFT", *inputs, np.int64(0), oracle=reference, inverse=inverse, onesided=1)


@pytest.mark.parametrize(("length", "step"), [(8, 3), (130, 50), (200, 1000)])
@pytest.mark.parametrize("parts", [1, 2])
def test_stft(rng, length, step, parts):
    x, window = floats(rng, 2, 200, parts), floats(rng, length)
    signal = x.astype(float) @ [1, 1j][:parts]
    frames = np.lib.stride_tricks.sliding_window_view(signal, length, axis=1)[:, ::step] * window
    wanted = as_parts(np.fft.rfft(frames.real) if parts == 1 else np.fft.fft(frames))
    check("STFT", x, np.int64(step), window, oracle=[wanted], onesided=int(parts == 1))


@pytest.mark.parametrize("op", ["HannWindow", "HammingWindow", "BlackmanWindow"])
@pytest.mark.parametrize("periodic", [0, 1])
def test_windows(op, periodic):
    check(op, np.int32(9), periodic=periodic, output_datatype=11)


def test_mel_weight_matrix():
    check("MelWeightMatrix", *ints(80, 400, 16000), np.float32(20), np.float32(7600))


@pytest.mark.parametrize("shape", [(1, 1), (7, 7), (2, 3, 4, 4), (0, 2, 2), (2, 0, 0)])
def test_det(rng, shape):
    x = floats(rng, *shape)
    check("Det", x, oracle=[np.linalg.det(x)])


def test_det_swaps_rows_and_survives_a_singular_matrix():
    x = np.array([np.eye(3)[[1, 0, 2]], np.eye(3)[[1, 2, 0]], np.ones((3, 3))], np.float32)
    check("Det", x, oracle=[np.array([-1, 1, 0], np.float32)])


@pytest.mark.parametrize("ordered", [0, 1])
@pytest.mark.parametrize("settings", [{}, {"axis": 0}, {"axis": -1}])
@pytest.mark.parametrize("shape", [(0,), (9,), (12, 2), (2, 1, 11)])
def test_unique(rng, ordered, settings, shape):
    x = rng.integers(-1, 2, size=shape).astype(np.float32)
    check("Unique", x, outputs=4, oracle=reference, sorted=ordered, **settings)


def test_unique_takes_all_nans_for_one():
    check("Unique", np.array([np.nan, 1, np.nan], np.float32), outputs=4, oracle=reference)


def test_unique_strings():
    x = np.array(["b", "", "ab", "a", "b", "é"], object)
    data = model("(string[N] x) => (y, i, j, n) { y, i, j, n = Unique(x) }")
    results = tallow.run(data, {"x": x}).values()
    for got, want in zip(results, np.unique(x, True, True, True), strict=True):
        assert got.tolist() == want.tolist()


@pytest.mark.parametrize(
    ("inputs", "node", "message"),
    [
        ("float[1, 1, 4, 4] a, float[1, 2, 2, 3] b", "GridSample(a, b)", "grid on axis 3"),
        ("float[1, 4, 4] a, float[1, 4] b, int64[1] c", "RoiAlign(a, b, c)", "X has rank 3"),
        (
            "float[1, 1, 4, 4] a, float[1, 4] b",
            "MaxRoiPool <pooled_shape = [1, 1]> (a, b)",
            "4 and 5",
        ),
        ("float[1, 1, 4, 4] a, float[1, 1, 2, 2] b", "DeformConv(a, b, a)", "offset on axis 1"),
        ("float[1, 8, 3] a", "DFT(a)", "expected 1 if real or 2 if complex"),
        ("float[1, 0, 2] a", "DFT(a)", "length is zero"),
        (
            "float[1, 8, 1] a, int64 b, float[9] c",
            "STFT(a, b, c)",
            "longer than the signal: 9 and 8",
        ),
        ("float[2, 3] a", "Det(a)", "not square: 2 and 3"),
    ],
)
def test_faults(inputs, node, message):
    (fault,) = tallow.infer_shapes(model(f"({inputs}) => (y) {{ y = {node} }}")).diagnostics
    assert message in fault.message
