"""Floating-point arithmetic, comparisons and conversions."""

from __future__ import annotations

import re

from .emitter import FLOAT_TYPES, Emitter, c_type, instruction
from .integers import rule
from .syntax import PtxError, bits_of

FLOAT = r"f32|f64|b?f16(?:x2)?"
INTEGER = r"[su](?:8|16|32|64)"
ROUNDED = ("rn", "rz", "rm", "rp")
# For each operation: its expression, where {f} is the suffix of a libm name, and how it may round.
# The approximate ones are computed exactly.
OPERATIONS: dict[str, tuple[str, tuple[str | None, ...]]] = {
    "add": ("a + b", (None, *ROUNDED)),
    "sub": ("a - b", (None, *ROUNDED)),
    "mul": ("a * b", (None, *ROUNDED)),
    "fma": ("__builtin_fma{f}(a, b, c)", ROUNDED),
    "mad": ("__builtin_fma{f}(a, b, c)", ROUNDED),
    "div": ("a / b", ("approx", "full", *ROUNDED)),
    "rcp": ("1 / a", ("approx", *ROUNDED)),
    "sqrt": ("__builtin_sqrt{f}(a)", ("approx", *ROUNDED)),
    "rsqrt": ("1 / __builtin_sqrt(a)", ("approx",)),
    "ex2": ("__builtin_exp2{f}(a)", ("approx",)),
    "lg2": ("__builtin_log2{f}(a)", ("approx",)),
    "sin": ("__builtin_sin{f}(a)", ("approx",)),
    "cos": ("__builtin_cos{f}(a)", ("approx",)),
    "tanh": ("__builtin_tanh{f}(a)", ("approx",)),
    "abs": ("__builtin_fabs{f}(a)", (None,)),
    "neg": ("-a", (None,)),
    "min": ("minimum(a, b)", (None,)),
    "max": ("maximum(a, b)", (None,)),
    "copysign": ("__builtin_copysign{f}(b, a)", (None,)),
}
# The first target on which each operation takes 16-bit floats.
HALF_TARGETS = {
    "f16": dict.fromkeys(["add", "sub", "mul", "fma", "abs", "neg", "ex2", "tanh"], 75)
    | dict.fromkeys(["min", "max"], 80),
    "bf16": dict.fromkeys(["fma", "abs", "neg", "min", "max"], 80)
    | dict.fromkeys(["add", "sub", "mul", "ex2", "tanh"], 90),
}
COMPARISONS = {
    **dict.fromkeys(["lt", "lo"], "a < b"),
    **dict.fromkeys(["le", "ls"], "a <= b"),
    **dict.fromkeys(["gt", "hi"], "a > b"),
    **dict.fromkeys(["ge", "hs"], "a >= b"),
    "eq": "a == b",
    "ne": "a < b || a > b",
    "equ": "!(a < b || a > b)",
    "neu": "a != b",
    "ltu": "!(a >= b)",
    "leu": "!(a > b)",
    "gtu": "!(a <= b)",
    "geu": "!(a < b)",
    "num": "a == a && b == b",
    "nan": "a != a || b != b",
}
COMBINATIONS = {"and": "&", "or": "|", "xor": "^"}
F16_ONE = "0x3C00"
TO_WHOLE = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}

for test, template in {
    "finite": "__builtin_isfinite({0})",
    "infinite": "__builtin_isinf({0})",
    "number": "!__builtin_isnan({0})",
    "notanumber": "__builtin_isnan({0})",
    "normal": "__builtin_isnormal({0}) || {0} == 0",
    "subnormal": "__builtin_isfinite({0}) && !__builtin_isnormal({0}) && {0} != 0",
}.items():
    rule(rf"testp\.{test}\.(?P<t>f32|f64)", "pred t", template)
rule(r"cvt\.rna\.tf32\.f32", "b32 f32", "round_to_tf32({0}, false)", since=80)
rule(r"cvt\.rn\.tf32\.f32", "b32 f32", "round_to_tf32({0}, true)", since=90)


def is_half(type_: str) -> bool:
    return "f16" in type_


def flush(value: str, type_: str, ftz: str | None) -> str:
    return f"flush_{type_}({value})" if ftz and type_ in ("f16", "f32", "f64") else value


