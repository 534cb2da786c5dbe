"""tallow.ort's CUDA provider, values and bindings."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tallow
from models import model
from tallow import ort

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
MODEL = model("(float[N] x) => (float[N] y) { y = Add(x, x) }")
X = np.float32([1, 2, 3])


def test_providers_choose_the_device(driver):
    driver.set("devices", 2)
    assert (ort.get_available_providers(), ort.get_device()) == ([CUDA, CPU], "GPU")
    session = ort.InferenceSession(MODEL)
    assert session.get_providers() == [CPU]
    session.set_providers([(CUDA, {"device_id": 1, "cudnn_conv_algo_search": "DEFAULT"}), CPU])
    assert session.get_provider_options() == {CUDA: {"device_id": "1"}, CPU: {}}
    assert_array_equal(session.run(None, {"x": X})[0], 2 * X)
    with pytest.warns(UserWarning, match="there is no cuda:2, only cuda:0, cuda:1"):
        session.set_providers([CUDA], [{"device_id": 2}])
    assert session.get_providers() == [CPU]


def test_the_default_device_applies():
    with tallow.device("cuda"):
        assert ort.InferenceSession(MODEL).get_providers() == [CUDA, CPU]
    with tallow.device("cpu"):
        assert ort.get_available_providers() == [CPU]


def test_a_stream_brings_a_warning():
    with pytest.warns(UserWarning, match="user_compute_stream"):
        ort.InferenceSession(MODEL, providers=[(CUDA, {"user_compute_stream": "1234"})])


@pytest.mark.parametrize("provider", [CUDA, CPU])
def test_each_run_reads_and_writes_device_addresses(provider):
    x = ort.OrtValue.ortvalue_from_numpy(X, "cuda")
    y = ort.OrtValue.ortvalue_from_shape_and_type([3], np.float32, "cuda")
    session = ort.InferenceSession(MODEL, providers=[provider])
    binding = session.io_binding()
    binding.bind_input("x", "cuda", 0, np.float32, [3], x.data_ptr())
    binding.bind_output("y", "cuda", 0, np.float32, [3], y.data_ptr())
    for step in range(3):
        x.update_inplace(X + step)
        session.run_with_iobinding(binding)
        assert_array_equal(y.numpy(), 2 * (X + step))


@pytest.mark.parametrize("provider", [CUDA, CPU])
@pytest.mark.parametrize("device", ["cuda", "cpu"])
def test_an_output_goes_to_the_bound_device(provider, device):
    session = ort.InferenceSession(MODEL, providers=[provider])
    binding = session.io_binding()
    binding.bind_cpu_input("x", X)
    binding.bind_output("y", device)
    session.run_with_iobinding(binding)
    assert binding.get_outputs()[0].device_name() == device
    assert_array_equal(binding.copy_outputs_to_cpu()[0], 2 * X)


def test_a_host_address_is_not_taken_for_the_gpus():
    binding = ort.InferenceSession(MODEL, providers=[CUDA]).io_binding()
    with pytest.raises(tallow.ArgumentError):
        binding.bind_input("x", "cuda", 0, np.float32, [3], X.ctypes.data)


def test_a_session_on_the_gpu_pickles():
    restored = pickle.loads(pickle.dumps(tallow.Session(MODEL, "cuda")))
    assert restored.device == "cuda:0"
    assert_array_equal(restored.run({"x": X})["y"], 2 * X)
