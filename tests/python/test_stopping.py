"""Deadlines, cancellation and Ctrl-C. Most models here would never end by themselves."""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import tallow
import tallow.ort
from models import model
from stopping import SOON, true_after

FOREVER = np.array(2**62)

COUNTING = """(int64 n) => (y) {
    y = Loop(n, , zero) <body = step (i, go, sum) => (go, next) { next = Add(sum, i) }>
}"""
COUNTER = model(COUNTING, weights={"zero": np.int64(0)})


@pytest.fixture
def counter():
    return tallow.Session(COUNTER, "cpu")


def works(session):
    return session.run({"n": np.array(5)})["y"] == 10


@pytest.mark.parametrize("method", ["run", "run_on_device", "explain"])
def test_a_deadline_ends_an_endless_loop(counter, method):
    with pytest.raises(TimeoutError, match="the deadline has passed"), tallow.deadline(SOON):
        getattr(counter, method)({"n": FOREVER})
    assert works(counter)


def test_a_loop_with_an_empty_body_and_a_comparison_end_too(counter):
    idle = model("(int64 n) => (y) { y = Loop(n, , n) <body = step (i, go, v) => (go, v) {}> }")
    with pytest.raises(tallow.DeadlineError), tallow.deadline(SOON):
        tallow.run(idle, {"n": FOREVER})
    with pytest.raises(tallow.DeadlineError), tallow.deadline(SOON):
        tallow.compare(counter, counter, {"n": FOREVER})


def test_a_scan_over_endless_empty_rows_ends():
    graph = """(float[N, 0] x) => (y) {
        y = Scan<num_scan_inputs = 1, body = step (row) => (next) { next = Neg(row) }>(x)
    }"""
    with pytest.raises(tallow.DeadlineError), tallow.deadline(SOON):
        tallow.run(model(graph), {"x": np.zeros((2**40, 0), np.float32)})


def test_another_thread_cancels_one_run(counter):
    stop, started = threading.Event(), threading.Event()
    results = []

    def cancel():
        started.wait()
        stop.set()
        results.append(works(counter))

    asked = true_after(1)
    thread = threading.Thread(target=cancel)
    thread.start()
    with (
        pytest.raises(tallow.CancelledError, match="cancelled"),
        tallow.cancel_when(stop.is_set),
        tallow.cancel_when(lambda: asked() and started.set()),
    ):
        counter.run({"n": FOREVER})
    thread.join()
    assert results == [True]


@pytest.mark.parametrize(
    ("block", "error"),
    [
        (lambda: tallow.deadline(0), tallow.DeadlineError),
        (lambda: tallow.cancel_when(lambda: True), tallow.CancelledError),
        (lambda: tallow.cancel_when(lambda: 1 / 0), ZeroDivisionError),
    ],
)
def test_nothing_starts_once_it_is_too_late(counter, block, error):
    for call in (works, lambda _: tallow.Session(COUNTER), lambda _: tallow.infer_shapes(COUNTER)):
        with pytest.raises(error), block(), tallow.deadline(1000), tallow.deadline(None):
            call(counter)
    assert works(counter)


def test_wrong_arguments():
    with pytest.raises(tallow.ArgumentError, match="NaN"):
        tallow.deadline(float("nan"))
    with pytest.raises(TypeError, match=r"event\.is_set"):
        tallow.cancel_when(threading.Event())


def test_each_coroutine_has_its_own_deadline(counter):
    async def hurried():
        with tallow.deadline(0):
            await asyncio.sleep(0)
            await asyncio.to_thread(counter.run, {"n": FOREVER})

    async def patient():
        return works(counter)

    async def both():
        return await asyncio.gather(hurried(), patient(), return_exceptions=True)

    late, result = asyncio.run(both())
    assert isinstance(late, tallow.DeadlineError)
    assert result


def test_a_call_from_a_custom_operator_leaves_the_deadline_in_force(counter):
    turns = iter([np.array(1), FOREVER])
    nested = tallow.Operator(
        "my", "Turns", lambda _, n: n, lambda *_: works(counter) and next(turns)
    )
    graph = COUNTING.replace("y = Loop(n,", "turns = my.Turns(n)  y = Loop(turns,")
    session = tallow.Session(model(graph, weights={"zero": np.int64(0)}), operators=[nested])
    with pytest.raises(tallow.DeadlineError), tallow.deadline(SOON):
        tallow.compare(session, session, {"n": FOREVER})


def test_a_deadline_that_a_custom_operator_meets_is_reported_as_one(counter):
    endless = tallow.Operator("my", "Op", lambda _, n: n, lambda _, n: counter.run({"n": n})["y"])
    session = tallow.Session(model("(int64 n) => (y) { y = my.Op(n) }"), operators=[endless])
    with pytest.raises(tallow.DeadlineError), tallow.deadline(SOON):
        session.run({"n": FOREVER})


def test_a_block_can_be_entered_twice(counter):
    late = tallow.deadline(0)
    with late, late, pytest.raises(tallow.DeadlineError):
        works(counter)
    assert works(counter)


def test_making_a_state_stops_while_another_thread_compiles():
    def rule(_node, x):
        compiling.set()
        refused.wait(60)
        return x

    compiling, refused = threading.Event(), threading.Event()
    graph = "(x, float[N] past) => (y, present) { y = my.Op(x)  present = Neg(past) }"
    slow = tallow.Operator("my", "Op", rule, lambda _, x: x)
    session = tallow.Session(model(graph), operators=[slow])
    thread = threading.Thread(target=session.run, args=[{"x": np.ones(1), "past": [1.0]}])
    thread.start()
    assert compiling.wait(60)
    with pytest.raises(tallow.DeadlineError), tallow.deadline(SOON):
        session.new_state()
    refused.set()
    thread.join()


