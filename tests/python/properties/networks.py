"""Recipes for the layers of networks: windows, norms, sampling, recurrence and attention."""

import math

import numpy as np
import onnx

from oracles import onnx_runtime
from properties.draw import ranks, require
from properties.recipe import Node, recipe

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
CELL_ACTIVATIONS = {"RNN": 1, "GRU": 2, "LSTM": 3}
SAME_PADDING = ("SAME_UPPER", "SAME_LOWER")


def onnx_runtime_in_float32(model, feeds):
    """For a node of float64 that ONNX Runtime has no kernel for, and the reference gets wrong."""
    require(all(x.dtype == np.float64 for x in feeds.values()))
    narrow = onnx.load_from_string(model.SerializeToString())
    for value in narrow.graph.input:
        value.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    results = onnx_runtime(narrow, {name: x.astype(np.float32) for name, x in feeds.items()})
    return [y.astype(np.float64) if y.dtype == np.float32 else y for y in results]


def images(d, **options):
    x = d.x(ranks(3), **options)
    require(min(x.shape[1:]) > 0)
    return x


def geometry(d, sizes, *, dilates=True):
    """Attributes for windows that fit these sizes. No window lies wholly in the padding."""
    rank = len(sizes)
    kernel = [min(d.pick(3, 1, 2, 5), size + 1) for size in sizes]
    strides = [d.pick(1, 1, 2, 3) for _ in sizes]
    mode = d.pick("NOTSET", "NOTSET", "VALID", *SAME_PADDING)
    dilates = dilates and "dilations" in d.schema.attributes and mode not in SAME_PADDING
    dilations = [d.pick(1, 1, 2) if dilates and size > 1 else 1 for size in sizes]
    pads = [min(d.pick(1, 0, 2), k - 1) * (mode == "NOTSET") for k in kernel * 2]
    for axis, size in enumerate(sizes):
        reach = (kernel[axis] - 1) * dilations[axis] + 1
        require(mode in SAME_PADDING or reach <= size + pads[axis] + pads[rank + axis])
    padding = {"pads": pads} if mode == "NOTSET" else {"auto_pad": mode, "ceil_mode": None}
    return {"kernel_shape": kernel, "strides": strides, "dilations": dilations, **padding}


def require_overlap_if_same(window):
    """With gaps between windows, "same" padding may be negative, where the oracles disagree."""
    if window.get("auto_pad") in SAME_PADDING:
        require(np.all(np.array(window["kernel_shape"]) >= window["strides"]))


