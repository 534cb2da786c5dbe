"""A client's program on one engine, in a process of its own."""

import multiprocessing
import os
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

ENGINES = ("onnxruntime", "tallow")

_opened = {}  # in the child


def _start(engine, program, given):
    warnings.filterwarnings("ignore", module="insightface")
    if engine == "tallow":
        import tallow.ort

        tallow.ort.install()
    import onnxruntime

    assert onnxruntime.get_build_info().startswith("Tallow") == (engine == "tallow")
    load, job = program(given)
    start = time.perf_counter()
    model = load()
    results = job(model)
    _opened.update(job=job, model=model)
    return results, time.perf_counter() - start


def _time_job():
    start = time.perf_counter()
    _opened["job"](_opened["model"])
    return time.perf_counter() - start


class ClientProcess:
    """Opens the program's models and does its job once, which gives `results`."""

    def __init__(self, engine, program, given):
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self.results, self.first_seconds = self._pool.submit(
            _start, engine, program, given
        ).result()

    def time_job(self):
        return self._pool.submit(_time_job).result()

    def close(self):
        self._pool.shutdown()
