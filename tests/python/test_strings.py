"""Tensors of strings, and the operators on them."""

import json

import numpy as np
import pytest
from onnx import TensorProto

import tallow
from models import identity, model
from oracles import check, ints, reference, strings

WORDS = strings(["pear", "", "Äpfel"], ["fig", "pear", "葡萄"])


@pytest.mark.parametrize(
    "given", [WORDS, WORDS.astype(str), WORDS.tolist(), np.char.encode(WORDS.astype(str))]
)
def test_each_form_of_input_comes_back_as_objects(given):
    got = tallow.run(identity(object, [2, 3]), {"x": given})["y"]
    assert got.dtype == object
    assert got.tolist() == WORDS.tolist()


def test_any_bytes_survive():
    got = tallow.run(identity(object, [2]), {"x": [b"a\0b", b"\xff"]})["y"]
    assert [each.encode(errors="surrogateescape") for each in got] == [b"a\0b", b"\xff"]


def test_numbers_are_not_strings():
    with pytest.raises(tallow.InputError, match="holds int values; expected strings"):
        tallow.run(identity(object, [1]), {"x": [1]})


def test_movement():
    check("Transpose", WORDS)
    check("Gather", WORDS, ints(2, 0, -1), axis=1)
    check("Concat", WORDS, WORDS, axis=0)
    check("Tile", WORDS, ints(2, 2))
    check("Where", np.array([True, False, True]), WORDS, strings("other"))
    check("Pad", strings("a"), ints(1, 1), oracle=[strings("", "a", "")])


def test_equal_and_concat_broadcast():
    check("Equal", WORDS, strings("pear", "", "葡萄"))
    check("StringConcat", WORDS, strings(["!"], [""]), oracle=[WORDS + strings(["!"], [""])])


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        (np.float32([1, -0.5, 1e20, np.nan, -np.inf]), ["1", "-0.5", "1e+20", "NaN", "-INF"]),
        (np.float64([0.1, 1 / 3]), ["0.1", "0.3333333333333333"]),
        (np.int64([-(2**63), 2**53 + 1]), [str(-(2**63)), str(2**53 + 1)]),
        (np.uint64([2**64 - 1]), [str(2**64 - 1)]),
        (np.int8([-128, 5]), ["-128", "5"]),
        (np.array([True, False]), ["1", "0"]),
    ],
)
def test_casts_go_both_ways(numbers, text):
    check("Cast", numbers, to=TensorProto.STRING, oracle=[strings(*text)])
    check("CastLike", strings(*text), numbers, oracle=[numbers])


def test_a_float_can_be_read_as_an_integer():
    check("Cast", strings("100.5", "1e3"), to=TensorProto.INT32, oracle=[np.int32([100, 1000])])


@pytest.mark.parametrize(
    ("text", "problem"),
    [("", "not a number"), ("1x", "not a number"), ("9" * 20, "does not fit in i64")],
)
def test_bad_numbers(text, problem):
    cast = model("(string x) => (int64 y) { y = Cast<to = 7>(x) }")
    with pytest.raises(tallow.InputError, match=f'Cast "y": "{text}" .*{problem}'):
        tallow.run(cast, {"x": text})


@pytest.mark.parametrize(
    "attributes", [{}, {"maxsplit": 1}, {"delimiter": ", "}, {"delimiter": "a", "maxsplit": 0}]
)
def test_split(attributes):
    text = strings(["a, b, , c", " x \t y  z"], ["", "ä"])
    check("StringSplit", text, outputs=2, oracle=reference, **attributes)


def test_normalizer_knows_unicode():
    words = strings("ÄPFEL", "Über", "Ωmega", "ȺȺ")
    attributes = {"stopwords": ["äpfel"], "case_change_action": "LOWER"}
    check("StringNormalizer", words, oracle=[strings("über", "ωmega", "ⱥⱥ")], **attributes)
    check("StringNormalizer", words[None, :1], oracle=[strings([""])], **attributes)


