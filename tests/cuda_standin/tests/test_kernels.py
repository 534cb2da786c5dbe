"""Kernels that nvcc compiled give what the host computes."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from standin_driver import SUCCESS

FUNCTIONS = [
    *(np.exp, np.log, np.sin, np.cos, np.tan, np.tanh, np.vectorize(math.erf), np.power, np.fmod),
    *(np.sqrt, lambda x: 1 / np.sqrt(x), np.divide, np.log1p, np.expm1, np.arctan2, np.arcsin),
    *(np.arccosh, np.sinh, np.rint, np.floor, np.fmax, np.copysign, np.cbrt),
]
TARGETS = ["-ptx -arch=compute_75", "-ptx -arch=compute_80"]


@pytest.fixture
def random():
    return np.random.default_rng(0)


def to_brain_float(values):
    bits = values.view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)


def from_brain_float(bits):
    return (bits.astype(np.uint32) << 16).view(np.float32)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_device_library(gpu, nvcc, random, dtype):
    special = [0, -0.0, 1, -1, 0.5, 2.5, np.inf, -np.inf, np.nan, 1e-40, 3e38, -2e9]
    x, y = (random.normal(size=(2, 1024)) * 10.0 ** random.integers(-3, 4, (2, 1024))).astype(dtype)
    x[: len(special) ** 2], y[: len(special) ** 2] = np.reshape(
        np.meshgrid(special, special), (2, -1)
    )
    out = np.zeros((len(FUNCTIONS), x.size), dtype)
    shape = {"grid": (8, len(FUNCTIONS), 1), "threads": 128}
    assert gpu.run(nvcc("mathematics"), f"functions_{dtype}", [x, y, out], **shape) == SUCCESS
    limits = np.finfo(dtype)
    for function, actual in zip(FUNCTIONS, out, strict=True):
        operands = [x, y][: getattr(function, "nin", 1)]
        with np.errstate(all="ignore"):
            expected = function(*(each.astype(float) for each in operands)).astype(dtype)
        tolerance = {"rtol": 4 * limits.eps, "atol": 4 * limits.smallest_subnormal}
        assert_allclose(actual, expected, **tolerance, err_msg=str(function))


@pytest.mark.parametrize("target", TARGETS)
def test_sixteen_bit_floats(gpu, nvcc, random, target):
    x = (random.normal(size=4096) * 2.0 ** random.integers(-28, 19, 4096)).astype(np.float32)
    x[:6] = [65519.9, 65520, 2.0**-25, 1 + 2.0**-11, 1 + 3 * 2.0**-11, -np.inf]
    half, brain = np.zeros(x.size, np.float16), np.zeros(x.size, np.uint16)
    back = np.zeros((x.size, 2), np.float32)
    image = nvcc("mathematics", target)
    assert gpu.run(image, "narrow", [x, half, brain, back], grid=(16, 1, 1), threads=256) == SUCCESS
    with np.errstate(over="ignore"):
        assert_array_equal(half, x.astype(np.float16))
        assert_array_equal(back[:, 0], half * half)
    assert_array_equal(brain, to_brain_float(x))
    assert_array_equal(back[:, 1], from_brain_float(brain))


def test_wide_division(gpu, nvcc, random):
    x, y = random.integers(-(2**62), 2**62, (2, 256)) >> random.integers(0, 60, (2, 256)) | 1
    out = np.zeros((256, 4), np.int64)
    assert gpu.run(nvcc("mathematics"), "divide", [x, y, out], threads=256) == SUCCESS
    assert_array_equal(out[:, 0], (x - np.fmod(x, y)) // y)
    assert_array_equal(out[:, 1], np.fmod(x, y))
    assert_array_equal(out[:, 2].view(np.uint64), x.view(np.uint64) // 7)
    assert_array_equal(out[:, 3], np.trunc(x.astype(np.int16) / 3) + y.astype(np.uint8) % 5)


@pytest.mark.parametrize("target", [*TARGETS, "-ptx -arch=compute_80 -lineinfo"])
def test_address_spaces_and_calls(gpu, nvcc, target):
    table = np.array([5, *range(1000, 1600)]).tobytes()
    out = np.zeros((32, 8), np.int64)
    assert gpu.run(nvcc("features", target), "spaces", [table, out], threads=32, shared=256) == 0
    primes, halves = [2, 3, 5, 7, 11, 13, 17, -19], [1, 3, 0, 0]
    for i, row in enumerate(out.tolist()):
        assert row[:5] == [1005 + 19 * i, 1000 + i, i % 16 * i, 362 - 2 * i, 1005 + 19 * i]
        assert row[5:] == [primes[i % 8], halves[i % 4], 13 if i % 5 == 2 else 3]


def test_vectors(gpu, nvcc):
    x = np.arange(32, dtype=np.float32).reshape(8, 4)
    offsets = np.arange(200, 232, dtype=np.uint8).reshape(8, 4)
    out = np.zeros_like(x)
    assert gpu.run(nvcc("features"), "reverse_vectors", [x, out, offsets], threads=8) == SUCCESS
    assert_array_equal(out, x[:, ::-1] + offsets)


def test_atomics(gpu, nvcc, random):
    values = random.integers(-1000, 1000, 500 * 96, np.int32)
    counts, largest = np.zeros(16, np.uint64), np.zeros(1, np.int32)
    shape = {"grid": (500, 1, 1), "threads": 96}
    assert gpu.run(nvcc("features"), "histogram", [values, counts, largest], **shape) == SUCCESS
    assert_array_equal(counts, np.bincount(values & 15))
    assert largest[0] == values.max()


def test_warp_operations_and_barriers(gpu, nvcc):
    out = np.zeros((64, 10), np.uint32)
    assert gpu.run(nvcc("features"), "together", [out], threads=64) == SUCCESS
    for i, row in enumerate(out.tolist()):
        first = i // 32 * 32
        assert row == [
            i ^ 5,
            i + 3 if i % 8 < 5 else i,
            i - 2 if i % 16 >= 2 else i,
            i // 4 * 4 + 1,
            sum(1 << lane for lane in range(32) if (first + lane) % 3 == 0),
            2 if i < 32 else 1,
            0xAAAAAAAA if i % 2 else first + 4,
            i ^ 1,
            17,
            63 - i if i < 48 else 0,
        ]


def multiply(gpu, nvcc, name, a, b):
    c = np.zeros((len(a), len(b)), np.float32)
    shape = {"grid": (len(b) // 64, len(a) // 64, 1), "threads": 128}
    assert gpu.run(nvcc("matrices"), name, [a, b, c, len(b), a.shape[1]], **shape) == SUCCESS
    return c


def test_tf32_truncates_its_inputs(gpu, nvcc, random):
    a, b = random.normal(size=(2, 128, 44)).astype(np.float32)
    cut_a, cut_b = ((each.view(np.uint32) & 0xFFFFE000).view(np.float32) for each in (a, b))
    assert_allclose(multiply(gpu, nvcc, "tf32", a, b), cut_a.astype(float) @ cut_b.T, atol=1e-5)


def test_tf32_truncates_its_sums(gpu, nvcc):
    a, b = np.zeros((64, 4), np.float32), np.ones((64, 4), np.float32)
    a[:, :2] = [1, 1.75 * 2.0**-23]
    assert_array_equal(multiply(gpu, nvcc, "tf32", a, b), 1 + 2.0**-23)


def test_split_tf32_is_nearly_f32(gpu, nvcc, random):
    a, b = random.normal(size=(2, 128, 44)).astype(np.float32)
    assert_allclose(multiply(gpu, nvcc, "tf32_split", a, b), a.astype(float) @ b.T, atol=3e-5)


@pytest.mark.parametrize("brain", [False, True])
def test_ldmatrix_and_sixteen_bit_mma(gpu, nvcc, random, brain):
    a, b = (random.integers(-99, 99, (16, n)).astype(np.float32) for n in (16, 8))
    packed = [to_brain_float(each) if brain else each.astype(np.float16) for each in (a, b)]
    c = np.zeros((16, 8), np.float32)
    assert gpu.run(nvcc("matrices"), "halves", [*packed, c, int(brain)], threads=32) == SUCCESS
    assert_array_equal(c, a @ b)


def test_eight_bit_mma(gpu, nvcc, random):
    a = random.integers(0, 256, (16, 32)).astype(np.uint8)
    b = random.integers(-128, 128, (8, 32)).astype(np.int8)
    c = np.zeros((16, 8), np.int32)
    assert gpu.run(nvcc("matrices"), "bytes", [a, b, c], threads=32) == SUCCESS
    assert_array_equal(c, a.astype(np.int32) @ b.T)
