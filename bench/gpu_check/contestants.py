"""The models that are timed on the GPU, and how a run is timed."""

import statistics
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import onnx

import tallow
import zoo
from gpu_check import bert
from workloads import milliseconds

# The shape of one item of a batch.
SHAPES = {
    "scrfd_10g": [3, 640, 640],
    "arcface_r50": [3, 112, 112],
    "resnet50": [3, 224, 224],
    "bert_base": [128],
}
REHEARSED_SHAPES = {"scrfd_10g": [3, 32, 32], "bert_base": [6]}
REHEARSED_BERT = bert.Size(layers=2, width=128, vocabulary=1000)
BATCHES = (1, 32)
REHEARSED_BATCHES = (2,)
WARM_UP_RUNS = 3
FEWEST_RUNS = 7
TIMING_SECONDS = 0.2


class Contestant(NamedTuple):
    name: str
    model: onnx.ModelProto
    feeds: dict[int, zoo.Feeds]
    """For each batch size."""


def _with_any_batch(name: str) -> onnx.ModelProto:
    model = onnx.load(zoo.path(name))
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    return model


def contestants(rehearse: bool) -> Iterator[Contestant]:
    for name, shape in (REHEARSED_SHAPES if rehearse else SHAPES).items():
        is_bert = name == "bert_base"
        size = REHEARSED_BERT if rehearse else bert.Size()
        model = bert.build(size) if is_bert else _with_any_batch(name)
        specs = next(iter(zoo.cases("minilm" if is_bert else name).values()))
        batches = REHEARSED_BATCHES if rehearse else BATCHES
        feeds = {batch: zoo.draw(zoo.reshaped(specs, [batch, *shape]), 1) for batch in batches}
        yield Contestant(name, model, feeds)


def on_gpu(feeds: zoo.Feeds) -> dict[str, tallow.Tensor]:
    return {name: tallow.Tensor(array, "cuda") for name, array in feeds.items()}


def median_ms(run: Callable[[], object], rehearse: bool, seconds: float = TIMING_SECONDS) -> float:
    """By the host's clock, so `run` must wait for its results. A rehearsal makes one run."""
    if rehearse:
        return milliseconds(run)
    for _ in range(WARM_UP_RUNS):
        run()
    deadline = time.perf_counter() + seconds
    times: list[float] = []
    while len(times) < FEWEST_RUNS or time.perf_counter() < deadline:
        times.append(milliseconds(run))
    return statistics.median(times)
