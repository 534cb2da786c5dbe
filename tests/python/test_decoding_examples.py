"""The examples of docs/decoding.md, and examples/generate, on a tiny language model."""

import json
import runpy
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy
import tokenizers
from ml_dtypes import bfloat16

import tallow
from decoders import APPEND, GROUPS, PASTS, PRESENTS, SIZE, SPLIT, WIDTH, attend, decoder
from models import model, parse
from oracles import assert_same, floats, onnx_runtime
from pages import ROOT, examples

VOCABULARY = 50
PROMPT = [3, 14, 15]


def language_model():
    """One layer of attention between an embedding and a head."""
    rng = np.random.default_rng(2)
    proto = decoder(
        "x = Gather(embedding, input_ids)"
        + SPLIT
        + APPEND
        + attend("present_key", "present_value", "mixed")
        + """
        rows = Transpose<perm = [0, 2, 1, 3]>(mixed)
        joined = Reshape(rows, flat)
        logits = MatMul(joined, head)"""
    )
    weights = {"embedding": 2 * floats(rng, VOCABULARY, WIDTH), "flat": [0, 0, -1]}
    weights["head"] = floats(rng, WIDTH, VOCABULARY)
    signature = f"(int64[batch, tokens] input_ids, {PASTS}) => (float[?, ?, ?] logits, {PRESENTS})"
    whole = parse(signature + "{}", weights=weights)
    whole.graph.node.extend(proto.graph.node)
    whole.graph.initializer.extend(proto.graph.initializer)
    return whole


@pytest.fixture
def answer(tmp_path, monkeypatch):
    """Saves the model as decoder.onnx, and gives the 20 tokens that ONNX Runtime generates."""
    monkeypatch.chdir(tmp_path)
    proto = language_model()
    (tmp_path / "decoder.onnx").write_bytes(proto.SerializeToString())
    key = value = np.zeros((1, GROUPS, 0, SIZE), np.float32)
    generated = []
    for _ in range(20):
        feeds = {"input_ids": np.array([generated[-1:] or PROMPT]), "past_key": key}
        logits, key, value = onnx_runtime(proto, feeds | {"past_value": value})
        generated.append(int(logits[0, -1].argmax()))
    assert len(set(generated)) > 2
    return generated


def test_the_python_examples(answer, tmp_path):
    (tmp_path / "silero_vad.onnx").write_bytes(
        model("""(float[?, ?] input, float[2, ?, 128] state, int64 sr)
                 => (float[?, 1] output, float[2, ?, 128] stateN) {
            last = Constant<value_ints = [1]>()
            output = ReduceMean(input, last)
            stateN = Add(state, output)
        }""")
    )
    generating, going_back, streaming = examples("decoding.md", "python")
    names = {"prompt": PROMPT, "chunks": np.ones((3, 576), np.float32)}
    exec(generating, names)
    assert names["answer"] == answer
    exec(going_back, names)
    assert (names["state"].length, names["other"].length) == (0, len(PROMPT) + 1)
    exec(streaming, names)
    assert_same(names["stream"].get("state"), np.full((2, 1, 128), 3, np.float32))


def test_the_c_example(answer, compile_c, execute):
    program = compile_c(*examples("decoding.md", "c"))
    assert execute(program).stdout.split() == [str(token) for token in answer]


def plain_llama(weights, tokens):
    """The last logits of a model of one layer, with four heads of size 4 in two groups."""

    def weight(name):
        return next(array for key, array in weights.items() if name in key).astype(float)

    def norm(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * weight(name)

    def heads(x, name, turns=True):
        x = (x @ weight(name).T).reshape(len(x), -1, 4).repeat(1 if name == "q_proj" else 2, 1)
        turn = np.exp(1j * np.arange(len(x))[:, None, None] * [1, 0.1] * turns)
        turned = (x[..., :2] + 1j * x[..., 2:]) * turn
        return np.concatenate([turned.real, turned.imag], -1)

    x = weight("embed")[tokens]
    a = norm(x, "input_layernorm")
    powers = np.exp(np.einsum("hd,nhd->nh", heads(a, "q_proj")[-1], heads(a, "k_proj")) / 2)
    mixed = np.einsum("nh,nhd->hd", powers / powers.sum(0), heads(a, "v_proj", turns=False))
    x = x[-1] + weight("o_proj") @ mixed.ravel()
    b = norm(x, "post_attention")
    gate = weight("gate_proj") @ b
    x += weight("down_proj") @ (gate / (1 + np.exp(-gate)) * (weight("up_proj") @ b))
    return weight("embed") @ norm(x, "model.norm")


def test_a_decoder_is_built_from_published_weights(rng, tmp_path):
    shapes = {f"self_attn.{name}_proj": (16 if name in "qo" else 8, 16) for name in "qkvo"}
    shapes |= {"mlp.gate_proj": (24, 16), "mlp.up_proj": (24, 16), "mlp.down_proj": (16, 24)}
    shapes |= {"input_layernorm": 16, "post_attention_layernorm": 16}
    shapes = {f"layers.0.{name}": shape for name, shape in shapes.items()}
    shapes |= {"embed_tokens": (VOCABULARY, 16), "norm": 16}
    weights = {
        f"model.{name}.weight": rng.normal(0, 0.5, shape).astype(bfloat16)
        for name, shape in shapes.items()
    }
    config = {"num_hidden_layers": 1, "num_attention_heads": 4, "num_key_value_heads": 2}
    config |= {"hidden_size": 16, "vocab_size": VOCABULARY, "max_position_embeddings": 9}
    config |= {"rms_norm_eps": 1e-5, "rope_theta": 100}
    (tmp_path / "config.json").write_text(json.dumps(config))
    safetensors.numpy.save_file(weights, tmp_path / "model.safetensors")
    build = runpy.run_path(ROOT / "examples/generate/llama.py")["build"]
    session = tallow.Session(build(tmp_path / "config.json", tmp_path / "model.safetensors"))
    state = session.new_state()
    state.run({"input_ids": [PROMPT], "position_ids": [[0, 1, 2]]})
    logits = state.run({"input_ids": [[9]], "position_ids": [[3]]})["logits"]
    np.testing.assert_allclose(logits[0, 0], plain_llama(weights, [*PROMPT, 9]), atol=1e-5)


@pytest.mark.usefixtures("answer")
def test_generating_text_beside_onnx_runtime(build_dir, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(build_dir / "python"))
    words = {f"word{number}": number for number in range(VOCABULARY)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, "word0"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save("tokenizer.json")
    options = [
        "--model",
        "decoder.onnx",
        "--tokenizer",
        "tokenizer.json",
        "--tokens",
        "7",
        "--race",
    ]
    program = ROOT / "examples/generate/generate.py"
    text = subprocess.check_output([sys.executable, program, "word7 word8", *options], text=True)
    assert "agree, token for token" in text
    assert len(text.splitlines()[-1].split()) == 7
