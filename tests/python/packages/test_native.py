"""`cmake --install` and the Debian package, made from the build under test and used elsewhere."""

import functools
import gzip
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import tallow
from pages import DECLARED, ROOT, TINY, examples, follow

SONAME = f"libtallow.so.{tallow.__version__.rsplit('.', 1)[0]}"
STRICT = "-Wall -Wextra -pedantic -Werror"
ANSWER = "1 8\n"

output = functools.partial(subprocess.check_output, text=True)


@pytest.fixture(scope="module")
def installed(build_dir, tmp_path_factory):
    """A prefix that was moved after the install, so that no file can rely on its path."""
    folder = tmp_path_factory.mktemp("installed")
    output(["cmake", "--install", build_dir, "--prefix", folder / "first"])
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def deb(build_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb")
    output(["cpack", "--config", build_dir / "CPackConfig.cmake", "-B", folder])
    [package] = folder.glob(f"tallow_{tallow.__version__}_*.deb")
    return package


@pytest.fixture(scope="module")
def unpacked(deb):
    output(["dpkg-deb", "--extract", deb, deb.parent / "root"])
    return deb.parent / "root/usr"


@pytest.fixture(params=["installed", "unpacked"])
def prefix(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def libraries(prefix):
    [library] = prefix.rglob("libtallow.so")
    return library.parent


@pytest.fixture
def environment(prefix, libraries):
    """What docs/install.md asks for where the system does not search the prefix."""
    return {
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
        "CMAKE_PREFIX_PATH": str(prefix),
        "PKG_CONFIG_PATH": f"{libraries}/pkgconfig",
        "LD_LIBRARY_PATH": str(libraries),
        "TALLOW_DEVICE": "cpu",
    }


@pytest.fixture
def shell(environment, tmp_path):
    """Runs a command line beside the tiny model and both consumers."""
    shutil.copy(TINY / "model.onnx", tmp_path)
    shutil.copy(Path(__file__).with_name("consumer.cpp"), tmp_path / "first.cpp")
    (tmp_path / "first.c").write_text(*examples("start-c.md", "c"))
    return functools.partial(output, shell=True, cwd=tmp_path, env=environment)


@pytest.mark.usefixtures("shell")
def test_getting_started_in_c(environment, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(*examples("start-c.md", "cmake"))
    follow("start-c.md", tmp_path, environment)


def test_getting_started_with_the_command(environment, tmp_path):
    del environment["LD_LIBRARY_PATH"]
    follow("start-command.md", tmp_path, environment)


@pytest.mark.parametrize("compiler", ["cc -std=c99 first.c", "c++ -std=c++11 first.cpp"])
def test_pkg_config(shell, compiler):
    shell(f"{compiler} {STRICT} $(pkg-config --cflags --libs tallow) -o shared")
    assert shell("./shared") == ANSWER
    assert re.search(f"NEEDED +{SONAME}\n", shell("objdump --private-headers shared"))

    flags = shell("pkg-config --static --cflags --libs tallow").strip()
    shell(f"{compiler} {STRICT} {flags.replace('-ltallow', '-l:libtallow.a')} -o static")
    assert shell("env -u LD_LIBRARY_PATH ./static") == ANSWER


@pytest.mark.parametrize(("language", "source"), [("C", "first.c"), ("CXX", "first.cpp")])
def test_find_package(shell, tmp_path, language, source):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        project(user {language})
        find_package(tallow {tallow.__version__} EXACT REQUIRED)
        foreach(kind shared static)
            add_executable(${{kind}} {source})
            target_link_libraries(${{kind}} tallow::${{kind}})
        endforeach()
    """)
    shell("cmake -B user && cmake --build user")
    for kind in ("shared", "static"):
        assert shell(f"env -u LD_LIBRARY_PATH user/{kind}") == ANSWER
        assert (SONAME in shell(f"objdump --private-headers user/{kind}")) == (kind == "shared")


def test_the_library_has_its_version_and_exports_only_the_header(shell, libraries):
    assert shell("pkg-config --modversion tallow").strip() == tallow.__version__
    assert (libraries / SONAME).resolve().name == f"libtallow.so.{tallow.__version__}"
    library = shlex.quote(str(libraries / SONAME))
    assert set(shell(f"nm -D --defined-only --just-symbols {library}").split()) == DECLARED


def test_apt_can_install_the_package(deb):
    assert "Inst tallow" in output(
        ["apt-get", "install", "--simulate", "--reinstall", "--no-install-recommends", deb]
    )
    assert re.fullmatch(r"libc6 \(>= [\d.]+\)\n", output(["dpkg-deb", "--field", deb, "Depends"]))
    assert "ldconfig" in output(["dpkg-deb", "--info", deb, "postinst"])
    owners = {line.split()[1] for line in output(["dpkg-deb", "--contents", deb]).splitlines()}
    assert owners == {"root/root"}


def test_the_package_has_everything_that_is_installed(installed, unpacked):
    def names(folder):
        return {path.name.removesuffix(".gz") for path in folder.rglob("*") if path.is_file()}

    assert names(unpacked) == names(installed) | {"copyright"}
    assert (unpacked / "share/doc/tallow/copyright").read_text() == (ROOT / "LICENSE").read_text()


def test_the_package_has_the_manual_and_completions_where_debian_looks(unpacked):
    share = unpacked / "share"
    assert b".TH" in gzip.decompress((share / "man/man1/tallow.1.gz").read_bytes())
    for path in [
        "bash-completion/completions/tallow",
        "fish/vendor_completions.d/tallow.fish",
        "zsh/vendor-completions/_tallow",
    ]:
        assert "tallow" in (share / path).read_text()
