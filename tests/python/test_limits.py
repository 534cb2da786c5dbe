"""The limits that docs/limits.md states, and small models that ask for a great deal.

Each model is given to the command, in a process whose memory, processor time and stack are capped.
"""

import os
import resource
import runpy
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import tallow
from models import model, parse
from pages import ROOT

MIB = 1 << 20
LARGEST = 2**63 - 1

# A sanitizer reserves terabytes, and needs several times the stack and the time.
SANITIZED = "asan" in os.environ.get("LD_PRELOAD", "")
SLACK = 10 if SANITIZED else 1
STACK = (128 << 10) * SLACK
about_cost = pytest.mark.skipif(SANITIZED, reason="a sanitizer's own cost would be tested")


@pytest.fixture
def capped(command, save_model):
    def run(name, contents, *words, status, memory=256 * MIB, seconds=5):
        def cap():
            resource.setrlimit(resource.RLIMIT_CPU, (seconds * SLACK,) * 2)
            resource.setrlimit(resource.RLIMIT_STACK, (STACK,) * 2)
            if not SANITIZED:
                resource.setrlimit(resource.RLIMIT_AS, (memory,) * 2)

        if name not in ("inspect", "shapes"):
            words = (*words, "--threads=1", "--device=cpu")
        result = command(name, save_model(contents), *words, status=status, preexec_fn=cap)
        return result.stdout + result.stderr

    return run


def with_functions(bodies, nodes):
    """A model with a function f0, f1 and so on for each body, which makes b of a."""
    imports = 'opset_import: ["": 21, "local": 1]'
    functions = [
        f'<domain: "local", {imports}> f{i} (a) => (b) {{ {body} }}'
        for i, body in enumerate(bodies)
    ]
    text = f"<ir_version: 10, {imports}> main (float[1] x) => (y) {{ {nodes} }}"
    return onnx.parser.parse_model(" ".join([text, *functions])).SerializeToString()


def nested_calls(depth, call="b = local.f{}(a)"):
    bodies = ["b = Neg(a)", *(call.format(i) for i in range(depth - 1))]
    return with_functions(bodies, f"y = local.f{depth - 1}(x)")


def field(number, contents):
    """Protobuf's own encoder refuses to nest as deep as these tests do."""
    size, length = len(contents), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + contents


MODEL_GRAPH, GRAPH_NODE, GRAPH_INPUT, NODE_ATTRIBUTE, ATTRIBUTE_GRAPH = 7, 1, 11, 5, 6
VALUE_NAME, VALUE_TYPE, TYPE_SEQUENCE, SEQUENCE_TYPE = 1, 2, 4, 1


def with_graph(graph):
    header = onnx.ModelProto(ir_version=10, opset_import=[onnx.helper.make_opsetid("", 21)])
    return header.SerializeToString() + field(MODEL_GRAPH, graph)


def nested_loops(depth, innermost=1):
    """Graphs `depth` deep. Each loop doubles what it carries, so its body is lowered twice."""

    def graph(signature, nodes):
        return parse(f"{signature} {{ {nodes} }}").graph.SerializeToString()

    nodes = "  ".join(f"v{i + 1} = Sin(v{i})" for i in range(innermost))
    inner = graph("(i, go, v0) => (go, b)", f"{nodes}  b = Identity(v{innermost})")
    for level in range(depth - 1, 0, -1):
        loop = onnx.helper.make_node("Loop", ["n", "", "a"], ["r"]).SerializeToString()
        body = onnx.AttributeProto(name="body", type="GRAPH").SerializeToString()
        loop += field(NODE_ATTRIBUTE, body + field(ATTRIBUTE_GRAPH, inner))
        signature = "(i, go, a) => (go, b)" if level > 1 else "(int64 n, float[1] a) => (b)"
        inner = field(GRAPH_NODE, loop) + graph(signature, "b = Concat<axis = 0>(r, a)")
    return with_graph(inner)


def nested_types(depth):
    nest = b""
    for _ in range(depth):
        nest = field(TYPE_SEQUENCE, field(SEQUENCE_TYPE, nest))
    value = field(VALUE_NAME, b"x") + field(VALUE_TYPE, nest)
    graph = parse("() => (y) { y = Identity(x) }").graph.SerializeToString()
    return with_graph(graph + field(GRAPH_INPUT, value))


