"""ONNX Runtime's own float operators, against ONNX Runtime."""

import numpy as np
import pytest

import tallow
from oracles import check, floats, ints, one_node, one_node_model, onnx_runtime

DOMAIN = "com.microsoft"
BATCH, LENGTH, HEADS, SIZE = 2, 3, 4, 16
HIDDEN = HEADS * SIZE


def compare(op, *inputs, **settings):
    check(op, *inputs, domain=DOMAIN, opset=1, **settings)


def model_of(op, *inputs, outputs=("y",), **attributes):
    node, feeds = one_node(op, inputs, outputs, domain=DOMAIN, **attributes)
    return one_node_model(node, feeds, 1, fed=feeds, dynamic=False), feeds


def run(op, *inputs, **settings):
    model, feeds = model_of(op, *inputs, **settings)
    return list(tallow.run(model.SerializeToString(), feeds).values())


def test_activations(rng):
    x, bias = 3 * floats(rng, 2, 3, 8), floats(rng, 8)
    compare("Gelu", x)
    compare("BiasGelu", x, bias)
    compare("FastGelu", x)
    compare("FastGelu", x, bias)
    compare("QuickGelu", x)
    compare("QuickGelu", x, alpha=1.0)


@pytest.mark.parametrize("axis", [-1, 1])
def test_simplified_norm(rng, axis):
    x = floats(rng, 2, 3, 8)
    check("SimplifiedLayerNormalization", x, floats(rng, *x.shape[axis:]), axis=axis, outputs=2)


def test_layer_norm_before_the_standard_had_it(rng):
    check("LayerNormalization", floats(rng, 2, 3, 8), *floats(rng, 2, 8), opset=11)


@pytest.mark.parametrize("skip_shape", [(2, 3, 8), (1, 3, 8), (3, 8)])
@pytest.mark.parametrize("vectors", [1, 2])
def test_skip_norms(rng, skip_shape, vectors):
    inputs = [floats(rng, 2, 3, 8), floats(rng, *skip_shape), *floats(rng, vectors, 8)]
    compare("SkipSimplifiedLayerNormalization", *inputs, epsilon=0.1)
    compare("SkipLayerNormalization", *inputs)
    compare("SkipLayerNormalization", *inputs, floats(rng, 8), epsilon=0.1)


def test_skip_norm_statistics_and_sum(rng):
    x, skip = floats(rng, 2, 2, 3, 8)
    gamma, beta, bias = floats(rng, 3, 8)
    total = x + skip + bias
    mean, inverse = total.mean(-1, keepdims=True), 1 / total.std(-1, keepdims=True)
    wanted = [(total - mean) * inverse * gamma + beta, mean, inverse, total]
    compare("SkipLayerNormalization", x, skip, gamma, beta, bias, outputs=4, oracle=wanted)


@pytest.mark.parametrize("complete", [False, True])
def test_embed_norm(rng, complete):
    ids, segment_ids, positions = (rng.integers(0, n, (2, 3), np.int32) for n in (9, 2, 5))
    words, places, segments = (floats(rng, n, 8) for n in (9, 5, 2))
    gamma, beta = floats(rng, 2, 8)
    inputs = [ids, None, words, places, None, gamma, beta]
    if complete:
        mask = np.int32([[1, 1, 1], [1, 0, 0]])
        inputs = [ids, segment_ids, words, places, segments, gamma, beta, mask, positions]
    compare("EmbedLayerNormalization", *inputs, outputs=3)


@pytest.mark.parametrize(
    ("activation", "parameters"),
    [
        ("Relu", None),
        ("Tanh", None),
        ("Sigmoid", None),
        ("LeakyRelu", [0.3]),
        ("Clip", [-1.0, 2.0]),
        ("HardSigmoid", [0.1, 0.4]),
    ],
)
def test_fused_conv(rng, activation, parameters):
    inputs = [floats(rng, 2, 4, 5, 5), floats(rng, 6, 2, 3, 3), floats(rng, 6)]
    settings = {"activation": activation, "activation_params": parameters, "group": 2}
    compare("FusedConv", *inputs, strides=[2, 1], **settings)
    compare("FusedConv", *inputs, floats(rng, 2, 6, 5, 5), pads=[1] * 4, **settings)


@pytest.mark.parametrize(
    ("activation", "parameters"),
    [
        ("Relu", {}),
        ("Softsign", {}),
        ("Elu", {"activation_alpha": 0.5}),
        ("Selu", {"activation_alpha": 0.5, "activation_gamma": 1.5}),
        ("ScaledTanh", {"activation_alpha": 0.5, "activation_beta": 0.3}),
    ],
)
def test_fused_gemm(rng, activation, parameters):
    inputs = [floats(rng, 3, 4), floats(rng, 5, 4), floats(rng, 5)]
    compare("FusedGemm", *inputs, transB=1, beta=0.5, activation=activation, **parameters)


