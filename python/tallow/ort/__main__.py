"""Runs a Python program with `import onnxruntime` giving Tallow."""

import argparse
import runpy
import sys
from pathlib import Path

from tallow.ort import install


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tallow.ort", description=__doc__)
    parser.add_argument("-m", dest="is_module", action="store_true", help="run a module by name")
    parser.add_argument(
        "command", nargs=argparse.REMAINDER, help="the script or module, then its arguments"
    )
    arguments = parser.parse_args()
    if not arguments.command:
        parser.error("give a script, or -m and a module")
    program = arguments.command[0]
    sys.argv = arguments.command
    if arguments.is_module:
        install()
        runpy.run_module(program, run_name="__main__", alter_sys=True)
        return
    if not Path(program).exists():
        parser.error(f'there is no script "{program}"')
    # As in `python script.py`, the script's folder takes the place of the current one.
    if not sys.flags.safe_path:
        sys.path[0] = str(Path(program).resolve().parent)
    install()
    runpy.run_path(program, run_name="__main__")


if __name__ == "__main__":
    main()
