"""Runs the C tests of the kernels against the reference."""

import os
import re
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from gpu_check.programs import KERNEL_TESTS
from gpu_check.stage import SkippedError, Stage

REPORTING_SECONDS = 4


class Job(NamedTuple):
    name: str
    test: str
    wrapper: Sequence[str] = ()


class Ending(NamedTuple):
    status: int | None  # None if it ran out of time
    output: str


def run_job(stage: Stage, job: Job) -> Ending:
    libraries = ":".join(filter(None, [os.environ.get("LD_LIBRARY_PATH"), str(stage.programs)]))
    environment = dict(os.environ, TALLOW_TEST_CUDA="1", LD_LIBRARY_PATH=libraries)

    seconds = max(stage.deadline - time.monotonic() - REPORTING_SECONDS, 1)
    command = ["timeout", "--signal=KILL", f"{seconds:.0f}", *job.wrapper]
    process = subprocess.run(
        [*command, stage.programs / job.test],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    is_late = time.monotonic() >= stage.deadline - REPORTING_SECONDS - 1
    return Ending(None if is_late and process.returncode else process.returncode, process.stdout)


def judge(job: Job, ending: Ending) -> None:
    if ending.status != 0:
        print(ending.output)
    # A run that was cut short has no status, so look for cmocka's and the sanitizer's complaints.
    faults = re.findall(
        r"\[  FAILED  \] \w+$|^=+ (?:Invalid|Error|Barrier|Race).*", ending.output, re.M
    )
    assert not faults, "; ".join(dict.fromkeys(faults))
    if ending.status is None and job.wrapper:
        raise SkippedError(f"out of time, with {ending.output.count(' OK ]')} tests clean so far")
    assert ending.status is not None, "out of time"
    assert ending.status == 0, f"exit status {ending.status}"


def run_jobs(stage: Stage, jobs: list[Job]) -> None:
    if not (stage.programs / jobs[0].test).exists():
        with stage.check("the C tests"):
            raise FileNotFoundError("they need cmocka; carry what `make gpu-check-programs` builds")
        return
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for job, ending in zip(jobs, pool.map(lambda job: run_job(stage, job), jobs), strict=True):
            with stage.check(job.name):
                judge(job, ending)


def main() -> None:
    stage = Stage()
    jobs = [Job(test, test) for test in KERNEL_TESTS]
    run_jobs(stage, jobs[:1] if stage.rehearse else jobs)


if __name__ == "__main__":
    main()