@pytest.mark.parametrize("flag", ["transA", "transB", "transBatchA", "transBatchB"])
@pytest.mark.parametrize("also", ["transA", "transB"])
def test_fused_matmul(rng, flag, also):
    compare("FusedMatMul", *floats(rng, 2, 3, 3, 3, 3), alpha=0.5, **{flag: 1, also: 1})


@pytest.mark.parametrize(("size", "alpha"), [(256, 2**-10), (2**-14, 2**20)])
def test_fused_matmul_scales_before_it_rounds_to_float16(size, alpha):
    x = np.full((4, 4), size, np.float16)
    (y,) = run("FusedMatMul", x, x, alpha=float(alpha))
    np.testing.assert_array_equal(y, np.full_like(x, 4 * size * size * alpha), strict=True)


def masks(keys):
    square = np.tril(np.ones((BATCH, LENGTH, keys), np.int32), 1)
    return [None, np.int32([keys, 2]), square[0, :BATCH], square]


@pytest.mark.parametrize("unidirectional", [0, 1])
@pytest.mark.parametrize("cached", [0, 2])
def test_attention(rng, unidirectional, cached):
    inputs = [floats(rng, BATCH, LENGTH, 5), floats(rng, 5, 3 * HIDDEN), floats(rng, 3 * HIDDEN)]
    past = floats(rng, 2, BATCH, HEADS, cached, SIZE) if cached else None
    settings = {"num_heads": HEADS, "unidirectional": unidirectional, "outputs": 2}
    for mask in masks(cached + LENGTH):
        compare("Attention", *inputs, mask, past, **settings)


def test_attention_options(rng):
    inputs = [floats(rng, BATCH, LENGTH, 5), floats(rng, 5, 24), floats(rng, 24)]
    bias = floats(rng, 1, 2, LENGTH, LENGTH)
    compare("Attention", *inputs, None, None, bias, num_heads=2, qkv_hidden_sizes=[6, 6, 12])
    ends_and_starts = np.int32([3, 2, 1, 0])
    compare("Attention", *inputs, ends_and_starts, num_heads=2, scale=0.1, mask_filter_value=-2.0)


@pytest.mark.parametrize("unidirectional", [0, 1])
@pytest.mark.parametrize("cached", [0, 2])
def test_multi_head_attention(rng, unidirectional, cached):
    inputs = [*floats(rng, 3, BATCH, LENGTH, HIDDEN), floats(rng, 3 * HIDDEN)]
    past = floats(rng, 2, BATCH, HEADS, cached, SIZE) if cached else []
    bias = floats(rng, BATCH, 1, LENGTH, cached + LENGTH)
    settings = {"num_heads": HEADS, "unidirectional": unidirectional, "outputs": 3}
    for mask in masks(cached + LENGTH):
        compare("MultiHeadAttention", *inputs, mask, bias, *past, **settings)


@pytest.mark.parametrize("length", [1, LENGTH])
def test_cross_attention(rng, length):
    query = floats(rng, BATCH, length, HIDDEN)
    key, value = floats(rng, BATCH, 5, HIDDEN), floats(rng, BATCH, 5, 8)
    compare("MultiHeadAttention", query, key, value, num_heads=HEADS, scale=0.2)
    cache = floats(rng, 2, BATCH, HEADS, 5, SIZE)
    compare("MultiHeadAttention", query, *cache, floats(rng, 3 * HIDDEN), num_heads=HEADS)


