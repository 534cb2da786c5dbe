"""Shape inference and its diagnostics."""

import numpy as np
import pytest

import tallow
from models import model


def diagnose(graph, shapes=None, **options):
    return tallow.infer_shapes(model(graph, **options), shapes).diagnostics


def test_sizes_are_expressions_over_the_inputs():
    graph = """(float[batch, 3, h, w] x) => (float[] y)
        <int64[1] start = {0}, int64[1] end = {9223372036854775807}, int64[1] last = {-1},
         float[4] scales = {1, 1, 2, 0.5}> {
        all = Slice(x, start, end, last)
        big = Resize(all, , scales)
        first = Shape<end=1>(big)  sizes = Concat<axis=0>(first, last)  y = Reshape(all, sizes) }"""
    report = tallow.infer_shapes(model(graph))
    assert report.diagnostics == []
    assert report.shapes["all"] == ("batch", 3, "h", "w")
    assert report.dtypes["sizes"] == np.int64
    sizes = {"batch": 2, "h": 5, "w": 7}
    assert [eval(str(size), sizes) for size in report.shapes["big"]] == [2, 3, 10, 3]
    assert [eval(str(size), sizes) for size in report.shapes["y"]] == [2, 105]
    assert tallow.infer_shapes(model(graph), {"x": (2, 3, 5, 7)}).shapes["y"] == (2, 105)


def test_an_axis_without_a_usable_name_is_named_after_its_place():
    report = tallow.infer_shapes(model('(float[?, -1, "a b", n] x) => (float[] y) { y = Neg(x) }'))
    assert report.shapes["y"] == ("x_0", "x_1", "x_2", "n")


def test_one_name_is_one_size_unless_shapes_are_given():
    graph = model("""(float[n] x, float[n] taps) => (float[] y) {
        start = Shape(taps)  end = Shape(x)  left = Sub(end, start)
        y = ConstantOfShape(left) }""")
    assert tallow.infer_shapes(graph).shapes["y"] == (0,)
    assert tallow.infer_shapes(graph, {"x": (5,), "taps": (2,)}).shapes["y"] == (3,)
    feeds = {"x": np.ones((5,), np.float32), "taps": np.ones(2, np.float32)}
    assert tallow.run(graph, feeds)["y"].shape == (3,)


def test_a_fault_lists_its_operands():
    graph = """(float[batch, 5, 6] x) => (float[] y) {
        pooled = ReduceMean<keepdims=0, axes=[1]>(x)  y = MatMul(pooled, weight) }"""
    (found,) = diagnose(graph, opset=13, weights={"weight": np.zeros((8, 2), np.float32)})
    assert str(found).splitlines() == [
        'error: MatMul "y": inner sizes differ: 6 and 8',
        '  A  "pooled"  f32[batch, 6]   from ReduceMean "pooled"',
        '  B  "weight"  f32[8, 2]       a weight',
    ]


