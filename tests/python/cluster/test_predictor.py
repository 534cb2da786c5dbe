"""What a predictor does with a batch. These need no cluster."""

import numpy as np
import onnx
import pytest

import tallow
from models import model, parse
from tallow.ray import Predictor


def negate(shape, dtype="float"):
    return model(f"({dtype}[{shape}] x) => ({dtype}[{shape}] y) {{ y = Neg(x) }}")


def ragged(*rows):
    return np.fromiter(rows, object, len(rows))


X = np.arange(14, dtype=np.float32).reshape(7, 2)
TWO_OUTPUTS = model("""(float[N, 2] x) => (float[N, 2] y, float[2, N] turned) {
    y = Neg(x)
    turned = Transpose(x)
}""")


def test_columns_are_named_chosen_and_kept():
    batch = {"id": np.arange(7), "point": X}
    result = Predictor(TWO_OUTPUTS, inputs={"x": "point"}, outputs=["y"])(batch)
    assert list(result) == ["id", "y"]
    np.testing.assert_array_equal(result["y"], -X)
    kept = Predictor(negate("N, 2"), inputs={"x": "point"}, keep_inputs=True)(batch)
    assert list(kept) == ["id", "point", "y"]


def test_options_reach_the_session():
    assert "3 threads" in Predictor(negate("N"), device="cpu", threads=3).session.device_reason


@pytest.mark.parametrize("size", [1, 3, 7, 10])
def test_a_fixed_batch_size_takes_any_number_of_rows(size):
    np.testing.assert_array_equal(Predictor(negate(f"{size}, 2"))({"x": X})["y"], -X, strict=True)


def test_no_rows():
    assert len(Predictor(negate("1, 2"))({"x": X[:0]})["y"]) == 0


def test_rows_of_different_shapes():
    result = Predictor(negate("N, M"))({"x": ragged(X[0], X[:, 0], [5.0])})["y"]
    assert [row.tolist() for row in result] == [[0, -1], (-X[:, 0]).tolist(), [-5]]


def test_rows_of_one_shape_held_as_objects():
    np.testing.assert_array_equal(Predictor(negate("N, 2"))({"x": ragged(*X)})["y"], -X)


def test_inputs_whose_batch_sizes_have_different_names():
    add = model("(float[A, 2] x, float[B, 2] z) => (float[?, 2] y) { y = Add(x, z) }")
    np.testing.assert_array_equal(Predictor(add)({"x": X, "z": X})["y"], 2 * X)


@pytest.mark.parametrize(
    ("declared", "column"),
    [("float", np.float64([0.5, np.inf])), ("float", np.uint8([0, 255])), ("int8", np.int64([3]))],
)
def test_numbers_take_the_declared_type(declared, column):
    assert (-Predictor(negate("N", declared))({"x": column})["y"]).tolist() == column.tolist()


@pytest.mark.parametrize(
    ("declared", "column"),
    [("float", [1e300]), ("int8", [300]), ("int32", [0.5]), ("float", [None]), ("float", ["1"])],
)
def test_values_that_would_change_are_refused(declared, column):
    with pytest.raises(tallow.InputError, match='input "x" holds'):
        Predictor(negate("N", declared))({"x": np.array(column)})


@pytest.mark.parametrize("by_row", [False, True])
@pytest.mark.parametrize("dtype", [object, str])
def test_strings(by_row, dtype):
    twice = model("(string[N] x) => (string[N] y) { y = StringConcat(x, x) }")
    result = Predictor(twice, by_row=by_row)({"x": np.array(["a", "bc"], dtype)})["y"]
    assert result.ravel().tolist() == ["aa", "bcbc"]


def test_a_sequence_of_maps_gives_each_row_a_map():
    proto = parse("""(float[N, 2] x) => (seq(map(int64, float)) y) {
        y = ai.onnx.ml.ZipMap<classlabels_int64s=[4, 5]>(x)
    }""")
    proto.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 1))
    result = Predictor(proto.SerializeToString())({"x": X[:2]})["y"]
    assert result.tolist() == [{4: 0, 5: 1}, {4: 2, 5: 3}]


def test_by_row_gives_each_row_whole_outputs():
    found = model("(float[1, 2] x) => (int64[2, ?] y) { y = NonZero(x) }")
    result = Predictor(found, by_row=True)({"x": X[:2]})["y"]
    assert [row.tolist() for row in result] == [[[0], [1]], [[0, 0], [0, 1]]]
    np.testing.assert_array_equal(Predictor(negate("2"), by_row=True)({"x": X})["y"], -X)


def test_an_output_without_a_batch_axis_is_refused():
    # Two rows would hide the mistake, so it must be seen in the model.
    with pytest.raises(tallow.InputError, match=r'"turned" has the shape \(2, .N.\).*by_row'):
        Predictor(TWO_OUTPUTS)
    flat = model(
        "(float[N, 2] x) => (float[?] y) { y = Reshape(x, s) }", weights={"s": np.int64([-1])}
    )
    with pytest.raises(tallow.InputError, match=r"\(14,\) for 7 rows"):
        Predictor(flat)({"x": X})


def test_wrong_calls():
    plain = negate("N, 2")
    with pytest.raises(tallow.InputError, match=r"needs the column \"x\".*\['point'\]"):
        Predictor(plain)({"point": X})
    with pytest.raises(tallow.InputError, match=r"replace the columns \['y'\]"):
        Predictor(plain)({"x": X, "y": X})
    with pytest.raises(tallow.InputError, match="batch_format"):
        Predictor(plain)([X])
    with pytest.raises(tallow.ArgumentError, match=r"no 'z' among \['x'\]"):
        Predictor(plain, inputs={"z": "x"})
    with pytest.raises(tallow.ArgumentError, match=r"no 'z' among \['y'\]"):
        Predictor(plain, outputs=["z"])
    with pytest.raises(tallow.UnsupportedError, match='"x" is not a tensor'):
        Predictor(model("(seq(float[2]) x) => (int64 y) { y = SequenceLength(x) }"))
    with pytest.raises(tallow.ArgumentError, match="share"):
        Predictor(tallow.Session(plain, "cpu"))
