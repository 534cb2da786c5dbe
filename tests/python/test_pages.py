"""The manual's examples run, its references are complete, and its links lead somewhere.

The pages that need an install or a cluster are tested in packages/ and cluster/.
"""

import doctest
import os
import re
import runpy
import shutil

import numpy as np
import onnx
import pytest

import tallow
from models import model
from pages import DECLARED, ROOT, TINY, examples, follow


def missing_from(page, names):
    code = " ".join(re.findall("`+([^`]*)`+", (ROOT / "docs" / page).read_text()))
    return set(names) - set(re.findall(r"\w+", code))


def test_the_tiny_model_is_what_its_script_makes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(TINY / "make.py"))
    assert onnx.load("model.onnx") == onnx.load(TINY / "model.onnx")
    np.testing.assert_array_equal(np.load("features.npy"), np.load(TINY / "features.npy"))


def test_getting_started_in_python(monkeypatch):
    monkeypatch.chdir(TINY)
    text = "\n".join(examples("start-python.md", "pycon"))
    results = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, "", "", 0))
    assert (results.failed, results.attempted) == (0, text.count(">>>"))


def test_getting_started_with_the_command(build_dir, tmp_path):
    environment = {"PATH": f"{build_dir}/bin:{os.defpath}", "TALLOW_DEVICE": "cpu"}
    follow("start-command.md", tmp_path, environment)


def test_getting_started_in_c(compile_c, execute, tmp_path):
    shutil.copy(TINY / "model.onnx", tmp_path)
    assert execute(compile_c(*examples("start-c.md", "c"))).stdout == "1 8\n"


def test_the_examples_of_the_c_reference(compile_c, execute):
    functions, body = examples("c.md", "c")
    headers = "".join(f"#include <{name}.h>\n" for name in ("stdatomic", "stdio", "tallow"))
    program = compile_c(f"{headers}{functions}int main(void) {{\n{body}}}")
    assert execute(program).stdout == "green\n"


def test_the_examples_of_the_python_reference(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(TINY / "model.onnx", tmp_path)
    step = "(float[1, 256] state) => (float[1, 256] next) { next = Add(state, one) }"
    (tmp_path / "step.onnx").write_bytes(model(step, weights={"one": np.float32(1)}))
    names = {"np": np, "tallow": tallow}
    for example in examples("python.md", "python"):
        exec(example, names)
    assert (names["state"].numpy() == 100).all()
    assert names["outputs"]["scores"].tolist() == [[1, 3]]


def test_the_c_reference_has_every_function_and_no_other():
    assert not missing_from("c.md", DECLARED)
    headers = "".join(header.read_text() for header in (ROOT / "include/tallow").iterdir())
    named = re.findall(r"`(tallow_\w+)", (ROOT / "docs/c.md").read_text())
    assert set(named) <= set(re.findall(r"\w+", headers))


def test_the_python_reference_has_every_name():
    members = [*dir(tallow.Session), *tallow.Session.__annotations__, *dir(tallow.Tensor)]
    public = [name for name in members if not name.startswith("_")]
    assert not missing_from("python.md", [*tallow.__all__, *public])


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
