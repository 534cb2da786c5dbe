"""Comparing two sessions, in Python and with the command."""

import json

import numpy as np
import onnx
import pytest

import tallow
from decoders import MERGED, Twins
from models import model, parse
from oracles import floats, ints, onnx_runtime
from pages import examples

NETWORK = """(float[1, 8, H, W] x) => (float[1, ?] y) {
    [first] sums = Conv<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(x, w1)
    [bend] bent = Relu(sums)
    [left] a = Conv(bent, w2)
    [right] b = Conv(bent, w3)
    [join] joined = Concat<axis = 1>(a, b)
    [third] mixed = Conv(joined, w4)
    [squash] squashed = Sigmoid(mixed)
    [mean] means = GlobalAveragePool(squashed)
    [flat] y = Flatten(means)
}"""
SHAPES = {"w1": (8, 8, 3, 3), "w2": (4, 8, 1, 1), "w3": (4, 8, 1, 1), "w4": (8, 8, 1, 1)}
FEEDS = {"x": floats(np.random.default_rng(0), 1, 8, 5, 7)}


def network(changed=None):
    rng = np.random.default_rng(1)
    weights = {name: floats(rng, *shape) / 4 for name, shape in SHAPES.items()}
    if changed:
        weights[changed] += floats(rng, *SHAPES[changed]) / 10
    return parse(NETWORK, weights=weights)


def session(proto, **options):
    return tallow.Session(proto.SerializeToString(), **options)


def value_of(proto, name):
    del proto.graph.output[:]
    proto.graph.output.append(onnx.ValueInfoProto(name=name))
    return onnx_runtime(proto, FEEDS)[0].astype(float)


def compare_constants(a, b, **options):
    def constant(array):
        return tallow.Session(model("() => (float y) { y = Identity(w) }", weights={"w": array}))

    (value,) = tallow.compare(constant(a), constant(b), {}, **options).values
    return value


@pytest.mark.parametrize("disable", [(), "all"])
@pytest.mark.parametrize(("changed", "first"), [("w1", "bent"), ("w3", "b"), ("w4", "squashed")])
def test_the_first_stored_value_that_drifts_is_named(changed, first, disable):
    reference, candidate = session(network(), disable=disable), session(network(changed))
    comparison = tallow.compare(reference, candidate, FEEDS)
    assert not comparison.agrees
    assert comparison.drifting[0].name == first
    assert " ".join(value.name for value in comparison.values) == "bent a b squashed means y"
    for value in comparison.values:
        want, got = value_of(network(), value.name), value_of(network(changed), value.name)
        error = np.linalg.norm(got - want) / np.linalg.norm(want)
        assert value.error == pytest.approx(error, rel=1e-3, abs=1e-5)
        assert value.largest == pytest.approx(abs(got - want).max(), rel=1e-3, abs=1e-5)
        assert (value.elements, value.is_output) == (want.size, value.name == "y")


def test_the_report_reads_in_the_models_names():
    lines = str(tallow.compare(session(network()), session(network("w3")), FEEDS)).splitlines()
    assert lines[0] == "The outputs drift at a tolerance of 0.0001; 4 of 6 values drift."
    assert lines[1].startswith('"b" from Conv "right": error 0.')


def test_what_is_compared_is_what_a_normal_run_computes(rng):
    source = model(
        """(float[1, 16, 40, 40] x) => (float[1, 16, ?, ?] y) {
            a = Conv<pads = [1, 1, 1, 1]>(x, w)
            b = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(a)
            c = Conv(b, wide)
            d = Conv<group = 96, pads = [1, 1, 1, 1]>(c, each)
            y = Conv(d, narrow)
        }""",
        weights={
            "w": floats(rng, 16, 16, 3, 3),
            "wide": floats(rng, 96, 16, 1, 1),
            "each": floats(rng, 96, 1, 3, 3),
            "narrow": floats(rng, 16, 96, 1, 1),
        },
    )
    feeds = {"x": floats(rng, 1, 16, 40, 40)}
    reference, candidate = tallow.Session(source, isa="reference"), tallow.Session(source)
    comparison = tallow.compare(reference, candidate, feeds)
    assert not comparison.drifting
    steps = candidate.profile(feeds)
    unwritten = {step.nodes[0] for step in steps if step.kernel == "with the next step"}
    assert {value.name for value in comparison.values} == set("abcdy") - unwritten
    gaps = abs(reference.run(feeds)["y"].astype(float) - candidate.run(feeds)["y"])
    last = comparison.values[-1]
    assert (last.largest, last.differing) == (gaps.max(), np.count_nonzero(gaps))
    assert last.differing > 0


def test_values_inside_a_branch_that_the_inputs_decide():
    twins = Twins(MERGED)
    twins.step(3)
    feeds = twins.feeds(2) | twins.cache
    comparison = tallow.compare(session(MERGED, disable="all"), twins.session, feeds)
    names = [value.name for value in comparison.values]
    assert comparison.agrees
    assert "a" in names
    assert "b" not in names


def test_sizes_that_depend_on_data_and_random_numbers():
    source = model("""(float[N] x) => (float[1, ?] y) {
        places = NonZero(x)
        numbers = Cast<to = 1>(places)
        noise = RandomUniformLike<seed = 1.0>(numbers)
        y = Add(numbers, noise)
    }""")
    reference, candidate = tallow.Session(source, disable="all"), tallow.Session(source)
    feeds = {"x": [0, 1, 0, 2, 3]}
    candidate.run(feeds)
    comparison = tallow.compare(reference, candidate, feeds, tolerance=0)
    assert not comparison.drifting
    assert comparison.values[-1].elements == 3


