"""A model's files may change under a session, and even while it is being opened."""

import os
import signal
import subprocess
import sys

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import tallow
from models import parse

WIDTH = 256
# Its weights are joined, packed, rounded, gathered from, folded, or used in a branch that no early
# run takes. `b` shares a size's name with `a`, and `late` has no rank, which both need variants.
GRAPH = f"""(float[N, {WIDTH}] a, float[N, {WIDTH}] b, LATE late, bool turn, float[{WIDTH}] sum)
        => (float[] y, float[] z, float[] u, float[] picked, float[{WIDTH}] new_sum) {{
    p = MatMul(a, first)
    q = MatMul(a, second)
    y = Mul(p, q)
    z = MatMul(b, first)
    doubled = Add(third, third)
    u = If(turn) <then_branch = rare () => (float[] r) {{ r = MatMul(late, fourth) }},
                  else_branch = usual () => (float[] s) {{ s = MatMul(late, doubled) }}>
    places = ArgMax<axis = 1>(a)
    picked = Gather(second, places)
    total = ReduceMax<keepdims = 0>(picked)
    new_sum = Add(sum, total)
}}"""
DATA = "weights.bin"


def overwrite(path):
    with path.open("r+b") as file:
        file.write(b"\xff" * path.stat().st_size)


def truncate(path):
    os.truncate(path, 0)


def rename_over(path):
    path.with_suffix(".new").write_bytes(b"other")
    path.with_suffix(".new").replace(path)


@pytest.fixture(params=["inside", "external"])
def save(request, tmp_path, rng):
    """Saves a graph with its weights. Returns the model's path, and that of the weights' file."""

    def write(graph):
        names = ["first", "second", "third", "fourth"]
        weights = {name: rng.standard_normal((WIDTH, WIDTH), np.float32) for name in names}
        path, is_external = tmp_path / "model.onnx", request.param == "external"
        onnx.save(
            parse(graph, weights=weights), path, save_as_external_data=is_external, location=DATA
        )
        for file in tmp_path.iterdir():
            os.utime(file, (0, 0))  # so that a change shows, however coarse the clock
        return path, tmp_path / DATA if is_external else path

    return write


def results(session):
    """Uses the session in ways that compile it again."""
    rng, state = np.random.default_rng(1), session.new_state()
    for a, b, turn in [(1, 1, False), (70, 70, False), (2, 3, True)]:
        shapes = {"a": (a, WIDTH), "b": (b, WIDTH), "late": (a, WIDTH)}
        feeds = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
        feeds["turn"] = np.array(turn)
        yield from session.run(feeds | {"sum": np.zeros(WIDTH, np.float32)}).values()
        yield from state.run(feeds).values()
    yield state.get("sum")


@pytest.mark.parametrize("change", [overwrite, truncate])
@pytest.mark.parametrize("late", ["float[]", f"float[?, {WIDTH}]"])
@pytest.mark.parametrize("options", [{}, {"precision": "fast"}, {"disable": "all"}], ids=str)
def test_an_open_session_does_not_notice(change, late, options, save, tmp_path):
    path, _ = save(GRAPH.replace("LATE", late))
    expected = list(results(tallow.Session(path, **options)))
    session = tallow.Session(path, **options)
    with open("/proc/self/maps") as maps:
        assert str(tmp_path) not in maps.read()
    for file in tmp_path.iterdir():
        change(file)
    for found, wanted in zip(results(session), expected, strict=True):
        assert_array_equal(found, wanted)


# ---- While it is opening ----

HOOKED = f"(float[N, {WIDTH}] x) => (float[] y) {{ h = my.Hook(x) y = MatMul(h, first) }}"


def calling(action):
    """The operators for HOOKED. The action comes after the model is read, but not its weights."""

    def rule(_node, x):
        action()
        return x

    return [tallow.Operator("my", "Hook", rule, lambda _node, x: x)]


@pytest.mark.parametrize("change", [overwrite, truncate])
@pytest.mark.parametrize("call", [tallow.Session, tallow.infer_shapes])
def test_a_change_while_opening_is_an_error(change, call, save):
    path, weights = save(HOOKED)
    with pytest.raises(tallow.FileError, match=f'{weights.name}" changed'):
        call(path, operators=calling(lambda: change(weights)))


def test_truncation_is_survived_by_a_thread_that_blocks_signals(save):
    path, weights = save(HOOKED)
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGBUS})
    try:
        with pytest.raises(tallow.FileError, match="changed"):
            tallow.Session(path, threads=1, operators=calling(lambda: truncate(weights)))
    finally:
        assert signal.SIGBUS in signal.pthread_sigmask(signal.SIG_SETMASK, before)


@pytest.mark.parametrize("change", [os.remove, rename_over])
def test_removing_or_renaming_while_opening_does_no_harm(change, save):
    path, weights = save(HOOKED)
    feeds = {"x": np.ones((2, WIDTH), np.float32)}
    expected = tallow.run(path, feeds, operators=calling(lambda: None))["y"]
    found = tallow.run(path, feeds, operators=calling(lambda: change(weights)))["y"]
    assert_array_equal(found, expected)


PROGRAMS_OWN_SIGNALS = """
import mmap, re, resource, signal, sys, tempfile, tallow

def is_handled():
    caught = re.search(r"SigCgt:\\s*(\\w+)", open("/proc/self/status").read())[1]
    return bool(int(caught, 16) >> (signal.SIGBUS - 1) & 1)

def fault(_node, _x):
    print(is_handled(), flush=True)
    with tempfile.TemporaryFile() as file:
        file.truncate(1)
        mapped = mmap.mmap(file.fileno(), 1)
        file.truncate(0)
        mapped[0]

def send(_node, x):
    signal.raise_signal(signal.SIGBUS)
    return x

def open_with(rule):
    tallow.Session(sys.argv[1], operators=[tallow.Operator("my", "Hook", rule, print)])

signal.signal(signal.SIGBUS, lambda *_: print("caught", flush=True))
open_with(send)
signal.raise_signal(signal.SIGBUS)

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
signal.signal(signal.SIGBUS, signal.SIG_DFL)
tallow.infer_shapes(sys.argv[1])
print(is_handled(), flush=True)
open_with(fault)
"""


def test_the_programs_own_signals_go_where_they_would(save):
    words = [sys.executable, "-c", PROGRAMS_OWN_SIGNALS, save(HOOKED)[0]]
    result = subprocess.run(words, stdout=subprocess.PIPE, text=True, check=False)
    assert result.stdout.split() == ["caught", "caught", "False", "True"]
    assert result.returncode == -signal.SIGBUS
