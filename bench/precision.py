"""Measures the error of the `fast` precision against float32, beside that of OpenVINO's bfloat16.

An error is that of the worst output, as a relative L2 norm.
"""

import sys

import engines
import tallow
import workloads
import zoo
from workloads import Workload, distance

TOLERANCE = 5e-3


def bfloat16_error(
    workload: Workload, threads: int, feeds: zoo.Feeds, want: list[zoo.Array]
) -> float | None:
    try:
        run = engines.open_openvino(engines.Settings(workload.path, threads, "fast"))()
        return distance(run(feeds), want)
    except RuntimeError:
        return None  # it cannot run this model


def measure(workload: Workload, threads: int) -> dict[str, float | None]:
    feeds = zoo.draw(workload.specs, seed=1)
    want = list(tallow.run(workload.path, feeds, "cpu", threads).values())
    with tallow.Session(workload.path, "cpu", threads, "fast") as session:
        got = list(session.run(feeds).values())
    return {
        "fast": distance(got, want),
        "bfloat16": bfloat16_error(workload, threads, feeds, want),
    }


def main() -> int:
    parser = workloads.argument_parser(__doc__)
    parser.add_argument("models", nargs="*", help=workloads.MODELS_HELP)
    parser.add_argument("--tolerance", type=float, default=TOLERANCE, help="fail above this error")
    options = parser.parse_args()
    print(f"{'':32}{'fast':>10}{'bfloat16':>10}")
    figures = {}
    for workload in workloads.find(options.models):
        errors = figures[workload.label] = measure(workload, options.threads)
        cells = ("-" if error is None else f"{error:.1e}" for error in errors.values())
        print(f"{workload.label:32}" + "".join(f"{cell:>10}" for cell in cells), flush=True)
    workloads.write_json(options.json, figures)
    worst = max(errors["fast"] or 0 for errors in figures.values())
    print(f"worst error of fast {worst:.1e}")
    return int(worst > options.tolerance)


if __name__ == "__main__":
    sys.exit(main())
