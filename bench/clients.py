"""Times real clients of ONNX Runtime from end to end, on it and on Tallow.

The programs are those of tests/clients, which must be on PYTHONPATH. `make clients` runs this.
"""

import argparse
import contextlib
import json
import statistics
import time
from pathlib import Path

from client_process import ENGINES, ClientProcess
from client_programs import PROGRAMS

# Long enough for the other engine's threads to stop spinning.
PAUSE_SECONDS = 0.1
LEAST_ROUNDS = 3
ROUND_SECONDS = 0.3

Figures = dict[str, dict[str, float]]


def _time_round(process: ClientProcess) -> float:
    time.sleep(PAUSE_SECONDS)
    times: list[float] = []
    while sum(times) < ROUND_SECONDS:
        times.append(process.time_job())
    return statistics.median(times)


def measure(client: str, seconds: float) -> Figures:
    """Each engine's median time for a job, and its time to open the models and do the first."""
    program, make_input = PROGRAMS[client]
    given = make_input()
    with contextlib.ExitStack() as stack:
        processes = [
            stack.enter_context(contextlib.closing(ClientProcess(engine, program, given)))
            for engine in ENGINES
        ]
        rounds: list[list[float]] = []
        deadline = time.perf_counter() + seconds
        while len(rounds) < LEAST_ROUNDS or time.perf_counter() < deadline:
            rounds.append([_time_round(process) for process in processes])
    return {
        engine: {"job_ms": statistics.median(times) * 1e3, "first_ms": process.first_seconds * 1e3}
        for engine, process, *times in zip(ENGINES, processes, *rounds, strict=True)
    }


def _columns(figures: Figures, name: str) -> str:
    theirs, ours = (figures[engine][name] for engine in ENGINES)
    return f"{theirs:12.1f} {ours:8.1f} {theirs / ours:6.2f}x"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clients", nargs="*", help=f"all by default: {', '.join(PROGRAMS)}")
    parser.add_argument("--seconds", type=float, default=8, help="to time each client for")
    parser.add_argument("--json", type=Path, help="a file for the figures")
    arguments = parser.parse_args()
    if unknown := set(arguments.clients) - set(PROGRAMS):
        parser.error(f"there is no client {unknown.pop()}; there are {', '.join(PROGRAMS)}")
    print(f"{'':20} {'one job, ms':>29} {'opening and the first job, ms':>32}")
    print(f"{'client':20}", *[f"{'onnxruntime':>12} {'tallow':>8} {'ratio':>7}"] * 2, sep="   ")
    report = {}
    for client in arguments.clients or PROGRAMS:
        figures = report[client] = measure(client, arguments.seconds)
        columns = [_columns(figures, name) for name in ("job_ms", "first_ms")]
        print(f"{client:20}", *columns, sep="   ", flush=True)
    if arguments.json:
        arguments.json.parent.mkdir(parents=True, exist_ok=True)
        arguments.json.write_text(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
