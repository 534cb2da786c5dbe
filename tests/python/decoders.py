"""Small models with a cache, as exporters write them, and ONNX Runtime stepping through them.

Each decoder takes x[batch, tokens, WIDTH] and gives y.
"""

import numpy as np
import onnx

import tallow
from models import model, parse
from oracles import assert_same, onnx_runtime

HEADS, GROUPS, SIZE = 4, 2, 8
WIDTH = HEADS * SIZE
CACHE = f"float[batch, {GROUPS}, past, {SIZE}]"
PASTS = f"{CACHE} past_key, {CACHE} past_value"
PRESENTS = "float[?, ?, ?, ?] present_key, float[?, ?, ?, ?] present_value"

PROJECT = """
    q = MatMul(x, wq)
    k = MatMul(x, wk)
    v = MatMul(x, wv)
"""
SPLIT = PROJECT + "".join(
    f"{name}4 = Reshape({name}, heads) {name}h = Transpose<perm = [0, 2, 1, 3]>({name}4)\n"
    for name in "qkv"
)
APPEND = """
    present_key = Concat<axis = 2>(past_key, kh)
    present_value = Concat<axis = -2>(past_value, vh)
"""


def spread(key, value):
    """Repeats each head of the two, as NAME_all."""
    return "".join(
        f"""{name}_5 = Unsqueeze({name}, two) {name}_repeated = Expand({name}_5, repeats)
            {name}_all = Reshape({name}_repeated, all_heads)\n"""
        for name in (key, value)
    )


def attend(key, value, result="y"):
    """Attention in which neighbouring heads share a key and a value."""
    return f"""{spread(key, value)}
        {result}_keys = Transpose<perm = [0, 1, 3, 2]>({key}_all)
        {result}_scores = MatMul(qh, {result}_keys)
        {result}_weights = Softmax({result}_scores)
        {result} = MatMul({result}_weights, {value}_all)
    """


