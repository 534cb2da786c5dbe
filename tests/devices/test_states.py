"""States and comparisons on the GPU."""

import numpy as np
import pytest
from standin_driver import OUT_OF_MEMORY

import tallow
from decoders import CONCAT, COPYING, FALLIBLE, GROWING, SUMMING, Twins
from models import model
from oracles import assert_same
from samples import attempt, control, failing_calls, rows

MODELS = GROWING | COPYING


@pytest.mark.parametrize("name", MODELS)
def test_the_cache_stays_on_the_device(name, driver):
    twins = Twins(MODELS[name], batch=2, device="cuda")
    for tokens in (13, 1, 1):
        twins.step(tokens)
    assert bool(twins.steps_as_long_as_the_cache()) == (name in COPYING)
    feeds = twins.feeds(1)
    driver.library.standin_clear_counts()
    y = twins.state.run(feeds)["y"]
    assert driver.count("uploaded_bytes") == sum(feed.nbytes for feed in feeds.values())
    assert driver.count("downloaded_bytes") <= y.nbytes + np.int64().itemsize


def test_moving_going_back_and_copying():
    twins = Twins(CONCAT, device="cuda")
    twins.step(2)
    twins.step(20)
    for _ in range(3):  # the same sizes again, which is replayed
        twins.truncate(9)
        twins.step(1)
    twins.state = twins.state.copy()
    twins.step(1)
    twins.state.set("past_key", tallow.Tensor(twins.cache["past_key"], "cuda"))
    twins.step(1)


def test_a_fixed_state_is_replayed(driver):
    state = tallow.Session(SUMMING, "cuda").new_state()
    for _ in range(4):
        driver.library.standin_clear_counts()
        state.run({"x": [[1, 2, 3]]})
    names = ("uploads", "graph_launches", "downloads", "kernel_launches", "allocations")
    # The two kernels copy the state to its place and back.
    assert [driver.count(name) for name in names] == [1, 1, 1, 2, 0]
    assert state.get("state").tolist() == [[[4, 8, 12]]] * 2


def test_a_counter_in_the_state_can_be_a_size():
    source = model(
        "(int64[1] n) => (float[?] y, int64[1] nn) { nn = Add(n, one) y = ConstantOfShape(n) }",
        weights={"one": [1]},
    )
    state = tallow.Session(source, "cuda").new_state()
    assert [len(state.run({})["y"]) for _ in range(3)] == [0, 1, 2]


def test_bad_data_leaves_the_state_as_it_was():
    state = tallow.Session(FALLIBLE, "cuda").new_state()
    x = np.ones((1, 2, 3), np.float32)
    state.run({"x": x, "index": [0]})
    with pytest.raises(tallow.InputError, match="index 99 is out of range"):
        state.run({"x": 2 * x, "index": [99]})
    assert_same(state.get("past"), x)
    assert state.get("sum") == 6


def test_any_call_may_fail_while_a_cache_moves(driver):
    session = tallow.Session(FALLIBLE, "cuda")
    x = np.arange(80, dtype=np.float32).reshape(1, 2, 40)
    start = session.new_state()
    start.run({"x": x[..., :2], "index": [0]})
    state = start.copy()
    for _ in failing_calls(driver, OUT_OF_MEMORY):
        done = attempt(driver, lambda state=state: state.run({"x": x[..., 2:], "index": [0]}))
        kept = x if done else x[..., :2]
        assert_same(state.get("past"), kept)
        assert state.get("sum") == kept.sum()
        state = start.copy()


@pytest.mark.parametrize("name", ["concat", "merged", "control"])
def test_comparing_the_gpu_with_the_cpu(name):
    if name == "control":
        source, feeds = control(noise=1.0), {"x": rows(3), "turns": 2, "start": 2.0}
    else:
        twins = Twins(MODELS[name], device="cpu")
        twins.step(3)
        source, feeds = MODELS[name].SerializeToString(), twins.feeds(2) | twins.cache
    on_gpu = tallow.Session(source, "cuda")
    comparison = tallow.compare(tallow.Session(source, "cpu", disable="all"), on_gpu, feeds)
    assert not comparison.drifting
    assert name == "control" or {"q", "k", "v"} < {value.name for value in comparison.values}
