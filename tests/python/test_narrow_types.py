"""The types of eight bits or fewer: their codecs, their encodings in files, and casts."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import tallow
from models import identity, parse
from oracles import one_node, one_node_model

OPSET = 28
FLOAT8 = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
FLOATS = [*FLOAT8, "float6_e2m3fn", "float6_e3m2fn", "float4_e2m1fn"]
INTEGERS = ["int4", "uint4", "int2", "uint2"]
POWERS = "float8_e8m0fnu"
NARROW = [*FLOATS, POWERS, *INTEGERS]


def number_of(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def every_value(name):
    bits = (ml_dtypes.iinfo if name in INTEGERS else ml_dtypes.finfo)(name).bits
    return np.arange(2**bits).astype(np.uint8).view(name)


def run(op, *inputs, **attributes):
    """The operator's result, which must not depend on whether its inputs are constants."""
    node, arrays = one_node(op, inputs, ["y"], **attributes)
    fed, folded = (
        tallow.run(
            one_node_model(node, arrays, OPSET, fed=feeds, dynamic=False).SerializeToString(), feeds
        )["y"]
        for feeds in (arrays, {})
    )
    assert_identical(folded, fed)
    return fed


def cast(x, dtype, **attributes):
    return run("Cast", x, to=number_of(dtype), **attributes)


def assert_identical(got, want):
    """Equal numbers, NaNs in the same places, and zeros of the same signs."""
    assert got.dtype == want.dtype
    with np.errstate(invalid="ignore"):
        got, want = got.astype(np.float64), want.astype(np.float64)
    np.testing.assert_array_equal(got, want)
    np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(want[want == 0]))


def boundaries(name, dtype=np.float32):
    """Each number of a type and each tie, with their neighbours, and what lies beyond its range."""
    values = every_value(name).astype(np.float64)
    values = np.unique(np.abs(values[np.isfinite(values)]))
    values = np.append(values, 2 * values[-1] - values[-2])
    points = np.concatenate([values, (values[1:] + values[:-1]) / 2]).astype(dtype)
    near = [np.nextafter(points, dtype(side)) for side in (0, np.inf)]
    extremes = np.array([0, 1e-45, 3.4e38, np.inf, np.nan], dtype)
    magnitudes = np.concatenate([points, *near, extremes])
    return np.concatenate([magnitudes, -magnitudes])


@pytest.mark.parametrize("name", NARROW)
def test_every_code_widens(name):
    values = every_value(name)
    assert_identical(cast(values, np.float32), values.astype(np.float32))


@pytest.mark.parametrize("name", FLOATS)
def test_narrowing_gives_the_codes_of_ml_dtypes(name):
    halves = np.arange(2**16).astype(np.uint16).view(np.float16)
    with np.errstate(invalid="ignore", over="ignore"):
        for x in (boundaries(name), halves[~np.isnan(halves)]):
            got = cast(x, name, saturate=0)
            np.testing.assert_array_equal(got.view(np.uint8), x.astype(name).view(np.uint8))


@pytest.mark.parametrize("name", FLOAT8)
def test_float8_saturates_by_default(name):
    x = boundaries(name)
    greatest = float(ml_dtypes.finfo(name).max)
    want = np.clip(x, -greatest, greatest).astype(name)
    assert_identical(cast(x, name), want)
    assert_identical(run("CastLike", x, want[:1]), want)
    assert cast(np.array([2**62, -(2**62)]), name).tolist() == [greatest, -greatest]


def test_float64_is_rounded_once():
    tie = 1.0625
    assert cast(np.array([tie, tie + 1e-12]), "float8_e4m3fn").tolist() == [1, 1.125]


