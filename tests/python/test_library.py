"""The C library as its users meet it: symbols, dependencies and the example."""

import re

import pytest

import tallow
from pages import DECLARED, TINY

ANSWER = "session: class 1, score 8\none call: class 1, score 8\n"


@pytest.fixture
def symbols(execute):
    def read(*words):
        listing = execute("nm", "--format=posix", "--without-symbol-versions", *words).stdout
        return {line.split()[0] for line in listing.splitlines() if " " in line}

    return read


@pytest.fixture
def unsanitized(is_sanitized):
    if is_sanitized:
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


def test_the_library_allocates_only_where_the_failure_tests_look(symbols, build_dir):
    used = symbols("--dynamic", "--undefined-only", build_dir / "lib/libtallow.so")
    assert "posix_memalign" in used
    assert not used & {"malloc", "calloc", "realloc", "aligned_alloc", "strdup", "asprintf"}


@pytest.mark.usefixtures("unsanitized")
def test_the_library_is_versioned_and_needs_only_libc(execute, build_dir):
    headers = execute("objdump", "--private-headers", build_dir / "lib/libtallow.so").stdout
    assert re.findall(r"SONAME +libtallow.so.(\S+)", headers) == [
        tallow.__version__.rsplit(".", 1)[0]
    ]
    assert set(re.findall(r"NEEDED +lib(\w+)", headers)) <= {"c", "m", "pthread"}


def test_the_example(execute, build_dir):
    example = build_dir / "examples/classify"
    assert execute(example, TINY / "model.onnx", 1, 2, 3).stdout == ANSWER
    assert "expected [batch, 3]" in execute(example, TINY / "model.onnx", 1, status=1).stderr
