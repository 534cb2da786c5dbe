"""Reading model files: tensor encodings, external data, and files that are no model."""

import gzip
import os
import pickle
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import tallow
from models import DTYPES, model, parse

WEIGHT = np.arange(3000, dtype=np.float32)


def with_weight(tensor):
    proto = parse("() => (float[] y) { y = Identity(w) }")
    proto.graph.initializer.append(tensor)
    return proto.SerializeToString()


def field(number, payload):
    """A length-delimited protobuf field."""
    length, prefix = len(payload), bytearray()
    while length >= 128:
        length, low = divmod(length, 128)
        prefix.append(low + 128)
    return bytes([number << 3 | 2, *prefix, length]) + payload


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3), (5000,)])
def test_tensor_encodings(rng, dtype, raw, shape):
    want = np.asarray(rng.integers(-100, 100, shape)).astype(dtype)
    element = helper.np_dtype_to_tensor_dtype(want.dtype)
    tensor = helper.make_tensor("w", element, shape, want.tobytes() if raw else want.ravel(), raw)
    got = tallow.run(with_weight(tensor), {})["y"]
    assert (got.dtype, got.shape, got.tobytes()) == (want.dtype, shape, want.tobytes())


def test_repeated_fields_packed_or_not():
    proto = parse("() => (float[] y) { y = Identity(w) }")
    graph = proto.graph.SerializeToString()
    proto.ClearField("graph")
    header = onnx.TensorProto(name="w", data_type=onnx.TensorProto.FLOAT).SerializeToString()
    packed_sizes = field(1, bytes([1, 3]))
    elements = (
        bytes([4 << 3 | 5]) + np.float32(1).tobytes() + field(4, np.float32([2, 3]).tobytes())
    )
    contents = proto.SerializeToString() + field(
        7, graph + field(5, header + packed_sizes + elements)
    )
    assert tallow.run(contents, {})["y"].tolist() == [[1, 2, 3]]


def sparse(indices):
    values = numpy_helper.from_array(np.float32([5, 7]), "w")
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_tensors(indices):
    proto = parse("() => (float[] y) { y = Add(w, c) }")
    proto.graph.sparse_initializer.append(sparse(indices))
    proto.graph.node.append(helper.make_node("Constant", [], ["c"], sparse_value=sparse(indices)))
    assert tallow.run(proto.SerializeToString(), {})["y"].tolist() == [[0, 10, 0], [0, 0, 14]]


@pytest.mark.parametrize("indices", [[1, 6], [-1, 0], [[0, 3], [0, 0]], [1], [[0], [1]]])
def test_bad_sparse_indices(indices):
    proto = parse("() => (float[] y) { y = Identity(w) }")
    proto.graph.sparse_initializer.append(sparse(indices))
    with pytest.raises(tallow.ModelError, match='"w" is sparse'):
        tallow.Session(proto.SerializeToString())


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"dims": [3], "raw_data": bytes(8)}, "has 8 bytes of data; its type and shape need 12"),
        ({"dims": [1], "float_data": [1, 2]}, "has 8 bytes of data; its type and shape need 4"),
        ({"dims": [2**36], "float_data": [1]}, "has 4 bytes"),
        ({"dims": [-1]}, "negative"),
        ({"dims": [2**40, 2**40]}, "impossibly large"),
    ],
)
def test_bad_tensors(fields, message):
    with pytest.raises(tallow.ModelError, match=message):
        tallow.Session(with_weight(onnx.TensorProto(name="w", data_type=1, **fields)))


@pytest.mark.parametrize("fields", [{"string_data": [b"a", b"b"]}, {"raw_data": b"A" * 8}])
def test_strings_come_only_from_their_own_field(fields):
    weight = onnx.TensorProto(name="w", data_type=onnx.TensorProto.STRING, dims=[1], **fields)
    with pytest.raises(tallow.ModelError, match="as many strings as its shape needs"):
        tallow.Session(with_weight(weight))


