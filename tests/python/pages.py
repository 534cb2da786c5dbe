"""The examples in the docs, and the functions that the headers declare."""

import re
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
TINY = ROOT / "examples/tiny"
DECLARED = {
    name
    for header in (ROOT / "include/tallow").iterdir()
    for name in re.findall(r"TALLOW_API [^;(]*(tallow_\w+)\(", header.read_text())
}


def examples(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def transcript(page):
    """Each command in the page's console blocks, with a pattern for its output.

    A line of three dots stands for any lines.
    """
    steps = "".join(examples(page, "console"))
    for command, output in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", steps, re.MULTILINE):
        lines = output.splitlines(keepends=True)
        pattern = "".join("(?:.*\n)*" if line == "...\n" else re.escape(line) for line in lines)
        yield command, pattern


def follow(page, folder, environment):
    """Types the page's commands in `folder`, beside the tiny model, and checks what they print."""
    shutil.copytree(TINY, folder, dirs_exist_ok=True)
    steps = list(transcript(page))
    assert steps
    for command, pattern in steps:
        printed = subprocess.check_output(
            command, shell=True, cwd=folder, env=environment, text=True
        )
        assert re.fullmatch(pattern, printed), f"$ {command}\n{printed}"
