"""Checks one operator against unoptimized ONNX Runtime, or against ONNX's reference."""

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import tallow
from models import DEFAULT_OPSET, IR_VERSION

TOLERANCES = {"float16": 4e-3, "float32": 1e-4, "float64": 1e-6}


def onnx_runtime(proto, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(proto.SerializeToString(), options).run(None, feeds)


def reference(proto, feeds):
    return ReferenceEvaluator(proto).run(None, feeds)


def assert_same(got, want):
    want = np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if tolerance := TOLERANCES.get(want.dtype.name):
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(got, want)


def declare(name, array, *, dynamic):
    shape = [f"{name}_size{axis}" for axis in range(array.ndim)] if dynamic else array.shape
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)


def one_node(op, inputs, outputs=1, **attributes):
    """Returns a node from x0, x1... to y0, y1..., and its inputs by name. One of None is absent.

    `outputs` may also list their names.
    """
    names = ["" if array is None else f"x{index}" for index, array in enumerate(inputs)]
    arrays = {name: np.asarray(array) for name, array in zip(names, inputs, strict=True) if name}
    if isinstance(outputs, int):
        outputs = [f"y{index}" for index in range(outputs)]
    return helper.make_node(op, names, outputs, **attributes), arrays


def one_node_model(node, arrays, opset, *, fed, dynamic):
    """The arrays named in `fed` are inputs and the others weights. The first may be dynamic."""
    graph = helper.make_graph(
        [node],
        "main",
        [declare(name, arrays[name], dynamic=dynamic and name == "x0") for name in fed],
        [onnx.ValueInfoProto(name=name) for name in node.output],
        [numpy_helper.from_array(array, name) for name, array in arrays.items() if name not in fed],
    )
    imports = [helper.make_opsetid("", DEFAULT_OPSET if node.domain else opset)]
    if node.domain:
        imports.append(helper.make_opsetid(node.domain, opset))
    return helper.make_model(graph, opset_imports=imports, ir_version=IR_VERSION)


def assert_inferred(report, feeds, values):
    """Each size that is inferred from the inputs' sizes alone must be the real one."""
    sizes = {"min": min, "max": max}
    for name, feed in feeds.items():
        sizes |= {
            f"{name}_size{axis}": size for axis, size in enumerate(getattr(feed, "shape", ()))
        }
    for name, value in values.items():
        if isinstance(value, list) or name not in report.shapes:
            continue
        assert report.dtypes[name] == value.dtype
        for inferred, real in zip(report.shapes[name], value.shape, strict=True):
            expression = compile(str(inferred), name, "eval")
            if inferred != "..." and set(expression.co_names) <= set(sizes):
                assert eval(expression, sizes) == real, f"{name}: {inferred}"


def check(op, *inputs, outputs=1, opset=DEFAULT_OPSET, oracle=onnx_runtime, **attributes):
    """Runs the operator with static and dynamic shapes, and with later inputs fed and constant.

    An input of None is absent. `oracle` is a function like those above, or the right outputs.
    With a `domain` among the attributes, `opset` is that domain's.
    """
    node, arrays = one_node(op, inputs, outputs, **attributes)
    wanted = oracle
    if callable(oracle):
        wanted = oracle(one_node_model(node, arrays, opset, fed=arrays, dynamic=False), arrays)
    for fed in {(), ("x0",), tuple(arrays)}:
        for dynamic in {False, bool(fed)}:
            model = one_node_model(
                node, arrays, opset, fed=fed, dynamic=dynamic
            ).SerializeToString()
            results = tallow.run(model, {name: arrays[name] for name in fed})
            for got, want in zip(results.values(), wanted, strict=True):
                assert_same(got, want)
            assert_inferred(tallow.infer_shapes(model), arrays, results)


def kernels(session, feeds):
    return [step.kernel for step in session.profile(feeds)]


def floats(rng, *shape, dtype=np.float32):
    return rng.standard_normal(shape).astype(dtype)


def ints(*values):
    return np.array(values, np.int64)


def strings(*values):
    return np.array(values, object)


def codes(rng, dtype, *shape):
    """Integers from the whole range of their type."""
    limits = ml_dtypes.iinfo(dtype)
    return np.asarray(rng.integers(limits.min, limits.max + 1, shape)).astype(dtype)


def scales(rng, *shape):
    return np.asarray(rng.uniform(0.02, 0.1, shape), np.float32)
