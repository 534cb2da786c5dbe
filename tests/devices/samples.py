"""Models for these tests. They share few kernels, since the stand-in compiles each one it meets."""

import itertools

import numpy as np

import tallow
from models import model

WIDTH = 8
WEIGHT = np.linspace(-1, 1, WIDTH * WIDTH, dtype=np.float32).reshape(WIDTH, WIDTH)

LAYER = model(
    """(float[N, 8] x) => (float[N, 8] y) {
        [mix] m = MatMul(x, w)
        [wave] y = Sin(m)
    }""",
    weights={"w": WEIGHT},
)

# Each turn takes the other branch.
CONTROL = """(float[N, 8] x, int64 turns, float start) => (float[N, 8] y, float[T, N, 8] trail) {
        go = Constant<value = bool {1}>()
        y, flip, trail = Loop(turns, go, x, go) <body = turn (
            int64 i, bool more, float[N, 8] state, bool first
        ) => (bool again, float[N, 8] next, bool second, float[N, 8] seen) {
            again = Identity(more)
            second = Not(first)
            next = If(first) <
                then_branch = noisy () => (float[N, 8] a) {
                    [noise] n = RandomNormal<shape = [8], seed = 3.0, scale = NOISE>()
                    [gemm] a = Gemm<alpha = 0.5, beta = 2.0>(state, w, n)
                },
                else_branch = ramped () => (float[N, 8] b) {
                    eight = Constant<value = float {8}>()
                    one = Constant<value = float {1}>()
                    end = Add(start, eight)
                    [ramp] r = Range(start, end, one)
                    size = Shape(state)
                    f = ConstantOfShape<value = float[1] {0.25}>(size)
                    [scale] scaled = Mul(f, r)
                    b = Add(state, scaled)
                }
            >
            seen = Identity(next)
        }>
    }"""


def control(noise):
    """A Loop around an If, with random numbers of this standard deviation."""
    return model(CONTROL.replace("NOISE", str(noise)), weights={"w": WEIGHT})


def rows(count):
    return np.cos(np.arange(count * WIDTH, dtype=np.float32)).reshape(count, WIDTH)


def assert_close(found, expected):
    np.testing.assert_allclose(np.asarray(found), expected, rtol=1e-5, atol=1e-5)


def assert_layer(found, x):
    assert_close(found, np.sin(x @ WEIGHT))


def assert_like_cpu(outputs, source, feeds):
    for name, expected in tallow.run(source, feeds, "cpu").items():
        assert_close(outputs[name], expected)


def failing_calls(driver, code):
    """Makes the first driver call of one turn fail, the second of the next, and so on."""
    driver.set("fail_code", code)
    for number in itertools.count(1):
        driver.library.standin_clear_counts()
        driver.set("fail_call", number)
        yield
        if driver.count("injected_failures") == 0:
            assert number > 5
            return


def attempt(driver, action):
    """What `action` returns, or None after a clear error. No later call fails."""
    try:
        return action()
    except (tallow.DeviceError, tallow.OutOfMemoryError, tallow.ArgumentError) as problem:
        message = str(problem)
    finally:
        driver.set("fail_call", 0)
    assert driver.count("injected_failures") == 1
    assert "CUDA error" in message or "GPU memory" in message
    return None