def test_packed_projections_are_the_same_as_separate_ones(rng):
    packed = floats(rng, BATCH, LENGTH, HEADS, 3, SIZE)
    parts = [packed[..., i, :].reshape(BATCH, LENGTH, HIDDEN) for i in range(3)]
    wanted = onnx_runtime(*model_of("MultiHeadAttention", *parts, num_heads=HEADS))
    compare("MultiHeadAttention", packed, num_heads=HEADS, oracle=wanted)
    compare("MultiHeadAttention", parts[0], packed[..., 1:, :], num_heads=HEADS, oracle=wanted)


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("shape", [(BATCH, LENGTH, HIDDEN), (BATCH, HEADS, LENGTH, SIZE)])
def test_rotary_embedding(rng, interleaved, shape):
    x = floats(rng, *shape)
    for positions in (ints(2), rng.integers(0, 9, (BATCH, LENGTH))):
        whole, part = floats(rng, 2, 9, SIZE // 2), floats(rng, 2, 9, 2)
        compare("RotaryEmbedding", x, positions, *whole, interleaved=interleaved)
        settings = {"interleaved": interleaved, "num_heads": HEADS, "rotary_embedding_dim": 4}
        compare("RotaryEmbedding", x, positions, *part, **settings)


GROUPS = 2
GROUPED = {"num_heads": HEADS, "kv_num_heads": GROUPS}


def decoder_step(rng, step, room, lengths, *, packed=False):
    """The inputs of GroupQueryAttention, for sequences that then have these lengths."""
    batch = len(lengths)
    parts = [floats(rng, batch, step, heads * SIZE) for heads in (HEADS, GROUPS, GROUPS)]
    parts = [np.concatenate(parts, -1), None, None] if packed else parts
    past = [None, None] if room is None else floats(rng, 2, batch, GROUPS, room, SIZE)
    return [*parts, *past, np.int32(lengths) - 1, np.array(max(lengths), np.int32)]


STEPS = {
    "prompt": (4, None, [4, 4]),
    "prompt with an empty cache": (4, 0, [4]),
    "prompt with a roomy cache": (4, 9, [4, 4]),
    "token": (1, 5, [6, 6]),
    "token of uneven sequences": (1, 5, [3, 6]),
    "token with a roomy cache": (1, 9, [6, 2]),
    "later prompt": (3, 4, [7]),
}


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"do_rotary": 1},
        {"do_rotary": 1, "rotary_interleaved": 1, "local_window_size": 2},
        {"softcap": 1.5, "scale": 0.4},
        {"smooth_softmax": 1},
        {"causal": 0},
    ],
    ids=str,
)
def test_group_query_attention(rng, step, options):
    tables = floats(rng, 2, 9, SIZE // 2) if "do_rotary" in options else []
    for packed in (False, True):
        inputs = decoder_step(rng, *STEPS[step], packed=packed)
        compare("GroupQueryAttention", *inputs, *tables, outputs=3, **GROUPED, **options)


@pytest.mark.parametrize("step", STEPS)
def test_group_query_attention_with_positions_bias_and_sinks(rng, step):
    length, _, lengths = STEPS[step]
    positions = rng.integers(0, 5, (len(lengths), length))
    bias = floats(rng, 1, HEADS, length, max(lengths))
    inputs = [*decoder_step(rng, *STEPS[step]), *floats(rng, 2, 9, SIZE // 2), positions, bias]
    compare("GroupQueryAttention", *inputs, floats(rng, HEADS), outputs=3, do_rotary=1, **GROUPED)


@pytest.mark.parametrize("step", ["prompt", "token"])
def test_capped_scores_of_float16_heads_are_float32(rng, step):
    *parts, last, total = decoder_step(rng, *STEPS[step])
    halves = [x if x is None else np.float16(x + 100) for x in parts]
    wide = [x if x is None else np.float32(x) for x in halves]
    options = {"softcap": 5e5, **GROUPED}
    (got,) = run("GroupQueryAttention", *halves, last, total, **options)
    (want,) = run("GroupQueryAttention", *wide, last, total, **options)
    np.testing.assert_allclose(got, want, rtol=1e-3)


def test_a_padded_prompt(rng):
    inputs = decoder_step(rng, 4, None, [4, 2])
    settings = {"outputs": ("y", "keys", "values"), **GROUPED}
    wanted = onnx_runtime(*model_of("GroupQueryAttention", *inputs, **settings))
    for got, want in zip(run("GroupQueryAttention", *inputs, **settings), wanted, strict=True):
        np.testing.assert_allclose(got[0], want[0], atol=1e-5)
        np.testing.assert_allclose(got[1, ..., :2, :], want[1, ..., :2, :], atol=1e-5)


@pytest.mark.parametrize("last", [-1, 6])
def test_a_length_beyond_the_cache_is_an_error(rng, last):
    inputs = decoder_step(rng, 1, 5, [6])
    inputs[5] = np.int32([last])
    with pytest.raises(tallow.InputError, match=r"GroupQueryAttention.*out of range"):
        run("GroupQueryAttention", *inputs, **GROUPED)


def test_a_fused_activation_does_not_take_its_beta_for_its_alpha(rng):
    with pytest.raises(tallow.ModelError, match="without activation_alpha"):
        run("FusedGemm", *floats(rng, 2, 3, 3), activation="HardSigmoid", activation_beta=0.25)


def test_what_is_not_implemented_is_refused(rng):
    step = decoder_step(rng, 1, 5, [6])
    projected = [floats(rng, 1, 3, 5), floats(rng, 5, 12)]
    for op, inputs, settings in [
        ("GroupQueryAttention", step, {**GROUPED, "sliding_window_cache": 1}),
        ("GroupQueryAttention", step, {**GROUPED, "k_quant_type": "PER_TENSOR"}),
        ("GroupQueryAttention", [*step, *[None] * 9, np.int32([1])], GROUPED),
        ("GroupQueryAttention", step, {**GROUPED, "outputs": ("y", "k", "v", "qk")}),
        ("Attention", projected, {"num_heads": 2, "do_rotary": 1}),
        ("Attention", projected, {"num_heads": 2, "past_present_share_buffer": 1}),
        ("FusedGemm", [projected[0][0], projected[1]], {"activation": "Mish"}),
    ]:
        with pytest.raises(tallow.UnsupportedError, match="not supported"):
            run(op, *inputs, **settings)
