"""Real clients of ONNX Runtime give the same results on Tallow. `make clients` runs this."""

import contextlib

import numpy as np
import pytest

import client_inputs
from client_process import ENGINES, ClientProcess
from client_programs import PROGRAMS, pickled_arcface

# Of the error's L2 norm, relative to the result's. Texts, labels and spans must be equal.
TOLERANCE = 1e-4
# A voice amplifies rounding: switching ONNX Runtime's optimizations off moves its audio by 1e-4.
AUDIO_TOLERANCE = 1e-3

CASES = PROGRAMS | {"insightface-pickled": (pickled_arcface, client_inputs.recognizer_and_portrait)}


def results_on(engine, program, given):
    with contextlib.closing(ClientProcess(engine, program, given)) as process:
        return process.results


@pytest.mark.parametrize("client", CASES)
def test_the_results_are_the_same(client):
    program, make_input = CASES[client]
    given = make_input()
    wanted, results = (results_on(engine, program, given) for engine in ENGINES)
    for name, want in wanted.items():
        got = results[name]
        assert len(want) > 0, f"an empty result for {name} would prove nothing"
        if isinstance(want, list):
            assert got == want
            continue
        assert (got.dtype, got.shape) == (want.dtype, want.shape), name
        error = np.linalg.norm(got - want) / np.linalg.norm(want)
        assert error <= (AUDIO_TOLERANCE if name == "audio" else TOLERANCE), name