def test_a_tensor_that_tallow_cannot_hold_matters_only_if_used():
    weight = helper.make_tensor("w", onnx.TensorProto.COMPLEX64, [1], [1j])
    with pytest.raises(tallow.UnsupportedError, match="type complex64, which is not supported"):
        tallow.Session(with_weight(weight))
    proto = parse("(float x) => (float y) { y = Neg(x) }")
    proto.graph.initializer.append(weight)
    assert tallow.run(proto.SerializeToString(), {"x": 2.0})["y"] == -2


# ---- External data ----


def external(location, **entries):
    tensor = onnx.TensorProto(name="w", data_type=1, dims=WEIGHT.shape)
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    return with_weight(tensor)


@pytest.mark.parametrize("entries", [{"offset": 3}, {"offset": 3, "length": WEIGHT.nbytes}])
def test_external_data_is_not_needed_once_open(tmp_path, save_model, entries):
    data = tmp_path / "parts" / "weights.bin"
    data.parent.mkdir()
    data.write_bytes(b"pad" + WEIGHT.tobytes() + b"pad")
    path = save_model(external("parts/weights.bin", **entries))
    session = tallow.Session(path)
    data.write_bytes(b"")
    path.write_bytes(b"")
    np.testing.assert_array_equal(session.run({})["y"], WEIGHT)


def test_external_data_may_lie_past_four_gigabytes(tmp_path, save_model):
    offset = 2**32 + 4096
    with (tmp_path / "weights.bin").open("wb") as sparse_file:
        sparse_file.seek(offset)
        sparse_file.write(WEIGHT.tobytes())
    path = save_model(external("weights.bin", offset=offset))
    np.testing.assert_array_equal(tallow.run(path, {})["y"], WEIGHT)