def test_a_result_that_is_kept_between_runs_is_never_left_half_made():
    graph = "(float[1] x) => (y) { a = Expand(one, square)  b = MatMul(a, a)  y = Mul(b, x) }"
    contents = model(graph, weights={"one": np.ones(1, np.float32), "square": [1200, 1200]})
    session = tallow.Session(contents, "cpu", 1)
    feeds = {"x": np.ones(1, np.float32)}
    for seconds in (0.001, 0.005, 0.01):
        with contextlib.suppress(tallow.DeadlineError), tallow.deadline(seconds):
            session.run(feeds)
    assert (session.run(feeds)["y"] == 1200).all()


def test_compiling_stops_and_can_be_done_again():
    def rule(node, x):
        stop.wait(0.02)  # long enough for the condition to be asked again
        return x

    stop = threading.Event()
    slow = tallow.Operator("", "Neg", rule, lambda node, x: -x)
    contents = model("(float[] x) => (y) { a = Neg(x)  b = Neg(a)  c = Neg(b)  y = Neg(c) }")
    session = tallow.Session(contents, "cpu", operators=[slow])
    feeds = {"x": np.ones((2, 3), np.float32)}
    with pytest.raises(tallow.CancelledError), tallow.cancel_when(true_after(1)):
        session.run(feeds)
    stop.set()
    assert (session.run(feeds)["y"] == 1).all()


def test_waiting_for_another_threads_compilation_stops():
    def rule(node, x):
        compiling.set()
        released.wait()
        return x

    compiling, released = threading.Event(), threading.Event()
    blocking = tallow.Operator("", "Neg", rule, lambda node, x: -x)
    session = tallow.Session(model("(float[] x) => (y) { y = Neg(x) }"), operators=[blocking])
    feeds = {"x": np.ones(2, np.float32)}
    thread = threading.Thread(target=session.run, args=[feeds])
    thread.start()
    compiling.wait()
    try:
        with pytest.raises(tallow.DeadlineError), tallow.deadline(SOON):
            session.run(feeds)
    finally:
        released.set()
        thread.join()


def test_a_state_loses_nothing():
    graph = """(int64[1] n, int64[length] past) => (present, y) {
        present = Concat<axis = 0>(past, n)
        last = ReduceMax<keepdims = 0>(present)
        y = Loop(last, , last) <body = step (i, go, v) => (go, w) { w = Neg(v) }>
    }"""
    state = tallow.Session(model(graph), "cpu").new_state()
    state.run({"n": [1]})
    with pytest.raises(tallow.DeadlineError), tallow.deadline(SOON):
        state.run({"n": [FOREVER]})
    state.run({"n": [2]})
    assert state.get("past").tolist() == [1, 2]


def test_terminate_stops_a_run_of_onnx_runtimes_interface():
    session = tallow.ort.InferenceSession(COUNTER)
    options = tallow.ort.RunOptions()
    timer = threading.Timer(SOON, setattr, (options, "terminate", True))
    timer.start()
    with pytest.raises(tallow.ort.capi.Fail, match="terminate"):
        session.run(None, {"n": FOREVER}, options)
    timer.join()
    options.terminate = False
    assert session.run(None, {"n": np.array(5)}, options) == [10]


def test_a_signals_handler_may_raise(counter):
    def ring(*_):
        raise BufferError

    earlier = signal.signal(signal.SIGVTALRM, ring)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, SOON)
        with pytest.raises(BufferError):
            counter.run({"n": FOREVER})
    finally:
        signal.signal(signal.SIGVTALRM, earlier)
    assert works(counter)


INTERRUPTED = """
import os, signal, sys, threading, tallow
signal.signal(signal.SIGINT, signal.default_int_handler)
session = tallow.Session(sys.argv[1], "cpu")
try:
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    session.run({"n": 2**62})
except KeyboardInterrupt:
    print(session.run({"n": 5})["y"])
"""


def test_ctrl_c_in_python(save_model):
    words = [sys.executable, "-c", INTERRUPTED, save_model(COUNTER)]
    assert subprocess.check_output(words, text=True) == "10\n"


def test_ctrl_c_in_the_command(build_dir, save_model, tmp_path):
    os.mkfifo(tmp_path / "n")
    np.save(tmp_path / "n.npy", FOREVER)
    words = [build_dir / "bin/tallow", "run", save_model(COUNTER), tmp_path / "n"]
    # A shell's background job inherits an ignored SIGINT.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(words) as process:
        signal.signal(signal.SIGINT, earlier)
        (tmp_path / "n").write_bytes((tmp_path / "n.npy").read_bytes())
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(SOON)
        process.send_signal(signal.SIGINT)
    assert process.returncode == -signal.SIGINT


def test_the_commands_timeout_is_for_each_run(command, save_model, tmp_path):
    (tmp_path / "counts").mkdir()
    np.save(tmp_path / "counts/a.npy", FOREVER)
    np.save(tmp_path / "counts/b.npy", np.array(5))
    result = command("run", save_model(COUNTER), "counts", "--timeout", 0.5, status=1)
    assert "the deadline has passed" in result.stderr
    assert "1 of 2 runs failed" in result.stderr
    assert "10" in result.stdout


@pytest.mark.parametrize("name", ["bench", "explain", "compare"])
def test_the_other_commands_have_a_timeout(command, save_model, tmp_path, name):
    np.save(tmp_path / "n.npy", FOREVER)
    result = command(name, save_model(COUNTER), "n.npy", "--timeout", SOON, status=1)
    assert "the deadline has passed" in result.stderr
