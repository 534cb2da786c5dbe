"""The command's reports: inspect, JSON, traces and drawings."""

import json
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

from models import identity, model, parse

NETWORK = model(
    """(float[N, 3, H, W] image) => (float[N, ?, H, W] y, float[N, 8, H, W] left) {
        [stem] c = Conv<pads = [1, 1, 1, 1]>(image, w)
        [clip] r = Relu(c)
        [soft] left = Softmax(r)
        [pool] right = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(r)
        [join] j = Concat<axis = 1>(left, right)
        [sums] y = CumSum(j, axis)
    }""",
    weights={"w": np.ones((8, 3, 3, 3), np.float32), "axis": 1},
)
SIZE = ("--shape", "image=1x3x8x9")
LOOP = model(
    """(float[4, 4] x) => (float[4, 4] y) {
        [repeat] z = Loop(turns, , x) <body = body (int64 i, bool go, float[4, 4] v) => (go, u) {
            [inner] u = MatMul(v, v)
        }>
        [after] y = Softmax(z)
    }""",
    weights={"turns": 30},
)


def refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


@pytest.fixture
def report(command, save_model):
    def run(name, contents, *words, status=0):
        result = command(name, save_model(contents), "--json", *words, status=status)
        return json.loads(result.stdout, parse_constant=refuse)

    return run


def test_inspect(report, command):
    found = report("inspect", NETWORK, *SIZE)
    assert found["supported"]
    assert found["opsets"] == {"ai.onnx": 21}
    assert found["outputs"][0] == {
        "name": "y",
        "kind": "tensor",
        "dtype": "float32",
        "shape": [1, 16, 8, 9],
    }
    assert found["parameters_by_type"] == {"float32": 216, "int64": 1}
    assert (found["parameters"], found["parameter_bytes"]) == (217, 872)
    assert (found["flops"], found["flops_are_exact"]) == (2 * 216 * 72, True)
    assert not report("inspect", NETWORK)["flops_are_exact"]
    assert "--shape image=" in command("inspect", "model.onnx").stdout


def test_inspect_counts_an_open_batch_as_one_and_a_loop_as_none(report):
    weights = {"w": np.ones((3, 5), np.float32)}
    found = report("inspect", model("(float[N, 3] x) => (y) { y = MatMul(x, w) }", weights=weights))
    assert (found["flops"], found["flops_assume_batch_of_one"]) == (30, True)
    assert found["inputs"][0]["shape"] == ["N", 3]
    found = report("inspect", LOOP)
    assert (found["flops"], found["flops_are_exact"]) == (0, False)
    assert [use["op"] for use in found["operators"]] == ["Loop", "MatMul", "Softmax"]


def test_inspect_lists_all_that_is_unsupported_at_once(report, command):
    faulty = model("""(float[2] x, float[3] other, bool c) => (y, clash) {
        a = acme.Warp(x)
        b = acme.Warp(a)
        clash = Add(x, other)
        y = If(c) <then_branch = t () => (p) { p = Frob(b) }, else_branch = e () => (b) {}>
    }""")
    found = report("inspect", faulty, status=1)
    assert found["operators"][0] == {"domain": "acme", "op": "Warp", "nodes": 2}
    faults = sorted((each["op"], each["unsupported"]) for each in found["diagnostics"])
    assert faults == [("Add", False), ("Frob", True), ("Warp", True), ("Warp", True)]
    text = command("inspect", "model.onnx", status=1).stdout
    assert 'error: Warp "a" and 1 more: operator Warp of domain "acme" is not supported' in text
    assert text.count("error:") == 3
    assert text.endswith("Tallow cannot run this model.\n")


def test_run_gives_exact_values_in_strict_json(report, tmp_path):
    values = np.float32([1 / 3, 16777215, -np.inf, np.nan])
    np.save(tmp_path / "x.npy", values)
    [found] = report("run", identity(np.float32, None), "x.npy", "-o", "out")["outputs"]
    assert found["values"] == [0.33333334, 16777215, "-Infinity", "NaN"]
    assert (found["min"], found["argmax"], found["nans"]) == ("-Infinity", 1, 1)
    assert found["file"] == "out/y.npy"


def test_shapes_bench_and_devices_in_json(report, command):
    shapes = {value["name"]: value["shape"] for value in report("shapes", NETWORK)["values"]}
    assert shapes["j"] == ["N", 16, "H", "W"]
    bench = report("bench", NETWORK, *SIZE, "--runs", 3, "--top", 2)
    assert (bench["runs"], len(bench["steps"])) == (3, 2)
    assert 0 < bench["latency_seconds"]["min"] <= bench["latency_seconds"]["max"]
    assert json.loads(command("devices", "--json").stdout)["devices"][0]["name"] == "cpu"