def test_a_model_and_its_data_may_be_links_into_one_folder(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "main"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    (blobs / "1a").write_bytes(external("model.data"))
    (blobs / "2b").write_bytes(WEIGHT.tobytes())
    (snapshot / "model.onnx").symlink_to("../../blobs/1a")
    (snapshot / "model.data").symlink_to("../../blobs/2b")
    np.testing.assert_array_equal(tallow.run(snapshot / "model.onnx", {})["y"], WEIGHT)


@pytest.mark.parametrize("through_a_link", [False, True])
@pytest.mark.parametrize(
    "location",
    ["{outside}", "../models2/data", "./parts/../../models2/data", "link", "chain", "folder/data"],
)
def test_external_data_stays_in_the_models_folder(tmp_path, location, through_a_link):
    folder, outside = tmp_path / "models", tmp_path / "models2" / "data"
    (folder / "parts").mkdir(parents=True)
    outside.parent.mkdir()
    outside.write_bytes(WEIGHT.tobytes())
    (folder / "link").symlink_to(outside)
    (folder / "folder").symlink_to(outside.parent)
    (folder / "chain").symlink_to("link")
    if through_a_link:
        (folder / "model.onnx").symlink_to("../blob")
    (folder / "model.onnx").write_bytes(external(location.format(outside=outside)))
    with pytest.raises(tallow.ModelError, match="outside the model's folder"):
        tallow.Session(folder / "model.onnx")


@pytest.mark.parametrize(
    ("location", "entries", "message"),
    [
        ("absent", {}, "absent.*No such file"),
        ("", {}, "no location"),
        ("data", {"offset": 4}, "needs 12000 bytes from offset 4.*truncated"),
        ("data", {"offset": 2**63 - 1}, "truncated"),
        ("data", {"offset": -1}, "expected a number of bytes"),
        ("data", {"length": 8}, "has 8 bytes of data"),
        ("pointer", {}, "Git LFS pointer"),
        ("queue", {}, "a pipe or a device"),
        ("circle", {}, "Too many levels of symbolic links"),
        ("data\0/..", {}, "zero byte"),
    ],
)
def test_bad_external_data(tmp_path, save_model, location, entries, message):
    (tmp_path / "data").write_bytes(WEIGHT.tobytes())
    (tmp_path / "pointer").write_bytes(LFS_POINTER)
    (tmp_path / "circle").symlink_to("circle")
    os.mkfifo(tmp_path / "queue")
    with pytest.raises(tallow.Error, match=message):
        tallow.Session(save_model(external(location, **entries)))


def test_external_data_needs_a_path():
    with pytest.raises(tallow.FileError, match="open the model by its path"):
        tallow.Session(external("data"))


# ---- Files that are no model ----

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"
IMPOSTORS = {
    "empty": b"",
    "Git LFS pointer": LFS_POINTER,
    "HTML page": b"\n\n<!DOCTYPE html><html><body>Sign in</body></html>",
    "zip archive": b"PK\x03\x04" + bytes(40),
    "pickle": pickle.dumps({"weights": [1]}, protocol=2),
    "gzip": gzip.compress(b"model", mtime=0),
    "safetensors": (14).to_bytes(8, "little") + b'{"weight": {}}',
    "GGUF": b"GGUF\x03" + bytes(20),
    "TFLite": b"\x1c\0\0\0TFL3" + bytes(20),
    "ORT format": b"\x14\0\0\0ORTM" + bytes(20),
    "JSON": b' {"error": "not found"}',
    "this is text": b"Entry not found",
}
SAMPLE = model(
    """(float[n, 2] x, bool c) => (float[] y) <int64[1] axes = {0}> {
        y = If<then_branch = a () => (float[] u) { u = ReduceSum<keepdims=1>(x, axes) },
               else_branch = b () => (float[] v) { v = Mul(x, w) }>(c) }""",
    weights={"w": np.float32([1, 2])},
)


@pytest.mark.parametrize("name", IMPOSTORS)
def test_impostors_are_named(save_model, name):
    path = save_model(IMPOSTORS[name])
    with pytest.raises(tallow.ModelError, match=rf"model\.onnx.*{name}"):
        tallow.Session(path)


def test_paths_that_are_no_file(tmp_path):
    os.mkfifo(tmp_path / "queue")
    for name, message in [("absent", "No such file"), (".", "a folder"), ("queue", "a pipe")]:
        with pytest.raises(tallow.FileError, match=message):
            tallow.Session(tmp_path / name)


def test_every_truncation_is_reported():
    for size in range(1, len(SAMPLE)):
        with pytest.raises(
            tallow.ModelError, match=f"truncated.*byte {size}|{size} bytes.*truncated"
        ):
            tallow.Session(SAMPLE[:size])


def test_a_damaged_model_opens_or_is_refused():
    refused = 0
    for place, byte in enumerate(SAMPLE):
        for damaged in {0, 255, byte ^ 1, byte ^ 8}:
            try:
                tallow.Session(SAMPLE[:place] + bytes([damaged]) + SAMPLE[place + 1 :])
            except tallow.Error:
                refused += 1
    assert refused > len(SAMPLE)


def test_nesting_has_a_limit():
    graph = b""
    for _ in range(2000):
        graph = field(1, field(5, field(6, graph)))
    with pytest.raises(tallow.UnsupportedError, match="nested more than"):
        tallow.Session(field(7, graph))


PEAK_OF_OPENING = """
import pathlib, re, sys, tallow

def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])

before = peak()
tallow.Session(sys.argv[1], device="cpu", threads=2)
print((peak() - before) * 1024)
"""


@pytest.mark.parametrize("transposed", [0, 1])
def test_a_large_matrix_is_never_in_memory_twice(transposed, tmp_path, rng):
    x = rng.standard_normal((30, 1001), np.float32)
    w = rng.standard_normal((1001, 20003), np.float32)
    graph = f"(float[30,1001] x) => (float[] y) {{ y = Gemm<transB={transposed}>(x, w) }}"
    path = tmp_path / "model.onnx"
    path.write_bytes(model(graph, weights={"w": w.T if transposed else w}))
    peak = subprocess.check_output([sys.executable, "-c", PEAK_OF_OPENING, path])
    assert int(peak) < 1.6 * w.nbytes
    np.testing.assert_allclose(tallow.Session(path).run({"x": x})["y"], x @ w, atol=1e-3)
