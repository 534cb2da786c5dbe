"""Fixtures for all tests. They test the build whose `python` folder is on PYTHONPATH."""

import functools
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tallow
from pages import ROOT

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# Unlike the default of 1, no program of ours ends with this.
SANITIZER_STATUS = 99


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def build_dir():
    return Path(tallow.__file__).parents[2]


@pytest.fixture(scope="session")
def is_sanitized(build_dir):
    return "TALLOW_SANITIZE:BOOL=ON" in (build_dir / "CMakeCache.txt").read_text()


@pytest.fixture
def execute(tmp_path):
    """Runs a C program in `tmp_path` and checks its exit status. Leaks fail a sanitized build."""
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    environment["ASAN_OPTIONS"] = f"exitcode={SANITIZER_STATUS}:allocator_may_return_null=1"
    environment["UBSAN_OPTIONS"] = f"exitcode={SANITIZER_STATUS}"

    def run(*words, status=0, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        words = [str(word) for word in words]
        result = subprocess.run(words, cwd=tmp_path, env=environment, check=False, **options)
        assert result.returncode == status, result.stderr
        return result

    return run


@pytest.fixture
def command(build_dir, execute):
    """Runs the tallow command, as `execute` does."""
    return functools.partial(execute, build_dir / "bin" / "tallow")


@pytest.fixture
def compile_c(execute, build_dir, is_sanitized, tmp_path):
    """Builds a C program against the static library, and returns its path."""

    def build(source):
        (tmp_path / "example.c").write_text(source)
        settings = (build_dir / "CMakeCache.txt").read_text()
        flags = ["-pthread", "-lm", "-ldl"]
        flags += ["-fsanitize=address,undefined"] * is_sanitized
        flags += ["--coverage"] * ("TALLOW_COVERAGE:BOOL=ON" in settings)
        execute("cc", "example.c", f"-I{ROOT}/include", build_dir / "lib/libtallow.a", *flags)
        return tmp_path / "a.out"

    return build


@pytest.fixture
def save_model(tmp_path):
    """Writes a model's bytes to a file in `tmp_path`, and returns its path."""

    def save(contents):
        path = tmp_path / "model.onnx"
        path.write_bytes(contents)
        return path

    return save
