"""Times one token of a decoder at several lengths of context, against its floor.

The floor is reading the weights and the cache once from memory. "Fed" is a plain session that is
fed its cache. "Binding" is how much longer a token takes than one at the sizes of the run before.
ONNX Runtime is fed its cache too, unless the model has GroupQueryAttention: it then gets one buffer
for both past and present, which is its fastest way.
"""

import os
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

import layers
import tallow
import workloads
import zoo

WARM_UP = 3


class Times(NamedTuple):
    """In milliseconds."""

    floor: float
    state: float
    binding: float
    fed: float
    onnxruntime: float


class Decoder:
    """A model whose last inputs and outputs are its cache, as [batch, heads, length, size]."""

    def __init__(self, path: Path, threads: int) -> None:
        self.path, self.threads = path, threads
        self.session = tallow.Session(path, "cpu", threads)
        presents = self.session.outputs[1:]
        pasts = self.session.inputs[-len(presents) :]
        self.pairs = {
            past.name: present.name for past, present in zip(pasts, presents, strict=True)
        }
        self.others = [value.name for value in self.session.inputs[: -len(presents)]]
        _, self.heads, _, self.size = presents[0].shape or ()
        self.dtype = presents[0].dtype

    def cache(self, length: int) -> zoo.Feeds:
        shape = (1, int(self.heads), length, int(self.size))
        noise = np.random.default_rng(0).standard_normal(shape, np.float32)
        return {name: noise.astype(self.dtype) for name in self.pairs}

    def feeds(self, length: int) -> zoo.Feeds:
        known = {
            "input_ids": np.ones((1, 1), np.int64),
            "attention_mask": np.ones((1, length + 1), np.int64),
            "position_ids": np.array([[length]]),
            "use_cache_branch": np.array([True]),
        }
        return {name: known[name] for name in self.others}

    def state(self, length: int) -> tallow.State:
        state = self.session.new_state(self.pairs)
        for name, value in self.cache(length).items():
            state.set(name, value)
        return state


def median_time(token: Callable[[int], object], length: int, count: int) -> float:
    times = [workloads.milliseconds(token, length + i) for i in range(WARM_UP + count)]
    return statistics.median(times[WARM_UP:])


def time_state(decoder: Decoder, length: int, count: int) -> tuple[float, float]:
    """A token's time, and the part of it that is binding."""
    state = decoder.state(length)
    times, extras = [], []
    for seen in range(length, length + WARM_UP + count):
        feeds = decoder.feeds(seen)
        times.append(workloads.milliseconds(state.run, feeds))
        state.truncate(seen)
        extras.append(times[-1] - workloads.milliseconds(state.run, feeds))
    return statistics.median(times[WARM_UP:]), statistics.median(extras[WARM_UP:])


def time_fed(decoder: Decoder, run: Callable[[zoo.Feeds], Any], length: int, count: int) -> float:
    cache = decoder.cache(length)

    def token(seen: int) -> None:
        _, *presents = run(decoder.feeds(seen) | cache)
        cache.update(zip(decoder.pairs, presents, strict=True))

    return median_time(token, length, count)


def time_shared_buffers(decoder: Decoder, session: Any, length: int, count: int) -> float:
    import onnxruntime

    binding = session.io_binding()
    cache = decoder.cache(length + WARM_UP + count)
    for past, present in decoder.pairs.items():
        buffer = onnxruntime.OrtValue.ortvalue_from_numpy(cache[past])
        binding.bind_ortvalue_input(past, buffer)
        binding.bind_ortvalue_output(present, buffer)
    binding.bind_output(decoder.session.outputs[0].name)

    def token(seen: int) -> None:
        feeds = decoder.feeds(seen)
        for name, value in feeds.items():
            binding.bind_cpu_input(name, value)
        session.run_with_iobinding(binding)

    return median_time(token, length, count)


def time_onnxruntime(decoder: Decoder, lengths: list[int], count: int) -> list[float]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = decoder.threads
    session = onnxruntime.InferenceSession(decoder.path, options, ["CPUExecutionProvider"])
    nodes = onnx.load(decoder.path, load_external_data=False).graph.node
    if any(node.op_type == "GroupQueryAttention" for node in nodes):
        return [time_shared_buffers(decoder, session, length, count) for length in lengths]
    return [time_fed(decoder, lambda feeds: session.run(None, feeds), n, count) for n in lengths]


def main() -> None:
    parser = workloads.argument_parser(__doc__)
    add = parser.add_argument
    add("model", nargs="?", default="llama_135m", help="a name from the zoo, or FILE.onnx")
    add("--lengths", type=int, nargs="+", default=[256, 2048, 8000])
    add("--tokens", type=int, default=20, help="how many to time at each length")
    options = parser.parse_args()
    path = Path(options.model) if options.model.endswith(".onnx") else zoo.path(options.model)
    decoder, count = Decoder(path, options.threads), options.tokens
    steps = decoder.state(1).explain(decoder.feeds(1)).steps
    nodes = tuple(node for step in steps for node in step.nodes)
    weights = layers.Model(path).weight_bytes(steps[0]._replace(nodes=nodes))
    position = sum(value.nbytes for value in decoder.cache(1).values())
    peer = time_onnxruntime(decoder, options.lengths, count)
    rate = layers.measure_ceilings(options.threads).memory
    print(f"{weights / 1e6:.0f} MB of weights, {position} bytes a position, {rate} GB/s")
    print(f"{'length':>8}", *(f"{name:>12}" for name in Times._fields), sep="")
    figures = {}
    for length, peer_time in zip(options.lengths, peer, strict=True):
        times = Times(
            (weights + length * position) / rate / 1e6,
            *time_state(decoder, length, count),
            time_fed(decoder, lambda feeds: decoder.session.run(feeds).values(), length, count),
            peer_time,
        )
        print(f"{length:8}", *(f"{ms:12.2f}" for ms in times), sep="", flush=True)
        figures[length] = times._asdict()
    workloads.write_json(options.json, figures)


if __name__ == "__main__":
    main()
