"""A session's memory budget."""

import pickle

import numpy as np
import pytest

import tallow
import tallow.ort
from models import model

MB = 1_000_000
TOO_SMALL = "the memory budget of 10 MB is too small: .* in use, and .* more needed"

WIDE = model("(float[1] x, int64[1] n) => (y) { [wide] y = Expand(x, n) }")
ONE = np.ones(1, np.float32)


def limited(contents, **options):
    return tallow.Session(contents, memory_budget="10MB", **options)


def heavy(count):
    graph = "(float[1, 1000] x) => (y) { [layer] y = MatMul(x, w) }"
    return model(graph, weights={"w": np.ones((1000, count // 1000), np.float32)})


def test_weights_count():
    with pytest.raises(
        tallow.OutOfMemoryError, match=f'MatMul "layer": {TOO_SMALL}, while compiling'
    ):
        limited(heavy(3 * MB))
    assert limited(heavy(MB)).run({"x": np.ones((1, 1000), np.float32)})["y"][0, 0] == 1000


def test_the_graph_itself_counts():
    nodes = "  ".join(f"v{i + 1} = Neg(v{i})" for i in range(30_000))
    contents = model(f"(float[1] v0) => (v30000) {{ {nodes} }}")
    for call in (tallow.Session, tallow.infer_shapes):
        with pytest.raises(tallow.OutOfMemoryError, match=TOO_SMALL):
            call(contents, memory_budget=10 * MB)


def test_outputs_count_until_they_are_dropped():
    session = limited(WIDE, device="cpu")
    with pytest.raises(MemoryError, match=f'Expand "wide": {TOO_SMALL}'):
        session.run({"x": ONE, "n": [3 * MB]})
    feeds = {"x": ONE, "n": [3 * MB // 2]}
    kept = session.run(feeds)
    with pytest.raises(MemoryError, match=TOO_SMALL):
        session.run(feeds)
    del kept
    for _ in range(5):
        assert session.run(feeds)["y"].sum() == 3 * MB // 2


GROWING = {
    "values": ("a = Expand(x, n)  b = CumSum(a, zero)  y = ReduceMax(b)", 3 * MB),
    "a stack": ("y = Loop(count, ) <body = step (i, go) => (go, s) { s = Neg(i) }>", 2**62),
    "a sequence": (
        """e = SequenceEmpty()
        y = Loop(count, , e) <body = step (i, go, s) => (go, t) { t = SequenceInsert(s, x) }>""",
        2**62,
    ),
    "strings": (
        """e = Cast<to = 8>(x)
        y = Loop(count, , e) <body = step (i, go, s) => (go, t) { t = StringConcat(s, s) }>""",
        2**62,
    ),
}


@pytest.mark.parametrize("kind", GROWING)
def test_what_a_run_makes_counts(kind):
    nodes, count = GROWING[kind]
    graph = f"(float[1] x, int64[1] n) => (y) {{ count = Squeeze(n)  {nodes} }}"
    contents = model(graph, weights={"zero": np.int64(0)})
    session = limited(contents, device="cpu")
    with pytest.raises(tallow.OutOfMemoryError, match=f'": {TOO_SMALL}'):
        session.run({"x": ONE, "n": [count]})
    feeds = {"x": ONE, "n": [3]}
    np.testing.assert_equal(session.run(feeds), tallow.run(contents, feeds, "cpu"))


def test_earlier_runs_do_not_crowd_out_a_later_one():
    graph = f"(float[1] x, int64[1] n) => (y) {{ {GROWING['values'][0]} }}"
    session = limited(model(graph, weights={"zero": np.int64(0)}), device="cpu")
    for count in (MB, 3 * MB // 2, 2 * MB):
        assert session.run({"x": ONE, "n": [count]})["y"] == count


def test_a_state_counts_and_loses_nothing():
    graph = "(float[N] x, float[length] past) => (present) { present = Concat<axis = 0>(past, x) }"
    state = limited(model(graph), device="cpu").new_state()
    first = np.arange(MB, dtype=np.float32)
    state.run({"x": first})
    with pytest.raises(tallow.OutOfMemoryError, match=TOO_SMALL):
        state.run({"x": first})
    with pytest.raises(tallow.OutOfMemoryError, match=TOO_SMALL):
        state.copy(), state.copy()
    state.truncate(2)
    state.run({"x": ONE})
    assert state.get("past").tolist() == [0, 1, 1]


def test_sessions_have_separate_budgets_which_pickles_keep():
    feeds = {"x": ONE, "n": [3 * MB]}
    assert tallow.run(WIDE, feeds, "cpu")["y"].size == 3 * MB
    with pytest.raises(tallow.OutOfMemoryError, match=TOO_SMALL):
        pickle.loads(pickle.dumps(limited(WIDE))).run(feeds)


@pytest.mark.parametrize("budget", [-1, 1.5, "much", None])
def test_a_wrong_budget(budget):
    with pytest.raises(tallow.ArgumentError, match="500MB"):
        tallow.Session(WIDE, memory_budget=budget)


def test_through_onnx_runtimes_interface():
    options = tallow.ort.SessionOptions()
    options.add_session_config_entry("tallow.memory_budget", "10MB")
    with pytest.raises(tallow.ort.capi.Fail, match=TOO_SMALL):
        tallow.ort.InferenceSession(heavy(3 * MB), options)


def test_through_the_command(command, save_model):
    path = save_model(heavy(3 * MB))
    command("bench", path, "--runs", 1, "--memory-budget", "100MB")
    assert "budget of 10 MB" in command("bench", path, "--memory-budget=10MB", status=1).stderr
    assert "budget of 1 kB" in command("shapes", path, "--memory-budget=1kB", status=1).stderr
    assert "500MB" in command("inspect", path, "--memory-budget=lots", status=2).stderr


def test_whether_a_profile_fits_does_not_depend_on_earlier_runs():
    graph = "(float[N] x) => (y) { a = CumSum(x, axis)  b = CumSum(a, axis)  y = ReduceSum(b) }"
    session = tallow.Session(model(graph, weights={"axis": 0}), "cpu", memory_budget="12MB")
    session.run({"x": np.ones(900_000, np.float32)})
    assert session.explain({"x": np.ones(1_000_000, np.float32)}).steps


def test_backtracking_counts():
    contents = model('(string[1] x) => (y) { y = RegexFullMatch<pattern = "(a|b)*">(x) }')
    with pytest.raises(MemoryError, match="budget"):
        tallow.Session(contents, memory_budget="10MB").run({"x": ["a" * 400_000]})
