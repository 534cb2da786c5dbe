"""Taking the place of the onnxruntime package, which is installed, and the page that shows how."""

import subprocess
import sys

import pytest

from models import model
from pages import examples

CLIENT = """
import importlib.util, multiprocessing, sys
import onnxruntime
import onnxruntime.capi.onnxruntime_inference_collection as collection
from onnxruntime.capi import _pybind_state
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidProtobuf, SessionOptions

def engine():
    return onnxruntime.__name__

if __name__ == "__main__":
    import neighbour
    assert collection.InferenceSession is onnxruntime.InferenceSession
    assert _pybind_state.get_device is onnxruntime.get_device
    assert importlib.util.find_spec("onnxruntime")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(engine(), pool.apply(engine), sys.argv[1:])
    sys.exit(3)
"""


@pytest.fixture
def python(tmp_path):
    def run(*words, status=0):
        result = subprocess.run(
            [sys.executable, *words], cwd=tmp_path, capture_output=True, text=True, check=False
        )
        assert result.returncode == status, result.stderr
        return result

    return run


@pytest.mark.parametrize(("folder", "words"), [("app", ["app/client.py"]), ("", ["-m", "client"])])
def test_a_program_and_its_children_get_tallow(python, tmp_path, folder, words):
    (tmp_path / folder).mkdir(exist_ok=True)
    (tmp_path / folder / "client.py").write_text(CLIENT)
    (tmp_path / folder / "neighbour.py").touch()
    result = python("-W", "error", "-m", "tallow.ort", *words, "-m", "--help", "--", status=3)
    assert result.stdout == "tallow.ort tallow.ort ['-m', '--help', '--']\n"
    assert result.stderr == ""


@pytest.mark.parametrize(("words", "cause"), [([], "give a script"), (["no.py"], "no script")])
def test_usage(python, words, cause):
    assert cause in python("-m", "tallow.ort", *words, status=2).stderr


def test_installing_late_brings_one_warning(python):
    program = """
import onnxruntime, tallow.ort
tallow.ort.install()
tallow.ort.install()
from onnxruntime.capi.onnxruntime_pybind11_state import Fail
print(Fail.__module__)
"""
    result = python("-W", "always", "-c", program)
    assert result.stdout == "tallow.ort.capi\n"
    assert result.stderr.count("onnxruntime was imported before") == 1


def test_the_pages_examples(python, save_model):
    save_model(model("(float[N, 4] input) => (float[N, 4] output) { output = Add(input, input) }"))
    program = "\n".join(examples("onnxruntime.md", "python"))
    assert python("-W", "error", "-c", program).stdout.splitlines() == [
        line.partition("# ")[2] for line in program.splitlines() if line.startswith("print(")
    ]
