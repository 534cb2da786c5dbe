"""The instructions of sm_90: early starts, clusters, and products by four warps."""

from __future__ import annotations

import re

from .control import meet, slot
from .emitter import Emitter, instruction
from .syntax import PtxError, elements

HOPPER = 90
LEFT_WORDS = 4
SUM_WORDS = 4  # For each eight columns.


@instruction(r"griddepcontrol\.(wait|launch_dependents)", since=HOPPER)
def order_kernels(_: Emitter, match: re.Match[str], __: list[str]) -> str:
    return "thread->is_early = false;" if match[1] == "wait" else ""


@instruction(r"barrier\.cluster\.(arrive(?:\.relaxed)?|wait)\.aligned", since=HOPPER)
def cluster_barrier(emitter: Emitter, match: re.Match[str], _: list[str]) -> str:
    """Threads both arrive and wait at the wait, so nothing should come between the two."""
    if match[1] != "wait":
        return ""
    emitter.kernel.barrier_count += 1
    return f"machine_cluster_barrier(thread, {emitter.kernel.barrier_count});"


@instruction(r"fence\.release\.sync_restrict::shared::cta\.cluster", since=HOPPER)
def cluster_fence(_: Emitter, __: re.Match[str], ___: list[str]) -> str:
    return ""


@instruction(r"mapa\.shared::cluster\.u32", since=HOPPER)
def map_to_block(emitter: Emitter, _: re.Match[str], operands: list[str]) -> str:
    address, rank = (emitter.read(operand, "u32") for operand in operands[1:])
    return emitter.write(operands[0], "u32", f"{address} | ({rank} + 1) << CLUSTER_RANK_SHIFT")


@instruction(r"ld\.shared::cluster\.v4\.f32", since=HOPPER)
def load_from_block(emitter: Emitter, _: re.Match[str], operands: list[str]) -> str:
    targets, address = operands
    code = (
        f"float *p = machine_cluster_read(thread, {emitter.address(address)}, 16, {emitter.text});"
    )
    return code + "".join(
        emitter.write(target, "f32", f"p[{i}]") for i, target in enumerate(elements(targets))
    )


@instruction(
    r"wgmma\.(?:fence|commit_group|wait_group)\.sync\.aligned|fence\.proxy\.async\.shared::cta",
    since=HOPPER,
)
def order_products(_: Emitter, __: re.Match[str], ___: list[str]) -> str:
    """A product is done when it is issued."""
    return ""


@instruction(
    r"wgmma\.mma_async\.sync\.aligned\.m64n(\d+)k8\.f32\.tf32\.tf32",
    since=HOPPER,
)
def multiply_by_warpgroup(emitter: Emitter, match: re.Match[str], operands: list[str]) -> str:
    """Each warp makes its 16 rows as mma would, reading its own copy of the right operand."""
    sums, left = elements(operands[0]), elements(operands[1])
    descriptor, adds, *options = operands[2:]
    if len(left) != LEFT_WORDS or options != ["1", "1"]:
        raise PtxError("the left operand must be in registers, and neither negated nor transposed")
    if len(sums) * 2 != int(match[1]):
        raise PtxError("the sums have the wrong number of registers")
    inputs = [emitter.read(name, "b32") for name in left]
    inputs += [f"{emitter.read(adds, 'u32')} ? {emitter.read(name, 'b32')} : 0" for name in sums]
    groups, first_right = len(sums) // SUM_WORDS, len(inputs)
    code = (
        f"machine_read_right(thread, {emitter.read(descriptor, 'b64')}, {groups},"
        f" &{slot(first_right)}, {emitter.text});"
    )
    operation = ""
    for group in range(groups):
        own = [LEFT_WORDS + SUM_WORDS * group + i for i in range(SUM_WORDS)]
        right = [first_right + 2 * group, first_right + 2 * group + 1]
        numbers = ", ".join(map(str, [*own, *range(LEFT_WORDS), *right, *own]))
        operation += (
            f"{{ static const uint8_t slots[] = {{{numbers}}};"
            f" machine_mma(warp, lanes, FORMAT_TF32, 2, slots); }}"
        )
    code += meet(emitter, "-1", inputs, operation)
    return code + "".join(
        emitter.write(name, "b32", slot(LEFT_WORDS + i)) for i, name in enumerate(sums)
    )
