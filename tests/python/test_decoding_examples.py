"""The examples of docs/decoding.md, and examples/generate, on a tiny language model."""

import subprocess
import sys

import numpy as np
import pytest
import tokenizers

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
