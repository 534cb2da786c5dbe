"""Makes an ONNX decoder of a Llama model's published weights, with no need of PyTorch.

The weights keep their type, and the arithmetic is float32. The logits are those of the last token.
"""

import json
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 - gives NumPy the bfloat16 that safetensors asks it for
import numpy as np
import onnx
import safetensors.numpy

Arrays = dict[str, np.ndarray[Any, Any]]

DECODER = """<ir_version: 11, opset_import: ["": 23]>
decoder (int64[batch, tokens] input_ids, int64[batch, tokens] position_ids, {pasts})
    => (float[batch, 1, {vocab_size}] logits, {presents})
    <int64[1] last = {{-1}}>
{{
    {widening}
    x0 = Gather(embed_tokens, input_ids)
    {layers}
    final = Gather<axis = 1>(x{num_hidden_layers}, last)
    normed = RMSNormalization<epsilon = {rms_norm_eps}>(final, norm)
    head = Transpose(embed_tokens)
    logits = MatMul(normed, head)
}}"""

# Here @ stands for the layer's number.
LAYER = """
    a@ = RMSNormalization<epsilon = {rms_norm_eps}>(x@, input_layernorm@)
    q@ = MatMul(a@, q_proj@)
    k@ = MatMul(a@, k_proj@)
    v@ = MatMul(a@, v_proj@)
    turned_q@ = RotaryEmbedding<num_heads = {num_attention_heads}>(q@, cos, sin, position_ids)
    turned_k@ = RotaryEmbedding<num_heads = {num_key_value_heads}>(k@, cos, sin, position_ids)
    mixed@, present_key@, present_value@ = Attention<
        is_causal = 1, q_num_heads = {num_attention_heads}, kv_num_heads = {num_key_value_heads}
    >(turned_q@, turned_k@, v@, "", past_key@, past_value@)
    attended@ = MatMul(mixed@, o_proj@)
    middle@ = Add(x@, attended@)

    b@ = RMSNormalization<epsilon = {rms_norm_eps}>(middle@, post_attention_layernorm@)
    gate@ = MatMul(b@, gate_proj@)
    up@ = MatMul(b@, up_proj@)
    sigmoid@ = Sigmoid(gate@)
    silu@ = Mul(gate@, sigmoid@)
    gated@ = Mul(silu@, up@)
    down@ = MatMul(gated@, down_proj@)
    x{following} = Add(middle@, down@)
"""


def read_weights(path: Path) -> Arrays:
    """Names them as the graph does: model.layers.3.mlp.up_proj.weight becomes up_proj3."""
    weights = {}
    for key, array in safetensors.numpy.load_file(path).items():
        words = key.split(".")
        name = words[-2] + "".join(filter(str.isdigit, words))
        weights[name] = array.T if words[-2].endswith("_proj") else array
    return weights


def rotary_tables(positions: int, head_size: int, theta: float) -> Arrays:
    speeds = theta ** -(np.arange(0, head_size, 2) / head_size)
    angles = np.outer(np.arange(positions), speeds)
    return {"cos": np.cos(angles).astype(np.float32), "sin": np.sin(angles).astype(np.float32)}


def build(config_path: Path, weights_path: Path) -> bytes:
    """For a model whose head is tied to its embedding, and whose positions are not scaled."""
    config = json.loads(config_path.read_text())
    weights = read_weights(weights_path)
    layers = range(config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]

    def caches(name: str, length: str) -> str:
        shape = f"float[batch, {config['num_key_value_heads']}, {length}, {head_size}]"
        return ", ".join(f"{shape} {name}_{part}{i}" for i in layers for part in ("key", "value"))

    text = DECODER.format(
        pasts=caches("past", "seen"),
        presents=caches("present", "total"),
        widening="\n".join(f"{name} = Cast<to = 1>(stored_{name})" for name in weights),
        layers="".join(
            LAYER.replace("@", str(i)).format(following=i + 1, **config) for i in layers
        ),
        **config,
    )
    constants = {f"stored_{name}": array for name, array in weights.items()}
    constants |= rotary_tables(config["max_position_embeddings"], head_size, config["rope_theta"])
    model = onnx.parser.parse_model(text)
    for name, array in constants.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return bytes(model.SerializeToString())
