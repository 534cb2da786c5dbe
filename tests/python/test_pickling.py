"""A pickled session opens anywhere, as the same model with the same arguments."""

import copy
import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import tallow
from models import model, parse

WEIGHTS = {"v": np.arange(300, dtype=np.float32), "w": np.full(300, 2, np.float32)}
GRAPH = "(float[N, 1] x) => (float[N, 300] y) { s = Add(x, v) y = Mul(s, w) }"
X = np.float32([[1], [5]])
Y = (X + WEIGHTS["v"]) * WEIGHTS["w"]


def round_trip(session):
    return pickle.loads(pickle.dumps(session))


def assert_is_the_model(session):
    assert_array_equal(session.run({"x": X})["y"], Y)


@pytest.fixture
def external(tmp_path):
    """The path of a model with two data files, one of them in a folder and named like a model."""
    proto = parse(GRAPH, weights=WEIGHTS)
    (tmp_path / "home/data").mkdir(parents=True)
    for tensor, location in zip(proto.graph.initializer, ["data/v", "model.onnx"], strict=True):
        onnx.external_data_helper.set_external_data(tensor, location)
    onnx.save(proto, tmp_path / "home/net.onnx")
    return tmp_path / "home/net.onnx"


@pytest.mark.parametrize("protocol", range(2, pickle.HIGHEST_PROTOCOL + 1))
def test_bytes(protocol):
    session = tallow.Session(model(GRAPH, weights=WEIGHTS))
    restored = pickle.loads(pickle.dumps(session, protocol))
    assert_is_the_model(restored)
    assert (restored.inputs, restored.outputs) == (session.inputs, session.outputs)


def test_a_buffer_may_be_reused_after_opening():
    buffer = bytearray(model(GRAPH, weights=WEIGHTS))
    session = tallow.Session(buffer)
    buffer.clear()
    assert_is_the_model(round_trip(session))


def test_a_pickle_needs_no_files_and_pickles_again(external):
    session = tallow.Session(external)
    assert session.about.data_files == ("data/v", "model.onnx")
    pickled = pickle.dumps(session)
    shutil.rmtree(external.parent)
    assert_is_the_model(round_trip(pickle.loads(pickled)))


def test_a_relative_path_survives_a_change_of_folder(external, monkeypatch):
    monkeypatch.chdir(external.parent)
    session = tallow.Session(external.name)
    monkeypatch.chdir("..")
    assert_is_the_model(round_trip(session))


@pytest.mark.parametrize("name", ["net.onnx", "data/v"])
@pytest.mark.parametrize("change", [os.remove, lambda path: os.utime(path, (0, 0))])
def test_changed_files_stop_pickling_but_not_runs(external, name, change):
    session = tallow.Session(external)
    change(external.parent / name)
    with pytest.raises(tallow.FileError, match=f'{name}" has been changed or removed'):
        pickle.dumps(session)
    assert_is_the_model(session)
    assert_is_the_model(copy.copy(session))


def test_a_closed_session_is_refused():
    with tallow.Session(model(GRAPH, weights=WEIGHTS)) as session:
        pass
    with pytest.raises(tallow.ArgumentError, match="closed"):
        pickle.dumps(session)


def test_weights_travel_out_of_band(external):
    buffers = []
    pickled = pickle.dumps(tallow.Session(external), 5, buffer_callback=buffers.append)
    assert len(pickled) < WEIGHTS["v"].nbytes
    assert_is_the_model(pickle.loads(pickled, buffers=buffers))


def test_arguments_are_kept():
    session = tallow.Session(model(GRAPH, weights=WEIGHTS), "cpu", isa="reference", disable="all")
    plans = [each.profile({"x": X}) for each in (session, round_trip(session))]
    first, second = ([(step.kernel, step.ops) for step in plan] for plan in plans)
    assert first == second


def test_only_a_chosen_device_is_kept(monkeypatch):
    contents = model(GRAPH, weights=WEIGHTS)
    free = pickle.dumps(tallow.Session(contents))
    with tallow.device("cpu"):
        chosen = pickle.dumps(tallow.Session(contents))
    monkeypatch.setenv("TALLOW_DEVICE", "abacus")
    assert pickle.loads(chosen).device == "cpu"
    with pytest.raises(tallow.Error, match="abacus"):
        pickle.loads(free)


def same_type(node, x):
    return x


def twice(node, x):
    return 2 * x


class Labelled(tallow.Session):
    def __init__(self, label, contents):
        super().__init__(contents, operators=[tallow.Operator("", "Neg", same_type, twice)])
        self.label = label


def test_custom_operators_and_a_subclass_are_kept():
    restored = round_trip(Labelled("cat", model("(float[N] x) => (float[N] y) { y = Neg(x) }")))
    assert (type(restored), restored.label) == (Labelled, "cat")
    assert_array_equal(restored.run({"x": [3.0]})["y"], [6])


def test_another_process(external):
    program = (
        "import pickle, sys; print(pickle.load(sys.stdin.buffer).run({'x': [[1]]})['y'][0, 2])"
    )
    pickled = pickle.dumps(tallow.Session(external))
    printed = subprocess.check_output([sys.executable, "-c", program], input=pickled)
    assert float(printed) == Y[0, 2]


def test_about_gives_what_the_file_declares():
    proto = parse("(float[N, ?, 3] x, float[1] w) => (float[M, 7, 7] y) { y = Add(x, w) }")
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([1]), "w"))
    proto.producer_name, proto.domain, proto.doc_string = "maker", "org.example", "A model."
    proto.graph.doc_string = "A graph."
    proto.model_version = 4
    onnx.helper.set_model_props(proto, {"characters": "a\nü", "empty": ""})
    assert tallow.Session(proto.SerializeToString()).about == tallow.About(
        producer="maker",
        domain="org.example",
        description="A model.",
        graph_name="main",
        graph_description="A graph.",
        version=4,
        properties={"characters": "a\nü", "empty": ""},
        inputs=(("x", np.float32, ("N", "", 3)), ("w", np.float32, (1,))),
        outputs=(("y", np.float32, ("M", 7, 7)),),
        data_files=(),
    )
