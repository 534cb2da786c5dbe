"""Measures how the cost of each stage grows when a graph has ten times the nodes."""

import gc
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import large_graphs
import tallow
import workloads

FACTOR = 10
COMMAND = Path(tallow.__file__).parents[2] / "bin/tallow"
REPORTS = {
    "inspect": ["inspect"],
    "shapes --json": ["shapes", "--json"],
    "explain --dot": ["explain", "--dot"],
    "compare": ["compare"],
}
# A time below this says more of the machine than of the graph.
NOTICEABLE_SECONDS = 0.05


def seconds(action: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    action(*arguments)
    return time.process_time() - start


def time_stages(model: bytes, feeds: large_graphs.Feeds) -> dict[str, float]:
    gc.disable()
    start = time.process_time()
    with tallow.Session(model, "cpu", threads=1) as session:
        return {
            "open": time.process_time() - start,
            "first run": seconds(session.run, feeds),
            "run": seconds(session.run, feeds),
            "explain": seconds(session.explain, feeds),
            "infer_shapes": seconds(tallow.infer_shapes, model),
        }


def time_library(name: str, nodes: int) -> dict[str, float]:
    """In a new process, since only a small graph would fit in the memory that others have left."""
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as executor:
        return executor.submit(time_stages, *large_graphs.build(name, nodes)).result()


def time_command(name: str, nodes: int) -> dict[str, float]:
    model, feeds = large_graphs.build(name, nodes)
    shapes = [f"-s{each}=1x4" for each in feeds]
    times = {}
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        Path(file.name).write_bytes(model)
        for report, words in REPORTS.items():
            start = time.perf_counter()
            arguments = [str(COMMAND), *words, file.name, *shapes]
            subprocess.run(arguments, stdout=subprocess.DEVNULL, check=True)
            times[report] = time.perf_counter() - start
    return times


def least(trials: list[dict[str, float]]) -> dict[str, float]:
    """Most of a first run is touching new pages, whose cost varies tenfold on a virtual machine."""
    return {stage: min(trial[stage] for trial in trials) for stage in trials[0]}


def main() -> None:
    parser = workloads.argument_parser(__doc__)
    parser.add_argument("graphs", nargs="*", help=", ".join(large_graphs.GRAPHS))
    parser.add_argument("--nodes", type=int, default=50_000, help="of the larger graph")
    parser.add_argument("--repeats", type=int, default=3, help="the least time counts")
    parser.add_argument("--command", action="store_true", help="time the command's reports")
    parser.add_argument("--most", type=float, default=30, help="fail above this ratio")
    options = parser.parse_args()
    measure = time_command if options.command else time_library
    figures = {}
    worst = 0.0
    for name in options.graphs or large_graphs.GRAPHS:
        small, large = (
            least([measure(name, nodes) for _ in range(options.repeats)])
            for nodes in (options.nodes // FACTOR, options.nodes)
        )
        ratios = {stage: large[stage] / small[stage] for stage in large}
        worst = max([worst, *(ratios[s] for s in large if large[s] > NOTICEABLE_SECONDS)])
        cells = [f"{stage} {large[stage]:6.3f} s {ratios[stage]:4.0f}x" for stage in large]
        print(f"{name:28}", "   ".join(cells), flush=True)
        figures[name] = {"seconds": large, "ratios": ratios}
    workloads.write_json(options.json, figures)
    print(f"The worst ratio is {worst:.0f}.")
    sys.exit(worst > options.most)


if __name__ == "__main__":
    main()
