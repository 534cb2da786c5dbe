"""Operators that the caller defines."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tallow
from models import model
from pages import examples
from tallow import Operator, TensorType

X = np.float32([[1, -2], [3, 4], [-5, 6]])


def one_node(call="y = my.Op(x)"):
    return model(f"(float[N, M] x) => (float[?, ?] y) {{ {call} }}")


def same(_node, x):
    return x


def run(rule, kernel, call="y = my.Op(x)"):
    return tallow.run(one_node(call), {"x": X}, operators=[Operator("my", "Op", rule, kernel)])["y"]


def test_the_python_example():
    names = {}
    exec(*examples("custom-operators.md", "python"), names)
    assert names["y"].shape == (3, 2)


def test_the_c_example(compile_c, execute, save_model):
    program = compile_c(*examples("custom-operators.md", "c"))
    assert execute(program, save_model(one_node("y = example.Repeat<times=3>(x)"))).stdout == (
        "3 rows\n"
    )
    faulty = save_model(one_node("y = example.Repeat()"))
    assert 'Repeat "y": the input must be' in execute(program, faulty, status=1).stdout


def test_sizes_are_computed_with_and_flow_on():
    def rule(_node, x):
        n, m = x.shape
        return TensorType(np.int8, (1 + n * m, (n - 1) // 2, (7 - n).max(0), m.min(n), 12 // m))

    operators = [Operator("my", "Op", rule, lambda *_: np.ones((7, 1, 4, 2, 6), np.int8))]
    graph = one_node("t = my.Op(x) y = Neg(t)")
    shape = tallow.infer_shapes(graph, operators=operators).shapes["y"]
    assert [eval(size, {"N": 3, "M": 2}) for size in shape] == [7, 1, 4, 2, 6]
    assert tallow.run(graph, {"x": X}, operators=operators)["y"].sum() == -7 * 4 * 2 * 6


@pytest.mark.parametrize(("bound", "kept"), [(3, [-4, -6]), (9, [])])
def test_the_kernel_may_decide_a_size(bound, kept):
    def rule(_node, x):
        return [TensorType(x.dtype, [None]), TensorType(bool, ())]

    def kernel(_node, x):
        return x[x > bound], True

    assert run(rule, kernel, "t, u = my.Op(x) y = Neg(t)").tolist() == kept


def test_attributes_and_absent_inputs():
    seen = []

    def note(node, *inputs):
        seen.append({name: np.asarray(value).tolist() for name, value in node.attributes.items()})
        assert inputs[0] is None
        assert np.dtype(inputs[2].dtype) == object
        return inputs[1]

    attributes = 'i=1, f=0.5, s="é", ii=[1, 2], ff=[2.5], ss=["a", ""], t=int8[1, 2] {3, 4}'
    call = f'w = Constant<value_string="w">() y = my.Op<{attributes}>("", x, w)'
    np.testing.assert_array_equal(run(note, note, call), X)
    wanted = {"i": 1, "f": 0.5, "s": "é", "ii": [1, 2], "ff": [2.5], "ss": ["a", ""], "t": [[3, 4]]}
    assert seen == [wanted, wanted]


def test_requirements_are_diagnosed_or_checked():
    def rule(node, x):
        node.require_equal(*x.shape, "not square")
        return x

    operators = [Operator("my", "Op", rule, same)]
    assert tallow.infer_shapes(one_node(), operators=operators).diagnostics == []
    (fault,) = tallow.infer_shapes(one_node(), {"x": (3, 2)}, operators=operators).diagnostics
    assert fault.message.startswith("not square: 3 and 2")
    with pytest.raises(tallow.InputError, match='Op "y": not square: 3 and 2'):
        run(rule, same)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda node, _: node.attributes["size"], r"KeyError: 'size' \(.*test_custom.*, line"),
        (lambda _, x: x.shape[0] == 1, "TypeError: the size N is not known yet"),
        (lambda *_: [], "the rule does not declare output 0"),
        (lambda _, x: [x, x], "there is no output 1"),
        (lambda *_: TensorType(complex, ()), "the rule gives output 0 no valid type"),
        (lambda *_: TensorType(bool, [-1]), "the rule gives a size that is negative"),
        (
            lambda *_: TensorType(bool, [1] * 13),
            "ArgumentError: an output has 13 axes, but the limit is 12",
        ),
    ],
)
def test_a_faulty_rule(rule, message):
    with pytest.raises(tallow.ModelError, match=f'Op "y": {message}'):
        run(rule, same)


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (X.astype(np.float64), "output 0 has type float64, but the rule says float32"),
        (X[0], "output 0 has rank 1, but the rule says 2"),
        (X[:2], "output 0 has size 2 on axis 0, but the rule says 3"),
        ([], "the kernel does not give output 0"),
        ([X, X], "there is no output 1"),
    ],
)
def test_an_output_that_breaks_the_rule(result, message):
    with pytest.raises(tallow.ArgumentError, match=f'Op "y": {message}'):
        run(same, lambda *_: result)


def test_a_kernels_exception_is_the_cause_and_the_session_goes_on():
    problems = [KeyboardInterrupt(), ValueError("too hot")]

    def kernel(_node, x):
        if problems:
            raise problems.pop()
        return x[::-1]

    session = tallow.Session(one_node(), operators=[Operator("my", "Op", same, kernel)])
    with pytest.raises(tallow.InputError, match='Op "y": ValueError: too hot') as raised:
        session.run({"x": X})
    assert isinstance(raised.value.__cause__, ValueError)
    with pytest.raises(KeyboardInterrupt):
        session.run({"x": X})
    with ThreadPoolExecutor(3) as threads:
        for outputs in threads.map(session.run, [{"x": X}] * 20):
            np.testing.assert_array_equal(outputs["y"], X[::-1])


def test_an_operator_replaces_tallows_own_in_a_loop_of_one_session():
    graph = one_node("""
        n = Constant<value_int=3>()
        y = Loop<body = b (int64 i, bool go, float[N, M] a) => (bool on, float[N, M] c) {
            on = Identity(go)
            c = Relu(a)
        }>(n, "", x)
    """)
    doubling = Operator("", "Relu", same, lambda _, x: 2 * x)
    np.testing.assert_array_equal(tallow.run(graph, {"x": X}, operators=[doubling])["y"], 8 * X)
    np.testing.assert_array_equal(tallow.run(graph, {"x": X})["y"], X.clip(0))


def test_a_session_keeps_its_operators_and_can_be_collected_with_them():
    class Owner:
        def __init__(self):
            self.session = tallow.Session(one_node(), operators=[Operator("my", "Op", same, self)])

        def __call__(self, _node, x):
            return -x

    session = Owner().session
    gc.collect()
    np.testing.assert_array_equal(session.run({"x": X})["y"], -X)
    watcher = weakref.ref(session)
    del session
    gc.collect()
    assert watcher() is None


def test_only_operators_are_accepted():
    with pytest.raises(TypeError, match=r"is not a tallow\.Operator"):
        tallow.Session(one_node(), operators=[same])
