"""Forms of operators and patterns that exporters seldom write, and faults that few models have."""

import numpy as np
import pytest

import tallow
from models import model, parse
from oracles import assert_same, check, floats, ints, kernels, one_node, one_node_model, reference
from passes import assert_passes_keep_results, draw


def run(graph, opset=21, **feeds):
    return list(tallow.run(model(graph, opset=opset), feeds).values())


def test_an_optional_is_made_with_a_value_or_without():
    graph = """(float[2] x) => (optional(float[2]) some, optional(float[2]) none, float[2] y) {
        some = Optional(x)
        none = Optional<type = float[2]>()
        y = OptionalGetElement(some)
    }"""
    some, none, y = run(graph, x=[1, 2])
    assert (some.tolist(), none, y.tolist()) == ([1, 2], None, [1, 2])


def test_an_item_of_a_known_sequence_at_a_computed_place():
    graph = """(float[1] a, float[1] b, int64 i) => (y) {
        s = SequenceConstruct(a, b) y = SequenceAt(s, i)
    }"""
    assert run(graph, a=[1], b=[2], i=-1) == [2]
    with pytest.raises(tallow.InputError, match="out of range"):
        run(graph, a=[1], b=[2], i=2)


def test_a_gather_of_one_element_keeps_the_rank_of_its_index(rng):
    check("Gather", floats(rng, 3, 4), ints([[-2]]), axis=1)


def test_a_scatter_of_transposed_blocks(rng):
    graph = """(float[3, 4, 2] x, int64[N, 1] places, float[N, 2, 4] across) => (y) {
        updates = Transpose<perm = [0, 2, 1]>(across)
        y = ScatterND(x, places, updates)
    }"""
    feeds = draw(rng, {"x": (3, 4, 2), "places": ints([2], [0]), "across": (2, 2, 4)})
    assert_same(*run(graph, **feeds), *reference(parse(graph), feeds))


def test_an_old_batch_norm_has_statistics_for_each_element(rng):
    scale, bias, mean = floats(rng, 3, 3, 4)
    x, variance = floats(rng, 2, 3, 4), np.exp(floats(rng, 3, 4))
    check("BatchNormalization", x, scale, bias, mean, variance, opset=7, spatial=0)


@pytest.mark.parametrize(
    ("opset", "attributes", "axes"), [(13, {}, (0, 2)), (7, {"spatial": 0}, (0,))]
)
def test_an_old_batch_norm_trains_if_it_gives_statistics(rng, opset, attributes, axes):
    x = floats(rng, 5, 3, 4)
    mean, variance = x.mean(axes, keepdims=True), x.var(axes, keepdims=True)
    given = np.exp(floats(rng, 4, *mean.shape))
    scale, bias, old_mean, old_variance = given
    y = (x - mean) / np.sqrt(variance + 1e-5) * scale + bias
    statistics = [0.9 * old_mean + 0.1 * mean, 0.9 * old_variance + 0.1 * variance, mean, variance]
    wanted = [y, *map(np.squeeze, statistics)]
    inputs = [x, *map(np.squeeze, given)]
    check("BatchNormalization", *inputs, outputs=5, opset=opset, oracle=wanted, **attributes)


def test_a_linear_classifier_without_intercepts(rng):
    settings = {"coefficients": floats(rng, 6).tolist(), "classlabels_ints": [5, 6, 7]}
    x = floats(rng, 4, 2)
    scores = x @ np.float32(settings["coefficients"]).reshape(3, 2).T
    wanted = [5 + scores.argmax(1), scores]
    check("LinearClassifier", x, outputs=2, domain="ai.onnx.ml", opset=1, oracle=wanted, **settings)


def test_an_empty_axis_cannot_be_resized():
    graph = '(float[N] x) => (y) { y = Resize<mode = "linear">(x, "", "", sizes) }'
    with pytest.raises(tallow.InputError, match="empty"):
        tallow.run(model(graph, weights={"sizes": ints(4)}), {"x": np.zeros(0, np.float32)})