def feeders(steps, node):
    """The nearest other nodes and inputs behind the last step of a node, past a concatenation."""
    pending = [[step for step in steps if node in step["nodes"]][-1]]
    found = set()
    for step in pending:
        found |= set(step["inputs"])
        for source in (steps[index] for index in step["sources"]):
            if {"join", node} & set(source["nodes"]):
                pending.append(source)
            else:
                found.add(source["nodes"][0])
    return found


def test_steps_know_their_sources(report):
    steps = report("explain", NETWORK, *SIZE)["steps"]
    assert feeders(steps, "stem") == {"image"}
    assert feeders(steps, "pool") == feeders(steps, "soft") == {"stem"}
    assert feeders(steps, "sums") == {"soft", "pool"}
    assert {name for step in steps for name in step["outputs"]} == {"y", "left"}
    steps = report("explain", LOOP)["steps"]
    assert (feeders(steps, "inner"), feeders(steps, "after")) == ({"repeat"}, {"inner"})


def test_a_trace_nests_its_slices(command, save_model, tmp_path):
    command("bench", save_model(LOOP), "-n", 3, "--top", 0, "--trace", "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    open_slices = []
    parents = []
    for event in (event for event in events if event["ph"] == "X"):
        end = event["ts"] + event["dur"]
        while open_slices and open_slices[-1][1] < end:
            assert open_slices.pop()[1] <= event["ts"]
        parents.append((event["name"], open_slices[-1][0] if open_slices else None))
        open_slices.append((event["name"], end))
    assert parents[:6] == [(n, None) for n in ("open", "first run", *["run"] * 3, "profiled run")]
    assert ('MatMul "inner"', 'Loop "repeat"') in parents
    assert ('Softmax "after"', "profiled run") in parents
    assert next(e["args"]["calls"] for e in events if e["name"] == 'MatMul "inner"') == 30


def test_a_trace_follows_a_link_and_reports_a_failure(command, save_model, tmp_path):
    (tmp_path / "real.json").touch()
    (tmp_path / "link.json").symlink_to("real.json")
    words = ["bench", save_model(LOOP), "-n1", "--trace"]
    command(*words, "link.json")
    assert json.loads((tmp_path / "real.json").read_text())["traceEvents"]
    assert "cannot write no/t.json: No such file" in command(*words, "no/t.json", status=1).stderr


def draw(dot):
    """The texts in each box of the picture that Graphviz makes, and its number of edges."""
    done = subprocess.run(["dot", "-Tsvg"], input=dot, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    picture = ElementTree.fromstring(done.stdout)
    boxes = picture.findall(".//{*}g[@class='node']")
    texts = ["|".join(text.text for text in box.findall("{*}text")) for box in boxes]
    return texts, len(picture.findall(".//{*}g[@class='edge']"))


def test_a_drawing_shows_fusions_shapes_and_time(command, save_model):
    boxes, edges = draw(command("explain", save_model(NETWORK), *SIZE, "--dot").stdout)
    [fused] = [box for box in boxes if "stem" in box and "clip" in box and "copy" not in box]
    assert "f32[1, 8, 9, 8]" in fused
    assert " ms, " in fused
    assert edges >= len(boxes)
    boxes, _ = draw(command("explain", save_model(LOOP), "--dot").stdout)
    assert any("inner" in box and "30 calls" in box for box in boxes)


@pytest.mark.parametrize("name", ['">];a->b;<b>&lt;\\N\\', "\x1b[2J\né\u202e", "顔" * 9000, " "])
def test_names_stay_text(name, report, command, tmp_path):
    proto = parse("(float[1] x) => (float[1] y) { y = Neg(x) }")
    node = proto.graph.node[0]
    node.name = proto.producer_name = name
    proto.graph.input[0].name = node.input[0] = name
    proto.graph.output[0].name = node.output[0] = name + "y"
    contents = proto.SerializeToString()
    assert report("inspect", contents)["producer"] == name
    assert report("bench", contents, "-n1", "--trace", "t.json")["steps"][0]["nodes"] == [name]
    assert json.loads((tmp_path / "t.json").read_text())["traceEvents"][-1]["args"]["nodes"] == [
        name
    ]
    for words in (["inspect"], ["inspect", "--json"], ["explain"], ["explain", "--dot"]):
        printed = command(*words, "model.onnx").stdout
        assert not {"\x1b", "\u202e"} & set(printed)
    boxes, edges = draw(printed)
    assert (len(boxes), edges) == (3, 2)
    if name.isascii() and name.strip():
        assert name in boxes[0]
