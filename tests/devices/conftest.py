"""Tallow on the stand-in driver. `ctest -R devices` sets the environment that these tests need."""

import gc
import os
import subprocess
from pathlib import Path

import pytest
from standin_driver import Driver

import tallow

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture(autouse=True)
def driver():
    """The stand-in before cuInit(). The test must leave nothing alive in it, and break no rule."""
    standin = Driver(os.environ["STANDIN_LIBRARY"])
    standin.library.standin_reset()
    yield standin
    gc.collect()
    assert standin.count("live_objects") == 0
    assert standin.report == ""


@pytest.fixture
def command():
    """Runs the tallow command with more variables, and returns what it prints."""

    def run(*words, **variables):
        program = Path(tallow.__file__).parents[2] / "bin" / "tallow"
        return subprocess.check_output([program, *words], env=os.environ | variables, text=True)

    return run
