"""Times Tallow beside its peers, through each engine's Python interface.

Engines take turns in short rounds. A case's speed-up is the median over rounds of the time of the
faster of ONNX Runtime and OpenVINO, over Tallow's. The same ratio to MNN is shown beside it.
A case fails if an engine fails or is wrong on it: without a peer, the ratio would flatter Tallow.
"""

import argparse
import os
import statistics
import sys
from pathlib import Path
from typing import Any

import workloads
import zoo
from engines import AVX2_ENVIRONMENT, ENGINES, Settings, open_onnxruntime
from runner import Runner
from workloads import Workload, distance

SEEDS = (1, 2)
MAIN_PEERS = ("onnxruntime", "openvino")
TOLERANCE = {"f32": 1e-4, "fast": 5e-3}  # relative L2 error of the worst output
BFLOAT_TOLERANCE = 5e-2  # the peers' fast modes are bfloat16, and are allowed its larger error
QUANTIZED_SLACK = 1.3  # times the reference's own distance from the float model
LABEL_WIDTH = 30
CELL_WIDTH = 24

Figures = dict[str, Any]


def reference(path: Path, inputs: list[zoo.Feeds]) -> list[zoo.Array]:
    run = open_onnxruntime(Settings(path, 0, "f32"), optimize=False)()
    return [output for feeds in inputs for output in run(feeds)]


def race(workload: Workload, options: argparse.Namespace) -> dict[str, Runner]:
    """Times the engines that answer correctly, and says why any other is left out."""
    inputs = [zoo.draw(workload.specs, seed) for seed in SEEDS]
    want = reference(workload.float_path, inputs)
    tolerance = options.tolerance or TOLERANCE[options.precision]
    if workload.path != workload.float_path:
        tolerance = QUANTIZED_SLACK * distance(reference(workload.path, inputs), want)
    runners: dict[str, Runner] = {}
    try:
        for engine in options.engines:
            precision = "f32" if options.f32_peers and engine != "tallow" else options.precision
            settings = Settings(workload.path, options.threads, precision)
            is_bfloat = precision == "fast" and engine in ("openvino", "mnn")
            allowed = BFLOAT_TOLERANCE if is_bfloat else tolerance
            try:
                runners[engine] = Runner(engine, settings, inputs)
                if (error := distance(runners[engine].outputs, want)) > allowed:
                    runners.pop(engine).close()
                    raise RuntimeError(f"wrong, error {error:.2g} > {allowed:.2g}")
            except RuntimeError as problem:
                print(f"  {engine} on {workload.label}: {problem}")
        for _ in range(options.rounds):
            for runner in runners.values():
                runner.time_round(options.seconds)
    finally:
        for runner in runners.values():
            runner.close()
    return runners


def speed_up(peer: Runner, ours: Runner) -> float:
    return statistics.median(a / b for a, b in zip(peer.times, ours.times, strict=True))


def compare(runners: dict[str, Runner]) -> dict[str, float]:
    """How many times better Tallow is, by each measure that can be taken."""
    ratios: dict[str, float] = {}
    ours = runners.get("tallow")
    peers = [runners[engine] for engine in MAIN_PEERS if engine in runners]
    if ours and peers:
        ratios["speed"] = speed_up(min(peers, key=lambda peer: statistics.median(peer.times)), ours)
        ratios["first"] = min(peer.first_ms for peer in peers) / ours.first_ms
        ratios["memory"] = max(min(peer.memory_mb for peer in peers), 1) / max(ours.memory_mb, 1)
    if ours and "mnn" in runners:
        ratios["mnn"] = speed_up(runners["mnn"], ours)
    return ratios


def measure(workload: Workload, options: argparse.Namespace) -> Figures:
    runners = race(workload, options)
    engines = {
        engine: {
            "ms": statistics.median(runner.times),
            "first_ms": runner.first_ms,
            "memory_mb": runner.memory_mb,
        }
        for engine, runner in runners.items()
    }
    return {"case": workload.label, "engines": engines, "ratios": compare(runners)}


def ratios_text(ratios: dict[str, float]) -> str:
    return ", ".join(f"{measure} {ratio:.2f}x" for measure, ratio in ratios.items())


def row_text(case: Figures, engines: list[str]) -> str:
    cell = "{ms:.2f} /{first_ms:6.0f} /{memory_mb:5.0f}".format_map
    cells = [cell(case["engines"][name]) if name in case["engines"] else "-" for name in engines]
    columns = "".join(text.rjust(CELL_WIDTH) for text in cells)
    return f"{case['case']:{LABEL_WIDTH}}{columns}   {ratios_text(case['ratios'])}"


def summarize(cases: list[Figures]) -> dict[str, float]:
    """The geometric mean of each ratio, and the worst speed-up."""
    columns: dict[str, list[float]] = {}
    for case in cases:
        for name, ratio in case["ratios"].items():
            columns.setdefault(name, []).append(ratio)
    summary = {name: statistics.geometric_mean(column) for name, column in columns.items()}
    return summary | ({"worst": min(columns["speed"])} if "speed" in columns else {})


def parse_options() -> argparse.Namespace:
    parser = workloads.argument_parser(__doc__)
    add = parser.add_argument
    add("models", nargs="*", help=f"{workloads.MODELS_HELP}; by default, every float model")
    add("--precision", choices=TOLERANCE, default="f32")
    add("--f32-peers", action="store_true", help="keep the peers in float32 at any precision")
    add("--engines", nargs="+", choices=ENGINES, default=list(ENGINES))
    add("--excuse", nargs="*", choices=list(ENGINES)[1:], default=["mnn"], help="may fail a case")
    add("--avx2", action="store_true", help="hold Tallow and OpenVINO to AVX2; race only those")
    add("--tolerance", type=float, help="the relative error allowed, if not the usual one")
    add("--rounds", type=int, default=7)
    add("--seconds", type=float, default=0.15, help="the length of one engine's round")
    add("--need", type=float, default=0, help="fail under this geometric-mean speed-up")
    add("--floor", type=float, default=0, help="fail if any case is under this speed-up")
    add("--first", type=float, default=0, help="as --need, for the time to the first result")
    add("--memory", type=float, default=0, help="as --need, for peak memory")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    if options.avx2:
        os.environ.update(AVX2_ENVIRONMENT)
        options.engines = ["tallow", "openvino"]
    setting = f"{options.threads} threads, {options.precision}{', AVX2' * options.avx2}"
    setting += ", peers in f32" * options.f32_peers
    print(f"{setting}; for each engine: ms a run / ms from load to first result / peak MB")
    print(" " * LABEL_WIDTH + "".join(engine.rjust(CELL_WIDTH) for engine in options.engines))
    cases = []
    for workload in workloads.find(options.models):
        cases.append(measure(workload, options))
        print(row_text(cases[-1], options.engines), flush=True)
    summary = summarize(cases)
    required = set(options.engines) - set(options.excuse)
    failed = sum(not required <= case["engines"].keys() for case in cases)
    workloads.write_json(options.json, {"setting": setting, "cases": cases, "summary": summary})
    print(f"{ratios_text(summary) or 'no speed-up measured'}, {failed} failed")
    least = {
        "speed": options.need,
        "worst": options.floor,
        "first": options.first,
        "memory": options.memory,
    }
    return int(failed > 0 or any(summary.get(name, 0) < limit for name, limit in least.items()))


if __name__ == "__main__":
    sys.exit(main())