def test_the_sign_of_a_size():
    graph = """(float[N] x) => (y) <float three = {3}> {
        size = Size(x) real = Cast<to = 1>(size) excess = Sub(real, three) y = Sign(excess)
    }"""
    assert [run(graph, x=np.ones(size, np.float32)) for size in (1, 3, 8)] == [[-1], [0], [1]]


QUANTIZER = {"scale": np.float32(0.05), "zero": np.uint8(100)}
BYTES = np.arange(0, 240, 10, dtype=np.uint8).reshape(4, 6)


@pytest.mark.parametrize(
    "movement", ["Pad(real, pads)", "Pad(real, pads, fill)", "Gather(real, rows)"]
)
def test_bytes_stay_bytes_through_movement(movement):
    graph = f"""(uint8[4, 6] x) => (y) {{
        real = DequantizeLinear(x, scale, zero)
        moved = {movement}
        y = QuantizeLinear(moved, scale, zero)
    }}"""
    weights = {"pads": ints(1, 0, 0, 2), "fill": np.float32(1.5), "rows": ints(3, 0, 1)}
    proto = parse(graph, weights=weights | QUANTIZER)
    session = tallow.Session(proto.SerializeToString(), "cpu")
    assert_same(session.run({"x": BYTES})["y"], *reference(proto, {"x": BYTES}))
    assert len(kernels(session, {"x": BYTES})) == 1


# The graph, its inputs, its weights, and how many steps of some kernel it takes.
PATTERNS = {
    "norm_by_a_power": (
        """(float[3, 8] x) => (y) <float exponent = {-0.5}, int64[1] last = {-1}> {
            square = Mul(x, x) mean = ReduceMean(square, last)
            factor = Pow(mean, exponent) y = Mul(x, factor)
        }""",
        {"x": (3, 8)},
        {},
        ("norm", 1),
    ),
    "siblings_with_unlike_clamps": (
        """(float[1, 4, 5, 5] x) => (y, z) <float low = {-1}, float high = {0.5}> {
            a = Conv(x, first) y = Clip(a, low, high)
            b = Conv(x, second) z = Sigmoid(b)
        }""",
        {"x": (1, 4, 5, 5)},
        {"first": (3, 4, 1, 1), "second": (2, 4, 1, 1)},
        ("pointwise conv", 1),
    ),
    "rows_from_a_size_on": (
        """(float[N] past, float[M, 2] x) => (y) <int64 one = {1}, int64 four = {4}> {
            start = Size(past) end = Add(start, four) rows = Range(start, end, one)
            y = Gather(x, rows)
        }""",
        {"past": (3,), "x": (9, 2)},
        {},
        ("gather", 1),
    ),
    "attention_with_a_mask_for_each_query": (
        """(float[9, 4] q, float[4, 7] k, float[7, 4] v, float[9, 1] column) => (y) {
            mask = Expand(column, shape) products = MatMul(q, k) scores = Add(products, mask)
            shares = Softmax(scores) y = MatMul(shares, v)
        }""",
        {"q": (9, 4), "k": (4, 7), "v": (7, 4), "column": (9, 1)},
        {"shape": ints(9, 7)},
        ("attention", 1),
    ),
    "attention_with_only_its_keys_in_half_precision": (
        """(float[9, 4] q, float16[4, 7] halves, float[7, 4] v) => (y) {
            k = Cast<to = 1>(halves) scores = MatMul(q, k)
            shares = Softmax(scores) y = MatMul(shares, v)
        }""",
        {
            "q": (9, 4),
            "halves": np.linspace(-1, 1, 28, dtype=np.float16).reshape(4, 7),
            "v": (7, 4),
        },
        {},
        ("attention", 1),
    ),
}


@pytest.mark.parametrize("name", PATTERNS)
def test_pattern(name, rng):
    graph, inputs, weights, (kernel, count) = PATTERNS[name]
    data, feeds = model(graph, weights=draw(rng, weights)), draw(rng, inputs)
    assert_passes_keep_results(data, feeds)
    assert kernels(tallow.Session(data, "cpu"), feeds).count(kernel) == count


