"""Ranks and axes that depend on values that a run computes."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tallow
from models import model
from oracles import assert_same, ints

VECTORS = [np.array(x, np.float32) for x in ([0, 2, 0], [1, 2, 0], [0, 0, 0], [4, 0], [1, 2, 3])]


def assert_computes(graph, function, **options):
    session = tallow.Session(model(graph), **options)
    for x in VECTORS * 2:
        assert_same(session.run({"x": x})["y"], function(x))


@pytest.mark.parametrize("disable", [(), "all"])
def test_squeezing_sizes_that_depend_on_data(disable):
    graph = """(float[N] x) => (int64[] y) {
        a = NonZero(x)
        b = Squeeze(a)
        c = Neg(b)
        again = Squeeze(a)
        d = Add(c, again)
        e = Sub(d, b)
        y = Squeeze(e)
    }"""
    assert_computes(graph, lambda x: -np.flatnonzero(x).squeeze(), disable=disable)


def test_one_answer_may_lead_to_another_question():
    graph = """(float[N] x) => (int64[] y) <int64[1] flat = {-1}> {
        a = NonZero(x)
        b = Squeeze(a)
        c = Reshape(b, flat)
        d = NonZero(c)
        y = Squeeze(d)
    }"""
    assert_computes(graph, lambda x: np.flatnonzero(np.flatnonzero(x)).squeeze())


CHOICE = """(float[N] x) => (float[] y) <int64[1] first = {{0}}, float two = {{2}}> {{
    total = ReduceSum<keepdims = 0>(x)
    c = Greater(total, two)
    y = If<then_branch = a () => (float[] u) {{ {} }},
           else_branch = b () => (float[] v) {{ v = Neg(x) }}>(c) }}"""


def test_branches_that_differ_in_rank():
    graph = CHOICE.format("u = Unsqueeze(x, first)")
    assert_computes(graph, lambda x: x[None] if x.sum() > 2 else -x)


def test_a_question_inside_a_branch():
    graph = CHOICE.format("places = NonZero(x) found = Gather(x, places) u = Squeeze(found)")
    assert_computes(graph, lambda x: x[x != 0].squeeze() if x.sum() > 2 else -x)


def test_a_computed_axis_that_is_out_of_range_is_an_error():
    graph = """(float[2, 3] x, float a) => (float[2, 3] y) {
        axis = Cast<to = 7>(a)
        y = CumSum(x, axis)
    }"""
    session = tallow.Session(model(graph))
    x = np.ones((2, 3), np.float32)
    with pytest.raises(tallow.InputError, match="axis 2 is out of range"):
        session.run({"x": x, "a": 2.0})
    for axis in (0, -1, 1):
        assert_same(session.run({"x": x, "a": float(axis)})["y"], x.cumsum(axis))


def test_a_rule_that_follows_from_one_answer_does_not_bind_another():
    graph = """(float[M, N] x, float[1] a) => (float[] y) {
        axes = Cast<to = 7>(a)
        y = Squeeze(x, axes)
    }"""
    session = tallow.Session(model(graph))
    row = np.ones((1, 3), np.float32)
    for x, axis in [(row, 0), (row.T, 1), (row, 0)]:
        assert_same(session.run({"x": x, "a": [float(axis)]})["y"], row[0])
    with pytest.raises(tallow.InputError, match="size other than 1: 3"):
        session.run({"x": row, "a": [1.0]})


def test_more_answers_than_a_session_keeps_variants():
    graph = """(float[N] x, float[1] s) => (float[] y)
    <int64[1] start = {0}, int64[1] end = {999}> {
        step = Cast<to = 7>(s)
        y = Slice(x, start, end, start, step)
    }"""
    session = tallow.Session(model(graph))
    x = np.arange(200, dtype=np.float32)

    def check(step):
        assert_same(session.run({"x": x, "s": [float(step)]})["y"], x[::step])

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(check, [*range(1, 100)] * 2))


@pytest.mark.parametrize("axes", ["", ", zero"])
def test_a_loop_slices_by_slices_of_offsets(axes):
    """So PyTorch exports an EmbeddingBag."""
    graph = f"""(float[N, 2] x, int64[M] offsets, int64 bags) => (y) {{
        y = Loop<body = b (int64 turn, bool go) => (bool more, sum) {{
            more = Identity(go)
            i = Unsqueeze(turn, zero)  j = Add(i, one)  k = Add(j, one)
            start = Slice(offsets, i, j)
            end = Slice(offsets, j, k)
            rows = Slice(x, start, end{axes})
            sum = ReduceSum<keepdims = 0>(rows, zero)
        }}>(bags, "")
    }}"""
    session = tallow.Session(model(graph, weights={"zero": ints(0), "one": ints(1)}))
    feeds = {"x": np.float32([[1, 2], [3, 4], [5, 6]]), "offsets": ints(0, 2, 2, 3)}
    assert session.run(feeds | {"bags": 3})["y"].tolist() == [[4, 6], [0, 0], [5, 6]]
    with pytest.raises(tallow.InputError, match="a computed number of bounds"):
        session.run(feeds | {"bags": 4})


def test_a_loop_cannot_ask():
    graph = """(float[N] x) => (int64[] y) <int64 turns = {2}> {
        y = Loop<body = b (int64 turn, bool go) => (bool more, int64[] places) {
            more = Identity(go)
            a = NonZero(x)
            places = Squeeze(a)
        }>(turns, "")
    }"""
    with pytest.raises(tallow.UnsupportedError, match="not supported in a loop"):
        tallow.run(model(graph), {"x": VECTORS[0]})
