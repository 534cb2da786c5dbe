"""Writes the fuzzers' first inputs: python tests/fuzz/seeds.py FOLDER RANDOM_SEED

The models are the small ones that the Python tests make, each with the feeds of its run.
"""

import collections
import contextlib
import hashlib
import io
import os
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from PIL import Image

import tallow

TESTS = Path(__file__).parents[1] / "python"
MODULES = [
    *("test_operators_*", "test_properties", "test_optimizer*", "test_quantized_models"),
    *("test_containers", "test_strings", "test_functions", "test_graphs", "test_computed_ranks"),
    *("test_narrow_types", "test_loading", "test_state", "test_hostile_models"),
    *("test_shapes", "test_corners", "test_precision", "test_image_decoder", "test_backend"),
    *("test_converted_estimators", "test_narrow_weights", "test_rare_forms", "test_bad_inputs"),
]
SLOW = ["Real", "damaged_cases", "large", "long", "very_deep", "is_limited"]
TESTS_HAVE_RUN = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
LARGEST = 60_000  # bytes
MOST_OF_A_KIND = 2
MODEL_FEED = 1000  # as in message.h
BYTES_FIELD = 2
EXIF_ORIENTATION = 0x0112


def save(folder, contents):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / hashlib.sha1(contents).hexdigest()).write_bytes(contents)


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def feed_field(name, value):
    tensor = numpy_helper.from_array(value, name).SerializeToString()
    return varint(MODEL_FEED << 3 | BYTES_FIELD) + varint(len(tensor)) + tensor


def kind_of(proto):
    """Models of one kind differ only in numbers, types and shapes."""
    return tuple(
        (node.op_type, len(node.input), *((each.name, each.s) for each in node.attribute))
        for node in proto.graph.node
    )


class Harvest:
    """A pytest plugin that saves the models that sessions are opened on."""

    def __init__(self, folder):
        self.folder = folder
        self.kinds = collections.Counter()

    def keep(self, model, feeds):
        arrays = {name: value for name, value in feeds.items() if isinstance(value, np.ndarray)}
        if (
            not isinstance(model, bytes)
            or len(model) + sum(a.nbytes for a in arrays.values()) > LARGEST
        ):
            return
        # Some tests give what is no model, or no tensor.
        with contextlib.suppress(Exception):
            kind = (kind_of(onnx.ModelProto.FromString(model)), bool(feeds))
            self.kinds[kind] += 1
            if self.kinds[kind] <= (MOST_OF_A_KIND if feeds else 1):
                save(self.folder, model + b"".join(feed_field(*item) for item in arrays.items()))

    def pytest_sessionstart(self):
        open_session, run_session = tallow.Session._open, tallow.Session.run
        infer_shapes = tallow.infer_shapes

        def opened(session, model):
            session.seed = model
            try:
                open_session(session, model)
            except tallow.Error:
                self.keep(model, {})
                raise

        def run(session, feeds):
            self.keep(session.seed, feeds if isinstance(feeds, dict) else {})
            return run_session(session, feeds)

        def inferred(model, *arguments, **options):
            self.keep(model, {})
            return infer_shapes(model, *arguments, **options)

        tallow.Session._open, tallow.Session.run, tallow.infer_shapes = opened, run, inferred


def write_models(folder, random_seed):
    modules = [str(path) for name in MODULES for path in sorted(TESTS.glob(f"{name}.py"))]
    os.environ.setdefault("TALLOW_EXAMPLES", "3")
    options = [
        "-qq",
        "--disable-warnings",
        "--tb=no",
        f"--hypothesis-seed={random_seed}",
        "-p",
        "no:cacheprovider",
        "-k",
        f"not ({' or '.join(SLOW)})",
    ]
    if pytest.main([*options, *modules], plugins=[Harvest(folder)]) not in TESTS_HAVE_RUN:
        sys.exit("the tests that make the seeds could not be run")


def write_tensors(folder):
    for number in helper.get_all_tensor_dtypes():
        dtype = helper.tensor_dtype_to_np_dtype(number)
        array = (
            np.ones((2, 3)).astype(dtype) if dtype.kind != "O" else np.array([b"a", b""], object)
        )
        save(folder, numpy_helper.from_array(array, "raw").SerializeToString())
        save(folder, helper.make_tensor("list", number, array.shape, array).SerializeToString())
    external = numpy_helper.from_array(np.ones(1), "external")
    onnx.external_data_helper.set_external_data(external, "data", offset=8, length=8)
    save(folder, external.SerializeToString())


def write_command_inputs(folder):
    for version, dtype in enumerate(["<f4", ">i8", "?", "<f2", "V1", "V2"]):
        for array in np.zeros((2, 3, 4), dtype), np.zeros((2, 3, 4), dtype, order="F"):
            stream = io.BytesIO()
            np.lib.format.write_array(stream, array, (version % 3 + 1, 0))
            save(folder, stream.getvalue())
    for text in "1x3x8", "0.5,1/255", "two\r\nlines é\n":
        save(folder, text.encode())


def write_pictures(folder):
    exif = Image.Exif()
    exif[EXIF_ORIENTATION] = 6
    save(folder, exif.tobytes().removeprefix(b"Exif\0\0"))
    picture = Image.linear_gradient("L").resize((9, 5))
    for form, modes in {"PNG": "1 L LA P RGB RGBA I;16", "JPEG": "L RGB CMYK"}.items():
        for index, mode in enumerate(modes.split()):
            stream = io.BytesIO()
            picture.convert(mode).save(stream, form, exif=exif, progressive=index % 2)
            save(folder, stream.getvalue())


if __name__ == "__main__":
    root = Path(sys.argv[1])
    write_tensors(root / "tensor")
    write_command_inputs(root / "command")
    write_pictures(root / "picture")
    write_models(root / "model", sys.argv[2])
