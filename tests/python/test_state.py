"""States: caches that grow in place, and the fixed states of streaming models."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from ml_dtypes import bfloat16

import tallow
from decoders import (
    CONCAT,
    COPYING,
    FALLIBLE,
    GROUP_QUERY,
    GROUPS,
    GROWING,
    PRECISE_SOFTMAX,
    SCALED_KEYS,
    SIZE,
    SUMMING,
    WIDTH,
    Twins,
    in_half_precision,
)
from models import model
from oracles import assert_same, floats


def each(models):
    return pytest.mark.parametrize("proto", models.values(), ids=models)


@each(GROWING | COPYING)
@pytest.mark.parametrize("options", [{}, {"disable": "all"}, {"isa": "reference"}], ids=str)
@pytest.mark.parametrize("batch", [1, 3])
def test_a_state_gives_what_feeding_the_cache_by_hand_does(proto, batch, options):
    twins = Twins(proto, batch, **options)
    # ONNX Runtime's GroupQueryAttention takes a second prompt only from a batch of one.
    for tokens in [5, 1, 1, 1, 1, 40 if batch == 1 else 1, 1, 1]:
        twins.step(tokens)


@each(GROWING | COPYING)
@pytest.mark.parametrize("batch", [1, 3])
def test_a_token_does_not_copy_a_cache_that_is_only_appended_to(proto, batch):
    twins = Twins(proto, batch)
    twins.step(37 if proto in GROWING.values() else 5)
    assert bool(twins.steps_as_long_as_the_cache()) == (proto in COPYING.values())
    twins.assert_same_cache()


HALVES = {name: proto for name, proto in GROWING.items() if name != "after_data"}


@each(HALVES | {"precise_softmax": PRECISE_SOFTMAX, "scaled_keys": SCALED_KEYS})
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 3e-3), (bfloat16, 3e-2)], ids=str)
def test_a_half_precision_cache_is_read_where_it_lies(proto, dtype, tolerance):
    wide, half = Twins(proto), Twins(in_half_precision(proto, dtype))
    for tokens in [37, 1, 1, 3, 20, 1]:
        feeds = wide.feeds(tokens)
        want = wide.state.run(feeds)["y"]
        got = half.state.run(feeds | {"x": feeds["x"].astype(dtype)})["y"]
        assert np.linalg.norm(got.astype("f") - want) < tolerance * np.linalg.norm(want)
    assert not half.steps_as_long_as_the_cache(dtype)


@each(GROWING)
def test_going_back(proto):
    twins = Twins(proto)
    for tokens, kept in [(9, 4), (1, 5), (3, 7), (30, 0), (2, 1), (1, 2)]:
        twins.step(tokens)
        twins.truncate(kept)
    for length in (-1, 3):
        with pytest.raises(tallow.ArgumentError, match=f"from 0 to the state's 2, not {length}"):
            twins.state.truncate(length)


@each(COPYING)
def test_a_cache_that_is_not_just_appended_to_cannot_go_back(proto):
    twins = Twins(proto)
    twins.step(8)
    with pytest.raises(tallow.UnsupportedError, match='does not just append to "past_key"'):
        twins.state.truncate(3)
    twins.step(1)


def test_a_batch_padded_at_its_end_and_then_one_that_is_not():
    twins = Twins(GROUP_QUERY, batch=2)
    mask = np.int64([[1, 1, 1, 1], [1, 1, 0, 0]])
    feeds = twins.feeds(4) | {"mask": mask}
    outputs = twins.session.run(feeds | twins.cache)
    assert_same(twins.state.run(feeds)["y"], outputs["y"])
    for _ in range(3):
        mask = np.pad(mask, [(0, 0), (1, 0)], constant_values=1)
        feeds = twins.feeds(1) | {"mask": mask}
        cache = {name: outputs[output] for name, output in twins.state.pairs.items()}
        outputs = twins.session.run(feeds | cache)
        assert_same(twins.state.run(feeds)["y"], outputs["y"])
        assert_same(twins.state.get("past_key"), outputs["present_key"])
    even = Twins(GROUP_QUERY, batch=2, session=twins.session)
    even.step(37)
    assert not even.steps_as_long_as_the_cache()


def test_states_are_independent_of_each_other_and_of_plain_runs():
    session = tallow.Session(CONCAT.SerializeToString())

    def work(batch):
        twins = Twins(CONCAT, batch, session)
        for tokens in [batch, 1, 1, 9, 1]:
            feeds = twins.feeds(tokens)
            plain = session.run(feeds | twins.cache)
            twins.step(tokens, **feeds)
            assert_same(plain["present_key"], twins.cache["past_key"])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [1, 2, 3, 1]))


def test_a_copy_goes_its_own_way():
    twins = Twins(CONCAT)
    twins.step(6)
    twins.truncate(4)
    other = copy.copy(twins)
    other.state = copy.copy(twins.state)
    for tokens in (1, 2):
        twins.step(tokens)
        other.step(tokens + 1)
    twins.assert_same_cache()


def test_a_reset_allows_another_batch_size():
    twins = Twins(CONCAT, batch=2)
    twins.step(3)
    fresh = Twins(CONCAT, 1, twins.session)
    with pytest.raises(tallow.InputError, match="sizes differ on axis 0"):
        twins.state.run(fresh.feeds(1))
    twins.state.reset()
    fresh.state = twins.state
    fresh.step(2)


def test_setting_a_cache_reorders_its_beams():
    twins = Twins(CONCAT, batch=3)
    twins.step(4)
    for name in twins.cache:
        twins.cache[name] = twins.state.get(name)[[2, 0, 0]]
        given = twins.cache[name].copy()
        twins.state.set(name, given)
        given[:] = np.nan
    twins.step(1)
    with pytest.raises(tallow.InputError, match=rf"expected \[batch, {GROUPS}, past, {SIZE}\]"):
        twins.state.set("past_key", np.zeros(3, np.float32))
    with pytest.raises(tallow.ArgumentError, match='holds no input named "x"'):
        twins.state.get("x")


@pytest.mark.parametrize("added", [1, 500], ids=["in place", "after a move"])
def test_a_failed_run_leaves_the_state_as_it_was(rng, added):
    state = tallow.Session(FALLIBLE).new_state()
    x = floats(rng, 1, 2, 4)
    for _ in range(2):
        with pytest.raises(tallow.InputError, match="index 999 is out of range"):
            state.run({"x": floats(rng, 1, 2, added), "index": [999]})
        state.run({"x": x, "index": [0]})
    assert_same(state.get("past"), np.concatenate([x, x], 2))
    assert_same(state.get("sum"), 2 * x.sum().reshape(1))


def test_a_fixed_state_starts_as_zeros_of_the_batch_size(rng):
    state = tallow.Session(SUMMING).new_state()
    assert state.pairs == {"state": "stateN"}
    assert [value.name for value in state.inputs + state.outputs] == ["x", "y"]
    with pytest.raises(tallow.ArgumentError, match="no value before the first run"):
        state.get("state")
    x = floats(rng, 4, 3)
    for turn in range(1, 4):
        assert_same(state.run_on_device({"x": x})["y"].numpy(), -x)
        assert_same(state.get("state"), np.stack([turn * x] * 2))
    assert state.length == 0
    with pytest.raises(tallow.UnsupportedError, match="copy the state"):
        state.truncate(0)


def test_a_counter_in_the_state_can_be_a_size():
    source = model("""(int64[1] count) => (float[?] y, int64[1] next_count) {
        one = Constant<value_ints = [1]>()
        next_count = Add(count, one)
        y = ConstantOfShape(count)
    }""")
    state = tallow.Session(source).new_state()
    assert [len(state.run({})["y"]) for _ in range(4)] == [0, 1, 2, 3]


@pytest.mark.parametrize("later", ["Identity(ENCODER)", "Constant<value = float[0, 1] {}>()"])
def test_a_merged_decoder_keeps_its_encoders_keys(later):
    text = f"""(float[batch, n] x, bool[1] cached, float[batch, seen] DECODER,
                float[batch, frames] ENCODER)
               => (float y, float[?, ?] "present.0.decoder.key",
                   float[?, ?] "present.0.encoder.key") {{
        y, "present.0.decoder.key", "present.0.encoder.key" = If<
            then_branch = a () => (sum, keys, cross) {{
                sum = ReduceSum<keepdims = 0>(ENCODER)
                keys = Concat<axis = 1>(DECODER, x)
                cross = {later}
            }},
            else_branch = b () => (sum, keys, cross) {{
                cross = Neg(x) sum = ReduceSum<keepdims = 0>(cross) keys = Identity(x)
            }}
        >(cached)
    }}"""
    for part in ("encoder", "decoder"):
        text = text.replace(part.upper(), f'"past_key_values.0.{part}.key"')
    state = tallow.Session(model(text)).new_state()
    assert state.run({"x": [[1, 2, 3, 4]], "cached": [False]})["y"] == -10
    for _ in range(2):
        state.truncate(1)
        assert state.run({"x": [[7]], "cached": [True]})["y"] == -10
        assert state.length == 2


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("dtype", ["float16", "int64", "uint8"])
def test_any_type_grows_along_any_axis(rng, axis, dtype):
    def sizes(length):
        return [length if index == axis else 2 + index for index in range(3)]

    old, new = (f"{dtype}{sizes(name)}".replace("'", "") for name in ("seen", "n"))
    source = model(f"""({old} a, {new} x)
                   => ({old} before, {dtype}[?, ?, ?] b, {dtype}[?, ?, ?] c) {{
        before = Identity(a)
        b = Concat<axis = {axis}>(a, x, x)
        c = Identity(b)
    }}""")
    state = tallow.Session(source).new_state({"a": "b"})
    kept = np.zeros(sizes(0), dtype)
    for length in [0, 1, 1, 0, 50, 1]:
        x = rng.integers(0, 99, sizes(length)).astype(dtype)
        outputs = state.run({"x": x})
        assert_same(outputs["before"], kept)
        kept = np.concatenate([kept, x, x], axis)
        assert_same(outputs["c"], kept)
    assert state.length == 106


def test_a_start_that_the_model_does_not_show_is_asked_for():
    source = model("""(float[1, n] x, bool more, float[1, k] a) => (float[1, ?] b) {
        b = If<then_branch = t () => (c) { c = Concat<axis = 1>(a, x) },
               else_branch = e () => (d) { d = Identity(x) }>(more)
    }""")
    state = tallow.Session(source).new_state({"a": "b"})
    feeds = {"x": [[1, 2]], "more": True}
    with pytest.raises(tallow.InputError, match='what input "a" is at the start; set it'):
        state.run(feeds)
    state.set("a", [[]])
    state.run(feeds)
    assert (state.length, state.get("a").tolist()) == (2, [[1, 2]])


def test_an_output_that_its_input_cannot_take():
    source = model("(float[2] past) => (float[4] present) { present = Concat<axis=0>(past, past) }")
    with pytest.raises(tallow.InputError, match=r'"present" cannot be kept.*expected \[2\]'):
        tallow.Session(source).new_state().run({})


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        (None, "give the pairs"),
        ({"nothing": "y"}, 'no input named "nothing"'),
        ({"a": "nothing"}, 'no output named "nothing"'),
        ({"a": "y", "b": "y"}, '"y" is in two pairs'),
        ({"a": "whole"}, 'input "a" is float32, but output "whole" is int64'),
        ({"s": "t"}, '"s" is not a tensor of numbers'),
    ],
)
def test_wrong_pairs(pairs, message):
    source = model("""(float a, float b, string s) => (float y, int64 whole, string t) {
        y = Add(a, b) whole = Cast<to = 7>(y) t = Identity(s)
    }""")
    with pytest.raises(tallow.Error, match=message):
        tallow.Session(source).new_state(pairs)


def test_an_input_that_the_state_holds_cannot_be_fed():
    twins = Twins(CONCAT)
    with pytest.raises(tallow.InputError, match='"past_key" is fed, but the state holds it'):
        twins.state.run(twins.feeds(1) | twins.cache)


def test_a_state_takes_one_call_at_a_time():
    def kernel(_node, x):
        with pytest.raises(tallow.ArgumentError, match="another call is using the state"):
            state.reset()
        return x + 1

    operator = tallow.Operator("my", "Op", lambda _node, x: x, kernel)
    source = model("(float[1] h) => (float[1] hn) { hn = my.Op(h) }")
    state = tallow.Session(source, operators=[operator]).new_state()
    assert state.run({}) == state.run({}) == {}
    assert state.get("h") == [2]


def test_a_state_outlives_its_closed_session():
    with tallow.Session(CONCAT.SerializeToString()) as session:
        state = session.new_state()
        feeds = {"x": np.ones((1, 2, WIDTH), np.float32)}
        state.run(feeds)
    with pytest.raises(tallow.ArgumentError, match="the session is closed"):
        state.run(feeds)
    assert repr(state) == "<tallow.State of 2 values, with length 2>"


def test_sizes_that_clash_after_a_cache_has_moved():
    source = model("""(int64[n] x, int64[seen] past) => (int64[1, ?] y, int64[?] present) {
        present = Concat<axis = 0>(past, x)
        places = NonZero(present)
        y = Add(places, present)
    }""")
    state = tallow.Session(source).new_state()
    state.run({"x": [5, 6]})
    with pytest.raises(tallow.InputError, match="do not broadcast"):
        state.run({"x": [0] * 99})
    assert state.run({"x": [7]})["y"].tolist() == [[5, 7, 9]]


@pytest.mark.parametrize(
    ("nodes", "reason"),
    [
        ("s = ReduceSum(x)  present_b = Concat<axis = 0>(past_b, s)", "fewer positions"),
        (
            "n = Shape(present_a)  s = ReduceSum(x)  present_b = Expand(s, n)",
            "does not just append",
        ),
    ],
)
def test_a_state_does_not_go_back_to_what_never_was(nodes, reason):
    graph = f"""(float[T] x, float[A] past_a, float[B] past_b) => (present_a, present_b) {{
        present_a = Concat<axis = 0>(past_a, x)  {nodes}
    }}"""
    state = tallow.Session(model(graph)).new_state()
    for x in [1.0, 1.0], [10.0, 10.0]:
        state.run({"x": x})
    with pytest.raises(tallow.UnsupportedError, match=reason):
        state.truncate(2)