def decode(value: str, type_: str, ftz: str | None) -> str:
    """The number that a scalar of this type holds."""
    value = flush(value, type_, ftz)
    return f"{type_}_to_float({value})" if is_half(type_) else value


def encode(value: str, type_: str, rounding: str | None, modifiers: re.Match[str]) -> str:
    if modifiers["sat"]:
        value = f"saturate({value})"
    if modifiers["relu"]:
        value = f"rectify({value})"
    if not is_half(type_):
        return value
    mode = rounding if rounding in ROUNDED else "rn"
    return f"narrow({value}, {type_.upper()}_FRACTION_BITS, ROUND_{mode.upper()})"


def evaluate(sources: list[str], expression: str, result_type: str, rounding: str | None) -> str:
    """Declares `result` as an expression of a, b and c, rounded as asked."""
    directed = rounding in ("rz", "rm", "rp")
    qualifier = "volatile " if directed else ""
    names = "abc"[: len(sources)]
    inputs = "".join(
        f"{qualifier}__auto_type {name} = {value};"
        for name, value in zip(names, sources, strict=True)
    )
    result = f"{qualifier}{result_type} result = {expression};"
    if directed:
        result = f"set_rounding(ROUND_{str(rounding).upper()}); {result} set_rounding(ROUND_RN);"
    return inputs + result


@instruction(
    rf"(?P<name>{'|'.join(OPERATIONS)})(?:\.(?P<rounding>r[nzmp]|approx|full))?(?P<ftz>\.ftz)?"
    rf"(?P<nan>\.NaN)?(?P<sat>\.sat)?(?P<relu>\.relu)?\.(?P<type>{FLOAT})"
)
def arithmetic(emitter: Emitter, match: re.Match[str], operands: list[str]) -> str:
    name, rounding, ftz, type_ = match.group("name", "rounding", "ftz", "type")
    scalar = type_.removesuffix("x2")
    template, roundings = OPERATIONS[name]
    if rounding not in roundings or (is_half(scalar) and name not in HALF_TARGETS[scalar]):
        raise PtxError("unknown instruction")
    emitter.require(HALF_TARGETS[scalar][name] if is_half(scalar) else 0)
    emitter.require(80 if match["nan"] or match["relu"] else 0)
    expression = template.format(f="f" if scalar == "f32" else "")
    if (name, rounding) == ("div", "approx"):
        expression = "divide_approximately(a, b)"
    if match["nan"]:
        expression = f"a != a || b != b ? f32_from_bits(F32_NAN) : {expression}"
    sources = [emitter.read(operand, type_) for operand in operands[1:]]
    result = flush(encode("result", scalar, rounding, match), scalar, ftz)
    if not is_half(scalar):
        values = [decode(source, scalar, ftz) for source in sources]
        code = evaluate(values, expression, c_type(scalar), rounding)
        return code + emitter.write(operands[0], type_, result)
    code = "uint32_t packed = 0;"
    for shift in range(0, bits_of(type_), 16):
        values = [f"(double){decode(f'{source} >> {shift}', scalar, ftz)}" for source in sources]
        code += f"{{ {evaluate(values, expression, 'double', rounding)}"
        code += f"packed |= (uint32_t){result} << {shift}; }}"
    return code + emitter.write(operands[0], type_, "packed")


COMPARE = rf"\.(?P<test>{'|'.join(COMPARISONS)})(?:\.(?P<combine>and|or|xor))?(?P<ftz>\.ftz)?"
COMPARED = r"\.(?P<type>[bsu](?:16|32|64)|f16|f16x2|f32|f64)"


def declare_outcomes(emitter: Emitter, match: re.Match[str], operands: list[str]) -> str:
    """Declares `first` and `second`: a test and its opposite, or the tests of two packed halves."""
    type_ = match["type"]
    scalar = type_.removesuffix("x2")
    sources = [emitter.read(operand, type_) for operand in operands[1:3]]
    code = "bool first; bool second;"
    shifts = {"first": ""} if scalar == type_ else {"first": "", "second": " >> 16"}
    for name, shift in shifts.items():
        values = [decode(source + shift, scalar, match["ftz"]) for source in sources]
        code += (
            f"{{ {evaluate(values, COMPARISONS[match['test']], 'bool', None)} {name} = result; }}"
        )
    if scalar == type_:
        code += "second = !first;"
    if match["combine"]:
        combine = f"{COMBINATIONS[match['combine']]}= {emitter.read(operands[3], 'pred')};"
        code += f"first {combine} second {combine}"
    return code


