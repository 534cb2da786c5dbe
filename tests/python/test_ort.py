"""tallow.ort's sessions. A test that takes `ort` runs on ONNX Runtime too."""

import importlib
import pickle
import queue
import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_array_equal

import tallow
import tallow.ort
from models import identity, model, parse

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
MODEL = model(
    "(float[N, ?, 2] x, float[1] w) => (float[M, ?, ?] y, int64[3] s)"
    "{ y = Add(x, w) s = Shape(x) }",
    weights={"w": np.float32([1])},
)
X = np.float32([[[1, 2]]])

without_gpu = pytest.mark.skipif(
    "any(device.usable for device in tallow.devices()[1:])", reason="a GPU is usable"
)


@pytest.fixture(params=[onnxruntime, tallow.ort], ids=["onnxruntime", "tallow"])
def ort(request):
    return request.param


@pytest.fixture
def session(ort):
    return ort.InferenceSession(MODEL)


def exception(ort, name):
    return getattr(ort.capi.onnxruntime_pybind11_state, name)


def described(values):
    return [(value.name, value.type, value.shape) for value in values]


@pytest.mark.parametrize("names", [None, [], ["y", "s"], ("y", "s")])
def test_run_gives_all_outputs(session, names):
    y, s = session.run(names, {"x": X})
    assert_array_equal(y, X + 1, strict=True)
    assert s.tolist() == [1, 1, 2]


def test_run_gives_outputs_as_named(session):
    assert [y.shape for y in session.run(["s", "y", "s"], {"x": X})] == [(3,), X.shape, (3,)]
    with pytest.raises(TypeError):
        session.run("y", {"x": X})


@pytest.mark.parametrize(
    ("dtype", "given"),
    [
        (np.float32, [[1, 2], [3, 4]]),
        (np.float32, [np.float64([1.5, 2])]),
        (np.int32, [[256, -1]]),
        (np.int64, [1.0, 2**40]),
        (np.int64, [2**62 + 1]),
        (np.bool_, [1, 0]),
        (np.int64, np.array(16000)),
        (np.float32, np.arange(6, dtype=np.float32).reshape(2, 3).T),
        (object, np.array(["a", "bü"])),
    ],
)
def test_feeds_take_the_declared_type(ort, dtype, given):
    [y] = ort.InferenceSession(identity(dtype, None)).run(None, {"x": given})
    assert_array_equal(y, np.array(given, dtype), strict=True)


@pytest.mark.parametrize(
    ("dtype", "given"),
    [(np.int64, [1.5]), (np.uint8, [300]), (np.bool_, [2]), (np.int64, [[1], [2, 3]])],
)
def test_a_list_is_never_rounded_or_wrapped(dtype, given):
    with pytest.raises(tallow.InputError, match='input "x"'):
        tallow.ort.InferenceSession(identity(dtype, None)).run(None, {"x": given})


def test_a_weight_may_be_overridden(session):
    assert described(session.get_overridable_initializers()) == [("w", "tensor(float)", [1])]
    assert_array_equal(session.run(["y"], {"x": X, "w": np.float32([5])})[0], X + 5)
    assert_array_equal(session.run(["y"], {"x": X, "w": None})[0], X + 1)


@pytest.mark.parametrize(
    "graph",
    [
        "(float[N, ?, 2] x) => (float[M, ?, ?] y) { y = Relu(x) }",
        "(float[] x) => (float[] y) { y = Relu(x) }",
        "(float[N, 3] x) => (float[] y) { y = Relu(x) }",
        "(float[2, 3] x) => (float[A, B] y) { y = Relu(x) }",
        "(float[N, 3] x) => (float[7, 3] y) { y = Relu(x) }",
        "(float[2, 3] x) => (float[7, 3] y) { y = Relu(x) }",
        "(float[?, 3] x) => (float[?, 3] y) { y = Relu(x) }",
        '(float["?", "?"] x) => (float["?", "a b"] y) { y = Relu(x) }',
        "(float[N, 3] x) => (float[?, 3] y) { y = Concat <axis = 0> (x, x) }",
        "(double x, string[1] s, bool[1] b, float16[1] h) => (double y) { y = Identity(x) }",
        "(bfloat16[1] x, float8e4m3fn[1] f, uint4[2] u) => (bfloat16[1] y) { y = Identity(x) }",
        """(seq(float[2]) x, optional(double[3]) p, map(string, float) q) => (seq(float[2]) y)
           { y = Identity(x) }""",
    ],
)
def test_declarations_are_those_of_onnx_runtime(graph):
    ours, theirs = (ort.InferenceSession(model(graph)) for ort in (tallow.ort, onnxruntime))
    assert described(ours.get_inputs()) == described(theirs.get_inputs())
    assert described(ours.get_outputs()) == described(theirs.get_outputs())
    assert str(ours.get_inputs()[0]) == str(theirs.get_inputs()[0])