@pytest.mark.parametrize(
    "node", ['StringNormalizer<case_change_action = "UPPER">', 'RegexFullMatch<pattern = ".*">']
)
@pytest.mark.parametrize("text", [b"a\xff", b"\xc3", b"\xed\xa0\x80"])
def test_bad_utf8(node, text):
    with pytest.raises(tallow.InputError, match="UTF-8"):
        tallow.run(model(f"(string[1] x) => (y) {{ y = {node}(x) }}"), {"x": [text]})


def test_a_pattern_matches_whole_strings():
    text = strings("a", "ab", "abc", "ab\n", "é", "")
    check("RegexFullMatch", text, pattern="a|ab|[^a-z]")


def test_a_bad_pattern_is_a_diagnostic():
    bad = model('(string[1] x) => (bool[1] y) { y = RegexFullMatch<pattern = "a(b">(x) }')
    (diagnostic,) = tallow.infer_shapes(bad).diagnostics
    assert 'the pattern "a(b" is wrong at byte 3' in diagnostic.message


def test_strings_take_no_arithmetic():
    bad = model(
        '(string[2] x, int64[2] i) => (y) { y = ScatterElements<reduction = "add">(x, i, x) }'
    )
    (diagnostic,) = tallow.infer_shapes(bad).diagnostics
    assert "add is not defined for string" in diagnostic.message


NGRAMS = {
    "min_gram_length": 1,
    "max_gram_length": 3,
    "max_skip_count": 2,
    "ngram_counts": [0, 2, 6],
    "ngram_indexes": [4, 0, 1, 3, 2],
    "weights": [0.5, 2.0, 3.0, 5.0, 7.0],
}
POOL = [0, 1, 0, 1, 2, 2, 0, 1, 2]


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
def test_ngrams(rng, mode):
    tokens = rng.integers(3, size=(3, 9))
    check("TfIdfVectorizer", tokens, pool_int64s=POOL, mode=mode, **NGRAMS)
    words = tokens[0].astype(str).astype(object)
    check("TfIdfVectorizer", words, pool_strings=[str(each) for each in POOL], mode=mode, **NGRAMS)


@pytest.mark.parametrize("change", [{"ngram_counts": [0, 2, 60]}, {"ngram_indexes": [0, -1]}])
def test_a_bad_pool(change):
    with pytest.raises(tallow.ModelError, match=next(iter(change))):
        check("TfIdfVectorizer", ints(1), pool_int64s=POOL, mode="TF", oracle=[], **NGRAMS | change)


def test_the_command_reads_lines_and_writes_json(command, save_model, tmp_path):
    path = save_model(model("(string[N, 1] x) => (y) { y = StringConcat(x, x) }"))
    (tmp_path / "x.txt").write_text('a"\r\n\ré\n')
    assert "string[3, 1]" in command("run", path, "x.txt", "--output", "out").stdout
    assert json.loads((tmp_path / "out/y.json").read_text()) == [['a"a"'], [""], ["éé"]]


def test_the_command_heeds_a_texts_byte_order_mark(command, save_model, tmp_path):
    path = save_model(model("(string[N] x) => (y) { y = Identity(x) }"))
    (tmp_path / "x.txt").write_text("cat\ndog\n", "utf-8-sig")
    command("run", path, "x.txt", "--output", "out")
    assert json.loads((tmp_path / "out/y.json").read_text()) == ["cat", "dog"]
    for encoding in ("utf-16-le", "utf-16-be"):
        (tmp_path / "x.txt").write_text("\ufeffcat\n", encoding)
        assert "is in UTF-16" in command("run", path, "x.txt", status=1).stderr


@pytest.mark.parametrize(
    "node", ["EyeLike<dtype = 8>(x)", "RandomNormalLike<dtype = 8>(x)", "Bernoulli<dtype = 8>(x)"]
)
def test_numbers_never_become_handles(node):
    with pytest.raises(tallow.ModelError, match="string"):
        tallow.Session(model(f"(float[2, 2] x) => (y) {{ y = {node} }}"))
