"""Models that once crashed, hung or gave a wrong result. They are also seeds for the fuzzer."""

import numpy as np
import pytest
from onnx import helper

import tallow
from models import model, parse
from oracles import ints

HUGE = 2**40  # a size that only an empty tensor can have
DOUBLINGS = " ".join(f"a{i + 1} = Concat<axis = 0>(a{i}, a{i})" for i in range(64))


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


@pytest.mark.parametrize(
    ("graph", "weights"),
    [
        ("(float[n] x) => (y) { a = Tile(x, r)  y = Tile(a, r) }", {"r": ints(2**32)}),
        (f"(float[n] a0) => (y) {{ {DOUBLINGS}  y = Identity(a64) }}", {}),
        ("(float[33554432] x) => (y) { y = Resize(x, , s) }", {"s": np.float32([2**39])}),
        (
            "(float[1, 1, 17179869185] x, int64[1, 1, 17179869185] i) => (y) {"
            " y = MaxUnpool<kernel_shape = [1], strides = [1073741824]>(x, i) }",
            {},
        ),
    ],
    ids=["Tile", "Concat", "Resize", "MaxUnpool"],
)
def test_a_size_does_not_wrap_to_a_small_one(graph, weights):
    with pytest.raises(tallow.ModelError, match="a size does not fit in 64 bits"):
        tallow.Session(model(graph, weights=weights))


def test_the_length_of_a_range_does_not_wrap():
    weights = {"start": 0, "limit": -(2**63), "delta": -1}
    with pytest.raises(tallow.ModelError, match="does not fit in 64 bits"):
        tallow.Session(model("() => (y) { y = Range(start, limit, delta) }", weights=weights))


def test_elements_that_come_from_sizes_still_wrap():
    graph = "(float[3] x) => (y) { n = Size(x)  y = Mul(n, factor) }"
    hashing = model(graph, weights={"factor": np.int64(2**62)})
    assert tallow.run(hashing, {"x": zeros(3)})["y"] == -(2**62)


@pytest.mark.parametrize(("op", "dtype"), [("Conv", np.float32), ("ConvInteger", np.uint8)])
def test_a_huge_kernel_of_no_channels_is_refused(op, dtype):
    x = zeros(1, 0, 2**22, 2**22, dtype=dtype)
    with pytest.raises(tallow.ModelError, match="kernel's element count"):
        tallow.Session(model(f"() => (y) {{ y = {op}(x, x) }}", weights={"x": x}))


def test_no_ngrams_are_counted_in_any_number_of_empty_rows():
    graph = """(x) => (y) { y = TfIdfVectorizer<
        mode = "TF", min_gram_length = 1, max_gram_length = 1, max_skip_count = 0,
        ngram_counts: ints = [], ngram_indexes: ints = [], pool_int64s: ints = []>(x) }"""
    assert tallow.run(model(graph), {"x": zeros(HUGE, 0, dtype=np.int64)})["y"].shape == (HUGE, 0)


@pytest.mark.parametrize("value", [{"value_string": b"a\0b"}, {"value_strings": [b"a", b"a\0b"]}])
def test_a_string_attribute_is_not_cut_at_a_zero_byte(value):
    proto = parse("() => (y) {}")
    proto.graph.node.append(helper.make_node("Constant", [], ["y"], **value))
    with pytest.raises(tallow.UnsupportedError, match="a zero byte in the text of attribute"):
        tallow.Session(proto.SerializeToString())


def test_a_probe_does_not_take_different_sizes_to_be_equal():
    graph = """(float[n, 12, 4] x, float[n, 3, 1] scales) => (y) {
        negated = Neg(x)  blocks = Reshape(negated, shape)  scaled = Mul(blocks, scales)
        found = NonZero(scaled)  y = Squeeze(found)
    }"""
    feeds = {"x": zeros(2, 12, 4), "scales": zeros(2, 3, 1)}
    feeds["x"][1, 11, 3] = feeds["scales"][1, 2] = 1
    y = tallow.run(model(graph, weights={"shape": ints(0, 3, 16)}), feeds)["y"]
    assert y.tolist() == [1, 2, 15]


