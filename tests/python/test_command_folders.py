"""The command reads ONNX's .pb tensors, and folders of inputs."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from models import DTYPES, identity, model

DIFFERENCE = model(
    "(float[N] a, float[N] b) => (float[N] y, float[N] z) { y = Sub(a, b) z = Neg(a) }"
)


@pytest.fixture
def write(tmp_path):
    """Writes numbers to a .npy or .pb file, making its folder."""

    def save(path, *numbers, name=""):
        path = tmp_path / path
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".pb":
            onnx.save_tensor(numpy_helper.from_array(np.float32(numbers), name), path)
        else:
            np.save(path, np.float32(numbers))

    return save


@pytest.fixture
def run(command, save_model):
    """Runs a - b. Returns each run's name and result, and the errors."""

    def subtract(*words, status=0):
        result = command("run", save_model(DIFFERENCE), "--json", *words, status=status)
        runs = [json.loads(line) for line in result.stdout.splitlines()]
        return [(each.get("run"), each["outputs"][0]["values"]) for each in runs], result.stderr

    return subtract


@pytest.mark.parametrize("dtype", [*DTYPES, "int4"])
@pytest.mark.parametrize("raw", [True, False])
def test_every_encoding_of_a_proto(dtype, raw, command, save_model, tmp_path):
    expected = np.arange(6).reshape(2, 3).astype(dtype)
    proto = numpy_helper.from_array(expected)
    if not raw:
        proto = helper.make_tensor("", proto.data_type, expected.shape, expected)
    path = save_model(identity(dtype, None))
    command("run", path, "-", "-o", ".", input=proto.SerializeToString(), text=False)
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy").view(dtype), expected, strict=True)


def test_strings_keep_every_byte(command, save_model, tmp_path):
    strings = [b"a\0b", b"\xff", "é\U000e0001\U0010ffff".encode()]
    proto = TensorProto(data_type=TensorProto.STRING, dims=[3], string_data=strings)
    onnx.save_tensor(proto, tmp_path / "x.pb")
    command("run", save_model(identity(object, None)), "x.pb", "-o", ".")
    saved = json.loads((tmp_path / "y.json").read_text())
    assert [string.encode(errors="surrogateescape") for string in saved] == strings


GOOD = numpy_helper.from_array(np.float32([1, 2])).SerializeToString()
EXTERNAL = TensorProto(
    data_type=1, data_location=1, external_data=[{"key": "location", "value": "x"}]
)
FAULTS = {
    "the tensor is truncated": GOOD[:-1],
    "not a valid ONNX tensor": DIFFERENCE,
    "has 8 bytes of data; its type and shape need 12": GOOD.replace(b"\x08\x02", b"\x08\x03"),
    "complex64": numpy_helper.from_array(np.complex64([1])).SerializeToString(),
    "only a model may have external data": EXTERNAL.SerializeToString(),
    "has 0 bytes of data": numpy_helper.from_list([np.float32([1])]).SerializeToString(),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_proto_is_refused(message, run, tmp_path):
    (tmp_path / "x.pb").write_bytes(FAULTS[message])
    assert message in run("x.pb", status=1)[1]


def test_a_proto_goes_to_the_input_that_it_names(run, write):
    write("first.pb", 1, name="b")
    write("second.pb", 5, name="a")
    assert run("first.pb", "second.pb")[0] == [(None, [4])]
    assert run("a=first.pb", "b=second.pb")[0] == [(None, [-4])]


@pytest.mark.parametrize("names", [("a.npy", "b.pb"), ("input_0.pb", "input_1.pb")])
def test_a_folder_may_hold_the_inputs_of_one_run(names, run, write, command):
    for name, number in zip([*names, "output_0.pb"], [5, 2, 9], strict=True):
        write(f"set/{name}", number)
    assert run("set") == ([(None, [3])], "")
    assert '"b" float32[1]' in command("bench", "model.onnx", "set", "-n1").stdout


def test_a_folder_of_test_data_sets(run, write):
    for number in (2, 10):
        write(f"data/test_data_set_{number}/input_0.pb", number)
        write(f"data/test_data_set_{number}/input_1.pb", 1)
    assert run("data")[0] == [("test_data_set_2", [1]), ("test_data_set_10", [9])]


def test_each_file_of_a_folder_is_a_run(run, write, command, tmp_path):
    for name, number in {"a.npy": 7, "n10.npy": 10, "n2.npy": 2, "n2.pb": 3, "._n2.npy": 0}.items():
        write(f"many/{name}", number)
    (tmp_path / "many/Thumbs.db").touch()
    write("one.npy", 1)
    runs, errors = run("many", "one.npy", "--output", "deep/out", "--only", "y")
    assert runs == [("a.npy", [6]), ("n2.npy", [1]), ("n2.pb", [2]), ("n10.npy", [9])]
    assert "leaving out 1 other entry" in errors
    saved = {(f.parent.name, f.name): np.load(f).tolist() for f in tmp_path.glob("deep/out/*/*")}
    assert saved == {(name, "y.npy"): values for name, values in runs}
    text = command("run", "model.onnx", "b=many/", "a=one.npy").stdout
    assert text.startswith("a.npy  y  float32[1]  [-6]\n")
    assert "only `tallow run`" in command("bench", "model.onnx", "many", status=1).stderr


def test_folders_are_paired_by_name(run, write):
    for name, number in {"l/p.npy": 5, "l/p-q.npy": 9, "r/p.pb": 1, "r/p-q.pb": 2}.items():
        write(name, number)
    assert run("l", "r")[0] == [("p.npy", [4]), ("p-q.npy", [7])]
    write("r/o.npy", 0)
    assert "l has p.npy where r has o.npy" in run("l", "r", status=1)[1]


def test_a_bad_file_does_not_stop_the_others(run, write, tmp_path):
    write("many/1.npy", 1, 2, 3)
    (tmp_path / "many/2.npy").touch()
    write("many/3.npy", 4, 6)
    write("two.npy", 1, 2)
    runs, errors = run("many", "two.npy", status=1)
    assert runs == [("3.npy", [3, 4])]
    assert errors.startswith("tallow: 1.npy: ")
    assert "many/2.npy is empty" in errors
    assert errors.endswith("2 of 3 runs failed\n")


def test_a_full_disk_stops_all_and_replaces_nothing(
    build_dir, execute, save_model, write, tmp_path
):
    graph = "(float[1] x) => (small, large) { small = Neg(x)  large = Expand(x, n) }"
    path = save_model(model(graph, weights={"n": [100_000]}))
    write("many/1.npy", 1)
    write("many/2.npy", 2)
    write("out/1.npy/small.npy", 42)
    words = [build_dir / "bin/tallow", "run", path, "many", "-o", "out"]
    result = execute("sh", "-c", 'ulimit -f 8; exec "$@"', "sh", *words, status=1)
    assert result.stderr == "tallow: cannot write out/1.npy/large.npy: File too large\n"
    assert "wrote" not in result.stdout
    assert [np.load(file).item() for file in tmp_path.glob("out/*/*")] == [42]