def test_a_shape_is_the_callers_to_change(session):
    session.get_inputs()[0].shape[0] = 1
    assert session.get_inputs()[0].shape == ["N", None, 2]


def test_a_named_size_may_be_fixed(ort):
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("N", 3)
    assert ort.InferenceSession(MODEL, options).get_inputs()[0].shape == [3, None, 2]


@pytest.mark.parametrize("version", [None, 0, 7])
def test_metadata(ort, version):
    proto = parse("(float x) => (float y) { y = Relu(x) }")
    proto.producer_name, proto.domain, proto.doc_string = "maker", "org.example", "A model."
    proto.graph.doc_string = "A graph."
    if version is not None:
        proto.model_version = version
    onnx.helper.set_model_props(proto, {"character": "a\n字"})
    meta = ort.InferenceSession(proto.SerializeToString()).get_modelmeta()
    assert (meta.producer_name, meta.domain, meta.graph_name) == ("maker", "org.example", "main")
    assert (meta.description, meta.graph_description) == ("A model.", "A graph.")
    assert meta.version == (2**63 - 1 if version is None else version)
    assert meta.custom_metadata_map == {"character": "a\n字"}


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("missing.onnx", "NoSuchFile"),
        (b"junk", "InvalidProtobuf"),
        (model("(float[2] x) => (float[2] y) { y = Unheard(x) }"), "InvalidGraph"),
        (model("(float[2] x, float[3] z) => (float[2] y) { y = Add(x, z) }"), "Fail"),
    ],
    ids=["file", "junk", "operator", "shapes"],
)
def test_failures_to_open(ort, source, name):
    with pytest.raises(exception(ort, name)):
        ort.InferenceSession(source)


def test_failures_to_run(ort, session):
    for names, feeds in [
        (None, {"x": X, "other": X}),
        (None, {"x": X.astype(float)}),
        (None, {"x": X[0]}),
        (["other"], {"x": X}),
    ]:
        with pytest.raises(exception(ort, "InvalidArgument")):
            session.run(names, feeds)
    with pytest.raises(ValueError, match="missing"):
        session.run(None, {})
    options = ort.RunOptions()
    options.terminate = True
    with pytest.raises(exception(ort, "Fail"), match="terminate"):
        session.run(None, {"x": X}, options)


def test_a_failure_is_also_tallows_and_pickles():
    with pytest.raises(tallow.FileError, match=r"missing\.onnx") as raised:
        tallow.ort.InferenceSession("missing.onnx")
    assert pickle.loads(pickle.dumps(raised.value)).args == raised.value.args


def test_run_async(ort):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 2
    session = ort.InferenceSession(MODEL, options)
    answers = queue.Queue()
    session.run_async(["y"], {"x": X}, lambda *answer: answers.put(answer), "mine")
    [y], user_data, message = answers.get()
    assert (y.tolist(), user_data, message) == ((X + 1).tolist(), "mine", "")
    session.run_async(["y"], {"x": X[0]}, lambda *answer: answers.put(answer), None)
    assert answers.get()[2]


# ---- Providers ----


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"providers": []},
        {"providers": [CPU], "provider_options": [{"unheard": 1}]},
        {"providers": [(CPU, {"arena_extend_strategy": "kSameAsRequested"})], "unheard": 1},
    ],
)
def test_the_cpu_provider(ort, arguments):
    with warnings.catch_warnings(action="error"):
        session = ort.InferenceSession(MODEL, **arguments)
        session.set_providers([CPU])
    assert session.get_providers() == session._providers == [CPU]
    assert session.get_provider_options() == session._provider_options == {CPU: {}}
    assert ort.get_available_providers()[-1] == CPU


@without_gpu
@pytest.mark.parametrize("providers", [[CUDA], [(CUDA, {"device_id": 0}), CPU]])
def test_cuda_without_a_gpu_runs_on_the_cpu_and_says_why(providers):
    assert (tallow.ort.get_available_providers(), tallow.ort.get_device()) == ([CPU], "CPU")
    with pytest.warns(UserWarning, match="Tallow runs on cpu") as caught:
        session = tallow.ort.InferenceSession(MODEL, providers=providers)
    assert tallow.devices()[1].description in str(caught[0].message)
    assert caught[0].filename == __file__
    assert session.get_providers() == [CPU]


@without_gpu
def test_the_fall_to_the_cpu_may_be_forbidden():
    options = tallow.ort.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    with pytest.raises(tallow.ort.capi.EPFail, match=f"{CUDA} cannot be used"):
        tallow.ort.InferenceSession(MODEL, options, [CUDA])
    with tallow.device("cuda"), pytest.raises(tallow.DeviceError):
        tallow.ort.InferenceSession(MODEL)