def test_a_drift_that_does_not_reach_the_outputs():
    def scaled(factor):
        graph = "(float[4] x) => (bool[4] y) { s = MatMul(x, w) y = IsNaN(s) }"
        return tallow.Session(model(graph, weights={"w": np.eye(4, dtype="f") * factor}))

    comparison = tallow.compare(scaled(1), scaled(1.5), {"x": [1, 2, 3, 4]})
    assert comparison.agrees
    assert [(value.name, value.error) for value in comparison.drifting] == [("s", 0.5)]


@pytest.mark.parametrize(
    ("a", "b", "error", "drifts"),
    [
        ([np.nan, np.inf, 1.0], [np.nan, np.inf, 1.0], 0, False),
        ([np.nan, 1.0], [2.0, 1.0], np.inf, True),
        ([np.inf, 1.0], [-np.inf, 1.0], np.inf, True),
        ([0.0], [1e-30], np.inf, True),
        ([3e300, 4e300], [3e300, 5e300], 0.2, True),
        ([1.0], [1.001], 1e-3, True),
        (np.float16([1024]), np.float16([1025]), 2**-10, False),
        (np.uint8([250]), np.uint8([251]), 1 / 250, False),
        (ints(2**62), ints(2**62 + 1), 2**-62, True),
        (["same", "old"], ["same", "new"], np.inf, True),
        (["same"], ["same"], 0, False),
    ],
    ids=str,
)
def test_the_measure(a, b, error, drifts):
    value = compare_constants(a, b)
    assert (value.error, value.drifts) == (pytest.approx(error, rel=1e-9, abs=0), drifts)


def test_shapes_that_differ():
    value = compare_constants([1.0, 1.0], [[1.0, 1.0]], tolerance=1e9)
    assert value.drifts
    assert str(value) == '"y" from Identity "y": the shapes differ'


def test_sequences():
    def pair(op):
        graph = f"(float[2] x) => (seq(float[2]) y) {{ t = {op}(x) y = SequenceConstruct(x, t) }}"
        return tallow.Session(model(graph))

    last = tallow.compare(pair("Abs"), pair("Neg"), {"x": [1, -1]}).values[-1]
    assert (last.name, last.differing, last.elements, last.error) == ("y", 1, 4, 1)


def test_the_tolerance():
    plain, fast = session(network()), session(network(), precision="fast")
    assert tallow.compare(plain, fast, FEEDS).tolerance == 5e-3
    assert tallow.compare(plain, session(network("w4")), FEEDS, tolerance=10).agrees
    for tolerance in (-2, np.nan):
        with pytest.raises(tallow.ArgumentError, match="the tolerance must be"):
            tallow.compare(plain, fast, FEEDS, tolerance)


def test_the_example(save_model, monkeypatch, capsys):
    monkeypatch.chdir(save_model(network().SerializeToString()).parent)
    exec(*examples("comparing.md", "python"), {"feeds": FEEDS})
    assert capsys.readouterr().out.startswith("The outputs agree at a tolerance of 0.005")


def test_wrong_calls():
    plain = session(network())
    with pytest.raises(tallow.ArgumentError, match="must have the same names"):
        tallow.compare(plain, session(MERGED), FEEDS)
    with pytest.raises(tallow.InputError, match='"x" is missing'):
        tallow.compare(plain, plain, {})
    with pytest.raises(TypeError, match="two Sessions"):
        tallow.compare(plain, "model.onnx", FEEDS)


@pytest.fixture
def compare_command(command, save_model):
    def run(*words, proto=None, **options):
        path = save_model(proto or network().SerializeToString())
        return command("compare", path, "--shape", "x=1x8x5x7", *words, **options)

    return run


def test_the_command(compare_command):
    assert "outputs agree at a tolerance of 0.0001; 0 of 6" in compare_command().stdout
    assert "tolerance of 0.005" in compare_command("--precision", "fast").stdout
    exact = ("--against", "isa=reference", "--tolerance", "0")
    text = compare_command(*exact, "--first", "1", status=3).stdout
    assert text.split("first to drift")[1].splitlines()[1].endswith('drifts  Relu "bend"')
    assert "squash" not in text
    for words in (["--against", "cuda"], ["--against", "colour=red"], ["--tolerance", "-1"]):
        compare_command(*words, status=2)
    compare_command("missing.npy", status=1)


def test_the_commands_json_holds_any_name(compare_command):
    proto = network()
    proto.graph.node[1].name = 'é "\\\x1b\u202e MARK'
    contents = proto.SerializeToString().replace(b"MARK", b"\xff...")
    exact = ("--against", "isa=reference", "--tolerance", "0")
    text = compare_command("--json", *exact, proto=contents, status=3).stdout
    assert not {"\x1b", "\u202e"} & set(text)
    report = json.loads(text)
    assert (report["agrees"], report["tolerance"], report["reference_device"]) == (False, 0, "cpu")
    first = tallow.Difference(**report["values"][0])
    assert first[:5] == ("bent", 'é "\\\x1b\u202e \ufffd...', "Relu", False, True)