def loop(outputs, nodes):
    body = f"turn (int64 i, bool go, float[2] b) => ({outputs}) {{ {nodes} }}"
    return f"Loop(n, more, a) <body = {body}>"


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ('Einsum<equation = "i->ii">(a)', "a letter twice"),
        ('Einsum<equation = "i?">(a)', "not valid"),
        ('Einsum<equation = "i->i">(a, a)', "1 terms for 2 operands"),
        ("Softmax<axis = 0, axis = 0>(a)", "given twice"),
        (loop("again", "again = Identity(go)"), "the body has 1 outputs"),
        (loop("again, c", "again = Identity(i) c = Identity(b)"), "condition has type i64"),
        (loop("again, c", "again = Identity(go) c = Cast<to = 7>(b)"), "changes the type"),
        ("SequenceLength(a)", "sequence|seq"),
    ],
)
def test_faults(node, message):
    with pytest.raises(tallow.ModelError, match=message):
        tallow.Session(model(f"(float[2] a, int64 n, bool more) => (y) {{ y = {node} }}"))


@pytest.mark.parametrize(
    ("kind", "message"), [("input", "two inputs"), ("initializer", "two weights")]
)
def test_two_values_of_one_name(kind, message, rng):
    node, arrays = one_node("Add", floats(rng, 2, 3))
    proto = one_node_model(node, arrays, 21, fed=["x0"], dynamic=False)
    values = getattr(proto.graph, kind)
    values.append(values[0])
    with pytest.raises(tallow.ModelError, match=message):
        tallow.Session(proto.SerializeToString())


def test_a_scan_output_must_keep_its_shape():
    graph = """(int64 n, bool more) => (y) <int64 zero = {0}, int64 one = {1}> {
        y = Loop(n, more) <body = turn (int64 i, bool go) => (again, longer) {
            again = Identity(go) longer = Range(zero, i, one)
        }>
    }"""
    with pytest.raises(tallow.InputError, match="changes its shape"):
        run(graph, n=3, more=True)


def test_an_aligned_region_outside_the_image_reads_nothing():
    graph = """(x, boxes, images) => (y) {
        y = RoiAlign<mode = "max", sampling_ratio = 1>(x, boxes, images)
    }"""
    feeds = {"x": np.float32([[[[1, 1], [1, np.inf]]]]), "boxes": np.float32([[10, 10, 12, 12]])}
    assert tallow.run(model(graph), feeds | {"images": np.int64([0])})["y"] == 0
    with pytest.raises(tallow.InputError, match="out of range"):
        tallow.run(model(graph), feeds | {"images": np.int64([-1])})


def test_a_place_to_unpool_at_does_not_count_from_the_end():
    graph = "(x, places) => (y) { y = MaxUnpool<kernel_shape = [2]>(x, places) }"
    with pytest.raises(tallow.InputError, match="out of range"):
        tallow.run(model(graph), {"x": np.float32([[[1]]]), "places": np.int64([[[-1]]])})


def test_random_nodes_of_one_name_in_two_bodies_differ():
    branch = "b () => (r) { r = RandomNormal<shape = [2]>() }"
    choice = f"If(c) <then_branch = {branch}, else_branch = {branch}>"
    outputs = tallow.run(model(f"(bool c) => (y, z) {{ y = {choice}  z = {choice} }}"), {"c": True})
    assert (outputs["y"] != outputs["z"]).all()


def test_a_quantized_vector_times_a_batch_with_scales_for_each_column():
    graph = "(a, b) => (y) { y = QLinearMatMul(a, one, zero, b, scales, zeros, one, zero) }"
    weights = {"one": np.float32(1), "zero": np.uint8(0), "zeros": np.zeros((3, 1, 2), np.uint8)}
    weights["scales"] = np.arange(6, dtype=np.float32).reshape(3, 1, 2)
    feeds = {"a": np.ones(2, np.uint8), "b": np.ones((3, 2, 2), np.uint8)}
    assert tallow.run(model(graph, weights=weights), feeds)["y"].tolist() == [
        [0, 2],
        [4, 6],
        [8, 10],
    ]
