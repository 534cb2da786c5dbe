"""Of several variants that fit some inputs, the same one serves them whatever ran in between."""

import numpy as np
import pytest

import tallow
from models import model

# Attention is recognised only while the mask is assumed to have the batch's size.
ATTENTION = """
    keys = Transpose<perm = [0, 2, 1]>(x)
    scores = MatMul(x, keys)
    masked = Add(scores, mask)
    shares = Softmax(masked)
    mixed = MatMul(shares, x)
"""


@pytest.fixture
def floats(rng):
    return lambda *shape: rng.standard_normal(shape, np.float32)


def assert_unmoved_by(session, feeds, others):
    before = session.run(feeds)["y"]
    for other in others:
        session.run(other)
        assert session.run(feeds)["y"].tobytes() == before.tobytes()


def test_where_a_rank_depends_on_data(floats):
    graph = f"""(float[B, S, 32] x, float[B, 1, S] mask, float[1] a) => (float[] y) {{
        {ATTENTION}
        axis = Cast<to = 7>(a)
        y = Unsqueeze(mixed, axis)
    }}"""
    feeds = {"x": floats(2, 40, 32) / 4, "mask": floats(2, 1, 40), "a": [0.0]}
    changes = [{"mask": floats(1, 1, 40)}, {"a": [1.0]}, {"mask": floats(1, 1, 40), "a": [1.0]}]
    others = [feeds | change for change in changes]
    session = tallow.Session(model(graph))
    for each in [feeds, *others]:
        assert_unmoved_by(session, each, [feeds, *others])


def test_where_an_assumption_is_in_a_branch_that_is_not_taken(floats):
    graph = f"""(float[B, S, 32] x, float[C, 1, S] mask, float[N] p, float[M] q, float g)
        => (float[] y, float[] z) {{
        {ATTENTION}
        y = Identity(mixed)
        adds = Cast<to = 9>(g)
        z = If(adds) <then_branch = t () => (float[] sum) {{ sum = Add(p, q) }},
                      else_branch = e () => (float[] minus) {{ minus = Neg(p) }}>
    }}"""
    feeds = {"x": floats(2, 40, 32) / 4, "mask": floats(2, 1, 40), "p": floats(3), "q": floats(1)}
    other = feeds | {"mask": floats(1, 1, 40), "g": 1.0}
    assert_unmoved_by(tallow.Session(model(graph)), feeds | {"g": 0.0}, [other])


def test_a_run_is_not_repeated_to_find_a_rank_that_stays_the_same():
    calls = []

    def count(_node, x):
        calls.append(x)
        return x

    graph = """(float[3] x, float[1] a) => (float[] y) {
        counted = my.Count(a)
        axis = Cast<to = 7>(counted)
        y = Unsqueeze(x, axis)
    }"""
    counter = tallow.Operator("my", "Count", lambda _node, x: x, count)
    session = tallow.Session(model(graph), operators=[counter])
    for axis in 0, 1:
        feeds = {"x": [1.0, 2.0, 3.0], "a": [float(axis)]}
        session.run(feeds)
        calls.clear()
        assert session.run(feeds)["y"].shape[axis] == 1
        assert len(calls) == 1


def test_a_branch_that_was_faulty_for_earlier_inputs_runs_for_later_ones(floats):
    graph = """(float[A, B, C] x, float k) => (float[] y) {
        turns = Cast<to = 9>(k)
        y = If(turns) <
            then_branch = t () => (float[] b) { a = Squeeze(x)  b = Transpose<perm = [1, 0]>(a) },
            else_branch = e () => (float[] flat) { flat = Flatten(x) }>
    }"""
    session = tallow.Session(model(graph))
    assert session.run({"x": floats(2, 2, 3), "k": 0.0})["y"].shape == (2, 6)
    assert session.run({"x": floats(1, 2, 3), "k": 1.0})["y"].shape == (3, 2)
