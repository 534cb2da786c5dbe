"""The command reads pictures as Pillow does, and fits them to a model's input."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from models import FLOATS, identity

PIXELS = np.random.default_rng(0).integers(0, 256, (18, 27, 4), np.uint8)
RGBA = Image.fromarray(PIXELS)
RGB = RGBA.convert("RGB")
COLOURS = PIXELS[..., :3]
PLANES = COLOURS.transpose(2, 0, 1)


def encode(picture, kind="PNG", **options):
    stream = io.BytesIO()
    picture.save(stream, kind, **options)
    return stream.getvalue()


def png(width, height, depth, interlaced, rows):
    """An RGB file of a kind that Pillow cannot write."""
    header = struct.pack(">IIBBBBB", width, height, depth, 2, 0, 0, interlaced)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    chunks = [b"IHDR" + header, b"gAMA" + struct.pack(">I", 100000), b"IDAT" + data, b"IEND"]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


@pytest.fixture
def feed(command, save_model, tmp_path):
    """Gives a file to a model's input. Returns what the input received, or the error."""

    def run(contents, options="", shape=("h", "w", 3), dtype=np.float32, status=0):
        (tmp_path / "picture").write_bytes(contents)
        path = save_model(identity(dtype, shape))
        result = command("run", path, "picture", "-o", ".", *options.split(), status=status)
        return result.stderr if status else np.load(tmp_path / "y.npy").view(dtype)

    return run


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA"])
@pytest.mark.parametrize("channels", ["RGB", "RGBA"])
def test_png_modes(mode, channels, feed):
    contents = encode(RGBA.convert(mode))
    expected = Image.open(io.BytesIO(contents)).convert("RGBA").convert(channels)
    np.testing.assert_array_equal(feed(contents, shape=("h", "w", len(channels))), expected)


def test_16_bit_png_keeps_its_precision_and_ignores_gamma(feed, rng):
    samples = rng.integers(0, 1 << 16, (5, 7, 3)).astype(">u2")
    np.testing.assert_allclose(feed(png(7, 5, 16, False, samples)), samples / 257, rtol=1e-6)


def test_interlaced_png(feed):
    adam7 = ["0808", "0848", "4804", "0424", "2402", "0212", "1201"]
    passes = (map(int, digits) for digits in adam7)
    rows = [row for y, down, x, across in passes for row in COLOURS[y::down, x::across]]
    np.testing.assert_array_equal(feed(png(27, 18, 8, True, rows)), COLOURS)


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("progressive", [False, True])
def test_jpeg_modes(mode, progressive, feed):
    picture = Image.frombytes("CMYK", RGB.size, PIXELS.tobytes()).convert(mode)
    contents = encode(picture, "JPEG", progressive=progressive)
    expected = Image.open(io.BytesIO(contents)).convert("RGB")
    np.testing.assert_allclose(feed(contents), expected, atol=1)


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize(("kind", "byte_order"), [("JPEG", "<"), ("PNG", ">")])
def test_exif_orientation(orientation, kind, byte_order, feed):
    exif = Image.Exif()
    exif.endian = byte_order
    exif[ExifTags.Base.Make] = "Camera"
    exif[ExifTags.Base.Orientation] = orientation
    contents = encode(RGB, kind, exif=exif)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(contents)))
    np.testing.assert_allclose(feed(contents), expected, atol=1)


def test_damaged_exif_is_ignored(feed):
    contents = encode(RGB, "JPEG", exif=b"Exif\0\0MM\0*\0\0\0\x08\xff\xff\x01\x12")
    np.testing.assert_array_equal(feed(contents), feed(encode(RGB, "JPEG")))


