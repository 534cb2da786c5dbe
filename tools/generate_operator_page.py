"""Write docs/operators.md from the tables in src/lower and the backend tests' exceptions."""

import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs/operators.md"
LOWER = ROOT / "src/lower"
EXCEPTIONS = ROOT / "tests/python/backend_exceptions.toml"

FIRST_OPSET = 6
# By the macro that a table's row wraps its name in.
DOMAINS = {"": "", "ML": "ai.onnx.ml", "MICROSOFT": "com.microsoft"}
LAST_OPSET_MACROS = {"": "LAST_KNOWN_OPSET", "ai.onnx.ml": "LAST_KNOWN_ML_OPSET"}

INTRODUCTION = """\
<!-- Written by tools/generate_operator_page.py; do not edit. -->
# Operators

These are the operators that Tallow runs, with the opsets in which it does. Each opset has its own
version's meaning. A model that needs anything else gets an error that names the node.

## Limits

- A rank or an axis may depend on computed data, except inside the body of a loop. Each new value
  then costs a compilation, so such a model is slow the first time that it takes a new path.
- A value that a loop carries must keep its rank. To take a tensor from a sequence that starts
  empty, the body must declare its rank. A body that cannot run with its sizes is refused, even if
  the loop would take no turn.
- If a loop takes no turn, a scan output has the sizes that its body declares where only a turn
  would tell them, or else zeros, as in ONNX Runtime. Shape inference gives the sizes that a turn
  would.
- A sequence's tensors must have one rank to be joined, or to be taken from a computed position.
  Containers nest no deeper than an optional sequence of maps.
- A string in an attribute may not hold a zero byte. One in a tensor may.
- StringNormalizer ignores `locale`, and changes case one character at a time by Unicode's rules.
- RegexFullMatch uses PCRE2, in which `\\s` also matches a vertical tab, and `\\v` any line break.
  A match that backtracks beyond its limits is an error.
- Every element type runs but complex64 and complex128.
- A float that a 4-bit or 2-bit integer type cannot hold is cast to zero, as `ml_dtypes` does it.
- DequantizePacked lacks the IQ1, IQ2 and IQ3 formats. It runs on the host, as does a BitCast to or
  from a float or bool.
- DynamicQuantizeLSTM computes in float32, where ONNX Runtime also rounds its activations to 8 bits.
  [Quantized models](quantized.md) says how the other quantized operators compute.
- The mean of no elements is zero, as in ONNX Runtime. The standard leaves it open.
- A cubic GridSample with `border` padding clamps each tap, as PyTorch and ONNX Runtime do. ONNX's
  reference code clamps the point too.
- A saturating Cast takes an infinity to the greatest finite number, in every opset.

Where ONNX Runtime and the standard disagree, Tallow follows the standard:

| Case | Tallow |
|---|---|
| An LSTM's `clip` | also bounds the cell state on its way into the last activation |
| A recurrent sequence of length 0 | ends in its initial state, not in zeros |
| A float32 Range | counts its elements in float32 |
| Resize by `scales` | takes the float32 scale exactly for the size: 10 times 0.7 gives 6, not 7 |
| A Loop without a condition | takes all its turns, whatever condition its body gives |
| A backward Slice that ends past the axis | is empty |
| A pool with `VALID` padding | ignores `ceil_mode` |
| `SAME` padding | is never negative, and gives the standard's size for a dilated pool |
| A `SAME` ConvTranspose whose stride exceeds its kernel | has the standard's size |
| NonZero of a scalar | has no rows |
| StringSplit | splits at a tab too by default. With a delimiter, an empty string is one part |
| A two-class LinearClassifier with one score `s` | applies `post_transform` to `-s` and `s` |
| BatchNormalization's old output `saved_var` | is the batch's variance, not its inverse deviation |
| A domain that is imported twice | has the higher version, not the later one |
"""
TESTS = """\
## The standard's tests

`make test` runs all of ONNX's backend tests through `tallow.backend`. They pass, with these
exceptions.

| Tests | Result | Reason |
|---|---|---|
"""

Name = tuple[str, str]  # the domain, and the operator


def lowered() -> set[Name]:
    sources = "".join(path.read_text() for path in LOWER.rglob("*.c"))
    tables = "".join(re.findall(r"const Operator \w+\[\] = \{(.*?)\n\};", sources, re.DOTALL))
    return {(DOMAINS[macro], op) for macro, op in re.findall(r'\{(\w*)\(?"(\w+)"', tables)}


def first_opsets(schemas: str) -> dict[Name, int]:
    first: dict[Name, int] = {}
    for domain, op, since in re.findall(r'^\{"(?:([\w.]+)::)?(\w+)", (\d+)', schemas, re.MULTILINE):
        first.setdefault((domain, op), max(int(since), 1 if domain else FIRST_OPSET))
    return first


def domain_section(domain: str, supported: set[Name], schemas: str) -> str:
    macro = re.search(rf"{LAST_OPSET_MACROS.get(domain, '(?!)')} (\d+)", schemas)
    last = int(macro[1]) if macro else 1
    first = {op: since for (own, op), since in first_opsets(schemas).items() if own == domain}
    lines = [f"## {domain or 'The default domain'}", "", "| Operator | Opsets |", "|---|---|"]
    for op in sorted(op for own, op in supported if own == domain):
        lines.append(f"| {op} | {last if first[op] == last else f'{first[op]}-{last}'} |")
    if lacking := sorted(op for op in first if (domain, op) not in supported):
        lines += ["", f"Not supported: {', '.join(lacking)}."]
    return "\n".join(lines) + "\n"


def tests_section() -> str:
    rows = []
    for exception in tomllib.loads(EXCEPTIONS.read_text())["exception"]:
        tests = exception["tests"].replace("|", r"\|")
        result = exception.get("outcome") or f"passes within {exception['atol']}"
        rows.append(f"| `{tests}` | {result.capitalize()} | {exception['reason']} |\n")
    return TESTS + "".join(rows)


def generate() -> str:
    supported = lowered()
    schemas = "".join(path.read_text() for path in sorted(LOWER.glob("*schemas.inc")))
    domains = [domain_section(domain, supported, schemas) for domain in DOMAINS.values()]
    return "\n".join([INTRODUCTION, tests_section(), *domains])


if __name__ == "__main__":
    PAGE.write_text(generate())
