"""Convolutions, pools and resizing, with attributes that the standard's examples leave out."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

from oracles import check, floats, ints, reference

SEEDS = range(25)
SAME = ["SAME_UPPER", "SAME_LOWER"]


def draw(rng, low, high, count):
    return rng.integers(low, high, count, endpoint=True).tolist()


@pytest.mark.parametrize("seed", SEEDS)
def test_conv(seed):
    rng = np.random.default_rng(seed)
    rank, group, width, count = draw(rng, 1, 3, 4)
    attributes = {"strides": draw(rng, 1, 3, rank), "group": group}
    if seed % 3:
        attributes |= {"pads": draw(rng, 0, 2, 2 * rank), "dilations": draw(rng, 1, 2, rank)}
    else:
        attributes["auto_pad"] = [*SAME, "VALID"][seed // 3 % 3]
    x = floats(rng, 2, group * width, *draw(rng, 5, 8, rank))
    w = floats(rng, group * count, width, *draw(rng, 1, 3, rank))
    check("Conv", x, w, floats(rng, group * count) if seed % 2 else None, **attributes)


def transposed_conv(x, w, bias, *, strides, dilations, pads, output_padding, group):
    """Adds each input element, times each tap, to its place in the output."""
    sizes, kernel = np.array(x.shape[2:]), np.array(w.shape[2:])
    full = (sizes - 1) * strides + (kernel - 1) * dilations + 1 + output_padding
    y = np.zeros((len(x), group, w.shape[1], *full), np.float32)
    x = x.reshape(len(x), group, -1, *sizes)
    w = w.reshape(group, -1, *w.shape[1:])
    for tap in np.ndindex(*kernel):
        starts = np.multiply(tap, dilations)
        places = map(slice, starts, starts + (sizes - 1) * strides + 1, strides)
        y[..., *places] += np.einsum("ngi...,gio->ngo...", x, w[..., *tap])
    y = y.reshape(len(x), -1, *full) + bias.reshape(-1, *[1] * len(sizes))
    return y[..., *map(slice, pads[: len(sizes)], full - pads[len(sizes) :])]


@pytest.mark.parametrize("seed", range(60))
def test_conv_transpose(seed):
    rng = np.random.default_rng(seed)
    rank, group, width, count = draw(rng, 1, 3, 4)
    strides = draw(rng, 1, 4, rank)
    is_even = seed % 3 == 0
    kernel = np.multiply(strides, draw(rng, 1, 2, rank)) if is_even else draw(rng, 1, 5, rank)
    attributes = {
        "strides": strides,
        "dilations": draw(rng, 1, 1 if is_even else 4, rank),
        "pads": draw(rng, 0, 1, 2 * rank),
        "output_padding": [int(rng.integers(stride)) * (seed % 2) for stride in strides],
        "group": group,
    }
    x = floats(rng, 2, group * width, *draw(rng, 3, 4, rank))
    w = floats(rng, group * width, count, *kernel)
    bias = floats(rng, group * count)
    want = transposed_conv(x, w, bias, **attributes)
    check("ConvTranspose", x, w, bias, oracle=[want], **attributes)


@pytest.mark.parametrize(
    "attributes",
    [{"auto_pad": mode} for mode in SAME] + [{"output_shape": [8, 11]}, {"output_shape": [9, 10]}],
)
def test_conv_transpose_works_out_its_padding(rng, attributes):
    check(
        "ConvTranspose",
        floats(rng, 1, 2, 4, 5),
        floats(rng, 2, 3, 3, 4),
        strides=[2, 2],
        **attributes,
    )


def test_conv_transpose_keeps_an_infinity_to_the_places_it_reaches():
    x = np.array([[[1, np.inf, 1]]], np.float32)
    want = np.array([[[1, 1, np.inf, np.inf, np.inf, 1, 1]]], np.float32)
    check("ConvTranspose", x, np.ones((1, 1, 3), np.float32), strides=[2], oracle=[want])


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool", "LpPool"])
@pytest.mark.parametrize("seed", SEEDS)
def test_pool(op, seed):
    rng = np.random.default_rng(seed)
    rank = 1 + seed % 3
    attributes = {"kernel_shape": draw(rng, 2, 3, rank), "strides": draw(rng, 1, 2, rank)}
    if seed % 4:
        attributes |= {"pads": draw(rng, 0, 1, 2 * rank), "dilations": draw(rng, 1, 2, rank)}
        attributes["ceil_mode"] = seed % 2
    else:
        attributes["auto_pad"] = SAME[seed // 4 % 2]
    flag = int(rng.integers(2))
    attributes |= {
        "MaxPool": {"storage_order": flag, "outputs": 1 + int(rng.integers(2))},
        "AveragePool": {"count_include_pad": flag},
        "LpPool": {"p": 2 + flag},
    }[op]
    check(op, floats(rng, 2, 3, *draw(rng, 5, 8, rank)), **attributes)


@pytest.mark.parametrize("op", ["GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"])
@pytest.mark.parametrize("shape", [(2, 3, 5), (1, 4, 3, 2), (2, 2, 2, 3, 4)])
def test_global_pool(rng, op, shape):
    check(op, floats(rng, *shape))


COORDINATES = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_crop_and_resize",
]
FILTERS = [
    *(
        {"nearest_mode": mode}
        for mode in ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
    ),
    *(
        {"mode": mode, "antialias": antialias, "exclude_outside": exclude}
        for mode, antialias, exclude in itertools.product(["linear", "cubic"], [0, 1], [0, 1])
    ),
]


@pytest.mark.parametrize("coordinates", COORDINATES)
@pytest.mark.parametrize("how", FILTERS, ids=str)
def test_resize(rng, coordinates, how):
    x = floats(rng, 1, 2, 4, 8)
    roi = np.float32([0.125, -0.25, 0.75, 1]) if coordinates == "tf_crop_and_resize" else None
    attributes = {"coordinate_transformation_mode": coordinates, "axes": [2, 3], **how}
    # The reference lets the rounding of 0.6 choose the nearest element; see the next test.
    rounding = how.get("nearest_mode")
    slips = rounding == "floor" or (rounding, coordinates) == ("ceil", "half_pixel_symmetric")
    scales = np.float32([2, 0.625 if slips else 0.6])
    check("Resize", x, roi, scales, oracle=reference, **attributes)
    check("Resize", x, roi, None, ints(1, 16), oracle=reference, **attributes)


@pytest.mark.parametrize("coordinates", ["asymmetric", "half_pixel"])
@pytest.mark.parametrize("rounding", ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"])
def test_the_rounding_of_a_scale_does_not_choose_the_nearest_element(coordinates, rounding):
    x = np.arange(241, dtype=np.float32)
    for scale in (1 / 3, 1 / 6, 0.2, 0.4, 0.7, 0.8, 1.6, 4 / 3):
        attributes = {"coordinate_transformation_mode": coordinates, "nearest_mode": rounding}
        check("Resize", x, None, np.float32([scale]), **attributes)


ROUNDINGS = {
    "floor": math.floor,
    "ceil": math.ceil,
    "round_prefer_floor": lambda position: math.ceil(position - Fraction(1, 2)),
    "round_prefer_ceil": lambda position: math.floor(position + Fraction(1, 2)),
}


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("scale", [0.5, 0.75, 1.5, 2, 3])
def test_a_symmetric_resize_lands_exactly_on_whole_positions(rounding, scale):
    how = {"coordinate_transformation_mode": "half_pixel_symmetric", "nearest_mode": rounding}
    for size in range(2, 12):
        x, count = np.arange(size, dtype=np.float32), int(size * scale)
        for ratio, target in [
            (Fraction(scale), [np.float32([scale])]),
            (Fraction(count, size), [None, ints(count)]),
        ]:
            positions = [(size - 1 + (2 * i + 1 - count) / ratio) / 2 for i in range(count)]
            wanted = x.take([ROUNDINGS[rounding](at) for at in positions], mode="clip")
            check("Resize", x, None, *target, oracle=[wanted], **how)


def test_a_symmetric_resize_is_not_moved_by_the_rounding_of_its_scale():
    how = {"coordinate_transformation_mode": "half_pixel_symmetric", "nearest_mode": "ceil"}
    check("Resize", np.arange(8, dtype=np.float32), None, np.float32([0.6]), **how)


@pytest.mark.parametrize("policy", ["not_larger", "not_smaller"])
def test_resize_keeps_the_aspect_ratio(rng, policy):
    x = floats(rng, 2, 5, 7)
    attributes = {"mode": "linear", "axes": [2, 1], "keep_aspect_ratio_policy": policy}
    check("Resize", x, None, None, ints(9, 4), oracle=reference, **attributes)


def test_resize_rounds_and_saturates_integers():
    x = np.uint8([[0, 255, 255, 0, 7]])
    check("Resize", x, None, None, ints(1, 13), mode="cubic", oracle=reference)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_old_forms_of_resize(rng, mode):
    x = floats(rng, 1, 2, 5, 4)
    check("Upsample", x, scales=[1.0, 1.0, 2.0, 1.5], mode=mode, opset=7)
    check("Upsample", x, np.float32([1, 1, 3, 2]), mode=mode, opset=9)
    check("Resize", x, np.float32([1, 1, 0.6, 2.5]), mode=mode, opset=10)
    empty = np.float32([])
    check("Resize", x, empty, empty, ints(1, 2, 7, 3), mode=mode, opset=11)
