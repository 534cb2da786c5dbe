"""Times Tallow beside PyTorch, eager and with CUDA graphs, and ONNX Runtime's CUDA provider.

All work from inputs on the GPU to finished outputs there: in float32 with TF32 off, and again with
Tallow's fast precision beside the peers' TF32. PyTorch is given the faster of its two image
layouts. In a rehearsal, the peers run on the CPU.
"""

import functools
import importlib.util
import os
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch

import tallow
import zoo
from gpu_check.baselines import Bert, ConvNet, Forward
from gpu_check.contestants import WARM_UP_RUNS, Contestant, contestants, median_ms, on_gpu
from gpu_check.stage import Stage
from workloads import distance

# Between the engines. With TF32, each may be 5e-3 from the truth.
TOLERANCES = {"f32": 1e-4, "fast": 1e-2}


class Entry(NamedTuple):
    engine: str
    run: Callable[[], object]
    results: Callable[[], list[zoo.Array]]


def eager(forward: Forward, feeds: dict[str, torch.Tensor]) -> Entry:
    def run() -> list[torch.Tensor]:
        outputs = forward(feeds)
        if outputs[0].is_cuda:
            torch.cuda.synchronize()
        return outputs

    return Entry("eager", run, lambda: [output.cpu().numpy() for output in run()])


def graphed(forward: Forward, feeds: dict[str, torch.Tensor]) -> Entry:
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(WARM_UP_RUNS):
            forward(feeds)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        outputs = forward(feeds)

    def replay(_: dict[str, torch.Tensor]) -> list[torch.Tensor]:
        graph.replay()
        return outputs

    return eager(replay, feeds)._replace(engine="graphs")


def torch_entries(contestant: Contestant, arrays: zoo.Feeds, device: str) -> Iterator[Entry]:
    feeds = {name: torch.tensor(array, device=device) for name, array in arrays.items()}
    layouts = (torch.contiguous_format, torch.channels_last)
    forwards: list[Forward] = (
        [Bert(contestant.model, device)]
        if contestant.name == "bert_base"
        else [ConvNet(contestant.model, feeds, layout) for layout in layouts]
    )
    for forward in forwards:
        yield eager(forward, feeds)
        if device == "cuda":
            yield graphed(forward, feeds)


def onnxruntime_entries(
    model: bytes, arrays: zoo.Feeds, device: str, precision: str
) -> Iterator[Entry]:
    if not importlib.util.find_spec("onnxruntime"):
        return
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    provider = f"{device.upper()}ExecutionProvider"
    if provider not in onnxruntime.get_available_providers():
        return
    settings = {"use_tf32": str(int(precision == "fast"))} if device == "cuda" else {}
    session = onnxruntime.InferenceSession(model, providers=[(provider, settings)])
    if provider not in session.get_providers():
        return
    binding = session.io_binding()
    for name, array in arrays.items():
        binding.bind_ortvalue_input(name, onnxruntime.OrtValue.ortvalue_from_numpy(array, device))
    for output in session.get_outputs():
        binding.bind_output(output.name, device)

    def run() -> None:
        session.run_with_iobinding(binding)
        binding.synchronize_outputs()

    yield Entry("onnxruntime", run, binding.copy_outputs_to_cpu)


def race(
    stage: Stage, contestant: Contestant, batch: int, precision: str, figures: dict[str, Any]
) -> None:
    peers_precision = "tf32" if precision == "fast" else "ieee"
    torch.backends.cudnn.conv.fp32_precision = peers_precision
    torch.backends.cuda.matmul.fp32_precision = peers_precision
    model, arrays = contestant.model.SerializeToString(), contestant.feeds[batch]
    times = figures["ms"] = {}
    errors = figures["errors"] = {}
    with tallow.Session(model, "cuda", precision=precision) as session:
        ours = list(session.run(arrays).values())
        from_host = functools.partial(session.run, arrays)
        figures["ms_from_and_to_host"] = median_ms(from_host, stage.rehearse)
        on_device = functools.partial(session.run_on_device, on_gpu(arrays))
        times["tallow"] = median_ms(on_device, stage.rehearse)
    device = "cpu" if stage.rehearse else "cuda"
    for entries in (
        torch_entries(contestant, arrays, device),
        onnxruntime_entries(model, arrays, device, precision),
    ):
        for engine, run, results in entries:
            ms = median_ms(run, stage.rehearse)
            times[engine] = min(ms, times.get(engine, ms))
            errors[engine] = max(distance(ours, results()), errors.get(engine, 0))
    figures["note"] = ", ".join(
        f"{engine} {ms:.3f} ms ({ms / times['tallow']:.2f}x)" for engine, ms in times.items()
    )
    assert max(errors.values()) <= TOLERANCES[precision], f"the results differ: {errors}"


def main() -> None:
    stage = Stage()
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    # Batch 1 in float32 comes first for every model, since it has the goals.
    races = [(batch, each) for each in contestants(stage.rehearse) for batch in each.feeds]
    for precision in TOLERANCES:
        for batch, contestant in sorted(races, key=lambda pair: pair[0]):
            with stage.check(f"{contestant.name}, batch {batch}, {precision}") as figures:
                figures["torch"] = torch.__version__
                race(stage, contestant, batch, precision, figures)


if __name__ == "__main__":
    main()
