"""Usage: python -m ptx_to_c MODULE.ptx MANIFEST

Writes each kernel as C, named by its hash, beside the manifest. The manifest has these lines:

    variable NAME SIZE HEX_BYTES...
    kernel NAME HASH TARGET SHARED LOCAL MAX_THREADS REQUIRED_X _Y _Z PARAMETERS (OFFSET SIZE)...
    refused REASON
"""

from __future__ import annotations

import hashlib
import math
import sys
import tempfile
from pathlib import Path

from . import control, floats, hopper, integers, memory  # noqa: F401 (They add instructions.)
from .emitter import Kernel, literal_bits
from .layout import Layout, device_variables
from .syntax import Function, Module, PtxError, Variable, bits_of, parse_module

MAX_BLOCK_THREADS = 1024
MAX_STATIC_SHARED = 48 * 1024
MAX_PARAMETER_SIZE = 32764
HASH_DIGITS = 32


def write_atomically(path: Path, text: str) -> None:
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
        file.write(text)
    Path(file.name).replace(path)


def describe_variable(variable: Variable) -> str:
    size = bits_of(variable.type) // 8
    values = (variable.initializer or "").translate(str.maketrans("{},", "   ")).split()
    try:
        numbers = [literal_bits(value, variable.type) for value in values]
    except ValueError as problem:
        raise PtxError(f"{variable.name}: only numbers can initialize a variable") from problem
    data = b"".join(number.to_bytes(8, "little")[:size] for number in numbers)
    return f"variable {variable.name} {variable.size or len(data)} {data.hex(' ')}"


def kernel_source(kernel: Kernel, entry: str) -> str:
    layout = kernel.layout
    ranges = "".join(f"{{{start}, {each.size}}}, " for each, start in layout.shared.offsets.items())
    lines = [
        '#include "arithmetic.h"',
        f"#define LOCAL_SIZE {layout.local.end}",
        f"#define PARAMETER_SIZE {layout.parameters.end}",
        f"#define DYNAMIC_SHARED_START {layout.dynamic_shared_start()}",
        *sorted(kernel.helpers),
        *(
            f"static void {name}(Warp *warp, uint32_t lanes) {{ {body} }}"
            for body, name in kernel.collectives.items()
        ),
        *kernel.definitions,
        "const KernelCode kernel_code = {",
        f"    .run = {entry},",
        f"    .threads_meet = {int(bool(kernel.collectives or kernel.barrier_count))},",
        "    .local_size = LOCAL_SIZE,",
        f"    .shared_grain_bits = {kernel.narrowest_shared_store.bit_length() - 1},",
        "    .dynamic_shared_start = DYNAMIC_SHARED_START,",
        f"    .shared_ranges = (const SharedRange[]){{{ranges}{{0, 0}}}},",
        "};\n",
    ]
    return "\n".join(lines)


def translate_kernel(module: Module, function: Function, folder: Path) -> str:
    """Writes the kernel's C and returns its line of the manifest."""
    layout = Layout(module, function.parameters)
    kernel = Kernel(module, layout)
    source = kernel_source(kernel, kernel.define(function))
    if layout.shared.packed_size > MAX_STATIC_SHARED:
        raise PtxError(
            f"{function.name} has over {MAX_STATIC_SHARED} bytes of static shared memory"
        )
    if layout.parameters.end > MAX_PARAMETER_SIZE:
        raise PtxError(f"{function.name} has over {MAX_PARAMETER_SIZE} bytes of parameters")
    digest = hashlib.sha256(source.encode()).hexdigest()[:HASH_DIGITS]
    write_atomically(folder / f"{digest}.c", source)
    required = function.directives.get("reqntid")
    numbers = [
        module.target,
        layout.shared.packed_size,
        layout.local.end,
        math.prod(required or function.directives.get("maxntid", [MAX_BLOCK_THREADS])),
        *([*required, 1, 1][:3] if required else [0, 0, 0]),
        len(function.parameters),
    ]
    for parameter, offset in layout.parameters.offsets.items():
        numbers += [offset, parameter.size]
    return f"kernel {function.name} {digest} {' '.join(map(str, numbers))}"


def main(source: Path, manifest: Path) -> None:
    try:
        module = parse_module(source.read_text(errors="replace"))
        lines = [describe_variable(variable) for variable in device_variables(module)]
        for function in module.functions.values():
            if function.is_kernel:
                lines.append(translate_kernel(module, function, manifest.parent))
    except PtxError as problem:
        lines = [f"refused {' '.join(str(problem).split())}"]
    write_atomically(manifest, "\n".join(lines) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
