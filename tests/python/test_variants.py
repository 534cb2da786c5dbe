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

    graph = """(float[N] p, float[M] q, float[1] a) => (float[] y) {
        x = Add(p, q)  counted = my.Count(a)  axis = Cast<to = 7>(counted)  y = Unsqueeze(x, axis)
    }"""
    counter = tallow.Operator("my", "Count", lambda _node, x: x, count)
    session = tallow.Session(model(graph), operators=[counter])
    for size, axis in (3, 0), (1, 1), (3, 1), (3, 0):
        feeds = {"p": [1.0] * 3, "q": [1.0] * size, "a": [float(axis)]}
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


def test_a_branch_whose_shape_alone_is_read_keeps_its_assumptions(floats):
    graph = """(float[N] a, float[M] b, float k) => (y) {
        adds = Cast<to = 9>(k)
        r = If(adds) <then_branch = t () => (sum) { sum = Add(a, b) },
                      else_branch = e () => (minus) { minus = Neg(a) }>
        y = Shape(r)
    }"""
    assert tallow.run(model(graph), {"a": floats(1), "b": floats(3), "k": 1.0})["y"] == 3


@pytest.mark.parametrize("last", ["Identity(part)", "Add(part, bias)"])
def test_a_guess_at_a_sign_neither_refuses_a_model_nor_describes_it(last, floats):
    graph = f"""(float[N] x) => (y) {{
        n = Shape(x)  start = Sub(n, width)  part = Slice(table, start, n)  y = {last}
    }}"""
    contents = model(graph, weights={"width": [512], "table": floats(1024), "bias": floats(512)})
    session = tallow.Session(contents)
    assert session.run({"x": floats(600)})["y"].shape == (512,)
    for (size,) in session.outputs[0].shape, tallow.infer_shapes(contents).shapes["y"]:
        assert eval(str(size), {"N": 600}) == 512


@pytest.mark.parametrize(
    ("steps", "bound"),
    [
        ("rest = Mod(n, eight)  end = Neg(rest)", lambda n: -(n % 8)),
        ("least = Max(n, eight)  end = Sub(eight, least)", lambda n: 8 - max(n, 8)),
        ("whole = Div(n, eight)  end = Sub(whole, one)", lambda n: n // 8 - 1),
        ("rest = Mod(n, eight)  end = Sub(rest, one)", lambda n: n % 8 - 1),
    ],
)
def test_a_bound_that_barely_changes_sign_is_described_for_both(steps, bound, floats):
    graph = f"(float[N] x) => (y) {{ n = Shape(x)  {steps}  y = Slice(x, zero, end) }}"
    contents = model(graph, weights={"zero": [0], "one": [1], "eight": [8]})
    session = tallow.Session(contents)
    described = session.outputs[0].shape + tallow.infer_shapes(contents).shapes["y"]
    for n in range(1, 20):
        x = floats(n)
        wanted = x[: bound(n)]
        np.testing.assert_array_equal(session.run({"x": x})["y"], wanted)
        assert [eval(str(size), {"N": n}) for size in described] == [wanted.size] * 2


def test_int32_arithmetic_on_a_size_wraps_whatever_ran_before(floats):
    graph = "(float[N] x) => (y) { n = Size(x)  narrow = Cast<to = 6>(n)  y = Mul(narrow, factor) }"
    session = tallow.Session(model(graph, weights={"factor": np.int32(1000003)}))
    for size in (3, 3000):
        assert session.run({"x": floats(size)})["y"] == np.int64(size * 1000003).astype(np.int32)