def test_each_root_fault_is_reported_once_and_followers_never():
    graph = """(float[2] x, float[3] z) => (float[] y) {
        a = Add(x, z)  b = Neg(ghost)  c = Abs(ghost)  d = Frobnicate(a)  fine = Neg(z)
        e = Neg(f)  f = Neg(e)  y = Sum(a, b, c, d, e, f) }"""
    report = tallow.infer_shapes(model(graph))
    assert [found.node for found in report.diagnostics] == ["a", "b", "d", "f"]
    assert set(report.shapes) == {"x", "z", "fine"}


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = Add(x, ghost)", 'input "ghost" is missing'),
        ("t = Neg(x)", 'output "y" is missing'),
        ("y = Neg(y)", "cycle"),
        ("y = Neg(x)  y = Abs(x)", '"y" is defined twice'),
        ("x = Neg(i)  y = Neg(x)", '"x" is defined twice'),
        ("y = Add(x)", "input B is required"),
        ("y = Neg(x, x)", "2 inputs; expected at most 1"),
        ("y, z = Neg(x)", "2 outputs; expected at most 1"),
        ("y = Add(x, i)", "types differ: f32 and i64"),
        ("y = Sqrt(i)", "X has type i64; expected f32"),
        ("y = Neg<speed=1>(x)", 'no attribute "speed" in opset 21'),
        ("y = Softmax<axis=1.0>(x)", '"axis" is a float; expected an integer'),
        ("y = Concat(x, x)", '"axis" is required'),
        ("y = ReduceSum<keepdims=2>(x)", "keepdims is 2; expected 0 to 1"),
        ("y = MaxPool<kernel_shape=[2], ceil_mode=-1>(x)", "ceil_mode is -1; expected 0 to 1"),
        ("y = Softmax<axis=3>(x)", "axis 3 is out of range"),
        ("y = Transpose<perm=[0, 0, 1]>(x)", "axis 0 is listed twice"),
        ("y = Reshape(x, i)", "24 elements do not divide by 5"),
        ('y = Gelu<approximate="fast">(x)', 'expected one of "none", "tanh"'),
        ("y = MaxPool<kernel_shape=[2], strides=[0]>(x)", "strides has the value 0"),
        ("y = MaxPool<kernel_shape=[2, 2]>(x)", "kernel_shape has 2 elements; expected 1"),
        ('y = Einsum<equation="ab->a">(x)', "2 axes to an operand of rank 3"),
        ("y = Resize(x)", "either scales or sizes"),
        ("y = Cast<to=14>(x)", "type complex64 (number 14) is not supported"),
        ("y = com.example.Neg(x)", 'domain "com.example" is not supported'),
    ],
)
def test_messages_name_the_cause(nodes, message):
    (found,) = diagnose(f"(float[2, 3, 4] x) => (float[] y) <int64[2] i = {{5, -1}}> {{ {nodes} }}")
    assert found.severity == "error"
    assert message in found.message


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"x": (2, 4)}, 'input "x" has the shape [2, 4]; expected [n, 3]'),
        ({"x": (3,)}, 'input "x" has the shape [3]; expected [n, 3]'),
        ({"z": (1, 3)}, 'the model has no input "z"; it takes "x"'),
    ],
)
def test_given_shapes_must_suit_the_model(shapes, message):
    (found,) = diagnose("(float[n, 3] x) => (float[] y) { y = Neg(x) }", shapes)
    assert found == ("error", "", "", message)


def test_what_only_a_run_can_tell_is_a_warning():
    graph = "(float[2, 1] x, int64[1] axes) => (float[] y) { t = Squeeze(x, axes)  y = Neg(t) }"
    assert [(found.severity, found.node) for found in diagnose(graph)] == [("warning", "t")]


def test_unsupported_operators_are_found_behind_an_unknown_shape():
    graph = """(bool[] c) => (float[] y) {
        t = Frobnicate(c)
        y = If<then_branch = a () => (float[] u) { u = Twiddle(c) },
               else_branch = b () => (float[] t) { }>(c) }"""
    found = [(found.severity, found.op) for found in diagnose(graph)]
    assert found == [("warning", ""), ("error", "Frobnicate"), ("error", "Twiddle")]


def test_an_input_that_nests_too_deeply_is_not_supported():
    (found,) = diagnose(
        "(seq(seq(float[2])) x) => (float[] y) { t = Identity(x)  y = Identity(x) }"
    )
    assert '"x" is a nest of containers deeper than' in found.message


def test_an_unsupported_value_is_reported_once_however_many_branches_use_it():
    graph = """(bool c, complex64 x) => (float[] y) {
        y = If<then_branch = a () => (float[] u) { u = Add(ghost, x) },
               else_branch = b () => (float[] v) { v = Size(x) }>(c) }"""
    (found,) = diagnose(graph)
    assert found.severity == "error"
    assert '"x" is a tensor of type complex64, which is not supported' in found.message
