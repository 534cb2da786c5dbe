"""Checks and times Tallow on a real GPU, in at most eight minutes."""

import argparse
import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

from gpu_check.stage import PROGRAMS_FOLDER, ROOT

TOTAL_SECONDS = 465
REHEARSAL_SLOWDOWN = 10


class Stage(NamedTuple):
    seconds: float
    environment: dict[str, str] | None = None


# The most needed come first: a late stage gets only the time that is left.
STAGES = {
    "programs": Stage(180),
    "probes": Stage(25),
    "kernels": Stage(60),
    "models": Stage(90),
    "hidden": Stage(20, {"CUDA_VISIBLE_DEVICES": ""}),
    "dlpack": Stage(45),
    "race": Stage(170),
    "tiles": Stage(40),
    "sanitizer": Stage(150),
}


def stage_environment(options: argparse.Namespace) -> dict[str, str]:
    programs = options.build / PROGRAMS_FOLDER
    modules = [programs / "python", ROOT / "bench", ROOT / "tests/cuda_standin/tests"]
    libraries = [options.build / "cuda-standin"] if options.rehearse else []
    environment = dict(os.environ, PYTHONUNBUFFERED="1")
    for name, folders in {"PYTHONPATH": modules, "LD_LIBRARY_PATH": libraries}.items():
        environment[name] = ":".join(filter(None, [*map(str, folders), os.environ.get(name)]))
    return environment


def run_stage(name: str, seconds: float, options: argparse.Namespace) -> dict[str, Any]:
    """A stage writes each result as it gets it, so a crash or a hang loses only the rest."""
    results = options.out / f"{name}.jsonl"
    results.write_text("")
    command = [sys.executable, "-m", f"gpu_check.{name}", f"--seconds={seconds}"]
    command += [f"--build={options.build}", f"--results={results}"]
    command += ["--rehearse"] * options.rehearse
    environment = stage_environment(options) | (STAGES[name].environment or {})
    start = time.monotonic()
    with (options.out / "gpu-check.log").open("a") as log:
        print(f"==== {name}", file=log, flush=True)
        process = subprocess.Popen(
            command, env=environment, stdout=log, stderr=log, start_new_session=True
        )
    try:
        ending = f"exit status {status}" if (status := process.wait(seconds)) else None
    except subprocess.TimeoutExpired:
        ending = "out of time"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    checks = [json.loads(line) for line in results.read_text().split("\n")[:-1]]
    results.unlink()
    if ending:
        checks.append({"name": "the stage", "outcome": "failed", "note": ending})
    return {"seconds": round(time.monotonic() - start, 1), "checks": checks}


def summary(name: str, result: dict[str, Any]) -> str:
    outcomes = [check["outcome"] for check in result["checks"]]
    counts = ", ".join(f"{outcomes.count(outcome)} {outcome}" for outcome in sorted(set(outcomes)))
    notes = [
        f"    {check['name']}: {check['outcome']}: {check['note']}"
        for check in result["checks"]
        if check.get("note")
    ]
    return "\n".join([f"{name:10}{result['seconds']:6.0f} s  {counts}", *notes])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=list(STAGES))
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the build folder")
    parser.add_argument("--out", type=Path, help="for the results; else BUILD/gpu-check-results")
    parser.add_argument("--rehearse", action="store_true", help="small sizes, on the stand-in")
    options = parser.parse_args()
    options.build = options.build.resolve()
    options.out = (options.out or options.build / "gpu-check-results").resolve()
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "gpu-check.log").write_text("")
    scale = REHEARSAL_SLOWDOWN if options.rehearse else 1
    deadline = time.monotonic() + TOTAL_SECONDS * scale
    results = {}
    for name in options.stages:
        seconds = max(min(STAGES[name].seconds * scale, deadline - time.monotonic()), 0)
        results[name] = run_stage(name, seconds, options)
        print(summary(name, results[name]), flush=True)
        figures = {"rehearsal": options.rehearse, "stages": results}
        (options.out / "gpu-check.json").write_text(json.dumps(figures, indent=1))
    outcomes = [check["outcome"] for result in results.values() for check in result["checks"]]
    title = "Rehearsal on the stand-in, not a GPU" if options.rehearse else "GPU check"
    counts = (f"{outcomes.count(outcome)} {outcome}" for outcome in ("passed", "failed", "skipped"))
    print(f"{title}: {', '.join(counts)}; details in {options.out}")
    return int("failed" in outcomes)


if __name__ == "__main__":
    sys.exit(main())
