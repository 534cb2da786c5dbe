"""Runs whole models on the GPU and on the CPU, and compares their outputs."""

import functools
import importlib.util
from collections.abc import Iterator
from typing import Any

import numpy as np

import tallow
import zoo
from gpu_check.contestants import median_ms, on_gpu
from gpu_check.stage import SkippedError, Stage
from race import QUANTIZED_SLACK, TOLERANCE
from workloads import distance

# The first run launches kernels one by one, the second records them, and the third replays.
SEEDS = (1, 2, 3)
SECONDS = 0.05  # of timing, for each case
Outputs = list[list[zoo.Array]]
REHEARSED = {"crnn_lstm": [1, 1, 32, 16], "minilm": [1, 4]}


def cases(stage: Stage, name: str) -> dict[str, zoo.Specs]:
    every = zoo.cases(name)
    if stage.rehearse:
        return {"rehearsed": zoo.reshaped(next(iter(every.values())), REHEARSED[name])}
    return every


def feeds_of(stage: Stage, name: str) -> Iterator[zoo.Feeds]:
    return (zoo.draw(specs, seed) for specs in cases(stage, name).values() for seed in SEEDS)


def outputs(stage: Stage, name: str, device: str, precision: str = "f32") -> Outputs:
    with tallow.Session(zoo.path(name), device, precision=precision) as session:
        return [list(session.run(feeds).values()) for feeds in feeds_of(stage, name)]


def time_cases(stage: Stage, name: str, precision: str) -> dict[str, float]:
    times = {}
    with tallow.Session(zoo.path(name), "cuda", precision=precision) as session:
        for case, specs in cases(stage, name).items():
            run = functools.partial(session.run_on_device, on_gpu(zoo.draw(specs, SEEDS[0])))
            times[case] = median_ms(run, stage.rehearse, SECONDS)
    return times


def compare(
    stage: Stage, name: str, precision: str, want: Outputs, figures: dict[str, Any]
) -> None:
    """A quantized model may be a little further from its source than it is on the CPU."""
    tolerance = TOLERANCE[precision]
    if name != zoo.source(name):
        if not importlib.util.find_spec("onnxruntime"):
            raise SkippedError("quantizing needs onnxruntime")
        tolerance = QUANTIZED_SLACK * max(map(distance, outputs(stage, name, "cpu"), want))
    figures["error"] = max(map(distance, outputs(stage, name, "cuda", precision), want))
    figures["ms"] = time_cases(stage, name, precision)
    assert figures["error"] <= tolerance, f"relative error {figures['error']:.2g}"


def main() -> None:
    stage = Stage()
    # The GPU's context would otherwise be made again for each session.
    held = tallow.Tensor(np.zeros(1), "cuda")
    quantized = [] if stage.rehearse else zoo.quantized_names()
    for source in REHEARSED if stage.rehearse else zoo.float_names():
        want = outputs(stage, source, "cpu")
        runs = [(source, precision) for precision in TOLERANCE]
        runs += [(name, "f32") for name in quantized if zoo.source(name) == source]
        for name, precision in runs:
            with stage.check(f"{name}, {precision}") as figures:
                compare(stage, name, precision, want, figures)
    del held


if __name__ == "__main__":
    main()
