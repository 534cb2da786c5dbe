"""Weights of 4, 8 and 16 bits that float products read stay narrow, on whichever device runs."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import tallow
from models import model

# How weights are stored: their type, and for codes which scales they have.
FORMS = [
    ("float16", None),
    (bfloat16, None),
    ("int8", "channels"),
    ("uint8", "tensor"),
    ("int4", "blocks"),
    ("uint4", "channels"),
]
BLOCK = 8
HIDDEN = 88


def stored(rng, name, shape, form, channels=0):
    """The node that makes the float32 weights `name`, and its constants.

    Blocks lie along the axis after that of the channels.
    """
    dtype, scaling = form
    if scaling is None:
        halves = rng.normal(0, 0.05, shape).astype(dtype)
        return f"{name} = Cast<to = 1>({name}_codes)\n", {f"{name}_codes": halves}
    blocks = list(shape)
    blocks[channels + 1] //= BLOCK
    attributes, sizes = {
        "tensor": ("axis = 0", ()),
        "channels": (f"axis = {channels}", (shape[channels],)),
        "blocks": (f"axis = {channels + 1}, block_size = {BLOCK}", blocks),
    }[scaling]
    step = 0.005 if dtype.endswith("4") else 0.0003
    constants = {
        f"{name}_codes": rng.integers(0, 256, shape).astype(dtype),
        f"{name}_scales": rng.uniform(step, 2 * step, sizes).astype("f"),
        f"{name}_zeros": np.asarray(rng.integers(0, 256, sizes)).astype(dtype),
    }
    return f"{name} = DequantizeLinear<{attributes}>({', '.join(constants)})\n", constants


def assert_stays_narrow(graph, constants, feeds, tolerance=1e-5):
    """No step but the products reads the weights, and results are those of widened weights."""
    data = model(graph, weights=constants)
    session = tallow.Session(data)
    wide = tallow.run(data, feeds, device="cpu", disable="quantized")["y"].astype(float)
    assert np.linalg.norm(session.run(feeds)["y"] - wide) <= tolerance * np.linalg.norm(wide)
    for step in session.profile(feeds):
        assert step.flops > 0 or not {"Cast", "DequantizeLinear"} & set(step.ops)
    return session


@pytest.mark.parametrize("form", FORMS, ids=str)
@pytest.mark.parametrize(
    ("attributes", "image", "shape"),
    [
        ("pads = [1, 1, 1, 1]", (1, 48, 12, 12), (41, 48, 3, 3)),
        ("strides = [2, 2]", (2, 136, 5, 3), (130, 136, 1, 1)),
        ("group = 3, dilations = [2]", (1, 72, 19), (150, 24, 5)),
        ("group = 40, pads = [1, 1, 1, 1]", (1, 320, 3, 2), (320, 8, 3, 3)),
        ("group = 1", (1, 16, 3, 3, 4), (40, 16, 3, 3, 3)),
    ],
)
def test_convolutions(rng, form, attributes, image, shape):
    node, constants = stored(rng, "w", shape, form)
    body = f"{node} sums = Conv<{attributes}>(x, w) y = Relu(sums)"
    feeds = {"x": rng.standard_normal(image, np.float32)}
    assert_stays_narrow(f"(float{list(image)} x) => (float y) {{ {body} }}", constants, feeds)


@pytest.mark.parametrize("form", FORMS[::3] + FORMS[-1:], ids=str)
@pytest.mark.parametrize(("groups", "shape"), [(1, (53, 35, 3, 3)), (340, (340, 1, 7, 7))])
def test_an_odd_number_of_terms_before_a_pool(rng, form, groups, shape):
    node, constants = stored(rng, "w", shape, form)
    image = [1, groups * shape[1], 10, 10]
    body = f"""{node} sums = Conv<group = {groups}>(x, w)
        y = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(sums)"""
    feeds = {"x": rng.standard_normal(image, np.float32)}
    assert_stays_narrow(f"(float{image} x) => (float y) {{ {body} }}", constants, feeds)


@pytest.mark.parametrize("form", FORMS, ids=str)
@pytest.mark.parametrize(
    ("cell", "gates", "directions", "batch"),
    [("LSTM", 4, 1, 1), ("LSTM", 4, 2, 5), ("GRU", 3, 2, 2), ("GRU", 3, 1, 7)],
)
def test_recurrent_cells(rng, form, cell, gates, directions, batch):
    shape = (directions, gates * HIDDEN, HIDDEN)
    input_node, input_constants = stored(rng, "w", shape, form, channels=1)
    state_node, state_constants = stored(rng, "r", shape, form, channels=1)
    direction = "bidirectional" if directions == 2 else "reverse"
    attributes = f'hidden_size = {HIDDEN}, direction = "{direction}"'
    body = f"{input_node} {state_node} y = {cell}<{attributes}>(x, w, r)"
    graph = f"(float[3, N, {HIDDEN}] x) => (float y) {{ {body} }}"
    feeds = {"x": rng.standard_normal((3, batch, HIDDEN), np.float32)}
    assert_stays_narrow(graph, input_constants | state_constants, feeds)


@pytest.mark.parametrize("half", ["float16", bfloat16], ids=str)
def test_a_half_precision_model_with_many_scales(rng, half):
    node, constants = stored(rng, "w", (136, 1024), ("int4", "blocks"))
    constants["w_scales"] = constants["w_scales"].astype(half)
    name = np.dtype(half).name
    graph = f"({name}[1, 1024] x) => ({name} y) {{ {node} y = Gemm<transB = 1>(x, w) }}"
    assert_stays_narrow(graph, constants, {"x": rng.normal(0, 1, (1, 1024)).astype(half)}, 1e-2)


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_compiling_again_finds_the_weights(rng, form):
    node, constants = stored(rng, "w", (48, 40, 3, 3), form)
    body = f"{node} sum = Add(x, other) y = Conv(sum, w)"
    graph = f"(float[N, 40, 3, 3] x, float[N, 40, 3, 3] other) => (float y) {{ {body} }}"
    x = rng.standard_normal((2, 40, 3, 3), np.float32)
    session = assert_stays_narrow(graph, constants, {"x": x, "other": x[[0, 0]]})
    # Here one name stands for two sizes, which takes another compilation.
    again = session.run({"x": x, "other": x[:1]})["y"]
    np.testing.assert_array_equal(again, session.run({"x": x, "other": x[[0, 0]]})["y"])


def test_only_the_gathered_rows_of_a_table_are_widened(rng):
    node, constants = stored(rng, "w", (300, 64), (bfloat16, None))
    graph = f"(int64[N] x) => (float y) {{ {node} y = Gather(w, x) }}"
    session = tallow.Session(model(graph, weights=constants))
    feeds = {"x": np.array([7, -1])}
    np.testing.assert_array_equal(
        session.run(feeds)["y"], constants["w_codes"][[7, -1]].astype("f")
    )
    assert [step.shape for step in session.profile(feeds)] == ["bf16[2, 64]", "f32[2, 64]"]