def decoder(body, inputs=PASTS, outputs=PRESENTS):
    rng = np.random.default_rng(1)
    columns = {"wq": WIDTH, "wk": GROUPS * SIZE, "wv": GROUPS * SIZE}
    weights = {name: rng.normal(0, 0.2, (WIDTH, n)).astype("f") for name, n in columns.items()}
    weights["bias"] = rng.normal(0, 1, 3 * GROUPS * SIZE).astype("f")
    weights |= {"heads": [0, 0, -1, SIZE], "all_heads": [0, HEADS, -1, SIZE]}
    weights |= {"repeats": [1, 1, HEADS // GROUPS, 1, 1], "first": 0, "second": 1}
    weights |= {"zero": [0], "one": [1], "two": [2], "window": [-6], "end": [2**62]}
    graph = f"(float[batch, tokens, {WIDTH}] x, {inputs}) => (float y, {outputs}) {{ {body} }}"
    proto = parse(graph, opset=23, weights=weights)
    proto.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    proto.graph.output[0].type.tensor_type.ClearField("shape")
    return proto


CONCAT = decoder(SPLIT + APPEND + attend("present_key", "present_value"))

STANDARD = decoder(
    PROJECT
    + f"""y, present_key, present_value = Attention<
        is_causal = 1, q_num_heads = {HEADS}, kv_num_heads = {GROUPS}
    >(q, k, v, "", past_key, past_value)"""
)

SPREAD = decoder(
    SPLIT
    + APPEND
    + spread("present_key", "present_value")
    + "y = Attention(qh, present_key_all, present_value_all)"
)

MULTI_HEAD = decoder(
    """k = MatMul(x, wk) v = MatMul(x, wv)"""
    + f"""
    y, present_key, present_value = com.microsoft.MultiHeadAttention<num_heads = {GROUPS}>(
        v, k, v, "", "", "", past_key, past_value
    )"""
)

PROJECTING = decoder(
    f"""all_weights = Concat<axis = 1>(wv, wk, wv)
    y, present = com.microsoft.Attention<num_heads = {GROUPS}, unidirectional = 1>(
        x, all_weights, bias, "", past
    )""",
    inputs=f"float[2, batch, {GROUPS}, seen, {SIZE}] past",
    outputs="float[?, ?, ?, ?, ?] present",
)

# ONNX Runtime's model builder leaves the head size open too.
GROUP_QUERY = decoder(
    PROJECT
    + f"""
    lengths = ReduceSum<keepdims = 0>(mask, one)
    places = Sub(lengths, one)
    last = Cast<to = 6>(places)
    mask_shape = Shape(mask)
    columns = Gather(mask_shape, second)
    total = Cast<to = 6>(columns)
    y, present_key, present_value = com.microsoft.GroupQueryAttention<
        num_heads = {HEADS}, kv_num_heads = {GROUPS}
    >(q, k, v, past_key, past_value, last, total)""",
    inputs="int64[batch, total] mask, " + PASTS.replace(f"{SIZE}]", "size]"),
)

MERGED = decoder(
    SPLIT
    + f"""y, present_key, present_value = If<
        then_branch = with_past () => (a, a_key, a_value) {{
            {APPEND.replace("present", "a")} {attend("a_key", "a_value", "a")}
        }},
        else_branch = without_past () => (b, b_key, b_value) {{
            b_key = Identity(kh) b_value = Identity(vh) {attend("b_key", "b_value", "b")}
        }}
    >(use_cache_branch)""",
    inputs=f"bool[1] use_cache_branch, {PASTS}",
)

STACKED = decoder(
    SPLIT
    + """
    past_key = Gather(past, first)
    past_value = Gather(past, second)"""
    + APPEND
    + attend("present_key", "present_value")
    + """
    key = Unsqueeze(present_key, zero)
    value = Unsqueeze(present_value, zero)
    present = Concat<axis = 0>(key, value)""",
    inputs=f"float[2, batch, {GROUPS}, seen, {SIZE}] past",
    outputs="float[?, ?, ?, ?, ?] present",
)

# A size that depends on data comes first, so the cache grows in a later segment.
AFTER_DATA = decoder(
    """places = NonZero(x) found = Shape<start = 1>(places) count = Cast<to = 1>(found)
    one_more = Div(count, count) whole = Mul(x, one_more)"""
    + (SPLIT + APPEND).replace("(x,", "(whole,")
    + attend("present_key", "present_value")
)

WINDOW = decoder(
    SPLIT
    + APPEND.replace("present", "all")
    + attend("all_key", "all_value")
    + """
    present_key = Slice(all_key, window, end, two)
    present_value = Slice(all_value, window, end, two)"""
)

PREPENDING = decoder(
    SPLIT
    + """
    present_key = Concat<axis = 2>(kh, past_key)
    present_value = Concat<axis = 2>(vh, past_value)"""
    + attend("present_key", "present_value")
)

GROWING = {
    "concat": CONCAT,
    "standard": STANDARD,
    "spread": SPREAD,
    "multi_head": MULTI_HEAD,
    "projecting": PROJECTING,
    "group_query": GROUP_QUERY,
    "merged": MERGED,
    "stacked": STACKED,
    "after_data": AFTER_DATA,
}
COPYING = {"window": WINDOW, "prepending": PREPENDING}

# PyTorch's two exports of attention in half precision.
PRECISE_SOFTMAX = decoder(
    SPLIT
    + APPEND
    + attend("present_key", "present_value").replace(
        "y_weights = Softmax(y_scores)",
        "wide = Cast<to = 1>(y_scores) soft = Softmax(wide) y_weights = CastLike(soft, x)",
    )
)
SCALED_KEYS = decoder(
    SPLIT
    + APPEND
    + spread("present_key", "present_value")
    + """
    root = Constant<value_float = 0.75>() factor = CastLike(root, x) nothing = CastLike(first, x)
    keys = Transpose<perm = [0, 1, 3, 2]>(present_key_all)
    scaled_keys = Mul(keys, factor) scaled_queries = Mul(qh, factor)
    scores = MatMul(scaled_queries, scaled_keys)
    soft = Softmax(scores) is_nan = IsNaN(soft) weights = Where(is_nan, nothing, soft)
    y = MatMul(weights, present_value_all)"""
)


def in_half_precision(proto, dtype):
    """The same decoder with its weights, inputs and outputs of a 16-bit float."""
    half = onnx.ModelProto.FromString(proto.SerializeToString())
    for tensor in half.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            array = onnx.numpy_helper.to_array(tensor).astype(dtype)
            tensor.CopyFrom(onnx.numpy_helper.from_array(array, tensor.name))
    for value in [*half.graph.input, *half.graph.output]:
        if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT:
            value.type.tensor_type.elem_type = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return half


SUMMING = model("""(float[?, 3] x, float[2, ?, 3] state) => (float[?, 3] y, float[2, ?, 3] stateN) {
    stateN = Add(state, x)
    y = Neg(x)
}""")
# The index is read after the cache has been written.
FALLIBLE = model("""(float[1, 2, n] x, int64[m] index, float[1, 2, seen] past, float[1] sum)
                    => (float[1, 2, m] y, float[1, 2, ?] present, float[1] new_sum) {
    present = Concat<axis = 2>(past, x)
    added = ReduceSum<keepdims = 0>(x)
    new_sum = Add(sum, added)
    y = Gather<axis = 2>(present, index)
}""")


class Twins:
    """A state, and ONNX Runtime with the same cache fed by hand. Each step compares the two."""

    def __init__(self, proto, batch=1, session=None, **options):
        self.proto, self.batch = proto, batch
        self.session = session or tallow.Session(proto.SerializeToString(), **options)
        self.state = self.session.new_state()
        self.rng = np.random.default_rng(batch)
        empty = np.zeros((2, batch, GROUPS, 0, SIZE), np.float32)
        self.cache = {name: empty if name == "past" else empty[0] for name in self.state.pairs}

    def feeds(self, tokens):
        seen = self.state.length
        known = {
            "x": self.rng.standard_normal((self.batch, tokens, WIDTH), np.float32),
            "mask": np.ones((self.batch, seen + tokens), np.int64),
            "use_cache_branch": np.array([seen > 0]),
        }
        return {value.name: known[value.name] for value in self.state.inputs}

    def step(self, tokens, **overrides):
        feeds = self.feeds(tokens) | overrides
        y, *presents = onnx_runtime(self.proto, feeds | self.cache)
        self.cache = dict(zip(self.cache, presents, strict=True))
        (got,) = self.state.run(feeds).values()
        assert_same(got, y)
        self.assert_same_cache()

    def truncate(self, length):
        self.state.truncate(length)
        self.cache = {name: value[..., :length, :] for name, value in self.cache.items()}
        self.assert_same_cache()

    def assert_same_cache(self):
        for name, value in self.cache.items():
            assert_same(self.state.get(name), value)
            assert self.state.length == value.shape[-2]

    def steps_as_long_as_the_cache(self, dtype=np.float32):
        """The kernels of the next token whose result has an axis as long as the cache."""
        lengths = {str(self.state.length), str(self.state.length + 1)}
        feeds = self.feeds(1)
        return [
            step.kernel
            for step in self.state.explain(feeds | {"x": feeds["x"].astype(dtype)}).steps
            if lengths & set(step.shape.partition("[")[2][:-1].split(", ")[:-1])
        ]
