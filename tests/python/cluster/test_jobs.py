"""tallow.ray in jobs on a cluster."""

import os
import signal

import numpy as np
import onnx
import pytest
import ray

import tallow.ray
from models import model, parse
from pages import examples

WEIGHTS = np.arange(4 * 300, dtype=np.float32).reshape(4, 300)
GRAPH = "(float[batch, 4] features) => (float[batch, 300] scores) { scores = MatMul(features, w) }"

pytestmark = pytest.mark.usefixtures("cluster")


def save_with_external_data(path):
    proto = parse(GRAPH, weights={"w": WEIGHTS})
    onnx.save(proto, path, save_as_external_data=True, location="weights.bin")
    return path


def dataset_of(count, blocks):
    items = [{"id": row, "features": [row, 1.0, -2.0, row % 7]} for row in range(count)]
    return ray.data.from_items(items, override_num_blocks=blocks)


def assert_each_row_is_answered_once(rows, count):
    assert sorted(row["id"] for row in rows) == list(range(count))
    for row in rows:
        np.testing.assert_array_equal(row["scores"], [row["id"], 1, -2, row["id"] % 7] @ WEIGHTS)


def test_a_worker_is_killed_and_every_row_is_still_answered_once(cluster, tmp_path):
    count, fatal_row = 1200, 650
    shared = tallow.ray.share(save_with_external_data(tmp_path / "model.onnx"))
    for name in ("model.onnx", "weights.bin"):
        (tmp_path / name).unlink()
    loads, killed = tmp_path / "loads", tmp_path / "killed"

    class Mortal(tallow.ray.Predictor):
        def __init__(self, source):
            super().__init__(source)
            node = ray.get_runtime_context().get_node_id()
            with loads.open("a") as file:
                print(os.getpid(), node, self.session.device_reason, file=file)

        def __call__(self, batch):
            results = super().__call__(batch)
            # This is the middle of a block, whose earlier batches are answered already.
            if fatal_row in batch["id"] and not killed.exists():
                killed.write_text(str(os.getpid()))
                os.kill(os.getpid(), signal.SIGKILL)
            return results | {"worker": np.full(len(batch["id"]), os.getpid())}

    ray.data.DataContext.get_current().wait_for_min_actors_s = 120
    rows = (
        dataset_of(count, blocks=12)
        .map_batches(
            Mortal,
            fn_constructor_args=[shared],
            batch_size=16,
            num_cpus=2,
            compute=ray.data.ActorPoolStrategy(size=2),
        )
        .take_all()
    )

    assert_each_row_is_answered_once(rows, count)
    lines = [line.split(maxsplit=2) for line in loads.read_text().splitlines()]
    workers, nodes, reasons = zip(*lines, strict=True)
    assert killed.read_text() in workers
    assert len(workers) == len(set(workers)) == 3, "two workers and a replacement, one load each"
    assert set(nodes) == cluster
    assert len({row["worker"] for row in rows}) >= 2
    assert all("2 threads" in reason for reason in reasons)


def test_pictures_of_several_sizes_pass_through_ray():
    # Some batches have one size, and others two.
    pictures = [np.full((2 + row // 6, 3), row, np.uint8) for row in range(16)]
    dataset = ray.data.from_items([{"x": picture} for picture in pictures], override_num_blocks=1)
    rows = dataset.map_batches(
        tallow.ray.Predictor,
        fn_constructor_args=[model("(float[1, H, 3] x) => (float[1, H, 3] y) { y = Neg(x) }")],
        fn_constructor_kwargs={"keep_inputs": True},
        batch_size=4,
    ).take_all()
    assert len(rows) == len(pictures)
    for row in rows:
        np.testing.assert_array_equal(row["y"], -row["x"].astype(np.float32), strict=True)


@pytest.mark.parametrize(("cores", "threads"), [(0, 1), (0.5, 1), (1, 1), (2, 2)])
def test_threads_follow_the_assigned_cores(cores, threads):
    task = ray.remote(num_cpus=cores)(lambda: tallow.ray.assignment())  # noqa: PLW0108
    assert ray.get(task.remote()) == {"device": "cpu", "threads": threads}


def test_the_driver_has_no_assignment():
    assert tallow.ray.assignment() == {}


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, {("0", "cuda:0"), ("1", "cuda:0")}),
        (
            {"RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES": "1"},
            {("0,1", "cuda:0"), ("0,1", "cuda:1")},
        ),
    ],
)
def test_each_worker_gets_a_gpu_of_its_own(variables, expected):
    @ray.remote(num_gpus=1, runtime_env={"env_vars": variables})
    class Worker:
        def device(self):
            return os.environ["CUDA_VISIBLE_DEVICES"], tallow.ray.assignment()["device"]

    workers = [Worker.remote(), Worker.remote()]
    assert set(ray.get([worker.device.remote() for worker in workers])) == expected


def test_an_assigned_gpu_is_used_or_the_worker_fails(standin, tmp_path):
    path = save_with_external_data(tmp_path / "model.onnx")

    @ray.remote(num_gpus=1)
    def predict():
        predictor = tallow.ray.Predictor(path)
        return predictor.session.device, predictor({"features": np.eye(4)})["scores"]

    if standin:
        device, scores = ray.get(predict.remote())
        assert device == "cuda:0"
        np.testing.assert_array_equal(scores, WEIGHTS)
    else:
        with pytest.raises(tallow.DeviceError, match="CUDA"):
            ray.get(predict.remote())


def test_a_faulty_model_fails_before_any_job():
    with pytest.raises(tallow.ModelError):
        tallow.ray.share(b"not a model")


def test_the_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(save_with_external_data(tmp_path / "model.onnx").parent)
    first, second = examples("ray.md", "python")
    names = {}
    exec(first, names)
    rows = sorted(names["rows"], key=lambda row: row["id"])
    assert [row["id"] for row in rows] == list(range(1000))
    np.testing.assert_array_equal(rows[7]["scores"], [7, 0.5, 1.5, -2] @ WEIGHTS)
    exec(second, names)
    labels = {row["id"]: row["label"] for row in names["labels"].take_all()}
    assert labels == {row["id"]: row["scores"].argmax() for row in rows}
