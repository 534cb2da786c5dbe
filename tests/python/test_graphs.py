"""Untidy graphs and control flow."""

import numpy as np
import pytest
from onnx import helper

import tallow
from models import model, parse
from oracles import assert_same, floats, onnx_runtime


def run(graph, **feeds):
    return [output.tolist() for output in tallow.run(model(graph), feeds).values()]


def compare(graph, *runs):
    proto = parse(graph)
    session = tallow.Session(proto.SerializeToString())
    for feeds in runs:
        arrays = {name: np.asarray(value) for name, value in feeds.items()}
        for got, want in zip(
            session.run(arrays).values(), onnx_runtime(proto, arrays), strict=True
        ):
            assert_same(got, want)


def test_a_long_chain_in_reverse_order():
    count = 50_000
    proto = parse(f"(int32[9] v0) => (int32[9] v{count}) <int32 one = {{1}}> {{ }}")
    steps = (helper.make_node("Add", [f"v{i}", "one"], [f"v{i + 1}"]) for i in range(count))
    proto.graph.node.extend(reversed(list(steps)))
    (result,) = tallow.run(proto.SerializeToString(), {"v0": np.zeros(9, np.int32)}).values()
    assert result.tolist() == [count] * 9


def test_a_branch_may_use_what_a_later_node_computes():
    graph = """(float x, bool c) => (float y) {
        y = If<then_branch = a () => (float u) { u = Abs(late) },
               else_branch = b () => (float late) { }>(c)
        late = Neg(x) }"""
    assert run(graph, x=3.0, c=True) + run(graph, x=3.0, c=False) == [3, -3]


def test_outputs_may_be_inputs_and_weights():
    assert run("(float x) => (float x, float w) <float w = {4}> { }", x=3.0) == [3, 4]


def test_declared_output_shapes_are_only_hints():
    assert run("(float[n] x) => (float[7, 7] y) { y = Neg(x) }", x=[1.0]) == [[-1]]


def test_one_name_may_stand_for_two_sizes(rng):
    graph = "(float[n, n] a, float[n] b) => (float[] y) { t = Add(a, b)  y = Flatten<axis=0>(t) }"
    shapes = [((3, 3), (3,)), ((2, 5), (5,)), ((4, 4), (1,)), ((3, 3), (3,))]
    compare(graph, *({"a": floats(rng, *a), "b": floats(rng, *b)} for a, b in shapes))


def test_an_input_of_unknown_rank(rng):
    compare(
        "(float[] x) => (float[] y) { y = Softmax(x) }",
        {"x": floats(rng, 3)},
        {"x": floats(rng, 2, 4)},
    )


def test_an_empty_tensor_is_an_absent_input():
    graph = """(float[2] x) => (float[] y) <float[0] none = {}, float top = {1}> {
        y = Clip(x, none, top) }"""
    assert run(graph, x=[-5.0, 5.0]) == [[-5, 1]]


def test_the_default_domain_has_two_spellings():
    proto = parse("(float x) => (float y) { y = Neg(x) }")
    proto.opset_import[0].domain = proto.graph.node[0].domain = "ai.onnx"
    assert tallow.run(proto.SerializeToString(), {"x": 2.0})["y"] == -2


@pytest.mark.parametrize("versions", [(11, 13), (13, 11)])
def test_a_domain_imported_twice_has_the_higher_version(versions):
    proto = parse("(float[1, 2, 2] x) => (y) { y = Softmax(x) }", opset=versions[0])
    proto.opset_import.append(helper.make_opsetid("", versions[1]))
    y = tallow.run(proto.SerializeToString(), {"x": np.zeros((1, 2, 2), np.float32)})["y"]
    assert (y == 0.5).all()  # opset 11 would give a quarter each


def test_an_unknown_opset_is_trusted_only_without_attributes():
    graph = "(float[1] x) => (float[1] y) {{ y = {}(x) }}"
    assert tallow.run(model(graph.format("Neg"), opset=99), {"x": [2.0]})["y"] == -2
    with pytest.raises(tallow.UnsupportedError, match="not supported in opset 99"):
        tallow.Session(model(graph.format("Softmax"), opset=99))


# ---- If ----


def test_a_condition_that_is_computed(rng):
    graph = """(float[n, 2] x) => (float[] y, float[] z)
        <float zero = {0}, float[2, 2] w = {1, 2, 3, 4}> {
        flipped = Transpose(w)  total = ReduceSum<keepdims=0>(x)  c = Less(zero, total)
        t, z = If<then_branch = a () => (float[] u, float[] k) {
                      u = MatMul(x, flipped)  k = Identity(w) },
                  else_branch = b () => (float[] v, float[] m) {
                      v = Concat<axis=0>(x, w)
                      m = If<then_branch = d () => (float[] p) { p = Neg(flipped) },
                             else_branch = e () => (float[] q) { q = Add(w, total) }>(c) }>(c)
        y = Relu(t) }"""
    x = np.abs(floats(rng, 3, 2))
    compare(graph, {"x": x}, {"x": -x}, {"x": x[:1]})


