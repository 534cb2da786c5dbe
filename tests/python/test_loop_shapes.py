"""Loops whose bodies are lowered again, as the sizes that they carry turn out to change."""

import numpy as np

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
