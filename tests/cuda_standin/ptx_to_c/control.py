"""Branches, calls, barriers and the instructions that a warp executes together."""

from __future__ import annotations

import re

from .emitter import Emitter, instruction
from .syntax import Instruction, PtxError, Variable, elements

SLOT_COUNT = 256  # As in machine.h.
MMA_WORDS = 14  # The most registers that one mma names.
MMA_STEPS = {("tf32", "4"): 1, ("tf32", "8"): 2, ("u8_by_s8", "32"): 2} | {
    (format_, depth): steps for format_ in ("f16", "bf16") for depth, steps in [("8", 1), ("16", 2)]
}
REDUCTIONS = {
    "add": "a + b",
    "and": "a & b",
    "or": "a | b",
    "xor": "a ^ b",
    "min": "({0})a < ({0})b ? a : b",
    "max": "({0})a > ({0})b ? a : b",
}


@instruction(r"bra(?:\.uni)?")
def branch(emitter: Emitter, _: re.Match[str], operands: list[str]) -> str:
    return f"goto {emitter.labels[operands[0]]};"


@instruction(r"brx\.idx(?:\.uni)?")
def branch_by_index(emitter: Emitter, _: re.Match[str], operands: list[str]) -> str:
    index, table = operands
    cases = "".join(
        f"case {i}: goto {emitter.labels[label]};"
        for i, label in enumerate(emitter.branch_tables[table])
    )
    default = 'machine_trap(thread, "brx.idx with an index outside its table");'
    return f"switch ({emitter.read(index, 'u32')}) {{ {cases} default: {default} }}"


@instruction(r"(ret)(?:\.uni)?|exit")
def leave(emitter: Emitter, match: re.Match[str], _: list[str]) -> str:
    if not match[1] and not emitter.function.is_kernel:
        raise PtxError("exit is supported only in a kernel's own body")
    return "return;"


@instruction(r"trap|brkpt")
def trap(emitter: Emitter, _: re.Match[str], __: list[str]) -> str:
    return f"machine_trap(thread, {emitter.text});"


def copy_parameter(emitter: Emitter, target: Variable, source: Variable) -> str:
    if target.size != source.size:
        raise PtxError(f"{source.name} and {target.name} differ in size")
    to, from_ = (emitter.kernel.layout.local.place(each) for each in (target, source))
    return f"__builtin_memcpy(local + {to}, local + {from_}, {target.size});"


@instruction(r"call(?:\.uni)?")
def call(emitter: Emitter, _: re.Match[str], operands: list[str]) -> str:
    results, name, *rest = operands if operands[0][0] == "(" else ["()", *operands]
    callee = emitter.kernel.module.functions.get(name)
    if not callee:
        raise PtxError("only direct calls to the module's own functions are supported")
    (arguments,) = rest or ["()"]
    code = ""
    for parameter, argument in zip(callee.parameters, elements(arguments), strict=True):
        code += copy_parameter(emitter, parameter, emitter.variables[argument])
    code += f"{emitter.kernel.define(callee)}(thread);"
    for target, result in zip(elements(results), callee.results, strict=True):
        code += copy_parameter(emitter, emitter.variables[target], result)
    return code


def barrier_call(emitter: Emitter, barrier: list[str], vote: str) -> str:
    if barrier != ["0"]:
        raise PtxError("only barrier 0, of the whole block, is supported")
    emitter.kernel.barrier_count += 1
    return f"machine_barrier(thread, {emitter.kernel.barrier_count}, {vote})"


@instruction(r"bar(?:rier)?(?:\.cta)?\.sync(?:\.aligned)?")
def barrier(emitter: Emitter, _: re.Match[str], operands: list[str]) -> str:
    return barrier_call(emitter, operands, "false") + ";"


@instruction(r"bar(?:rier)?(?:\.cta)?\.red\.(popc|and|or)(?:\.aligned)?\.(u32|pred)")
def barrier_with_vote(emitter: Emitter, match: re.Match[str], operands: list[str]) -> str:
    count = barrier_call(emitter, operands[1:-1], emitter.read(operands[-1], "pred"))
    result = "count == machine_live_threads(thread)" if match[1] == "and" else "count"
    return f"uint32_t count = {count};" + emitter.write(operands[0], match[2], result)


def slot(index: int) -> str:
    return f"slots[{index} * WARP_SIZE]"


def meet(emitter: Emitter, mask: str, inputs: list[str], operation: str) -> str:
    """Puts the inputs in this lane's first slots and has the warp do `operation`."""
    code = "".join(f"{slot(i)} = {value};" for i, value in enumerate(inputs))
    collective = emitter.kernel.collective(operation)
    return (
        code + f"machine_meet(thread, {emitter.read(mask, 'b32')}, {collective}, {emitter.text});"
    )


@instruction(r"bar\.warp\.sync")
def warp_barrier(emitter: Emitter, _: re.Match[str], operands: list[str]) -> str:
    return meet(emitter, operands[0], [], "machine_order_warp(warp);")