def test_a_branch_may_hide_a_name_that_the_other_uses():
    graph = """(float x, float c) => (float y) <float w = {1}> {
        go = Cast<to=9>(c)
        y = If<then_branch = a () => (float u) <float w = {10}> { u = Add(x, w) },
               else_branch = b () => (float v) { v = Add(x, w) }>(go) }"""
    assert run(graph, x=1.0, c=1.0) + run(graph, x=1.0, c=0.0) == [11, 2]


RANKS_DIFFER = """({declaration}) => (float[] y) <int64[1] axes = {{0}}> {{
    {condition}
    y = If<then_branch = a () => (float[] u) {{ u = Unsqueeze(x, axes) }},
           else_branch = b () => (float[] v) {{ v = Identity(x) }}>(c) }}"""


def test_branches_may_differ_in_rank_if_the_inputs_decide():
    session = tallow.Session(
        model(RANKS_DIFFER.format(declaration="float x, bool c", condition=""))
    )
    shapes = [session.run({"x": 1.0, "c": c})["y"].shape for c in (True, False, True)]
    assert shapes == [(1,), (), (1,)]


def branches(then_node, else_node):
    return model(f"""(float x) => (float y) {{
        c = IsNaN(x)
        y = If<then_branch = a () => (float u) {{ u = {then_node} }},
               else_branch = b () => (float v) {{ v = {else_node} }}>(c) }}""")


def severities(contents):
    return [(found.severity, found.node) for found in tallow.infer_shapes(contents).diagnostics]


def test_a_faulty_branch_fails_only_when_taken():
    contents = branches("MatMul(x, x)", "Neg(x)")
    assert severities(contents) == [("warning", "u")]
    session = tallow.Session(contents)
    assert session.run({"x": 2.0})["y"] == -2
    with pytest.raises(tallow.Error, match='MatMul "u": A has rank 0'):
        session.run({"x": np.nan})


def test_faults_in_branches_that_are_errors():
    assert severities(branches("MatMul(x, x)", "Neg(ghost)")) == [("error", "u"), ("error", "v")]
    assert severities(branches("Frobnicate(x)", "Neg(x)")) == [("error", "u")]
    assert severities(branches("IsInf(x)", "Neg(x)")) == [("error", "y")]


# ---- Loop ----


def test_a_loop_carries_and_stacks(rng):
    graph = """(int64 limit, bool start, float[n] x) => (float[] y, float[] all)
        <float top = {40}> {
        y, all = Loop<body = b (int64 turn, bool go, float[] sum)
                => (bool more, float[] next, float[] seen) {
            step = Cast<to=1>(turn)  t = Add(sum, x)  next = Add(t, step)  seen = Neg(next)
            peak = ReduceMax<keepdims=0>(next)  more = Less(peak, top) }>(limit, start, x) }"""
    x = floats(rng, 3)
    compare(graph, *({"limit": limit, "start": True, "x": x} for limit in (1, 4, 1000)))
    assert run(graph, limit=5, start=False, x=x) == [x.tolist(), []]


def test_a_loop_may_grow_its_values(rng):
    graph = """(int64 limit, float[1, 2] x) => (float[] y, float[] z) {
        y, z = Loop<body = b (int64 turn, bool go, float[] rows, float[] older)
                => (bool more, float[] longer, float[] copy) {
            more = Identity(go)  longer = Concat<axis=0>(rows, x)
            copy = Neg(rows) }>(limit, , x, x) }"""
    compare(graph, *({"limit": limit, "x": floats(rng, 1, 2)} for limit in (3, 0, 20)))
    rows, columns = tallow.infer_shapes(model(graph)).shapes["z"]
    assert (type(rows), columns) == (str, 2)


def test_nested_loops():
    graph = """(int64 limit) => (int64 y) <int64 zero = {0}> {
        y = Loop<body = outer (int64 i, bool go, int64 a) => (bool go, int64 b) {
            b = Loop<body = inner (int64 j, bool on, int64 c) => (bool on, int64 d) {
                product = Mul(i, j)  d = Add(c, product) }>(i, , a) }>(limit, , zero) }"""
    assert run(graph, limit=6) == [sum(i * j for i in range(6) for j in range(i))]