@pytest.mark.parametrize("mode", ["up", "down", "nearest"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_powers_of_two_round_by_their_mode(mode, dtype):
    x = boundaries(POWERS, dtype)
    x = x[np.isfinite(x) & (x >= 0)]
    want = numpy_helper.to_float8e8m0(x, saturate=True, round_mode=mode)
    assert_identical(cast(x, POWERS, round_mode=mode), want)
    want[(x < 2.0**-127) | (x > 2.0**127)] = np.nan
    assert_identical(cast(x, POWERS, round_mode=mode, saturate=0), want)
    specials = cast(np.array([np.inf, np.nan], dtype), POWERS, round_mode=mode)
    assert_identical(specials, np.array([2.0**127, np.nan]).astype(POWERS))


@pytest.mark.parametrize("name", INTEGERS)
def test_integers_wrap(name):
    for x in (np.arange(-20, 20), np.arange(-20, 20, dtype=np.int8)):
        np.testing.assert_array_equal(cast(x, name).view(np.uint8), x.astype(name).view(np.uint8))


@pytest.mark.parametrize("name", INTEGERS)
def test_floats_truncate_to_integers_or_else_give_zero(name):
    x = np.append(np.arange(-20, 20, 0.25), [np.nan, np.inf, -1e30]).astype(np.float32)
    limits = ml_dtypes.iinfo(name)
    want = np.where((np.trunc(x) >= limits.min) & (np.trunc(x) <= limits.max), np.trunc(x), 0)
    assert cast(x, name).tolist() == want.tolist()


def test_a_round_trip_through_float16_is_kept():
    graph = "(float8e8m0[256] x) => (y) { h = Cast<to=10>(x) y = Cast<to=24>(h) }"
    y = tallow.run(parse(graph, opset=OPSET).SerializeToString(), {"x": every_value(POWERS)})["y"]
    assert float(y[1]) == 2.0**-127


@pytest.mark.parametrize("name", FLOAT8)
def test_infinities_and_nans_are_found(name):
    x = every_value(name)
    np.testing.assert_array_equal(run("IsInf", x), np.isinf(x.astype(np.float32)))
    np.testing.assert_array_equal(run("IsNaN", x), np.isnan(x.astype(np.float32)))


@pytest.mark.parametrize("name", [*FLOAT8, "float4_e2m1fn", POWERS, *INTEGERS])
def test_movement_keeps_every_code(name):
    x = every_value(name).reshape(2, -1)
    np.testing.assert_array_equal(run("Transpose", x).view(np.uint8), x.T.view(np.uint8))
    padded = run("Pad", x, np.array([0, 1, 0, 2]), x[0, 1:2].reshape(()))
    want = np.pad(x.view(np.uint8), [(0, 0), (1, 2)], constant_values=1)
    np.testing.assert_array_equal(padded.view(np.uint8), want)


@pytest.mark.parametrize(
    ("source", "target"),
    [("uint16", "float16"), ("uint8", "float8_e5m2"), ("int4", "float4_e2m1fn"), ("int4", "uint4")],
)
def test_bit_cast_keeps_every_pattern(source, target):
    x = every_value(source) if source in NARROW else np.arange(2**16).astype(source)
    y = run("BitCast", x, to=number_of(target))
    assert (y.dtype.name, y.tobytes()) == (target, x.tobytes())


def test_bit_cast_needs_equal_widths():
    with pytest.raises(tallow.Error, match="widths differ"):
        run("BitCast", every_value("int4"), to=onnx.TensorProto.INT8)


def with_weight(tensor):
    proto = parse("() => (y) { y = Cast<to=1>(w) }", opset=OPSET)
    proto.graph.initializer.append(tensor)
    return proto


@pytest.mark.parametrize("name", NARROW)
@pytest.mark.parametrize("count", [0, 1, 2, 3, 5, 10_001])
def test_each_encoding_is_read(name, count, rng, tmp_path):
    values = every_value(name)
    w = rng.choice(values[np.isfinite(values.astype(np.float32))], count)
    raw = numpy_helper.from_array(w, "w")
    listed = helper.make_tensor("w", number_of(name), [count], w)
    external = onnx.TensorProto(name="w", data_type=raw.data_type, dims=[count])
    external.data_location = onnx.TensorProto.EXTERNAL
    external.external_data.add(key="location", value="w.bin")
    (tmp_path / "w.bin").write_bytes(raw.raw_data)
    for tensor in (raw, listed, external):
        (tmp_path / "model.onnx").write_bytes(with_weight(tensor).SerializeToString())
        assert_identical(tallow.run(tmp_path / "model.onnx", {})["y"], w.astype(np.float32))


def test_unpacked_bytes_in_a_file_are_refused():
    tensor = onnx.TensorProto(name="w", data_type=number_of("int4"), dims=[4], raw_data=bytes(4))
    with pytest.raises(tallow.Error, match="has 4 bytes of data; its type and shape need 2"):
        tallow.Session(with_weight(tensor).SerializeToString())


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [("int4", -8, 8), ("uint2", 3, 1.5), ("float8_e4m3fn", 448, np.inf), ("float4_e2m1fn", 6, 7)],
)
def test_python_numbers_must_fit(name, good, bad):
    session = tallow.Session(identity(name, [1]))
    assert session.run({"x": [good]})["y"].tolist() == [good]
    with pytest.raises(tallow.InputError):
        session.run({"x": [bad]})
