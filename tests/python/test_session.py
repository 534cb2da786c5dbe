"""Opening, describing and closing sessions, and the errors of each."""

import gc
import importlib.resources
import re
import tomllib
import types
from pathlib import Path

import numpy as np
import pytest

import tallow
from models import identity, model

WEIGHTS = np.arange(6, dtype=np.float32).reshape(3, 2) - 2
DENSE = model(
    """(float[batch, 3] x) => (float[batch, 2] y, float[batch, 3] a) {
        [project] p = MatMul(x, w)
        [activate] y = Relu(p)
        a = Neg(x)
    }""",
    weights={"w": WEIGHTS},
)
X = np.array([[1, 2, 3], [3, -2, -1]], np.float32)
Y = np.maximum(X @ WEIGHTS, 0)


@pytest.mark.parametrize("wrap", [bytes, bytearray, memoryview])
def test_opens_bytes(wrap):
    outputs = tallow.Session(wrap(DENSE)).run({"x": X})
    assert list(outputs) == ["y", "a"]
    np.testing.assert_array_equal(outputs["y"], Y, strict=True)


@pytest.mark.parametrize("wrap", [str, Path])
def test_opens_a_path_and_then_needs_no_file(wrap, save_model):
    path = save_model(DENSE)
    session = tallow.Session(wrap(path))
    path.write_bytes(bytes(len(DENSE)))
    path.unlink()
    np.testing.assert_array_equal(session.run({"x": X})["y"], Y)


def test_one_call_takes_options_and_any_mapping():
    feeds = types.MappingProxyType({"x": X})
    outputs = tallow.run(DENSE, feeds, device="cpu", threads=1, isa="reference", disable=["all"])
    np.testing.assert_array_equal(outputs["y"], Y)


def test_describes_itself():
    session = tallow.Session(DENSE)
    assert session.inputs == (("x", np.float32, ("batch", 3)),)
    assert session.outputs == (("y", np.float32, ("batch", 2)), ("a", np.float32, ("batch", 3)))
    assert session.device == "cpu"
    assert session.device_reason
    assert repr(session) == "<tallow.Session on cpu: ['x'] -> ['y', 'a']>"


def test_an_unknown_rank_is_none():
    assert tallow.Session(identity(np.int8, None)).inputs == (("x", np.int8, None),)


def test_outputs_outlive_later_runs_and_the_session():
    session = tallow.Session(DENSE)
    row = session.run({"x": X})["y"][1]
    session.run({"x": -X})
    session.close()
    del session
    gc.collect()
    np.testing.assert_array_equal(row, Y[1])


def test_a_closed_session_refuses_to_run():
    with tallow.Session(DENSE) as session:
        pass
    session.close()
    for call in (session.run, session.profile):
        with pytest.raises(tallow.ArgumentError, match="closed"):
            call({"x": X})


def test_profile_names_the_models_nodes():
    steps = tallow.Session(DENSE).profile({"x": X})
    (step,) = (step for step in steps if "project" in step.nodes)
    assert step.ops[step.nodes.index("project")] == "MatMul"
    assert step.flops == 2 * 2 * 3 * 2
    assert step.shape == "f32[2, 2]"
    assert step.kernel


