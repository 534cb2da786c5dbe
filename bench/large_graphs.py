"""Graphs of any size, each in a shape that could make some part of an engine take quadratic time.

Each function gives the text of about `n` nodes. They read x, a float[1, N], and make y.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray

Feeds = dict[str, NDArray[np.float32]]

CONSTANTS = """
    int64[1] first = {0}, int64[1] second = {1}, int64[1] two = {2}, int64[1] all = {-1},
    int64 zero = {0}, int64 once = {1}, float one = {1}, float[1, 1] unit = {1},
    float[1, 1, 1] tap = {1}
"""


class Graph(NamedTuple):
    nodes: Iterable[str]
    inputs: Iterable[str] = ()
    """More of them, each like x."""
    outputs: Iterable[str] = ()
    weights: Iterable[str] = ()
    functions: Iterable[str] = ()


GRAPHS: dict[str, Callable[[int], Graph]] = {}


def listed(function: Callable[[int], Graph]) -> Callable[[int], Graph]:
    GRAPHS[function.__name__] = function
    return function


def names(stem: str, count: int) -> list[str]:
    return [f"{stem}{i}" for i in range(count)]


def links(n: int, *nodes: str, start: str = "Identity(x)") -> list[str]:
    """Repeats the nodes, which read {a}, make {b}, and may use their number {i}."""
    count = n // len(nodes)
    middle = [node.format(a=f"v{i}", b=f"v{i + 1}", i=i) for i in range(count) for node in nodes]
    return [f"v0 = {start}", *middle, f"y = Identity(v{count})"]


def rays(n: int) -> list[str]:
    return [f"r{i} = LeakyRelu<alpha = {i}.0>(x)" for i in range(n)]


def joined(parts: Iterable[str], axis: int = 1) -> str:
    return f"y = Concat<axis = {axis}>({', '.join(parts)})"


@listed
def chain(n: int) -> Graph:
    return Graph(links(n, "t{i} = Sin({a})", "{b} = Add(t{i}, {a})"))


@listed
def reversed_chain(n: int) -> Graph:
    return Graph(reversed(list(chain(n).nodes)))


@listed
def steps(n: int) -> Graph:
    return Graph(links(n, "{b} = Softmax({a})"))


@listed
def fan(n: int) -> Graph:
    return Graph([*rays(n), joined(names("r", n))])


@listed
def wide_sum(n: int) -> Graph:
    return Graph([*rays(n), f"y = Sum({', '.join(names('r', n))})"])


@listed
def deep_concat(n: int) -> Graph:
    return Graph(rays(n // 2) + links(n // 2, "{b} = Concat<axis = 1>({a}, r{i})"))


@listed
def deep_concat_in_front(n: int) -> Graph:
    return Graph(rays(n // 2) + links(n // 2, "{b} = Concat<axis = 0>(r{i}, {a})"))


@listed
def wide_split(n: int) -> Graph:
    parts = names("p", n)
    return Graph(
        ["t = Tile(x, times)", f"{', '.join(parts)} = Split<num_outputs = {n}>(t)", joined(parts)],
        weights=[f"int64[2] times = {{{n}, 1}}"],
    )


@listed
def many_inputs(n: int) -> Graph:
    return Graph(links(n, "{b} = Add({a}, x{i})"), inputs=names("x", n))


@listed
def many_sizes(n: int) -> Graph:
    return Graph([joined(names("x", n))], inputs=names("x", n))


@listed
def many_outputs(n: int) -> Graph:
    return Graph([*rays(n), "y = Neg(x)"], outputs=names("r", n))


@listed
def many_weights(n: int) -> Graph:
    weights = [f"float[1] w{i} = {{{i}}}" for i in range(n)]
    return Graph(links(n, "{b} = Add({a}, w{i})"), weights=weights)


@listed
def constants(n: int) -> Graph:
    return Graph(links(n, "{b} = Add({a}, one)", start="Identity(unit)"))


@listed
def products(n: int) -> Graph:
    layer = ["p{i} = MatMul({a}, unit)", "q{i} = Add(p{i}, one)", "{b} = Relu(q{i})"]
    return Graph(links(n, *layer, start="Transpose(x)"))


@listed
def sibling_products(n: int) -> Graph:
    nodes = [f"r{i} = MatMul(column, w{i})" for i in range(n)]
    weights = [f"float[1, 1] w{i} = {{{i}}}" for i in range(n)]
    return Graph(["column = Transpose(x)", *nodes, joined(names("r", n))], weights=weights)


@listed
def convolutions(n: int) -> Graph:
    layer = ["p{i} = Conv({a}, tap)", "q{i} = Mul(p{i}, unit)", "{b} = Add(q{i}, {a})"]
    return Graph(links(n, *layer, start="Unsqueeze(x, first)"))


@listed
def long_epilogue(n: int) -> Graph:
    nodes = links(n, "p{i} = Mul({a}, half)", "{b} = Add(p{i}, one)", start="MatMul(unit, x)")
    return Graph(nodes, weights=["float half = {0.5}"])


@listed
def quantized(n: int) -> Graph:
    pair = ["q{i} = QuantizeLinear({a}, one)", "d{i} = DequantizeLinear(q{i}, one)"]
    return Graph(links(n, *pair, "{b} = Transpose(d{i})"))


@listed
def casts(n: int) -> Graph:
    return Graph(links(n, "h{i} = Cast<to = 10>({a})", "{b} = Cast<to = 1>(h{i})"))


@listed
def views(n: int) -> Graph:
    turn = ["t{i} = Transpose({a})", "f{i} = Flatten<axis = 0>(t{i})"]
    return Graph(
        links(n, *turn, "{b} = Reshape(f{i}, pairs)"), weights=["int64[2] pairs = {2, -1}"]
    )


@listed
def slices(n: int) -> Graph:
    grow = "p{i} = Concat<axis = 1>({a}, unit)"
    return Graph(links(n, grow, "{b} = Slice(p{i}, first, all, second)"))


@listed
def shape_arithmetic(n: int) -> Graph:
    sums = ["p{i} = Mul({a}, size)", "q{i} = Mod(p{i}, prime)", "{b} = Max(q{i}, two)"]
    nodes = ["size = Shape<start = 1>(x)", *links(n, *sums, start="Identity(size)")]
    return Graph([*nodes, "z = ConstantOfShape(y)"], outputs=["z"], weights=["int64 prime = {7}"])


@listed
def computed_shapes(n: int) -> Graph:
    size = ["s{i} = Size({a})", "m{i} = Mod(s{i}, prime)", "k{i} = Add(m{i}, two)"]
    nodes = links(n, *size, "t{i} = ReduceMax<keepdims = 0>({a})", "{b} = Expand(t{i}, k{i})")
    return Graph(nodes, weights=["int64 prime = {7}"])


@listed
def segments(n: int) -> Graph:
    return Graph(
        links(n, "m{i} = Cast<to = 9>({a})", "{b} = Compress({a}, m{i})", start="Reshape(x, all)")
    )


@listed
def segments_with_growing_sizes(n: int) -> Graph:
    """Each size is an expression over those of all the earlier segments."""
    found = ["m{i} = IsNaN({a})", "k{i} = Compress({a}, m{i})"]
    grown = ["p{i} = Concat<axis = 0>({a}, k{i})", "{b} = Softmax(p{i})"]
    return Graph(links(n, *found, *grown, start="Reshape(x, all)"))


@listed
def ifs(n: int) -> Graph:
    branches = "then_branch = t () => (p) {{ p = Sin({a}) }}, else_branch = e () => ({a}) {{}}"
    nodes = links(n // 2, f"{{b}} = If(go) <{branches}>")
    return Graph(["top = ReduceMax<keepdims = 0>(x)", "go = Cast<to = 9>(top)", *nodes])


@listed
def ifs_on_sizes(n: int) -> Graph:
    return Graph(["size = Size(x)", "go = Greater(size, once)", *list(ifs(n).nodes)[2:]])


@listed
def ifs_with_growing_sizes(n: int) -> Graph:
    """The sizes in each branch are an expression as deep as the graph before it."""
    grown = ["m{i} = IsNaN({a})", "k{i} = Compress({a}, m{i})"]
    branches = "then_branch = t () => (p) {{ p = Sin(e{i}) }}, else_branch = e () => (e{i}) {{}}"
    choice = ["e{i} = Concat<axis = 0>({a}, k{i})", f"{{b}} = If(go) <{branches}>"]
    return Graph([*list(ifs(0).nodes)[:2], *links(n, *grown, *choice, start="Reshape(x, all)")])


@listed
def many_readers_of_a_concat(n: int) -> Graph:
    whole = f"w = Concat<axis = 1>({', '.join(names('r', n // 4))})"
    picks = [f"c{i} = Gather<axis = 1>(w, i{i})  s{i} = Softmax(c{i})" for i in range(n // 4)]
    weights = [f"int64[1] i{i} = {{{i}}}" for i in range(n // 4)]
    return Graph([*rays(n // 4), whole, *picks, joined(names("s", n // 4))], weights=weights)


@listed
def loops(n: int) -> Graph:
    body = "body = b (i, go, p) => (go, q) {{ q = Sin(p) }}"
    return Graph(links(n // 2, f"{{b}} = Loop(once, , {{a}}) <{body}>"))


@listed
def wide_loop(n: int) -> Graph:
    before, after = ", ".join(names("p", n)), ", ".join(names("q", n))
    nodes = "  ".join(f"q{i} = Sin(p{i})" for i in range(n))
    body = f"body = b (i, go, {before}) => (go, {after}) {{ {nodes} }}"
    loop = f"{', '.join(names('r', n))} = Loop(once, , {', '.join(['x'] * n)}) <{body}>"
    return Graph([loop, joined(names("r", n))])


@listed
def wide_if(n: int) -> Graph:
    def branch(op: str) -> str:
        nodes = "  ".join(f"p{i} = {op}(r{i})" for i in range(count))
        return f"b () => ({', '.join(names('p', count))}) {{ {nodes} }}"

    count = n // 3
    branches = f"then_branch = {branch('Transpose')}, else_branch = {branch('Neg')}"
    choice = f"{', '.join(names('q', count))} = If(go) <{branches}>"
    return Graph([*list(ifs(0).nodes)[:2], *rays(count), choice, joined(names("q", count))])


@listed
def sequence(n: int) -> Graph:
    nodes = links(n, "{b} = SequenceInsert({a}, x)", start="SequenceEmpty()")
    return Graph([*nodes, "z = ConcatFromSequence<axis = 0>(y)"], outputs=["z"])


@listed
def calls(n: int) -> Graph:
    header = '<domain: "local", opset_import: ["": 21]>'
    functions = [f"{header} f{i} (a) => (b) {{ b = Sin(a) }}" for i in range(n // 2)]
    return Graph(links(n // 2, "{b} = local.f{i}({a})"), functions=functions)


def build(name: str, n: int) -> tuple[bytes, Feeds]:
    """The model, and inputs for it."""
    graph = GRAPHS[name](n)
    inputs = ["x", *graph.inputs]
    text = f"""
        <ir_version: 10, opset_import: ["": 21, "local": 1]>
        main ({", ".join(f"float[1, N_{each}] {each}" for each in inputs)})
            => ({", ".join(["y", *graph.outputs])}) <{", ".join([CONSTANTS, *graph.weights])}>
        {{ {"  ".join(graph.nodes)} }}
        {"  ".join(graph.functions)}
    """
    feeds = dict.fromkeys(inputs, np.ones((1, 4), np.float32))
    return onnx.parser.parse_model(text).SerializeToString(), feeds
