"""OrtValue and IOBinding on the CPU. A test that takes `ort` runs on ONNX Runtime too."""

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_array_equal

import tallow
import tallow.ort
from models import DTYPES, model

MODEL = model("(float[N] x) => (float[N] y, int64[1] s) { y = Add(x, x) s = Shape(x) }")


@pytest.fixture(params=[onnxruntime, tallow.ort], ids=["onnxruntime", "tallow"])
def ort(request):
    return request.param


@pytest.fixture
def x():
    return np.float32([1, 2, 3])


def test_a_value_shares_an_arrays_memory(ort, x):
    value = ort.OrtValue.ortvalue_from_numpy(x)
    assert (value.device_name(), value.shape(), value.data_type()) == ("cpu", [3], "tensor(float)")
    assert (value.data_ptr(), value.tensor_size_in_bytes()) == (x.ctypes.data, x.nbytes)
    assert (value.is_tensor(), value.has_value(), value.is_tensor_sequence()) == (True, True, False)
    value.update_inplace(np.float32([4, 5, 6]))
    assert x.tolist() == value.numpy().tolist() == np.from_dlpack(value).tolist() == [4, 5, 6]
    assert ort.OrtValue.from_dlpack(x).data_ptr() == x.ctypes.data
    with pytest.raises(RuntimeError):
        value.update_inplace(np.float32([1, 2]))


@pytest.mark.parametrize("dtype", [*DTYPES, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2fnuz])
def test_element_types(dtype):
    number = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    ours, theirs = (
        ort.OrtValue.ortvalue_from_shape_and_type([2, 3], number)
        for ort in (tallow.ort, onnxruntime)
    )
    assert (ours.data_type(), ours.element_type()) == (theirs.data_type(), theirs.element_type())
    assert_array_equal(ours.numpy(), np.zeros((2, 3), dtype), strict=True)


def test_bits_are_read_as_another_type():
    from_bits = tallow.ort.OrtValue.ortvalue_from_numpy_with_onnx_type
    assert from_bits(np.uint16([0x3F80]), onnx.TensorProto.BFLOAT16).numpy().tolist() == [1]
    with pytest.raises(tallow.ArgumentError, match="int4"):
        from_bits(np.uint8([0x21]), onnx.TensorProto.INT4)


def test_values_feed_a_run(ort, x):
    session = ort.InferenceSession(MODEL)
    [y] = session.run_with_ort_values(["y"], {"x": ort.OrtValue.ortvalue_from_numpy(x)})
    assert_array_equal(session.run(["y"], {"x": y})[0], 4 * x)


def test_outputs_come_in_the_order_of_binding(ort, x):
    session = ort.InferenceSession(MODEL)
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_output("s")
    binding.bind_output("y", "cpu")
    session.run_with_iobinding(binding)
    assert [output.tolist() for output in binding.copy_outputs_to_cpu()] == [[3], [2, 4, 6]]
    assert [output.shape() for output in binding.get_outputs()] == [[1], [3]]


@pytest.mark.parametrize("element_type", [np.float32, onnx.TensorProto.FLOAT])
def test_each_run_reads_and_writes_bound_addresses(ort, x, element_type):
    y = np.zeros_like(x)
    session = ort.InferenceSession(MODEL)
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, element_type, x.shape, x.ctypes.data)
    binding.bind_output("y", "cpu", 0, element_type, y.shape, y.ctypes.data)
    for _ in range(2):
        x += 1
        session.run_with_iobinding(binding)
        assert_array_equal(y, 2 * x)
    assert not np.shares_memory(binding.copy_outputs_to_cpu()[0], y)


def test_one_value_may_be_input_and_output(ort, x):
    value = ort.OrtValue.ortvalue_from_numpy(x)
    session = ort.InferenceSession(MODEL)
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", value)
    binding.bind_ortvalue_output("y", value)
    session.run_with_iobinding(binding)
    session.run_with_iobinding(binding)
    assert x.tolist() == [4, 8, 12]


@pytest.mark.parametrize(
    "mistake",
    [
        lambda ort, binding: binding.bind_cpu_input("other", np.float32([1])),
        lambda ort, binding: binding.bind_cpu_input("x", np.float64([1])),
        lambda ort, binding: binding.clear_binding_inputs(),
        lambda ort, binding: binding.clear_binding_outputs(),
        lambda ort, binding: binding.bind_output("other"),
        lambda ort, binding: binding.bind_ortvalue_output(
            "y", ort.OrtValue.ortvalue_from_shape_and_type([2], np.float32)
        ),
        lambda ort, binding: binding.bind_ortvalue_output(
            "y", ort.OrtValue.ortvalue_from_shape_and_type([3], np.int32)
        ),
    ],
)
def test_mistakes_in_binding(ort, x, mistake):
    session = ort.InferenceSession(MODEL)
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_output("y")
    with pytest.raises(RuntimeError):  # noqa: PT012 - either call may notice
        mistake(ort, binding)
        session.run_with_iobinding(binding)


def test_an_address_needs_a_type_and_a_shape(ort, x):
    with pytest.raises(ValueError, match="shape"):
        ort.InferenceSession(MODEL).io_binding().bind_output("y", buffer_ptr=x.ctypes.data)


def test_a_tensor_at_an_address(x):
    tensor = tallow.Tensor.from_address(x.ctypes.data, [3], np.float32, "cpu")
    assert tensor.address == x.ctypes.data
    tensor.assign(np.float32([7, 8, 9]))
    assert x.tolist() == [7, 8, 9]
    for other in (np.float32([1, 2]), np.int32([1, 2, 3]), np.float32([[1, 2, 3]])):
        with pytest.raises(tallow.ArgumentError, match="differ in type or shape"):
            tensor.assign(other)
    x.flags.writeable = False
    with pytest.raises(tallow.ArgumentError, match="read-only"):
        tallow.from_dlpack(x).assign(x)


@pytest.mark.parametrize(
    ("address", "shape", "cause"),
    [(0, [3], "NULL"), (2, [3], "aligned"), (4, [-1], "negative"), (4, [1] * 99, "axes")],
)
def test_a_bad_address_or_shape(address, shape, cause):
    with pytest.raises(tallow.ArgumentError, match=cause):
        tallow.Tensor.from_address(address, shape, np.float32, "cpu")
