"""Failures are clear errors that leak nothing and leave the session usable."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from standin_driver import INVALID_VALUE, OUT_OF_MEMORY

import tallow
from models import model
from samples import LAYER, WEIGHT, assert_close, assert_layer, attempt, control, failing_calls, rows

MEBIBYTE = 1 << 20


def test_a_bad_index_is_an_input_error():
    source = model(
        "(int64[N] i) => (float[N, 8] y) { [pick] y = Gather(w, i) }", weights={"w": WEIGHT}
    )
    with pytest.raises(tallow.InputError) as on_cpu:
        tallow.run(source, {"i": [0] * 99 + [1 << 40]}, "cpu")
    session = tallow.Session(source, "cuda")
    for run in [session.run, session.run, session.run_on_device]:
        with pytest.raises(tallow.InputError) as on_gpu:
            run({"i": [0] * 99 + [1 << 40]})
        assert str(on_gpu.value) == str(on_cpu.value)
        assert_close(run({"i": [-1] * 100})["y"], WEIGHT[[-1] * 100])


def test_the_weights_do_not_fit(driver):
    driver.set("memory_limit", 100)
    with pytest.raises(tallow.OutOfMemoryError, match=r"out of GPU memory.*cuda:0.*use the CPU"):
        tallow.Session(LAYER, "cuda")


def test_a_run_does_not_fit(driver):
    driver.set("memory_limit", 4 * MEBIBYTE)
    session = tallow.Session(LAYER, "cuda")
    # The input is too large, or only the output after it.
    for size in (8 * MEBIBYTE, 3 * MEBIBYTE // 2):
        with pytest.raises(tallow.OutOfMemoryError, match="out of GPU memory"):
            session.run({"x": rows(size // rows(1).nbytes)})
        assert_layer(session.run({"x": rows(2)})["y"], rows(2))


def test_memory_kept_for_reuse_is_given_up_when_it_is_needed(driver):
    driver.set("memory_limit", 4 * MEBIBYTE)
    anchor = tallow.Tensor([0], "cuda")
    for size in (3 * MEBIBYTE, 2 * MEBIBYTE, 3 * MEBIBYTE):
        assert tallow.Tensor(np.ones(size, np.uint8), "cuda").device == anchor.device


@pytest.mark.parametrize("code", [OUT_OF_MEMORY, INVALID_VALUE])
def test_any_call_may_fail_while_opening(code, driver):
    for _ in failing_calls(driver, code):
        attempt(driver, lambda: tallow.Session(LAYER, "cuda"))
        assert driver.count("live_objects") == 0


def test_any_call_may_fail_while_tensors_move(driver):
    driver.set("devices", 2)
    kept = []  # nothing is freed while a failure is pending

    def move():
        kept.append(tallow.Tensor(rows(2), "cuda"))
        kept.append(tallow.from_dlpack(kept[-1]))
        kept.append(tallow.Tensor(kept[-1], "cuda"))
        kept.append(kept[-1].to("cuda:1"))
        return kept[-1].numpy()

    for _ in failing_calls(driver, OUT_OF_MEMORY):
        if (result := attempt(driver, move)) is not None:
            np.testing.assert_array_equal(result, rows(2))
        kept.clear()
        assert driver.count("live_objects") == 0


@pytest.mark.parametrize(
    ("source", "others"),
    [(LAYER, {}), (control(noise=0.0), {"turns": 2, "start": 0.0})],
    ids=["layer", "control"],
)
def test_any_call_may_fail_while_running(source, others, driver):
    """The runs allocate, record, replay and then grow."""
    feeds = [{"x": rows(count), **others} for count in (2, 2, 2, 5)]
    expected = [tallow.run(source, each, "cpu")["y"] for each in feeds]
    session = tallow.Session(source, "cuda")

    def run_all():
        for each, y in zip(feeds, expected, strict=True):
            assert_close(session.run(each)["y"], y)

    for _ in failing_calls(driver, OUT_OF_MEMORY):
        attempt(driver, run_all)
        run_all()
        session.close()
        assert driver.count("live_objects") == 0
        session = tallow.Session(source, "cuda")


@pytest.mark.parametrize("moment", ["before", "after", "after_another_library"])
def test_forking(moment):
    subprocess.run([sys.executable, Path(__file__).parent / "forking.py", moment], check=True)