@pytest.mark.parametrize(
    ("source", "options", "error", "message"),
    [
        ("no/such.onnx", {}, tallow.FileError, "no/such.onnx"),
        (DENSE[:-20], {}, tallow.ModelError, "truncated|cut short"),
        (b"", {}, tallow.ModelError, "empty"),
        (model("(float x) => (float y) { y = Frob(x) }"), {}, tallow.UnsupportedError, "Frob"),
        (DENSE, {"device": "abacus"}, tallow.ArgumentError, "abacus.*cpu"),
        (DENSE, {"device": "cuda:999"}, tallow.DeviceError, "cuda:999"),
        (DENSE, {"precision": "f8"}, tallow.ArgumentError, "f8.*f32"),
        (DENSE, {"isa": "mmx"}, tallow.ArgumentError, "mmx.*portable"),
        (DENSE, {"disable": "gravity"}, tallow.ArgumentError, "gravity"),
        (DENSE, {"threads": -1}, tallow.ArgumentError, "threads"),
        (DENSE, {"threads": 1.5}, TypeError, "integer"),
        (DENSE, {"device": 0}, TypeError, "device must be a str"),
        (42, {}, TypeError, "PathLike"),
    ],
    ids=lambda value: "model" if isinstance(value, bytes) else None,
)
def test_opening_fails_with_the_cause(source, options, error, message):
    with pytest.raises(error, match=message):
        tallow.Session(source, **options)


@pytest.mark.parametrize(
    ("feeds", "error", "message"),
    [
        ({"z": X}, tallow.InputError, '"z".*takes "x"'),
        ({"z": [1.0]}, tallow.InputError, '"z".*takes "x"'),
        ({}, tallow.InputError, '"x" is missing'),
        ({"x": X.T}, tallow.InputError, re.escape("[3, 2]; expected [batch, 3]")),
        ({"x": X[0]}, tallow.InputError, re.escape("[3]; expected [batch, 3]")),
        ({"x": np.zeros((1,) * 13, np.float32)}, tallow.InputError, "13 axes"),
        ({"x\0y": X}, ValueError, "null character"),
        ({0: X}, TypeError, "name must be a str"),
        ([X], TypeError, "must map input names"),
    ],
)
def test_a_wrong_run_says_what_was_expected_and_does_no_harm(feeds, error, message):
    session = tallow.Session(DENSE)
    with pytest.raises(error, match=message):
        session.run(feeds)
    np.testing.assert_array_equal(session.run({"x": X})["y"], Y)


def test_infer_shapes_gives_numbers_or_expressions():
    assert tallow.infer_shapes(DENSE).shapes["p"] == ("batch", 2)
    report = tallow.infer_shapes(DENSE, {"x": np.array([5, 3])})
    assert report.shapes["p"] == (5, 2)
    assert report.dtypes["p"] == np.float32
    assert report.diagnostics == []


def test_infer_shapes_reports_a_fault_instead_of_raising():
    report = tallow.infer_shapes(model("(float[2] x) => (float[2] y) { [odd] y = Frob(x) }"))
    (diagnostic,) = report.diagnostics
    assert diagnostic[:3] == ("error", "odd", "Frob")
    assert str(diagnostic) == f'error: Frob "odd": {diagnostic.message}'
    assert "y" not in report.shapes


def test_infer_shapes_reports_a_shape_for_an_unknown_input():
    (diagnostic,) = tallow.infer_shapes(DENSE, {"z": (1, 3)}).diagnostics
    assert diagnostic.severity == "error"
    assert '"z"' in diagnostic.message


@pytest.mark.parametrize(
    ("shapes", "error"),
    [({"x": (1,) * 13}, tallow.Error), ({"x": (1.5, 3)}, TypeError)],
)
def test_infer_shapes_refuses_wrong_shapes(shapes, error):
    with pytest.raises(error):
        tallow.infer_shapes(DENSE, shapes)


def test_the_package_is_typed_and_has_the_projects_version():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
    assert tallow.__version__ == project["project"]["version"]
    assert (importlib.resources.files(tallow) / "py.typed").is_file()


@pytest.mark.parametrize(("name", "stored", "given"), [("string", "a", "b"), ("float", 1.0, 2.0)])
def test_a_weight_is_overridden_with_a_list_as_an_input_is(name, stored, given):
    weights = {"w": np.array([stored], object if name == "string" else np.float32)}
    contents = model(f"({name}[1] w) => (y) {{ y = Identity(w) }}", weights=weights)
    assert tallow.run(contents, {"w": [given]})["y"].tolist() == [given]
