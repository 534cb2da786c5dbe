"""The wheel, the sdist and a git URL, each installed by pip in a new environment and used there."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

import tallow
from pages import ROOT, TINY, follow

# A C compiler with its binutils, the shell that Ninja uses, and what pip needs for a URL.
BARE_PROGRAMS = ["gcc", "as", "ld", "ar", "ranlib", "objcopy", "strip", "sh", "uname", "git"]

PROGRAM = """
import importlib.metadata, sys, tallow
assert tallow.__file__.startswith(sys.prefix)
assert importlib.metadata.version("tallow") == tallow.__version__
print(tallow.run("model.onnx", {"features": [[1, 2, 3]]})["scores"])
"""

CLIENT = """
import onnxruntime
print(*onnxruntime.InferenceSession("model.onnx").run(None, {"features": [[1, 2, 3]]}))
"""


@pytest.fixture(scope="module")
def building(tmp_path_factory):
    """The variables of a build. The three builds share a cache, and compile each file once.

    ccache goes by the contents of a source and its headers, so it cannot hide that one is missing.
    """
    work = tmp_path_factory.mktemp("work")
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    variables |= {"TMPDIR": str(work), "SKBUILD_BUILD_DIR": "build"}
    # The builds that have no CMake get the newest from pip. An old one orders flags differently.
    variables["SKBUILD_CMAKE_VERSION"] = ">=4"
    if ccache := shutil.which("ccache"):
        variables |= {"CMAKE_C_COMPILER_LAUNCHER": ccache, "CCACHE_BASEDIR": str(work)}
        variables.setdefault("CCACHE_DIR", str(work / "ccache"))
    return variables


@pytest.fixture(scope="module")
def has_cuda(build_dir):
    """Whether the build under test has the kernels. The wheel is made to match it."""
    return any(build_dir.glob("cuda/*.fatbin"))


@pytest.fixture(scope="module")
def dist(building, has_cuda, tmp_path_factory):
    """What `make wheel` makes. The script fails unless the wheel passes both audits."""
    folder = tmp_path_factory.mktemp("dist")
    variables = building | {"TALLOW_CUDA": "ON" if has_cuda else "OFF"}
    script = [sys.executable, ROOT / "tools/build_wheel.py", folder]
    subprocess.run(script, env=variables, check=True)
    return folder


@pytest.fixture
def wheel(dist):
    [path] = dist.glob(f"tallow-{tallow.__version__}-cp311-abi3-manylinux*.whl")
    return path


@pytest.fixture
def install(building, tmp_path):
    """Installs with only some programs on the path, runs a model, and returns the `bin` folder."""

    def run(source, programs):
        scripts = tmp_path / "venv/bin"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", scripts.parent], check=True)
        for name in programs:
            (scripts / name).symlink_to(shutil.which(name))
        pip = [sys.executable, "-m", "pip", "--python", scripts / "python", "install"]
        # CMake would find the toolkit in /usr/local/cuda without the path.
        variables = building | {"PATH": str(scripts), "TALLOW_CUDA": "OFF"}
        subprocess.run([*pip, "--no-compile", source], cwd=tmp_path, env=variables, check=True)

        using = {"PATH": f"{scripts}:{os.defpath}", "TALLOW_DEVICE": "cpu"}
        follow("start-command.md", tmp_path, using)
        (tmp_path / "client.py").write_text(CLIENT)
        for words in (["-c", PROGRAM], ["-m", "tallow.ort", "client.py"]):
            printed = subprocess.check_output(["python", *words], cwd=tmp_path, env=using)
            assert printed == b"[[1. 8.]]\n"
        assert (scripts / "tallow").exists()
        assert (scripts.parent / "share/man/man1/tallow.1").exists()
        return scripts

    return run


def test_the_wheel_has_the_whole_package_and_no_library(wheel):
    names = set(zipfile.ZipFile(wheel).namelist())
    sources = {
        str(path.relative_to(ROOT / "python"))
        for path in (ROOT / "python/tallow").rglob("*")
        if path.suffix in (".py", ".pyi", ".typed")
    }
    package = {name for name in names if name.startswith("tallow/") and not name.endswith("/")}
    assert package == sources | {"tallow/_native.abi3.so"}
    assert not [name for name in names if "libtallow" in name or name.endswith(".h")]


def test_the_wheel(install, wheel):
    install(wheel, programs=[])


def test_the_wheel_runs_on_cuda(install, wheel, has_cuda, build_dir):
    if not has_cuda:
        pytest.skip("this needs the CUDA build")
    if not (build_dir / "cuda-standin/libcuda.so.1").exists():
        subprocess.run(["cmake", "--build", build_dir, "--target", "cuda_standin"], check=True)
    scripts = install(wheel, programs=[])
    variables = {
        "PATH": f"{scripts}:{os.defpath}",
        "LD_LIBRARY_PATH": str(build_dir / "cuda-standin"),
        "TALLOW_DEVICE": "cuda",
    }
    for words, answer in [
        (["python", "-c", PROGRAM], b"[[1. 8.]]"),
        (["tallow", "run", "model.onnx", "features.npy"], b"[1, 8]"),
    ]:
        assert answer in subprocess.check_output(words, cwd=TINY, env=variables)


def test_the_sdist(install, dist):
    install(dist / f"tallow-{tallow.__version__}.tar.gz", BARE_PROGRAMS)


def test_a_git_url(install):
    """This installs the last commit, without the changes since."""
    if not (ROOT / ".git").exists():
        pytest.skip("this needs a git checkout")
    install(f"git+{ROOT.as_uri()}", BARE_PROGRAMS)