def test_another_provider_is_passed_over_with_a_warning(ort):
    with pytest.warns(UserWarning, match="CoreMLExecutionProvider"):
        session = ort.InferenceSession(MODEL, providers=["CoreMLExecutionProvider", CPU])
    assert session.get_providers() == [CPU]


@pytest.mark.parametrize("arguments", [([3],), ([CPU], [{}, {}])])
def test_malformed_providers(arguments):
    with pytest.raises(ValueError, match="provider"):
        tallow.ort.InferenceSession(MODEL, None, *arguments)


# ---- Options ----


@pytest.mark.parametrize("name", ["SessionOptions", "RunOptions"])
def test_options_have_onnx_runtimes_defaults(name):
    ours, theirs = getattr(tallow.ort, name)(), getattr(onnxruntime, name)()
    for setting in dir(theirs):
        default = getattr(theirs, setting)
        if not setting.startswith("_") and not callable(default):
            assert getattr(ours, setting) == getattr(default, "value", default), setting
    with pytest.raises(AttributeError):
        ours.misspelt = 1


@pytest.mark.parametrize("name", ["GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder"])
def test_enums_are_onnx_runtimes(name):
    theirs = {key: member.value for key, member in getattr(onnxruntime, name).__members__.items()}
    assert getattr(tallow.ort, name).__members__ == theirs


def test_config_entries(ort):
    options = ort.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    assert options.get_session_config_entry("session.intra_op.allow_spinning") == "0"
    with pytest.raises(RuntimeError, match="unheard"):
        options.get_session_config_entry("unheard")


@pytest.mark.parametrize(("asked", "given"), [(0, 0), (-1, 0), (1, 1), (384, 256)])
def test_threads_and_precision_reach_the_session(monkeypatch, asked, given):
    calls = []
    real = tallow.Session
    monkeypatch.setattr(
        tallow, "Session", lambda *each, **_: calls.append(each[2:]) or real(*each[:3])
    )
    options = tallow.ort.SessionOptions()
    options.intra_op_num_threads = asked
    options.add_session_config_entry("tallow.precision", "fast")
    tallow.ort.InferenceSession(MODEL, options)
    assert calls == [(given, "fast")]


@pytest.mark.parametrize(
    "call",
    [
        lambda ort: ort.SessionOptions().add_initializer("w", X),
        lambda ort: ort.SessionOptions().add_external_initializers(["w"], [X]),
        lambda ort: ort.SessionOptions().register_custom_ops_library("operators.so"),
        lambda ort: ort.RunOptions().add_active_adapter(None),
    ],
)
def test_what_would_change_results_is_refused(call):
    with pytest.raises(tallow.UnsupportedError, match="Tallow cannot"):
        call(tallow.ort)


@pytest.mark.parametrize(
    "setting", [{"enable_profiling": True}, {"optimized_model_filepath": "optimized.onnx"}]
)
def test_a_file_that_is_not_written_brings_a_warning(setting):
    with pytest.warns(UserWarning, match="Tallow writes no") as caught:
        tallow.ort.InferenceSession(MODEL, tallow.ort.SessionOptions(**setting))
    assert caught[0].filename == __file__


def test_process_wide_calls(ort):
    ort.set_default_logger_severity(2)
    ort.set_default_logger_verbosity(0)
    ort.disable_telemetry_events()
    with pytest.raises(RuntimeError):
        ort.set_default_logger_severity(5)
    assert ort.__version__.split(".")[:2] == onnxruntime.__version__.split(".")[:2]
    assert ort.get_version_string() == ort.__version__


def test_every_name_is_one_of_onnx_runtimes():
    assert set(tallow.ort.__all__) - set(dir(onnxruntime)) == {"install"}
    for name in tallow.ort.capi.SUBMODULES:
        assert importlib.import_module(f"onnxruntime.capi.{name}")


# ---- Subclasses and pickles ----


def test_the_source_is_remembered(ort, session, save_model):
    assert (session._model_path, session._model_bytes) == (None, MODEL)
    path = save_model(MODEL)
    assert ort.InferenceSession(path)._model_path == str(path)


class Reopening(tallow.ort.InferenceSession):
    """Pickles as its path, and has attributes with likely names."""

    def __init__(self, path):
        super().__init__(path, providers=[CPU])
        self._session = self._run = self._open = None

    def __getstate__(self):
        return self._model_path

    def __setstate__(self, path):
        self.__init__(path)


@pytest.mark.parametrize("kind", [tallow.ort.InferenceSession, Reopening])
def test_pickling(kind, save_model):
    restored = pickle.loads(pickle.dumps(kind(save_model(MODEL))))
    assert (type(restored), restored._providers) == (kind, [CPU])
    assert restored.get_inputs()[0].shape == ["N", None, 2]
    assert_array_equal(restored.run(["y"], {"x": X})[0], X + 1)
