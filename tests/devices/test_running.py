"""What a run on the GPU copies, allocates and launches."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tallow
from models import model
from samples import LAYER, WEIGHT, assert_close, assert_layer, assert_like_cpu, control, rows

QUIET = dict.fromkeys(
    ["uploads", "downloads", "allocations", "pinned_allocations", "kernel_launches"], 0
)


def counts(driver):
    found = {name: driver.count(name) for name in [*QUIET, "graph_launches"]}
    driver.library.standin_clear_counts()
    return found


def test_the_second_run_is_one_upload_one_graph_and_the_download(driver):
    session = tallow.Session(LAYER, "cuda")
    session.run({"x": rows(4)})
    counts(driver)
    for x in (rows(4) + 1, rows(4) + 2):
        assert_layer(session.run({"x": x})["y"], x)
        assert counts(driver) == QUIET | {"uploads": 1, "graph_launches": 1, "downloads": 1}


def test_tensors_on_the_device_cost_no_copy_to_or_from_the_host(driver):
    session = tallow.Session(LAYER, "cuda")
    x = tallow.Tensor(rows(4), "cuda")
    expected = rows(4)
    for _ in range(4):
        counts(driver)
        x = session.run_on_device({"x": x})["y"]
        assert driver.count("uploads") == driver.count("downloads") == 0
        expected = np.sin(expected @ WEIGHT)
    # One kernel copies all the inputs to their places, and one all the outputs from theirs.
    assert counts(driver) == QUIET | {"graph_launches": 1, "kernel_launches": 2}
    session.close()
    np.testing.assert_allclose(x.numpy(), expected, atol=1e-4)


def test_a_replay_never_uses_old_sizes():
    session = tallow.Session(LAYER, "cuda")
    for count in (2, 2, 2, 9, 9, 1, 0, 0, 2, 2):
        assert_layer(session.run({"x": rows(count)})["y"], rows(count))


def test_weights_are_uploaded_once_for_all_sizes_and_variants(driver):
    source = model(
        """(float[N, 8] a, float[N, 8] b) => (float[N, 8] y, float[N, 8] z) {
            y = MatMul(a, w)
            z = MatMul(b, w)
        }""",
        weights={"w": WEIGHT},
    )
    session = tallow.Session(source, "cuda")
    assert driver.count("uploaded_bytes") == WEIGHT.nbytes
    # Two sizes under one name need another compilation.
    for sizes in [(1, 1), (2, 2), (1, 2)]:
        counts(driver)
        feeds = {"a": rows(sizes[0]), "b": rows(sizes[1])}
        assert_like_cpu(session.run(feeds), source, feeds)
        assert driver.count("uploaded_bytes") < WEIGHT.nbytes


def test_bodies_of_if_and_loop_compute_on_the_device():
    feeds = {"x": rows(3), "turns": 4, "start": 2.0}
    on_gpu = tallow.Session(control(noise=1.0), "cuda")
    on_cpu = tallow.Session(control(noise=1.0), "cpu")
    for _ in range(3):
        assert_close(on_gpu.run(feeds)["trail"], on_cpu.run(feeds)["trail"])

    steps = on_gpu.explain(feeds).steps
    for node in ("noise", "gemm", "ramp", "scale"):
        assert "cuda:0" in {step.device for step in steps if node in step.nodes}, node
    # ConstantOfShape is a view of one element, inside "scale". The host reads only conditions and
    # sizes, and sends only the inputs and the number of each turn.
    sent = sum(step.uploaded for step in steps if step.ops != ("input",))
    assert sent == feeds["turns"] * np.int64().itemsize
    on_host = [step for step in steps if step.device == "cpu"]
    assert {step.kernel for step in on_host} <= {"if", "loop", "read"}


@pytest.mark.parametrize(("op", "tolerance"), [("RandomUniform", 0), ("RandomNormal", 1e-5)])
def test_one_seed_gives_the_same_stream_on_both_devices(op, tolerance):
    source = model(f"() => (float[999] y) {{ y = {op}<shape = [999], seed = 7.0>() }}")
    sessions = [tallow.Session(source, name) for name in ("cuda", "cpu")]
    for _ in range(3):
        found, expected = (session.run({})["y"] for session in sessions)
        assert found.std() > 0.25
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)


def test_concurrent_runs_of_one_session():
    session = tallow.Session(LAYER, "cuda")
    shared = tallow.Tensor(rows(3), "cuda")

    def work(count):
        for _ in range(8):
            assert_layer(session.run({"x": rows(count)})["y"], rows(count))
            assert_layer(session.run_on_device({"x": shared})["y"], rows(3))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [1, 3, 3, 7]))


def test_explain_shows_transfers_and_what_runs_on_the_host():
    source = model(
        """(float[1, 2, 4] boxes, float[1, 1, 2] logits) => (int64[K, 3] kept) {
            most = Constant<value = int64[1] {2}>()
            [squash] scores = Sigmoid(logits)
            [choose] kept = NonMaxSuppression(boxes, scores, most)
        }"""
    )
    feeds = {"boxes": [[[0, 0, 1, 1], [2, 2, 3, 3]]], "logits": [[[1, 2]]]}
    session = tallow.Session(source, "cuda")
    assert_like_cpu(session.run(feeds), source, feeds)
    steps = session.explain(feeds).steps
    assert [(step.nodes, step.uploaded) for step in steps[:2]] == [
        (("boxes",), 32),
        (("logits",), 8),
    ]
    assert (steps[-1].kernel, steps[-1].downloaded) == ("download", 48)
    (on_host,) = (step for step in steps if step.device == "cpu")
    assert on_host.nodes == ("choose",)
    assert "host alone" in on_host.reason
    assert on_host.downloaded >= 40
    assert on_host.uploaded >= 48


def test_the_command_explains(command, tmp_path):
    (tmp_path / "layer.onnx").write_bytes(LAYER)
    text = command("explain", tmp_path / "layer.onnx", "--shape", "x=2x8")
    assert re.search(r'upload +f32\[2, 8\] +cuda:0 .* 64 up +input "x"', text)
    assert re.search(r'cuda:0 +the session\'s device +- +MatMul "mix"', text)
    assert re.search("transfers +64 bytes up, 64 down", text)
    assert re.search(f"constants +{WEIGHT.nbytes} bytes", text)