def test_a_slice_with_a_long_step_is_not_read_if_it_is_empty():
    graph = "(float[2, n] x) => (y) { part = Slice(x, two, step, one, step)  y = Neg(part) }"
    weights = {"one": ints(1), "two": ints(2), "step": ints(2**21)}
    session = tallow.Session(model(graph, weights=weights))
    for size in (3, 2, 0):
        assert session.run({"x": zeros(2, size)})["y"].shape == (2, size > 2)


def test_a_slice_of_an_empty_slice_is_not_read():
    graph = """(int16[n] x, int64[1] end) => (y) {
        empty = Slice(x, far, three)  part = Slice(empty, beyond, end)  y = Div(part, part)
    }"""
    weights = {"far": ints(65536), "three": ints(3), "beyond": ints(2**32)}
    session = tallow.Session(model(graph, weights=weights))
    assert session.run({"x": zeros(0, dtype=np.int16), "end": ints(3)})["y"].shape == (0,)


@pytest.mark.parametrize(
    ("node", "shape", "result"),
    [("Det", (0, 2**20, 2**20), (0,)), ("Unique<axis = 0>", (0, HUGE), (0, HUGE))],
)
def test_no_turn_is_taken_over_the_columns_of_nothing(node, shape, result):
    contents = model(f"(float[{', '.join('abc'[: len(shape)])}] x) => (y) {{ y = {node}(x) }}")
    with tallow.deadline(30):
        assert tallow.run(contents, {"x": zeros(*shape)})["y"].shape == result


def test_a_vector_takes_one_scale_of_a_size_that_is_not_declared():
    contents = model("(int8[2] x, float[?] scale) => (y) { y = DequantizeLinear(x, scale) }")
    assert tallow.run(contents, {"x": np.int8([1, 2]), "scale": [3.0]})["y"].tolist() == [3, 6]


def test_an_empty_choice_is_the_default():
    graph = '(x, labels) => (y) { y = NegativeLogLikelihoodLoss<reduction = "">(x, labels) }'
    feeds = {"x": np.float32([[1], [3]]), "labels": ints(0, 0)}
    assert tallow.run(model(graph), feeds)["y"].tolist() == -2


def test_the_command_does_not_print_endless_empty_lists(command, save_model):
    graph = "() => (y) { y = Cast<to = 8>(x) }"
    path = save_model(model(graph, weights={"x": zeros(HUGE, 0)}))
    assert f"{HUGE} empty lists" in command("run", path, status=1).stderr


def test_a_branch_captures_a_value_with_an_empty_name():
    proto = parse(
        """(float x, bool c) => (y) {
        y = If<then_branch = a () => (x) {}, else_branch = b () => (z) { z = Neg(one) }>(c)
    }""",
        weights={"one": np.float32(1)},
    )
    proto.graph.input[0].name = proto.graph.node[0].attribute[0].g.output[0].name = ""
    assert not tallow.infer_shapes(proto.SerializeToString()).diagnostics
    assert tallow.run(proto.SerializeToString(), {"": np.float32(2), "c": True})["y"] == 2


@pytest.mark.parametrize(("size", "quotient"), [(0, 0), (3, 1)])
def test_a_size_over_itself_is_not_inferred_to_be_one(size, quotient):
    graph = "(float[n] x) => (y) { s = Shape(x)  q = Div(s, s)  y = ConstantOfShape(q) }"
    (inferred,) = tallow.infer_shapes(model(graph)).shapes["y"]
    assert eval(str(inferred), {"n": size}) == quotient
    assert tallow.run(model(graph), {"x": zeros(size)})["y"].shape == (quotient,)


@pytest.mark.parametrize(
    "nodes",
    [
        "y = {inner}",
        "y = If<then_branch = t () => (z) {{ z = {inner} }}, else_branch = e () => (x) {{}}>(c)",
    ],
)
def test_branches_of_different_types_are_refused_at_any_depth(nodes):
    inner = "If<then_branch = a () => (x) {}, else_branch = b () => (n) { n = Size(x) }>(d)"
    with pytest.raises(tallow.ModelError, match="types f32 and i64"):
        tallow.Session(model(f"(float x, bool c, bool d) => (y) {{ {nodes.format(inner=inner)} }}"))