def filters(d, x, window, dtype):
    groups = d.pick(*(count for count in (1, 2, 3, x.shape[1]) if x.shape[1] % count == 0))
    shape = [groups * d.pick(1, 2, 5, 17), x.shape[1] // groups, *window["kernel_shape"]]
    return groups, d.array(shape, dtype)


@recipe("Conv", rounds=True)
def conv(d):
    x = images(d)
    window = geometry(d, x.shape[2:])
    groups, w = filters(d, x, window, x.dtype)
    return Node(x, w, d.maybe(d.like(x, w.shape[:1])), group=groups, **window)


@recipe("ConvTranspose", rounds=True)
def conv_transpose(d):
    x = images(d)
    window = geometry(d, x.shape[2:])
    groups, per_group = d.pick(1, x.shape[1]), d.integer(1, 3)
    w = d.like(x, [x.shape[1], per_group, *window["kernel_shape"]])
    extra = [d.integer(0, stride - 1) for stride in window["strides"]]
    require_overlap_if_same(window)
    bias = d.maybe(d.like(x, [groups * per_group]))
    if groups > 1:
        window["oracles"] = [onnx_runtime]  # the reference gets the bias of groups wrong
    return Node(x, w, bias, group=groups, output_padding=d.maybe(extra), **window)


@recipe("AveragePool LpPool", rounds=True)
@recipe("MaxPool", sensitive=True)
def pool(d):
    x = images(d)
    window = geometry(d, x.shape[2:])
    require_overlap_if_same(window)
    if d.schema.name == "AveragePool" or window.get("auto_pad") != "VALID":
        # The reference counts places beyond the padding, swaps the left and bottom pads, rounds the
        # size for SAME_LOWER down, and puts some of ceil_mode's padding in front.
        window["oracles"] = [onnx_runtime, onnx_runtime_in_float32]
    return Node(x, outputs=d.pick(1, 2), **window)


@recipe("MaxUnpool")
def unpool(d):
    x = images(d, least=1)
    kernel = d.integers(x.ndim - 2, 1, 2)
    places = d.rng().permutation(x.size * math.prod(kernel))[: x.size].reshape(x.shape)
    return Node(x, places, kernel_shape=kernel, strides=kernel)


@recipe("CausalConvWithState", rounds=True)
def causal_conv(d):
    x = d.x(ranks(3, 3), least=1)
    batch, channels, _ = x.shape
    kernel = d.integer(1, 4)
    bias, past = d.like(x, [channels]), d.like(x, [batch, channels, kernel - 1])
    w = d.like(x, [channels, 1, kernel])
    return Node(x, w, d.maybe(bias), d.maybe(past), outputs=2, activation=d.maybe("silu"))


@recipe("DeformConv", rounds=True)
def deformable_conv(d):
    x = d.x(ranks(4, 4), least=1)
    require(x.dtype != np.float16)
    kernel = [min(d.integer(1, 3), size) for size in x.shape[2:]]
    places = [size - side + 1 for size, side in zip(x.shape[2:], kernel, strict=True)]
    groups, w = filters(d, x, {"kernel_shape": kernel}, x.dtype)
    offsets = d.like(x, [x.shape[0], 2 * math.prod(kernel), *places])
    mask = d.maybe(d.like(x, [x.shape[0], math.prod(kernel), *places]))
    bias = d.maybe(d.like(x, w.shape[:1]))
    return Node(
        x, w, offsets, bias, mask, group=groups, kernel_shape=kernel, oracles=[onnx_runtime]
    )


@recipe("GlobalMaxPool")
@recipe("GlobalAveragePool GlobalLpPool", rounds=True)
def global_pool(d):
    return Node(images(d))


@recipe("Col2Im", rounds=True)
def columns_to_image(d):
    sizes = [d.size(1, 6) for _ in range(d.integer(2, 3))]
    window = geometry(d, sizes)
    require("pads" in window)
    kernel, strides, dilations = (
        np.array(window[key]) for key in ("kernel_shape", "strides", "dilations")
    )
    room = sizes + np.reshape(window["pads"], (2, -1)).sum(0) - (kernel - 1) * dilations - 1
    x = d.array(
        [d.size(1, 3), d.size(1, 3) * kernel.prod(), (room // strides + 1).prod()], np.float32
    )
    return Node(x, sizes, kernel, **window)


@recipe("BatchNormalization", rounds=True)
def batch_norm(d):
    x = d.x(ranks(2), least=1)
    scale, bias, mean = (d.like(x, x.shape[1:2]) for _ in range(3))
    return Node(x, scale, bias, mean, d.like(x, x.shape[1:2], 1))


@recipe("InstanceNormalization GroupNormalization", rounds=True, sensitive=True)
def channel_norm(d):
    x = images(d)
    groups = d.pick(*(count for count in (1, 2, 3, x.shape[1]) if x.shape[1] % count == 0))
    return Node(x, d.like(x, x.shape[1:2]), d.like(x, x.shape[1:2]), num_groups=groups)


@recipe("LayerNormalization RMSNormalization", rounds=True, sensitive=True)
def layer_norm(d):
    x = d.x(ranks(1))
    axis = d.axis(x.ndim)
    require(math.prod(x.shape[axis:]) > 0)
    scale, bias = (d.like(x, d.pick(x.shape[axis:], d.within(x.shape))) for _ in range(2))
    return Node(x, scale, B=d.maybe(bias), axis=axis, outputs=d.pick(1, 3))


@recipe("MeanVarianceNormalization", rounds=True, sensitive=True)
def mean_variance_norm(d):
    x = d.x(ranks(1), least=2)
    axes = sorted(axis % x.ndim for axis in d.axes(x.ndim))
    require(x.dtype != np.float16 and x.var(tuple(axes)).min() > 0)
    return Node(x, axes=axes)


@recipe("LRN", rounds=True)
def response_norm(d):
    return Node(d.x(ranks(4, 4), least=1), size=d.pick(1, 3, 5))


@recipe("Resize Upsample", rounds=True)
def resize(d):
    x = d.x(ranks(1, 4), least=1, kinds="f")
    is_modern = d.opset >= 11
    mode = d.pick("nearest", "linear", *["cubic"] * is_modern)
    factors = (2, 1.5, 1, 3) if d.schema.name == "Upsample" else (2, 0.5, 1.5, 1, 0.75, 3)
    varied = min(x.ndim, 2)
    scales = np.array(
        [1] * (x.ndim - varied) + [d.pick(*factors) for _ in range(varied)], np.float32
    )
    sizes = (x.shape * scales).astype(np.int64)
    require(sizes.all())
    if not is_modern:
        return Node(x, scales=scales, mode=mode)
    options = {
        "coordinate_transformation_mode": d.pick(
            *("half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"),
            # With "nearest" both oracles slip; test_operators_windows.py uses exact fractions.
            *["half_pixel_symmetric"] * (d.opset >= 19 and mode != "nearest"),
        ),
        "nearest_mode": d.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
        "antialias": d.pick(0, 1) if mode != "nearest" else 0,
        "exclude_outside": d.pick(0, 1) if mode == "cubic" else 0,
    }
    if options["coordinate_transformation_mode"] == "half_pixel_symmetric":
        options["oracles"] = [onnx_runtime]  # the reference slips at nearly whole coordinates
    empty = np.zeros(0, np.float32) if d.opset < 13 else None
    target = d.pick({"scales": scales}, {"scales": empty, "sizes": sizes})
    return Node(x, roi=empty, mode=mode, **target, **options)


@recipe("GridSample", rounds=True)
def grid_sample(d):
    x = d.x(ranks(4, 5 if d.opset >= 20 else 4), least=1, kinds="f")
    require(x.dtype != np.float16)
    rank = x.ndim - 2
    grid = d.like(x, [x.shape[0], *(d.size(1, 4) for _ in range(rank)), rank])
    prefix = "" if d.opset >= 20 else "bi"
    mode = d.pick(f"{prefix}linear", "nearest", *[f"{prefix}cubic"] * (rank == 2))
    options = {"mode": mode, "padding_mode": d.pick("zeros", "border", "reflection")}
    if mode.endswith("cubic") and options["padding_mode"] == "border":
        # The reference clamps the point as well as its taps.
        options["oracles"] = [onnx_runtime, onnx_runtime_in_float32]
    return Node(x, grid, **options)


@recipe("AffineGrid", rounds=True)
def affine_grid(d):
    rank, batch = d.pick(2, 3), d.size(1, 3)
    theta = d.array([batch, rank, rank + 1], np.float32)
    return Node(theta, [batch, 1, *(d.size(2, 6) for _ in range(rank))])


def boxes(d, *shape):
    corner = d.array([*shape, 2], np.float32, 0)
    return np.concatenate([corner, corner + d.like(corner, corner.shape, 1, 20)], -1)


@recipe("RoiAlign", rounds=True)
def roi_align(d):
    x = d.x(ranks(4, 4), least=1)
    require(x.dtype != np.float16)
    count = d.size(most=4)
    return Node(
        x,
        boxes(d, count).astype(x.dtype),
        d.array([count], np.int64, 0, x.shape[0] - 1),
        mode=d.pick("avg", "max"),
        output_height=d.pick(1, 2),
        output_width=d.pick(1, 4),
        sampling_ratio=d.pick(0, 1, 2),
        coordinate_transformation_mode=d.pick("half_pixel", "output_half_pixel"),
    )


@recipe("MaxRoiPool")
def roi_pool(d):
    x = d.x(ranks(4, 4), least=1)
    count = d.size(1, 4)
    pictures = d.array([count, 1], np.int64, 0, x.shape[0] - 1)
    regions = np.concatenate([pictures, boxes(d, count)], -1).astype(x.dtype)
    return Node(x, regions, pooled_shape=[d.pick(1, 2), d.pick(1, 4)])


@recipe("NonMaxSuppression")
def suppression(d):
    batch, count = d.size(1, 3), d.size()
    scores = d.rng().random([batch, d.size(1, 3), count], np.float32)
    overlap, least_score = np.float32([d.pick(0.31, 0.03)]), d.maybe(np.float32([0.4]))
    return Node(boxes(d, batch, count), scores, [d.pick(3, 100, 0)], overlap, least_score)


@recipe("RNN GRU LSTM", rounds=True, sensitive=True)
def recurrent(d):
    x = d.x(ranks(3, 3), least=1)
    require(x.dtype == np.float32)
    op, hidden = d.schema.name, d.pick(1, 3, 17)
    direction = d.pick("forward", "reverse", "bidirectional")
    count = 1 + (direction == "bidirectional")
    (time, batch, width), gates = x.shape, GATES[op] * hidden
    activations = [
        d.pick("Tanh", "Sigmoid", "Softsign") for _ in range(count * CELL_ACTIVATIONS[op])
    ]
    return Node(
        x,
        d.like(x, [count, gates, width]) / width,
        d.like(x, [count, gates, hidden]) / (4 * hidden),
        d.maybe(d.like(x, [count, 2 * gates])),
        d.maybe(d.array([batch], np.int32, 1, time)),
        d.maybe(d.like(x, [count, batch, hidden])),
        initial_c=d.maybe(d.like(x, [count, batch, hidden])),
        P=d.maybe(d.like(x, [count, 3 * hidden]) / 4),
        outputs=d.integer(1, 3),
        hidden_size=hidden,
        direction=direction,
        activations=d.maybe(activations),
        # The standard clips the input of every activation. ONNX Runtime spares an LSTM's last.
        clip=None if op == "LSTM" else d.maybe(0.5),
        oracles=[onnx_runtime],  # the reference ignores most options
    )


@recipe("Attention", rounds=True, sensitive=True)
def attention(d):
    q = d.x(ranks(4, 4), least=1)
    require(q.dtype != np.float16)
    batch, heads, queries, depth = q.shape
    shared, keys, past, width = d.pick(heads, 1), d.size(1), d.maybe(d.size(1)), d.size(1)
    cache = [d.like(q, [batch, shared, past, size]) if past else None for size in (depth, width)]
    mask_shape = [*d.within([batch, heads]), queries, keys + (past or 0)]
    return Node(
        q,
        d.like(q, [batch, shared, keys, depth]),
        d.like(q, [batch, shared, keys, width]),
        d.maybe(d.array(mask_shape, d.pick(q.dtype, bool))),
        *cache,
        outputs=3 if past else 1,
        scale=d.maybe(0.5),
        softcap=d.maybe(2.0),
    )


@recipe("RotaryEmbedding", rounds=True)
def rotary(d):
    x = d.x(ranks(4, 4), least=1)
    batch, _, length, depth = x.shape
    require(depth % 2 == 0)
    pairs = d.size(1, depth // 2)
    positions = d.maybe(d.array([batch, length], np.int64, 0, length))
    shape = [batch, length, pairs] if positions is None else [length + 1, pairs]
    return Node(x, d.like(x, shape), d.like(x, shape), positions, rotary_embedding_dim=2 * pairs)