def single(nodes, x="float[4, 4]", **weights):
    return model(f"({x} x) => (y) {{ {nodes} }}", weights=weights)


def repeated(count, nodes, start="Identity(x)", x="float[N]", **weights):
    """Repeats the nodes, which read {a}, make {b}, and may use their number {i}."""
    text = "  ".join(nodes.format(a=f"v{i}", b=f"v{i + 1}", i=i) for i in range(count))
    return single(f"v0 = {start}  {text}  y = Identity(v{count})", x, **weights)


def probes(count):
    nodes = """m{i} = ArgMin({a})  u{i} = Unsqueeze({a}, m{i})
        s{i} = Squeeze(u{i}, first)  {b} = Sin(s{i})"""
    return repeated(count, nodes, x="float[1]", first=[0])


IMAGE = "float[1, 1, 4, 4]"
CUBE = f"kernel_shape = {[2**24] * 3}, strides = {[2**24] * 3}, pads = {[2**23] * 6}"
DOUBLING = "t = local.f{0}(a)  b = local.f{0}(t)"

REFUSED = {
    "nested graphs": (lambda: nested_loops(33), "nested more than 32 deep"),
    "graphs nested without end": (lambda: nested_loops(2000), "nested more than 32 deep"),
    "nested types": (lambda: nested_types(5000), "deeper than an optional sequence of maps"),
    "nested calls": (lambda: nested_calls(64), "nest more than 64 deep"),
    "calls nested without end": (lambda: nested_calls(5000), "nest more than 64 deep"),
    "recursion": (
        lambda: with_functions([DOUBLING.format(0)], "y = local.f0(x)"),
        "functions that call themselves",
    ),
    "expansion": (lambda: nested_calls(60, DOUBLING), "more than 4194304 nodes and operands"),
    "nodes": (
        lambda: with_graph(field(GRAPH_NODE, b"") * (2**20 + 1)),
        "more than 1048576 nodes",
    ),
    "an input's rank": (lambda: single("y = Neg(x)", f"float{[1] * 13}"), "12"),
    "a result's rank": (
        lambda: single("y = Unsqueeze(x, axes)", axes=range(11)),
        "more than 12 axes",
    ),
    "a long list of sizes": (
        lambda: single(
            "s = ConstantOfShape<value = int64[1] {1}>(n)  y = Reshape(x, s)", n=[2**30]
        ),
        "a list of 1073741824 sizes",
    ),
    "bytes": (lambda: single("y = ConstantOfShape(s)", s=[2**23, 2**23 + 1]), "too large"),
    "sizes that double": (
        lambda: repeated(200, "{b} = Concat<axis = 0>({a}, {a})", x="float[1]"),
        "too large",
    ),
    "spatial axes": (lambda: single("y = Conv(x, x)", f"float{[1] * 6}"), "3 spatial axes"),
    "a stride": (
        lambda: single(f"y = Conv<strides = [1, {2**24 + 1}]>(x, x)", IMAGE),
        "from 1 to 16777216",
    ),
    "a window's elements": (
        lambda: single(f"y = AveragePool<{CUBE}>(x)", "float[1, 1, 1, 1, 1]"),
        "too many elements",
    ),
    "transposed strides": (
        lambda: single("y = ConvTranspose<strides = [128, 129]>(x, x)", IMAGE),
        "16384",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_past_a_limit_the_refusal_is_quick_and_clear(capped, case):
    build, message = REFUSED[case]
    memory = 512 * MIB if case == "nodes" else 256 * MIB
    assert message in capped("explain", build(), status=1, memory=memory)


@about_cost
def test_a_graph_that_lowering_multiplies_is_refused(capped):
    contents = nested_loops(30, innermost=5000)
    assert "more than 1 GiB" in capped("shapes", contents, status=1, memory=1400 * MIB, seconds=20)


@about_cost
def test_ranks_that_depend_on_data(capped):
    capped("explain", probes(256), status=0)
    assert "256" in capped("explain", probes(257), status=1)


@pytest.mark.parametrize("build", [lambda: nested_loops(32), lambda: nested_calls(63)])
def test_at_a_limit_a_model_runs(capped, build):
    capped("explain", build(), status=0)


ONE = np.ones((1, 1), np.float32)
LONG_NAME = "n" * 400_000
SQUARING = """s{i} = Shape({a})  p{i} = Mul(s{i}, s{i})  q{i} = Add(p{i}, s{i})
    h{i} = Div(q{i}, two)  t{i} = ReduceMax({a})  {b} = Expand(t{i}, h{i})"""

GREEDY = {
    "sizes that square": lambda: repeated(2000, SQUARING, two=[2]),
    "elements that square": lambda: repeated(
        1000, "p{i} = Mul({a}, {a})  {b} = Max(p{i}, x)", x="int64[8]"
    ),
    "paths that double": lambda: repeated(
        500, "p{i} = Mul({a}, {a})  q{i} = Add({a}, {a})  {b} = Add(p{i}, q{i})"
    ),
    "a constant that doubles": lambda: repeated(
        40, "{b} = Concat<axis = 0>({a}, {a})", "Identity(one)", one=ONE
    ),
    "a string that doubles": lambda: repeated(
        60, "{b} = StringConcat({a}, {a})", "Identity(text)", text=np.array(["a"], object)
    ),
    "a range": lambda: single("r = Range(a, b, a)  y = ReduceSum(r)", a=1, b=2**40),
    "an expansion": lambda: single("r = Expand(a, s)  y = ReduceSum(r)", a=ONE, s=[2**20] * 2),
    "a tiling": lambda: single("r = Tile(a, s)  y = ReduceSum(r)", a=ONE, s=[2**20] * 2),
    "many sums of an expansion": lambda: repeated(
        3000, "e{i} = Expand({a}, s)  {b} = ReduceSum(e{i})", "Identity(one)", one=ONE, s=[4000] * 2
    ),
    "a long sequence": lambda: single("y = SplitToSequence(x, n)", f"float[{2**30}]", n=1),
    "a long transform": lambda: single("y = DFT(x)", f"float[1, {2**30 + 3}, 1]"),
    "a size with a long name": lambda: repeated(5000, "{b} = Sin({a})", x=f"float[{LONG_NAME}]"),
}


@about_cost
@pytest.mark.parametrize("case", GREEDY)
def test_a_model_that_would_cost_much_to_run_costs_little_to_open(capped, case):
    contents = GREEDY[case]()
    assert 'input "x"' in capped("run", contents, status=1)
    capped("shapes", contents, status=0)


@about_cost
@pytest.mark.parametrize(
    ("source", "reader", "message"),
    [
        (f"[{LONG_NAME}] k = Sin(x)", "Not(k)", "expected bool"),
        ("k = ConstantOfShape<value = int64[1] {1}>(n)", "Reshape(x, k)", "more than 12 axes"),
    ],
    ids=["a long name", "a long list"],
)
def test_many_faults_cost_little(capped, source, reader, message):
    readers = "  ".join(f"r{i} = {reader}" for i in range(1000))
    contents = single(f"{source}  {readers}  y = Sin(x)", n=[2**16])
    assert message in capped("run", contents, status=1)


def test_a_long_name_does_not_hide_the_cause():
    with pytest.raises(tallow.ModelError, match="expected bool"):
        tallow.Session(single(f"[{LONG_NAME}] y = Not(x)"))


PARTS = ", ".join("e" * 2**16)

# In each, 64-bit arithmetic that wrapped would arrive at a small size.
WRAPPING = {
    "Pad": ("y = Pad(x, a)", {"a": [0, LARGEST, 0, LARGEST]}),
    "Tile": ("y = Tile(x, a)", {"a": [1, 2**62]}),
    "Expand": ("y = Expand(x, a)", {"a": [2**32, 2**32, 1, 4]}),
    "Reshape": ("y = Reshape(x, a)", {"a": [2**62 + 1, 4, 4]}),
    "Split": ("y, p, q = Split(x, a)", {"a": [LARGEST, LARGEST, 6]}),
    "SplitToSequence": ("y = SplitToSequence(x, a)", {"a": [LARGEST, LARGEST, 6]}),
    "ConstantOfShape": ("y = ConstantOfShape(a)", {"a": [2**32, 2**32]}),
    "Range up": ("y = Range(a, b, c)", {"a": -LARGEST, "b": LARGEST, "c": 1}),
    "Range down": ("y = Range(a, b, c)", {"a": LARGEST, "b": -LARGEST, "c": 1}),
    "Resize": ("y = Resize(x, , , a)", {"a": [4, 2**62]}),
    "CenterCropPad": ("y = CenterCropPad(x, a)", {"a": [2**62, 2**62]}),
    "OneHot": ("i = Cast<to = 7>(x)  y = OneHot(i, a, b)", {"a": 2**62, "b": [0, 1]}),
    "Concat": (
        f"m = ReduceMax(x)  b = Cast<to = 2>(m)  e = Expand(b, a)  y = Concat<axis = 1>({PARTS})",
        {"a": [1, 2**48]},
    ),
}


@pytest.mark.parametrize("fed", [False, True])
@pytest.mark.parametrize("case", WRAPPING)
def test_sizes_do_not_wrap(case, fed):
    nodes, numbers = WRAPPING[case]
    arrays = {name: np.array(value) for name, value in numbers.items()}
    inputs = "".join(f", int64{list(array.shape) or ''} {name}" for name, array in arrays.items())
    graph = f"(float[4, 4] x{inputs * fed}) => (y) {{ {nodes} }}"
    feeds = {"x": np.ones((4, 4), np.float32), **(arrays if fed else {})}
    with pytest.raises((tallow.ModelError, tallow.InputError), match=r"too large|64 bits"):
        tallow.run(model(graph, weights={} if fed else arrays), feeds, "cpu")


# bench/scaling.py times the same graphs.
LARGE = runpy.run_path(str(ROOT / "bench/large_graphs.py"))
NODES = 100 if SANITIZED else 2000


def on_a_small_stack(function, *arguments):
    usual = threading.stack_size(STACK)
    try:
        with ThreadPoolExecutor(1) as executor:
            return executor.submit(function, *arguments).result()
    finally:
        threading.stack_size(usual)


def examine(contents, feeds):
    assert not tallow.infer_shapes(contents).diagnostics
    session = tallow.Session(contents, "cpu")
    assert session.explain(feeds).steps
    return tallow.compare(tallow.Session(contents, "cpu", disable="all"), session, feeds, 1e-3)


@pytest.mark.parametrize("name", LARGE["GRAPHS"])
def test_a_deep_or_wide_graph_works_on_a_small_stack(name):
    assert on_a_small_stack(examine, *LARGE["build"](name, NODES)).agrees


@pytest.mark.parametrize("name", ["steps", "deep_concat", "ifs"])
def test_so_do_the_commands_reports(capped, name):
    contents, _ = LARGE["build"](name, NODES)
    for report, *words in (["inspect"], ["shapes", "--json"], ["explain", "--dot"], ["compare"]):
        assert capped(report, contents, *words, "--shape=x=1x4", status=0, memory=512 * MIB)


def test_long_sizes_that_segments_and_bodies_share_follow_the_inputs():
    links = """m{i} = Greater(x, w{i})  k{i} = Compress(x, m{i})  p{i} = Concat<axis = 0>({a}, k{i})
        {b} = If(go) <then_branch = t () => (q) {{ q = Neg(p{i}) }},
                      else_branch = e () => (p{i}) {{}}>"""
    bounds = np.linspace(0, 1, 400, dtype=np.float32)
    start = "Identity(x)  first = Gather(x, zero)  go = Cast<to = 9>(first)"
    weights = {f"w{i}": bound for i, bound in enumerate(bounds)}
    session = tallow.Session(repeated(len(bounds), links, start, zero=0, **weights), "cpu")
    for numbers in ([0.5, 0.25], [0.5, 0.25], [0, 0.25], [1, 0.75, 0.125], [0.5, 0.25]):
        expected = x = np.float32(numbers)
        for bound in bounds:
            expected = np.concatenate([expected, x[x > bound]]) * (-1 if x[0] else 1)
        np.testing.assert_array_equal(session.run({"x": x})["y"], expected)