@instruction(r"activemask\.b32")
def active_mask(emitter: Emitter, _: re.Match[str], operands: list[str]) -> str:
    """Lanes run one at a time, which a GPU is also free to do."""
    return emitter.write(operands[0], "b32", "1U << thread->lane")


@instruction(r"shfl\.sync\.(up|down|bfly|idx)\.b32")
def shuffle(emitter: Emitter, match: re.Match[str], operands: list[str]) -> str:
    targets, value, lane, clamp, mask = operands
    inputs = [emitter.read(operand, "b32") for operand in (value, lane, clamp)]
    code = meet(emitter, mask, inputs, f"machine_shuffle(warp, lanes, SHUFFLE_{match[1].upper()});")
    for i, target in enumerate(targets.split("|")):
        code += emitter.write(target, ("b32", "pred")[i], slot(i))
    return code


@instruction(r"vote\.sync\.(all|any|uni|ballot)\.(pred|b32)")
def vote(emitter: Emitter, match: re.Match[str], operands: list[str]) -> str:
    target, predicate, mask = operands
    code = meet(emitter, mask, [emitter.read(predicate, "pred")], "machine_vote(warp, lanes);")
    unanimous = f"{slot(0)} == {slot(1)}"
    result = {"all": unanimous, "uni": f"{unanimous} || {slot(0)} == 0"}.get(match[1], slot(0))
    return code + emitter.write(target, match[2], result)


@instruction(rf"redux\.sync\.({'|'.join(REDUCTIONS)})\.([bsu])32", since=80)
def reduce(emitter: Emitter, match: re.Match[str], operands: list[str]) -> str:
    target, value, mask = operands
    name = f"combine_{match[1]}_{match[2]}"
    expression = REDUCTIONS[match[1]].format("int32_t" if match[2] == "s" else "uint32_t")
    helper = f"static uint32_t {name}(uint32_t a, uint32_t b) {{ return {expression}; }}"
    emitter.kernel.helpers.add(helper)
    operation = f"machine_reduce(warp, lanes, {name});"
    code = meet(emitter, mask, [emitter.read(value, "b32")], operation)
    return code + emitter.write(target, "b32", slot(0))


@instruction(
    r"ldmatrix\.sync\.aligned(?=.*\.m8n8)(?=.*\.x([124]))(?:\.m8n8|\.x[124]|(\.trans)){2,3}"
    r"(\.shared(?:::cta)?)?\.b16",
    since=75,
)
def load_matrices(emitter: Emitter, match: re.Match[str], operands: list[str]) -> str:
    count, transpose, shared = match.groups()
    targets, row = operands
    address = emitter.address(row)
    if not shared:
        address = f"{address} - WINDOW_SHARED < WINDOW_SIZE ? {address} : POISON_WORD"
    operation = f"machine_load_matrices(warp, lanes, {count}, {int(bool(transpose))});"
    code = meet(emitter, "-1", [address], operation)
    for i, target in zip(range(int(count)), elements(targets), strict=True):
        code += emitter.write(target, "b32", slot(i))
    return code


def take_run(emitter: Emitter, opcode: str) -> list[list[str]]:
    """Removes the instructions with this opcode that come next, and returns their operands."""
    run: list[list[str]] = []
    while not emitter.guarded and emitter.following and len(run) + 1 < SLOT_COUNT // MMA_WORDS:
        item = emitter.following[-1]
        if not isinstance(item, Instruction) or item.opcode != opcode or item.guard:
            break
        run.append(item.operands)
        emitter.following.pop()
    return run


@instruction(r"mma\.sync\.aligned\.m16n8k(32)\.row\.col\.s32\.(u8\.s8)\.s32")
@instruction(r"mma\.sync\.aligned\.m16n8k(4|8|16)\.row\.col\.f32\.(tf32|f16|bf16)\.\2\.f32")
def multiply_matrices(emitter: Emitter, match: re.Match[str], operands: list[str]) -> str:
    """A run of these is one meeting, since switching fibers costs more than the arithmetic."""
    depth, format_ = match[1], match[2].replace(".", "_by_")
    steps = MMA_STEPS[format_, depth]
    emitter.require(75 if (format_, depth) == ("f16", "8") else 80)
    slots: dict[str, int] = {}
    results: dict[str, None] = {}
    code = operation = ""
    for each in [operands, *take_run(emitter, match[0])]:
        d, a, b, c = (elements(operand) for operand in each)
        if [len(d), len(a), len(b), len(c)] != [4, 2 * steps, steps, 4]:
            raise PtxError("a fragment has the wrong number of registers")
        for name in a + b + c:
            if name not in slots:
                slots[name] = len(slots)
                code += f"{slot(slots[name])} = {emitter.read(name, 'b32')};"
        for name in d:
            slots.setdefault(name, len(slots))
            results[name] = None
        numbers = ", ".join(str(slots[name]) for name in d + a + b + c)
        operation += (
            f"{{ static const uint8_t slots[] = {{{numbers}}};"
            f" machine_mma(warp, lanes, FORMAT_{format_.upper()}, {steps}, slots); }}"
        )
    code += meet(emitter, "-1", [], operation)
    return code + "".join(emitter.write(name, "b32", slot(slots[name])) for name in results)
