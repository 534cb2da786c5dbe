"""A memory budget counts the GPU's memory, and a run on it can be stopped."""

import numpy as np
import pytest

import tallow
from models import model

MB = 1_000_000
TOO_SMALL = "the memory budget of 30 MB is too small"

WIDE = model("(float[1] x, int64[1] n) => (y) { [wide] y = Expand(x, n) }")
ONE = np.ones(1, np.float32)


def test_weights_on_the_gpu_count():
    weights = {"w": np.ones(8 * MB, np.float32)}
    contents = model("(int64[1] i) => (y) { [pick] y = Gather(w, i) }", weights=weights)
    with pytest.raises(tallow.OutOfMemoryError, match=f'Gather "pick": {TOO_SMALL}'):
        tallow.Session(contents, "cuda", memory_budget="30MB")


def test_working_memory_counts_and_is_given_back():
    session = tallow.Session(WIDE, "cuda", memory_budget="30MB")
    for _ in range(3):
        with pytest.raises(tallow.OutOfMemoryError, match=f'Expand "wide": {TOO_SMALL}'):
            session.run_on_device({"x": ONE, "n": [4 * MB]})
        assert session.run({"x": ONE, "n": [3]})["y"].tolist() == [1, 1, 1]


def test_outputs_on_the_gpu_count_until_they_are_dropped():
    session = tallow.Session(WIDE, "cuda", memory_budget="18MB")
    feeds = {"x": ONE, "n": [MB // 20]}
    kept = []
    with pytest.raises(tallow.OutOfMemoryError, match="budget of 18 MB"):
        kept.extend(session.run_on_device(feeds) for _ in range(10))
    assert kept
    kept.clear()
    assert session.run_on_device(feeds)["y"].device == "cuda:0"


def test_a_deadline_ends_an_endless_loop():
    graph = """(int64 n, float[1] x) => (y) {
        y = Loop(n, , x) <body = step (i, go, v) => (go, w) { w = Neg(v) }>
    }"""
    session = tallow.Session(model(graph), "cuda")
    assert session.run({"n": 3, "x": ONE})["y"] == -1
    with pytest.raises(tallow.DeadlineError), tallow.deadline(0.05):
        session.run({"n": 2**62, "x": ONE})
    assert session.run({"n": 4, "x": ONE})["y"] == 1
