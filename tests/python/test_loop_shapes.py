"""Loops whose sizes change between turns, or are known only in a turn."""

import numpy as np
import pytest

import tallow
from models import model


def test_a_body_may_read_rows_that_only_later_turns_have():
    graph = """(int64 n, float[1, 3] row) => (rows, total) {
        rows, total = Loop(n, , none, zeros) <body = b (i, go, old, sum) => (go, new, next) {
            next = Loop(i, , sum) <body = c (j, on, v) => (on, w) {
                newest = Gather(old, last)  w = Add(v, newest)
            }>
            new = Concat<axis = 0>(old, row)
        }>
    }"""
    weights = {"none": np.zeros((0, 3), np.float32), "zeros": np.zeros(3, np.float32), "last": -1}
    outputs = tallow.run(model(graph, weights=weights), {"n": 3, "row": [[1.0, 2.0, 3.0]]})
    assert outputs["total"].tolist() == [3, 6, 9]


def test_many_loops_side_by_side_keep_the_ranks_of_their_sequences():
    loop = """s{0} = Loop(n, , empty) <
        body = b (i, go, old) => (go, new) {{ new = SequenceInsert(old, x) }}>"""
    graph = f"""(int64 n, float[2] x) => (y) {{
        empty = SequenceEmpty()
        {" ".join(loop.format(i) for i in range(300))}
        y = ConcatFromSequence<axis = 0>(s299)
    }}"""
    assert tallow.run(model(graph), {"n": 2, "x": [1.0, 2.0]})["y"].tolist() == [1, 2, 1, 2]


def test_a_profile_sums_the_work_of_turns_that_grow():
    graph = """(float[1, 8] x, int64 n) => (y) {
        y = Loop(n, , x) <body = b (i, go, v) => (go, more) {
            p = MatMul(v, w)  more = Concat<axis = 0>(v, p)
        }>
    }"""
    session = tallow.Session(model(graph, weights={"w": np.ones((8, 8), np.float32)}))
    plan = session.explain({"x": np.ones((1, 8), np.float32), "n": 4})
    assert sum(step.flops for step in plan.steps) == (1 + 2 + 4 + 8) * 2 * 8 * 8


@pytest.mark.parametrize(
    "loop",
    [
        "Loop(n, ) <body = b (i, go) => (go, {window}) {{ {body} }}>",
        "Scan(turns) <num_scan_inputs = 1, body = b (i) => ({window}) {{ {body} }}>",
    ],
)
@pytest.mark.parametrize(
    ("declared", "sizes"),
    [("[4, 3]", (4, 3)), ("[4, 9]", (4, 3)), ("[k, 3]", (0, 3)), ("[4]", (0, 3)), ("[]", (0, 3))],
)
def test_a_stack_of_no_turns_has_the_declared_sizes(loop, declared, sizes):
    body = "start = Unsqueeze(i, axes)  end = Add(start, four)  w = Slice(x, start, end)"
    graph = f"""(float[rows, 3] x, int64 n) => (y, sums) {{
        turns = Range(zero, n, one)
        y = {loop.format(window=f"float{declared} w", body=body)}
        sums = ReduceSum<keepdims = 0>(y, axes)
    }}"""
    session = tallow.Session(model(graph, weights={"zero": 0, "one": 1, "four": 4, "axes": [0]}))
    for turns, window in (0, sizes), (2, (4, 3)), (0, sizes):
        outputs = session.run({"x": np.ones((9, 3), np.float32), "n": turns})
        assert outputs["y"].shape == (turns, *window)
        np.testing.assert_array_equal(outputs["sums"], np.full(window, turns, "f"), strict=True)
