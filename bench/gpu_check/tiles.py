"""Times chains of single layers with each tiling forced, beside the one that Tallow chooses."""

import functools
import itertools
import os
import re
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

import tallow
from gpu_check.contestants import median_ms, on_gpu
from gpu_check.stage import ROOT, Stage

SHAPES = re.findall(r"Y\(X, (\d+), (\d+)", (ROOT / "src/cuda/functions.h").read_text())
SPLITS = (1, 2, 4, 8, 16)
REPEATS = 8
SECONDS = 0.001


class Layer(NamedTuple):
    batch: int
    side: int
    channels: int
    kernel: int


# None of these was among the layers that the estimate was fitted to.
LAYERS = [
    Layer(1, 96, 48, 3),
    Layer(1, 32, 160, 3),
    Layer(1, 10, 384, 3),
    Layer(16, 24, 192, 3),
    Layer(1, 18, 640, 1),
    Layer(8, 20, 1024, 1),
]
REHEARSED = Layer(1, 4, 8, 3)


def chain(layer: Layer) -> bytes:
    shape = (layer.channels, layer.channels, layer.kernel, layer.kernel)
    noise = np.random.default_rng(0).standard_normal(shape, np.float32)
    weights = numpy_helper.from_array(noise / np.float32(np.sqrt(noise[0].size)), "w")
    nodes = [
        helper.make_node("Conv", [f"x{i}", "w"], [f"x{i + 1}"], pads=[layer.kernel // 2] * 4)
        for i in range(REPEATS)
    ]
    first, last = (
        helper.make_tensor_value_info(f"x{i}", onnx.TensorProto.FLOAT, None) for i in (0, REPEATS)
    )
    graph = helper.make_graph(nodes, "chain", [first], [last], [weights])
    return bytes(helper.make_model(graph).SerializeToString())


def tilings(layer: Layer) -> list[str]:
    ways = ("tile", "patch") if layer.kernel > 1 else ("tile",)
    combinations = itertools.product(ways, SHAPES, SPLITS)
    return [f"{way} {rows}x{columns}/{splits}" for way, (rows, columns), splits in combinations]


def sweep(layer: Layer, rehearse: bool) -> dict[str, float]:
    """Microseconds a layer. The empty name leaves the choice to Tallow."""
    model = chain(layer)
    shape = (layer.batch, layer.channels, layer.side, layer.side)
    feeds = on_gpu({"x0": np.random.default_rng(1).standard_normal(shape, np.float32)})
    times = {}
    for tiling in ["", *tilings(layer)[: 1 if rehearse else None]]:
        os.environ["TALLOW_CUDA_TILE"] = tiling
        with tallow.Session(model, "cuda") as session:
            run = functools.partial(session.run_on_device, feeds)
            times[tiling] = median_ms(run, rehearse, SECONDS) * 1000 / REPEATS
    return times


def main() -> None:
    stage = Stage()
    for layer in [REHEARSED] if stage.rehearse else LAYERS:
        with stage.check(str(layer)) as figures:
            times = figures["microseconds"] = sweep(layer, stage.rehearse)
            best = min(times, key=times.__getitem__)
            figures["note"] = f"chosen {times['']:.1f} us, {best or 'best'} {times[best]:.1f} us"


if __name__ == "__main__":
    main()
