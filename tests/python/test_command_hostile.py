"""Every command, with hostile text in every field of a model, and with nowhere to write."""

import json
import re
import subprocess

import numpy as np
import onnx
import pytest

from models import parse

# Terminal controls, a forged line, markup, a format, a path, and bytes that are not UTF-8.
HOSTILE = b'\x1b]0;t\x07\x1b[2J\r\x08\xc2\x9b\xe2\x80\xae\nforged"\\<b>&%s%n/../\xff\x9b'
MARK = "Q" * len(HOSTILE)
UNSAFE = re.compile("[\0-\x09\x0b-\x1f\x7f-\x9f\u202e]|^forged", re.MULTILINE)

SOUND = f"""(float[{MARK}] x{MARK}) => (y{MARK}, text{MARK}, scores{MARK}) {{
    [node{MARK}] y{MARK} = Add(x{MARK}, w{MARK})
    text{MARK} = Constant<value_strings = ["{MARK}"]>()
    scores{MARK} = ai.onnx.ml.ZipMap<classlabels_strings = ["{MARK}"]>(y{MARK})
}}"""
FAULTY = f"""(float[{MARK}] x{MARK}) => (y{MARK}, z{MARK}, u{MARK}) {{
    y{MARK} = domain{MARK}.Op{MARK}(x{MARK})
    z{MARK} = Relu<attribute{MARK} = 1>(x{MARK})
    u{MARK} = Neg(missing{MARK})
}}"""
COMMANDS = {
    "run": ["x.npy"],
    "inspect": [],
    "shapes": [],
    "explain": ["x.npy"],
    "bench": ["x.npy", "-n1"],
    "compare": ["x.npy"],
}
WRITING = {"run": ["-o", "out"], "bench": ["--trace", "trace.json"]}


@pytest.fixture
def save_hostile(save_model, tmp_path):
    def save(graph):
        proto = parse(graph, weights={f"w{MARK}": np.float32([1])})
        proto.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 3))
        proto.opset_import.append(onnx.helper.make_opsetid(f"domain{MARK}", 1))
        proto.producer_name = proto.domain = proto.doc_string = MARK
        proto.graph.name = proto.graph.doc_string = MARK
        proto.metadata_props.add(key=MARK, value=MARK)
        np.save(tmp_path / "x.npy", np.float32([1]))
        return save_model(proto.SerializeToString().replace(MARK.encode(), HOSTILE))

    return save


def assert_is_text(printed):
    assert not UNSAFE.search(printed.decode())


@pytest.mark.parametrize("verb", COMMANDS)
@pytest.mark.parametrize(("graph", "status"), [(SOUND, 0), (FAULTY, 1)], ids=["sound", "faulty"])
def test_everything_from_a_model_stays_text(verb, graph, status, command, save_hostile, tmp_path):
    words = [verb, save_hostile(graph), *COMMANDS[verb], *WRITING.get(verb, [])]
    plain = command(*words, status=status, text=False)
    assert rb"\x1b]0;t\x07" in plain.stdout + plain.stderr
    assert_is_text(plain.stdout + plain.stderr)

    as_json = command(*words, "--json", status=status, text=False)
    assert_is_text(as_json.stdout + as_json.stderr)
    if status == 0 or as_json.stdout:
        assert json.loads(as_json.stdout)
    for file in tmp_path.rglob("*.json"):
        assert_is_text(file.read_bytes())
        assert json.loads(file.read_bytes())

    written = {str(file.relative_to(tmp_path)) for file in tmp_path.rglob("*")}
    for name in written - {"model.onnx", "x.npy", "trace.json", "out"}:
        assert re.fullmatch(r"out/\w[\w.]*~\d\.(npy|json)", name, re.ASCII)


def test_a_drawing_of_it_has_only_its_own_boxes(command, save_hostile):
    dot = command("explain", save_hostile(SOUND), "x.npy", "--dot", text=False).stdout
    assert_is_text(dot)
    drawn = subprocess.run(["dot", "-Tjson"], input=dot, capture_output=True, check=True)
    assert drawn.stderr == b""
    for box in json.loads(drawn.stdout)["objects"]:
        assert re.fullmatch(r"(input|output|step)\d+", box["name"])


@pytest.mark.parametrize("verb", COMMANDS)
@pytest.mark.parametrize("form", [[], ["--json"]], ids=["text", "json"])
def test_a_report_that_cannot_be_written_is_a_failure(verb, form, build_dir, execute, save_hostile):
    words = [build_dir / "bin/tallow", verb, save_hostile(SOUND), *COMMANDS[verb], *form]
    result = execute("sh", "-c", 'ulimit -f 0; exec "$@" >report', "sh", *words, status=1)
    assert "File too large" in result.stderr
