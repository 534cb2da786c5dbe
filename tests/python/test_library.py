"""The C library as its users meet it: symbols, dependencies, installation and the example."""

import re
from pathlib import Path

import numpy as np
import pytest

import tallow
from models import model

ROOT = Path(__file__).parents[2]
DECLARED = {
    name
    for header in (ROOT / "include/tallow").iterdir()
    for name in re.findall(r"TALLOW_API [^;(]*(tallow_\w+)\(", header.read_text())
}
CLASSIFIER = model(
    "(float[1, 3] features) => (float[1, 2] scores) { scores = MatMul(features, w) }",
    weights={"w": np.float32([[1, 0], [0, 1], [0, 2]])},
)
ANSWER = "session: class 1, score 8\none call: class 1, score 8\n"


@pytest.fixture
def symbols(execute):
    def read(*words):
        listing = execute("nm", "--format=posix", "--without-symbol-versions", *words).stdout
        return {line.split()[0] for line in listing.splitlines() if " " in line}

    return read


@pytest.fixture
def unsanitized(build_dir):
    if "TALLOW_SANITIZE:BOOL=ON" in (build_dir / "CMakeCache.txt").read_text():
        pytest.skip("a sanitized library has more symbols, and needs the sanitizers' runtimes")


@pytest.mark.usefixtures("unsanitized")
def test_the_libraries_export_the_header_and_nothing_else(symbols, build_dir):
    assert symbols("--dynamic", "--defined-only", build_dir / "lib/libtallow.so") == DECLARED
    assert symbols("--extern-only", "--defined-only", build_dir / "lib/libtallow.a") == DECLARED
    assert symbols("--dynamic", "--defined-only", tallow._native.__file__) == {"PyInit__native"}


def test_the_library_cannot_print_abort_or_exit(symbols, build_dir):
    used = symbols("--dynamic", "--undefined-only", build_dir / "lib/libtallow.so")
    assert "free" in used
    assert not used & {"abort", "exit", "__assert_fail", "printf", "puts", "stdout", "stderr"}


@pytest.mark.usefixtures("unsanitized")
def test_the_library_is_versioned_and_needs_only_libc(execute, build_dir):
    headers = execute("objdump", "--private-headers", build_dir / "lib/libtallow.so").stdout
    assert re.findall(r"SONAME +libtallow.so.(\S+)", headers) == [
        tallow.__version__.rsplit(".", 1)[0]
    ]
    assert set(re.findall(r"NEEDED +lib(\w+)", headers)) <= {"c", "m", "pthread"}


def test_the_example(execute, build_dir, save_model):
    example = build_dir / "examples/classify"
    assert execute(example, save_model(CLASSIFIER), 1, 2, 3).stdout == ANSWER
    assert "expected [1, 3]" in execute(example, save_model(CLASSIFIER), 1, status=1).stderr


@pytest.mark.usefixtures("unsanitized")
def test_a_cmake_project_builds_against_an_installed_copy(execute, build_dir, save_model, tmp_path):
    prefix = tmp_path / "prefix"
    execute("cmake", "--install", build_dir, "--prefix", prefix)
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        project(user C)
        find_package(tallow {tallow.__version__} REQUIRED)
        foreach(kind shared static)
            add_executable(${{kind}} "{ROOT}/examples/classify.c")
            target_link_libraries(${{kind}} tallow::${{kind}})
        endforeach()
    """)
    execute("cmake", "-S", ".", "-B", "user", f"-DCMAKE_PREFIX_PATH={prefix}")
    execute("cmake", "--build", "user")
    for program in ("user/shared", "user/static"):
        assert execute(program, save_model(CLASSIFIER), 1, 2, 3).stdout == ANSWER
    assert tallow.__version__ in execute(prefix / "bin/tallow", "--version").stdout
