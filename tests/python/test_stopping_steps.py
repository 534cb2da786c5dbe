"""A deadline or a cancellation stops a run inside one long step."""

import numpy as np
import pytest

import tallow
from models import model
from stopping import SOON, true_after

# Each is one step, which repeats a few elements so that it needs little memory.
LONG_STEPS = {
    "product": "a = Expand(x, square)  y = MatMul(a, a)",
    "convolution": "a = Expand(x, image)  w = Expand(x, window)  y = Conv(a, w)",
    "pool": "a = Expand(x, image)  y = MaxPool<kernel_shape = [512, 512]>(a)",
}


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("isa", ["auto", "reference"])
@pytest.mark.parametrize("step", LONG_STEPS)
def test_a_long_step_is_left_unfinished(step, isa, threads):
    graph = f"(float[1] x, int64[2] square, int64[4] image) => (y) {{ {LONG_STEPS[step]} }}"
    contents = model(graph, weights={"window": [1, 1, 512, 512]})
    session = tallow.Session(contents, "cpu", threads, isa=isa)
    feeds = {"x": np.ones(1, np.float32), "square": [3000, 3000], "image": [1, 1, 1500, 1500]}
    with pytest.raises(tallow.CancelledError), tallow.cancel_when(true_after(2)):
        session.run(feeds)
    y = session.run({**feeds, "square": [2, 2], "image": [1, 1, 512, 512]})["y"]
    assert (y == {"product": 2, "convolution": 512 * 512, "pool": 1}[step]).all()


VAST, WIDE = 2**36, 2**18
F32, U8, I64 = np.float32, np.uint8, np.int64

# A step, and for each operand its type, the shape that is fed, and the shape that repeats that.
VAST_STEPS = {
    "ReduceSum(a)": [(I64, [1], [VAST])],
    "ReduceMean(a)": [(F32, [1, 64], [VAST, 64])],
    "ArgMax(a)": [(I64, [1], [VAST])],
    "TopK(a, one)": [(I64, [1], [VAST])],
    "GlobalMaxPool(a)": [(F32, [1, 16, 1, 1], [1, 16, WIDE, WIDE])],
    f"AveragePool<kernel_shape = [{WIDE}, {WIDE}]>(a)": [(F32, [1, 16, 1, 1], [1, 16, WIDE, WIDE])],
    "MaxPool<kernel_shape = [16000]>(a)": [(F32, [1, 1, 1], [1, 2**24, 16000])],
    'Resize<mode = "linear", antialias = 1, axes = [1]>(a, , , one)': [
        (np.float64, [1, 1], [2**23, 16000])
    ],
    "MatMul(a, a)": [(I64, [1], [VAST])],
    "MatMul(a, b)": [(I64, [1, WIDE], [1, WIDE]), (I64, [1, WIDE], [WIDE, WIDE])],
    "MatMulInteger(a, b)": [
        (U8, [1, 1, WIDE], [WIDE, 1, WIDE]),
        (U8, [1, WIDE, 1], [WIDE, WIDE, 1]),
    ],
    "MatMulInteger(a, a)": [(U8, [1], [VAST])],
    "Attention(a, b, b)": [
        (F32, [1, 1, 1, 16], [1, 1, 64, 16]),
        (F32, [1, 1, 1, 16], [1, 1, VAST, 16]),
    ],
    "ScatterND(a, b, c)": [(F32, [4], [4]), (I64, [1, 1], [VAST, 1]), (F32, [1], [VAST])],
}


@pytest.mark.parametrize("isa", ["auto", "reference"])
@pytest.mark.parametrize("step", VAST_STEPS)
def test_a_step_over_repeated_elements_stops_or_is_refused(step, isa):
    feeds, nodes = {}, []
    for name, (dtype, fed, repeated) in zip("abc", VAST_STEPS[step], strict=False):
        feeds |= {f"{name}_fed": np.zeros(fed, dtype), f"{name}_shape": np.array(repeated)}
        nodes.append(f"{name} = Expand({name}_fed, {name}_shape)")
    outputs = "y, places" if step.startswith("TopK") else "y"
    graph = f"({', '.join(feeds)}) => (y) {{ {' '.join(nodes)} {outputs} = {step} }}"
    contents = model(graph, opset=23, weights={"one": [1]})
    session = tallow.Session(contents, "cpu", isa=isa, memory_budget=1 << 28)
    with pytest.raises((tallow.DeadlineError, MemoryError)), tallow.deadline(SOON):
        session.run(feeds)


@pytest.mark.parametrize(
    ("node", "x"),
    [
        ('RegexFullMatch<pattern = "(a|aa)*[bc]">', np.full(10**4, "a" * 26, object)),
        (
            """TfIdfVectorizer<mode = "TF", min_gram_length = 2, max_gram_length = 2,
            max_skip_count = 1000000000, ngram_counts = [0, 0], ngram_indexes = [0],
            pool_int64s = [0, 0]>""",
            np.zeros(10**5, np.int64),
        ),
    ],
    ids=["regex", "ngrams"],
)
def test_a_host_function_stops(node, x):
    kind = "string" if x.dtype == object else "int64"
    session = tallow.Session(model(f"({kind}[N] x) => (y) {{ y = {node}(x) }}"))
    with pytest.raises(tallow.CancelledError), tallow.cancel_when(true_after(3)):
        session.run({"x": x})


@pytest.mark.parametrize(("op", "dtype"), [("Conv", F32), ("ConvInteger", U8)])
def test_a_filter_over_one_long_line_is_cut_into_tasks(op, dtype):
    graph = f"(x) => (y) {{ y = {op}<group = 2>(x, w) }}"
    session = tallow.Session(model(graph, weights={"w": np.ones((2, 1, 2**16), dtype)}), "cpu", 1)
    session.run({"x": np.ones((1, 2, 2**16), dtype)})
    with pytest.raises(tallow.CancelledError), tallow.cancel_when(true_after(8)):
        session.run({"x": np.ones((1, 2, 2**18), dtype)})
