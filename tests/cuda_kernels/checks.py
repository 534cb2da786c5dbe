"""Checks on the CUDA kernels as a whole.

checks.py launches LOG...   each function is named in some test's log of launches
checks.py spills FOLDER     no hot kernel spills registers, by the compiler's reports there
"""

import re
import sys
from pathlib import Path

LIST = Path(__file__).parents[2] / "src/cuda/functions.h"
FUNCTIONS = set(re.findall(r"(?m)^ +X\(\w+, \w+, (\w+)\)", LIST.read_text()))
FUNCTIONS |= {f"tile_{a}x{b}" for a, b in re.findall(r"Y\(X, (\d+), (\d+)", LIST.read_text())}
HOT = {name for name in FUNCTIONS if name.startswith("tile_") or name.endswith("_f32")} | {
    *("add_splits", "depthwise", "gemv", "attention_parts", "reduce"),
    *("normalize_any", "softmax_any", "pool_any", "copy", "transpose"),
}


def launches(*logs):
    launched = {name for log in logs for name in Path(log).read_text().split()}
    assert launched == FUNCTIONS, f"never launched, or unknown: {sorted(launched ^ FUNCTIONS)}"


def spills(folder):
    """A kernel's section of a report also covers the functions that it calls."""
    text = "".join(report.read_text() for report in Path(folder).glob("*.usage"))
    spilled = {}
    for section in text.split("Compiling entry function")[1:]:
        name, target = re.findall(r"'(\w+)'", section)[:2]
        spilled[name, target] = sum(map(int, re.findall(r"(\d+) bytes spill", section)))
    targets = {target for _, target in spilled}
    assert {"sm_75", "sm_80"} <= targets, f"the reports cover only {targets}"
    failures = [(name, target) for name in HOT for target in targets if spilled[name, target]]
    assert not failures, f"these spill registers: {sorted(failures)}"


if __name__ == "__main__":
    {"launches": launches, "spills": spills}[sys.argv[1]](*sys.argv[2:])
