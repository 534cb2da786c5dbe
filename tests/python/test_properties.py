"""Random valid nodes and small graphs, against ONNX Runtime or ONNX's reference.

TALLOW_EXAMPLES sets how many examples each test tries, and makes each run try other ones. A failure
prints its model, and the seed that repeats it.
"""

import contextlib
import os
import warnings

import hypothesis
import onnx
import pytest
from hypothesis import strategies

import tallow
from oracles import assert_inferred
from properties import RECIPES
from properties.draw import Draw, UnsuitableError
from properties.graph import DECLARATIONS, FIRST_OPSET, Graph, assert_close, describe, is_current

QUICK_EXAMPLES = 20
LAST_OPSET = min(onnx.defs.onnx_opset_version(), 29)
RUNS_OF_A_SESSION = 3
MOST_NODES = 6
ATTEMPTS_FOR_A_NODE = 4
OPERATORS = sorted(op for op in RECIPES if onnx.defs.has(op))
# What the builder and the optimizer do most with, so a graph gets more of these.
COMMON = [
    *("Add", "Mul", "Div", "Sub", "Relu", "Clip", "Sigmoid", "Cast", "Concat", "Expand", "Gather"),
    *("Pad", "Reshape", "Shape", "Slice", "Split", "Squeeze", "Unsqueeze", "Transpose", "Tile"),
    *("Conv", "MatMul", "ReduceSum", "ReduceMax", "NonZero"),
]

settings = hypothesis.settings(
    max_examples=int(os.environ.get("TALLOW_EXAMPLES", QUICK_EXAMPLES)),
    derandomize="TALLOW_EXAMPLES" not in os.environ,
    database=None,
    deadline=None,
    report_multiple_bugs=False,
    suppress_health_check=list(hypothesis.HealthCheck),
)


def assert_analysed(model, graph):
    report = tallow.infer_shapes(model)
    assert [found for found in report.diagnostics if found.severity == "error"] == []
    assert_inferred(report, graph.feeds, {name: graph.values[name] for name in graph.results})


def grow(draw, first_op, more_nodes):
    opsets = [at for at in range(LAST_OPSET, FIRST_OPSET - 1, -1) if is_current(first_op, at)]
    graph = Graph(draw, draw.pick(*opsets))
    graph.add(first_op)
    for _ in range(more_nodes):
        for _ in range(ATTEMPTS_FOR_A_NODE):
            with contextlib.suppress(UnsuitableError):
                graph.add(draw.pick(*draw.pick(COMMON, COMMON, OPERATORS)))
                break
    return graph


def assert_runs(graph, sessions):
    draw = graph.draw
    declaration, isa = draw.pick("named", *DECLARATIONS), draw.pick("auto", "auto", "portable")
    outputs = graph.choose_outputs()
    proto = draw.pick(*[graph.model] * 3, graph.model_of_a_branch)(outputs, declaration)
    model = proto.SerializeToString()
    try:
        for disable in ((), "all"):
            if (model, disable) not in sessions:
                sessions[model, disable] = tallow.Session(model, isa=isa, disable=disable)
            results = sessions[model, disable].run(graph.feeds).values()
            for name, got in zip(outputs, results, strict=True):
                assert_close(got, graph.values[name], graph.tolerance)
        if declaration != "one name":
            assert_analysed(model, graph)
    except (AssertionError, tallow.Error):
        hypothesis.note(f"isa={isa!r}, disable={disable!r}\n{describe(proto, graph.feeds)}")
        raise


def check(data, first_op, more_nodes):
    """Builds one graph at several sizes. Those that give the same model share their sessions."""
    draw = Draw(data)
    sessions = {}
    for _ in range(RUNS_OF_A_SESSION):
        draw.replay()
        with contextlib.suppress(UnsuitableError):
            assert_runs(grow(draw, first_op, more_nodes), sessions)
    # So a recipe that no oracle ever accepts fails, as Hypothesis finds no example.
    hypothesis.assume(sessions)


@pytest.fixture(autouse=True)
def _quiet_reference():
    with warnings.catch_warnings(action="ignore"):
        yield


@pytest.mark.parametrize("op", OPERATORS)
@settings
@hypothesis.given(data=strategies.data())
def test_node(op, data):
    check(data, op, 0)


@pytest.mark.parametrize("first_op", COMMON)
@settings
@hypothesis.given(data=strategies.data(), more_nodes=strategies.integers(1, MOST_NODES - 1))
def test_graph(first_op, data, more_nodes):
    check(data, first_op, more_nodes)
