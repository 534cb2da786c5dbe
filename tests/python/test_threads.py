"""Sessions among Python's threads and processes."""

import contextlib
import multiprocessing
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tallow
from models import model

SIZE = 256
WEIGHTS = np.arange(SIZE * SIZE, dtype=np.float32).reshape(SIZE, SIZE) % 5
PRODUCT = model(
    f"(float[N, {SIZE}] x) => (float[N, {SIZE}] y) {{ y = MatMul(x, w) }}", weights={"w": WEIGHTS}
)
X = np.ones((SIZE, SIZE), np.float32)
Y = X @ WEIGHTS
MOST_ATTEMPTS = 10_000
PATIENCE_SECONDS = 120


@contextlib.contextmanager
def waiting_for_the_gil(action):
    """Starts a thread that can do `action` only when this one gives up the GIL of its own accord.

    Yields a list that is empty until then.
    """
    gate = threading.Lock()
    done = []

    def act():
        with gate:
            done.append(action())

    interval = sys.getswitchinterval()
    sys.setswitchinterval(PATIENCE_SECONDS)
    thread = threading.Thread(target=act)
    with gate:
        thread.start()
    try:
        yield done
    finally:
        sys.setswitchinterval(interval)
        thread.join()


@pytest.mark.parametrize("name", ["open", "run", "profile", "infer_shapes"])
def test_the_gil_is_released(name):
    session = tallow.Session(PRODUCT, threads=1)
    call = {
        "open": lambda: tallow.Session(PRODUCT),
        "run": lambda: session.run({"x": X}),
        "profile": lambda: session.profile({"x": X}),
        "infer_shapes": lambda: tallow.infer_shapes(PRODUCT),
    }[name]
    with waiting_for_the_gil(lambda: None) as done:
        assert any(call() and done for _ in range(MOST_ATTEMPTS))


@pytest.mark.parametrize("sabotage", ["close", "clear the feeds"])
def test_a_run_finishes_whatever_another_thread_does(sabotage):
    session = tallow.Session(PRODUCT, threads=1)
    feeds = {"x": X.copy()}
    with waiting_for_the_gil(session.close if sabotage == "close" else feeds.clear) as done:
        for _ in range(MOST_ATTEMPTS):
            outputs = session.run(feeds)
            if done:
                break
    np.testing.assert_array_equal(outputs["y"], Y)
    with pytest.raises(tallow.Error, match=r"closed|missing"):
        session.run(feeds)


def test_threads_share_a_session():
    session = tallow.Session(PRODUCT, threads=2)

    def check(rows):
        np.testing.assert_array_equal(session.run({"x": X[:rows] * rows})["y"], Y[:rows] * rows)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(check, range(SIZE)))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_uses_its_parents_session():
    session = tallow.Session(PRODUCT, threads=2)

    def check():
        np.testing.assert_array_equal(session.run({"x": X})["y"], Y)

    check()
    child = multiprocessing.get_context("fork").Process(target=check, daemon=True)
    child.start()
    child.join(PATIENCE_SECONDS)
    assert child.exitcode == 0
    check()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_while_another_thread_compiles_in_python():
    """The rule needs the interpreter's lock, which the forking thread holds."""
    is_inside, has_forked = threading.Event(), threading.Event()

    def rule(_node, x):
        if threading.current_thread() is not threading.main_thread():
            is_inside.set()
            has_forked.wait(PATIENCE_SECONDS)
        return x

    def check():
        np.testing.assert_array_equal(session.run({"x": X})["y"], X)

    source = model("(float[] x) => (float[] y) { y = my.Same(x) }")
    operator = tallow.Operator("my", "Same", rule, lambda _node, x: x)
    session = tallow.Session(source, operators=[operator])
    child = multiprocessing.get_context("fork").Process(target=check, daemon=True)
    with ThreadPoolExecutor(1) as pool:
        in_parent = pool.submit(check)
        assert is_inside.wait(PATIENCE_SECONDS)
        child.start()
        has_forked.set()
        in_parent.result()
    child.join(PATIENCE_SECONDS)
    assert child.exitcode == 0