@pytest.mark.parametrize(
    ("shape", "options", "expected"),
    [
        ((1, 3, 18, 27), "", PLANES[None]),
        (("n", "h", "w", 3), "", COLOURS[None]),
        (("n", 18, 27, "c"), "", COLOURS[None]),
        ((3, "h", "w"), "--channels bgr", PLANES[::-1]),
        (None, "", PLANES[None]),
        (None, "--layout nhwc --channels bgra", PIXELS[None, ..., [2, 1, 0, 3]]),
        ((1, 1, "h", "w"), "", (COLOURS @ [0.299, 0.587, 0.114])[None, None]),
        (("h", "w"), "--scale -1", COLOURS @ [-0.299, -0.587, -0.114]),
        (("h", "w", 3), "--mean 127.5 --scale 1/128", (COLOURS - 127.5) / 128),
        (
            ("h", "w", 3),
            "--channels bgr --mean 1,2,3 --scale 1/2,3,0.25",
            (COLOURS[..., ::-1] - [1, 2, 3]) * [0.5, 3, 0.25],
        ),
    ],
)
def test_layout_channels_mean_and_scale(shape, options, expected, feed):
    found = feed(encode(RGBA), options, shape)
    np.testing.assert_allclose(found, expected.astype(np.float32), rtol=1e-6, strict=True)


@pytest.mark.parametrize(
    ("shape", "options", "size"),
    [
        ((5, 40, 3), "", (40, 5)),
        ((6, "w", 3), "", (9, 6)),
        (("h", 54, 3), "", (54, 36)),
        (("h", "w", 3), "--size 7x31", (7, 31)),
        (("h", "w", 3), "--size 1", (1, 1)),
        (("h", "w", 3), "--size 27x5", (27, 5)),
        (("h", "w", 3), "--size 19x17", (19, 17)),
    ],
)
def test_resizing_is_bilinear(shape, options, size, feed):
    planes = [plane.convert("F").resize(size, Image.Resampling.BILINEAR) for plane in RGB.split()]
    np.testing.assert_allclose(feed(encode(RGB), options, shape), np.dstack(planes), atol=0.01)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("scale", [3.3, 1e-6])
def test_floats_round_to_nearest(dtype, scale, feed):
    found = feed(encode(RGB), f"--mean 100 --scale {scale}", dtype=dtype)
    np.testing.assert_array_equal(found, ((COLOURS - 100.0) * scale).astype(dtype))


@pytest.mark.parametrize(("dtype", "mean"), [(np.uint8, 0), (np.int8, 128), (np.int64, 7.4)])
def test_integers_round_to_nearest(dtype, mean, feed):
    found = feed(encode(RGB), f"--mean {mean}", dtype=dtype)
    np.testing.assert_array_equal(found, np.rint(COLOURS - float(mean)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"shape": (10,)}, '"x" is float32[10]'),
        ({"shape": (1, 7, 8, 9)}, "C is 1, 3 or 4"),
        ({"options": "--channels grey"}, "must agree with --channels"),
        ({"options": "--mean 1,2"}, "--mean has 2 values"),
        ({"options": "--size 99999"}, "99999x99999"),
        ({"options": "--size 8", "shape": (9, 9, 3)}, "[8, 8, 3]; expected [9, 9, 3]"),
        ({"options": "--mean 128", "dtype": np.uint8}, "which uint8 cannot hold"),
        ({"options": "--scale 1000", "dtype": np.float16}, "which float16 cannot hold"),
    ],
)
def test_a_picture_that_does_not_fit_is_refused(arguments, message, feed):
    assert message in feed(encode(RGB), status=1, **arguments)


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
@pytest.mark.parametrize("kept", [20, -100])
def test_a_truncated_picture_is_refused(kind, kept, feed):
    assert f"{kind} file: " in feed(encode(RGB, kind)[:kept], status=1)


def test_a_model_cannot_enlarge_a_picture_past_the_budget(feed):
    error = feed(encode(RGB), "--memory-budget=10MB", (4000, 5000, 3), status=1)
    assert "enlarging it to 5000x4000 would exceed the memory budget" in error
    assert feed(encode(RGB), "--memory-budget=10MB", (40, 50, 3)).shape == (40, 50, 3)


def test_a_header_cannot_claim_a_vast_picture(feed):
    assert "900000x900000" in feed(png(900_000, 900_000, 8, False, []), status=1)