@instruction(rf"setp{COMPARE}{COMPARED}")
def set_predicates(emitter: Emitter, match: re.Match[str], operands: list[str]) -> str:
    code = declare_outcomes(emitter, match, operands)
    for target, value in zip(operands[0].split("|"), ["first", "second"], strict=False):
        code += emitter.write(target, "pred", value)
    return code


@instruction(rf"set{COMPARE}\.(?P<result>[suf](?:16|32)|f16x2){COMPARED}")
def set_value(emitter: Emitter, match: re.Match[str], operands: list[str]) -> str:
    result = match["result"]
    true = {"f32": "1", "f16": F16_ONE, "f16x2": F16_ONE}.get(result, "-1")
    value = f"first * {true}"
    if match["type"] == "f16x2":
        value = f"(uint16_t)({value}) | (uint32_t)(second * {true}) << 16"
    return declare_outcomes(emitter, match, operands) + emitter.write(operands[0], result, value)


def integer_range(type_: str) -> str:
    name = c_type(type_).removesuffix("_t").upper()
    return f"{name}_MIN, {name}_MAX" if type_[0] == "s" else f"0, {name}_MAX"


@instruction(rf"cvt(\.sat)?\.({INTEGER})\.({INTEGER})")
def convert_integer(emitter: Emitter, match: re.Match[str], operands: list[str]) -> str:
    saturate, target, source = match.groups()
    value = emitter.read(operands[1], source)
    if saturate:
        value = f"clamp({value}, {integer_range(target)})"
    return emitter.write(operands[0], target, value)


def read_for_conversion(emitter: Emitter, match: re.Match[str], operand: str) -> str:
    source, target = match.group("source", "target")
    if "bf16" in source + target:
        emitter.require(80 if "f32" in (source, target) else 90)
    ftz = match["ftz"] if source == "f32" else None
    return decode(emitter.read(operand, source), source, ftz)


@instruction(
    r"cvt\.(?P<rounding>r[nzmp]i)(?P<ftz>\.ftz)?(?:\.sat)?"
    rf"\.(?P<target>{INTEGER})\.(?P<source>f32|f64|b?f16)"
)
def convert_to_integer(emitter: Emitter, match: re.Match[str], operands: list[str]) -> str:
    source, target = match.group("source", "target")
    value = read_for_conversion(emitter, match, operands[1])
    whole = f"__builtin_{TO_WHOLE[match['rounding']]}({value})"
    bits = bits_of(target)
    for_nan = 1 << (bits - 1) if source == "f64" or bits == 64 else 0
    return emitter.write(
        operands[0], target, f"to_integer({whole}, {integer_range(target)}, {for_nan}ULL)"
    )


@instruction(
    r"cvt(?:\.(?P<rounding>r[nzmp]i?))?(?P<ftz>\.ftz)?(?P<sat>\.sat)?(?P<relu>\.relu)?"
    rf"\.(?P<target>{FLOAT})\.(?P<source>f32|f64|b?f16|{INTEGER})"
)
def convert_to_float(emitter: Emitter, match: re.Match[str], operands: list[str]) -> str:
    rounding, target = match.group("rounding", "target")
    scalar = target.removesuffix("x2")
    emitter.require(80 if match["relu"] or scalar != target else 0)
    values = [read_for_conversion(emitter, match, operand) for operand in operands[1:]]
    if rounding in TO_WHOLE:
        values = [f"__builtin_{TO_WHOLE[rounding]}({value})" for value in values]
    if target in FLOAT_TYPES:
        result = flush(encode("result", target, rounding, match), target, match["ftz"])
        code = evaluate(values, "a", c_type(target), rounding)
        return code + emitter.write(operands[0], target, result)
    halves = (
        f"(uint32_t){encode(value, scalar, rounding, match)} << {16 * i}"
        for i, value in enumerate(reversed(values))
    )
    return emitter.write(operands[0], target, " | ".join(halves))
