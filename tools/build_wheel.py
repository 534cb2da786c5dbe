"""Builds the sdist, and from it a manylinux wheel that has passed auditwheel and abi3audit."""

import argparse
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def run_module(*words: str | Path) -> None:
    # auditwheel looks on the path for patchelf, which pip installs beside this Python.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    subprocess.run([sys.executable, "-m", *words], env={**os.environ, "PATH": path}, check=True)


def build(work: Path) -> list[Path]:
    """Makes both packages in `work`, and returns their paths."""
    run_module("build", "--outdir", work, ROOT)
    [sdist] = work.glob("*.tar.gz")
    [untagged] = work.glob("*.whl")
    run_module("auditwheel", "repair", "--wheel-dir", work / "repaired", untagged)
    [wheel] = work.glob("repaired/*.whl")
    run_module("abi3audit", "--strict", "--summary", wheel)
    return [sdist, wheel]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the packages go")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as work:
        for package in build(Path(work)):
            print(shutil.copy(package, folder))


if __name__ == "__main__":
    main()
