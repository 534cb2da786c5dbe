"""The command reads and writes .npy files as NumPy does."""

import io

import numpy as np
import pytest

from models import DTYPES, identity

VALUES = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def encode(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


@pytest.fixture
def echo(command, save_model, tmp_path):
    """Pipes a file's bytes through the command, and returns the bytes that it saves."""

    def run(contents, dtype):
        path = save_model(identity(dtype, None))
        command("run", path, "/dev/stdin", "-o", "out", input=contents, text=False)
        return (tmp_path / "out/y.npy").read_bytes()

    return run


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_comes_back(dtype, echo):
    expected = VALUES.astype(dtype)
    found = np.load(io.BytesIO(echo(encode(expected), dtype)))
    assert found.dtype == np.load(io.BytesIO(encode(expected))).dtype
    np.testing.assert_array_equal(found.view(dtype), expected, strict=True)


@pytest.mark.parametrize("dtype", ["float8_e5m2", "float4_e2m1fn", "int4"])
def test_narrow_types_are_summarized_and_come_back(dtype, command, save_model, tmp_path):
    expected = np.array([-6, 1, 2, 3]).astype(dtype)
    np.save(tmp_path / "x.npy", expected)
    path = save_model(identity(dtype, None))
    assert "-6" in command("run", path, "x.npy").stdout
    command("run", path, "x.npy", "-o", "out")
    np.testing.assert_array_equal(np.load(tmp_path / "out/y.npy").view(dtype), expected)


@pytest.mark.parametrize("shape", [(), (5,), (0, 3), (1,) * 12, (300, 100)])
def test_every_shape_comes_back(shape, echo, rng):
    expected = np.asarray(rng.random(shape))
    saved = echo(encode(expected), np.float64)
    np.testing.assert_array_equal(np.load(io.BytesIO(saved)), expected, strict=True)
    assert (len(saved) - expected.nbytes) % 64 == 0


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f4"])
def test_every_encoding_gives_the_same_values(version, order, dtype, echo):
    saved = echo(encode(VALUES.astype(dtype, order), version), np.float32)
    np.testing.assert_array_equal(np.load(io.BytesIO(saved)), VALUES, strict=True)


@pytest.mark.parametrize("shape", [(19, 3), (9, 2, 3, 5), (2, 1, 3, 4, 2)])
def test_fortran_order_of_any_rank(shape, echo, rng):
    expected = rng.integers(1 << 15, size=shape, dtype=np.int16)
    saved = echo(encode(expected.astype(">i2", "F")), np.int16)
    np.testing.assert_array_equal(np.load(io.BytesIO(saved)), expected, strict=True)


GOOD = encode(VALUES)
FAULTS = {
    "is empty": b"",
    "ends inside its .npy header": GOOD[:40],
    "is cut short: its shape needs 96 bytes, but 95 follow": GOOD[:-1],
    "holds more than one array": GOOD + GOOD,
    "version 4": GOOD.replace(b"NUMPY\x01", b"NUMPY\x04\x00\x00\x00\x00\x00"),
    "damaged .npy header": GOOD.replace(b"False", b"Maybe"),
    "damaged shape": GOOD.replace(b"(2, ", b"(-2,"),
    "more than 12 axes": encode(np.zeros((1,) * 13)),
    "too large": GOOD.replace(b"4), }" + b" " * 18, b"9" + b"0" * 18 + b"), }"),
    "type '<c8'": encode(np.zeros(2, np.complex64)),
    "type '|O'": encode(np.array([None])),
    "type [('shape'": encode(np.zeros(2, [("shape", "f4")])),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_file_is_refused(message, command, save_model, tmp_path):
    (tmp_path / "x.npy").write_bytes(FAULTS[message])
    result = command("run", save_model(identity(np.float32, None)), "x.npy", status=1)
    assert result.stderr.startswith("tallow: x.npy ")
    assert message in result.stderr
