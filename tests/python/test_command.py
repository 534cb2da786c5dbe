"""The tallow command: its command line, reports and output files."""

import re
import subprocess

import numpy as np
import pytest

import tallow
from models import FLOATS, identity, model, parse

DIFFERENCE = model("(float[N] a, float[N] b) => (float[N] y) { y = Sub(a, b) }")
CONV = model(
    """(float[N, 3, H, W] image) => (float[N, 8, H, W] y) {
        [stem] c = Conv<pads = [1, 1, 1, 1]>(image, w)
        [clip] r = Relu(c)
        [normalize] y = Softmax(r)
    }""",
    weights={"w": np.ones((8, 3, 3, 3), np.float32)},
)


def constants_named(names):
    """A model without inputs, whose output number i is [i]."""
    proto = parse("() => () {}", weights={name: [i] for i, name in enumerate(names)})
    for name in names:
        proto.graph.output.add(name=name)
    return proto.SerializeToString()


def test_version(command):
    assert command("--version").stdout == f"tallow {tallow.__version__}\n"


@pytest.mark.parametrize("name", ["run", "shapes", "bench", "explain", "devices"])
def test_help_has_examples(name, command):
    assert f"\n  {name} " in command("--help").stdout
    assert f"examples:\n  tallow {name}" in command(name, "--help").stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "usage: tallow"),
        ("walk", '"walk"; the commands are inspect, run, shapes'),
        ("run", "expected the path of an ONNX model"),
        ("run m --frob", "unknown option --frob"),
        ("run m --runs 3", "unknown option --runs"),
        ("run m --size", "--size needs a value"),
        ("run m --size 0x3", "WIDTHxHEIGHT"),
        ("run m --scale 1/0", "a number such as"),
        ("run m --mean 1,2,3,4,5", "a number such as"),
        ("run m --channels cmy", "rgb, bgr"),
        ("run m --layout hwn", "nchw or nhwc"),
        ("run m --isa mmx", "portable"),
        ("shapes m extra", '"extra"'),
        ("shapes m --shape 1x3", "name and sizes"),
        ("shapes m --shape x=1x", "name and sizes"),
        ("shapes m --shape x=99999999999999999999", "name and sizes"),
        ("devices m", 'no operand, but found "m"'),
        ("explain m --device gpu", "cuda:N"),
        ("bench m --runs 0", "at least 1"),
    ],
)
def test_a_wrong_command_line_exits_with_2(words, message, command):
    result = command(*words.split(), status=2)
    assert message in result.stderr
    assert result.stdout == ""


@pytest.fixture
def operands(tmp_path):
    np.save(tmp_path / "five.npy", np.float32([5, 5]))
    np.save(tmp_path / "n=2.npy", np.float32([2, 1]))
    np.save(tmp_path / "doubles.npy", np.float64([2, 1]))
    np.savez(tmp_path / "both.npz", a=[1])
    (tmp_path / "notes.txt").write_text("1, 2")
    (tmp_path / "empty").mkdir()


@pytest.mark.usefixtures("operands")
@pytest.mark.parametrize(
    "words",
    ["five.npy n=2.npy", "b=n=2.npy a=five.npy", "n=2.npy a=five.npy", "-- five.npy n=2.npy"],
)
def test_inputs_go_by_name_or_order(words, command, save_model):
    result = command("run", save_model(DIFFERENCE), "-t1", "--isa=portable", *words.split())
    assert result.stdout == "y  float32[2]  [3, 4]\n"


@pytest.mark.usefixtures("operands")
@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("five.npy", '"b" is missing'),
        ("five.npy c=five.npy", 'no input named "c"'),
        ("five.npy five.npy five.npy", '"b"  float32[N]'),
        ("five.npy doubles.npy", "float64; expected float32"),
        ("five.npy absent.npy", "absent.npy: No such file"),
        ("five.npy empty", "the folder empty has no .npy"),
        ("five.npy notes.txt", "is not a .npy, .pb, PNG or JPEG file"),
        ("both.npz", "unzip it"),
        ("five.npy five.npy -o notes.txt", "cannot write notes.txt/y.npy: Not a directory"),
    ],
)
def test_a_failed_run_exits_with_1(words, message, command, save_model):
    assert message in command("run", save_model(DIFFERENCE), *words.split(), status=1).stderr


@pytest.mark.parametrize("name", ["run", "shapes", "bench"])
def test_a_missing_model_is_named(name, command):
    assert "absent.onnx" in command(name, "absent.onnx", status=1).stderr


@pytest.mark.parametrize(
    ("values", "summary"),
    [
        *((np.array([-1.5, 2**-24, np.inf], t), "[-1.5, 5.96046e-08, inf]") for t in FLOATS),
        (np.int8([-128, 127]), "[-128, 127]"),
        (np.uint64([2**64 - 1]), "[18446744073709551615]"),
        (np.int64([]), "[]"),
        (np.arange(20, dtype=np.int16) - 4, "min -4, mean 5.5, max 15 at 19"),
        (np.float32([np.nan, 3, *[1] * 9]), "min 1, mean 1.2, max 3 at 1, 1 NaN"),
        (np.float32([np.nan] * 11), "all NaN"),
    ],
)
def test_outputs_are_summarized(values, summary, command, save_model, tmp_path):
    np.save(tmp_path / "x.npy", values)
    result = command("run", save_model(identity(values.dtype, ["n"])), "x.npy")
    assert result.stdout == f"y  {values.dtype.name}[{values.size}]  {summary}\n"


def test_output_names_cannot_steer_or_share_a_path(command, save_model, tmp_path):
    names = ["a_b", "a/b", "A_B", "../up", "..", "-rf", "a_b~1", "x" * 300, "x" * 301]
    command("run", save_model(constants_named(names)), "-o", "out")
    assert {path.name for path in tmp_path.iterdir()} == {"model.onnx", "out"}
    saved = {path.name: np.load(path).item() for path in (tmp_path / "out").iterdir()}
    stems = ["a_b", "a_b~1", "A_B~2", "_._up~3", "_.~4", "_rf~5", "a_b_1~6"]
    stems += ["x" * 200 + "~7", "x" * 200 + "~8"]
    assert saved == {f"{stem}.npy": i for i, stem in enumerate(stems)}


def test_an_output_replaces_a_link_instead_of_following_it(command, save_model, tmp_path):
    (tmp_path / "precious").write_text("keep")
    (tmp_path / "y.npy").symlink_to("precious")
    command("run", save_model(constants_named(["y"])), "-o", ".", umask=0o027)
    assert (tmp_path / "precious").read_text() == "keep"
    assert (tmp_path / "y.npy").lstat().st_mode == 0o100640


def test_a_failed_write_leaves_the_old_file_alone(build_dir, execute, save_model, tmp_path):
    (tmp_path / "y.npy").write_text("old")
    words = [build_dir / "bin/tallow", "run", save_model(constants_named(["y"])), "-o", "."]
    result = execute("sh", "-c", 'ulimit -f 0; exec "$@"', "sh", *words, status=1)
    assert "cannot write ./y.npy: File too large" in result.stderr
    assert {path.name for path in tmp_path.iterdir()} == {"model.onnx", "y.npy"}
    assert (tmp_path / "y.npy").read_text() == "old"


@pytest.mark.parametrize(("blocked", "other"), ["ab", "ba"])
def test_a_folder_in_the_way_leaves_the_other_files_alone(
    blocked, other, command, save_model, tmp_path
):
    (tmp_path / f"{blocked}.npy").mkdir()
    (tmp_path / f"{other}.npy").write_text("old")
    result = command("run", save_model(constants_named(["a", "b"])), "-o", ".", status=1)
    assert f"{blocked}.npy: Is a directory" in result.stderr
    assert (tmp_path / f"{other}.npy").read_text() == "old"


def test_large_integers_are_compared_exactly(command, save_model):
    path = save_model(model("() => (y) { y = Identity(w) }", weights={"w": 2**60 + np.arange(12)}))
    assert f"max {2**60 + 11} at 11" in command("run", path).stdout


def test_standard_input_is_read_from_where_it_stands(command, save_model, tmp_path):
    with (tmp_path / "stream").open("w+b", buffering=0) as stream:
        stream.write(b"head")
        np.save(stream, np.float32([7]))
        stream.seek(len(b"head"))
        assert (
            "[7]" in command("run", save_model(identity(np.float32, [1])), "-", stdin=stream).stdout
        )


@pytest.mark.parametrize(
    ("limit", "cause"), [("--memory-budget=10MB", "budget"), ("--timeout=0.5", "timeout")]
)
def test_inputs_are_made_up_within_the_limits(limit, cause, command, save_model):
    path = save_model(model("(int8[200000000] x) => (y) { y = Size(x) }"))
    assert cause in command("explain", path, limit, status=1).stderr


def test_a_full_disk_is_reported_and_left_as_it_was(build_dir, execute, save_model, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = f"mount -t tmpfs -o size=64k small {disk}"
    with_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if subprocess.run([*with_disk, mount], check=False).returncode != 0:
        pytest.skip("this system allows no mount namespace")
    graph = "() => (small, large) { small = Neg(x)  large = Expand(x, n) }"
    path = save_model(model(graph, weights={"x": np.float32([1]), "n": [100_000]}))
    script = f'{mount}; echo old >disk/small.npy; "$@"; echo $?; ls -A disk; cat disk/*'
    result = execute(*with_disk, script, "sh", build_dir / "bin/tallow", "run", path, "-o", "disk")
    assert "cannot write disk/large.npy: No space left on device" in result.stderr
    assert result.stdout.split()[-3:] == ["1", "small.npy", "old"]


def test_a_full_standard_output_is_a_failure(command):
    with open("/dev/full", "w") as full:
        assert "No space left" in command("--help", stdout=full, status=1).stderr


@pytest.mark.parametrize(("words", "status"), [("run", 0), ("shapes", 0), ("run a=x.npy", 1)])
def test_control_characters_never_reach_the_terminal(words, status, command, save_model, tmp_path):
    name = "é顔\x1b[2J\r\x9b\u202e\nforged"
    proto = parse("(float[1] x) => (float[1] y) { y = Neg(x) }")
    proto.graph.input[0].name = proto.graph.node[0].input[0] = name
    proto.graph.output[0].name = proto.graph.node[0].output[0] = name + "y"
    np.save(tmp_path / "x.npy", np.float32([1]))
    verb, *rest = ("run x.npy" if words == "run" else words).split()
    result = command(verb, save_model(proto.SerializeToString()), *rest, status=status)
    printed = result.stdout + result.stderr
    assert r"é顔\x1b[2J\x0d\xc2\x9b\xe2\x80\xae" in printed
    assert "\nforged" not in printed


def test_shapes_are_symbolic_unless_given(command, save_model):
    path = save_model(CONV)
    assert re.search(r"^c +float32\[N, 8, H, W]$", command("shapes", path).stdout, re.MULTILINE)
    assert "float32[2, 8, 4, 5]" in command("shapes", path, "-s", "image=2x3x4,5").stdout


def test_shapes_prints_values_and_fails_on_a_fault(command, save_model):
    faulty = model("(float[2, 13] a, float[17, 4] b) => (float y) { [clash] y = MatMul(a, b) }")
    result = command("shapes", save_model(faulty), status=1)
    assert "float32[2, 13]" in result.stdout
    assert re.match(r'error: MatMul "clash": .*13.*17', result.stderr)


def test_bench_reports_layers_and_ordered_percentiles(command, save_model):
    report = command("bench", save_model(CONV), "--shape", "image=1x3x8x9", "--runs", 7).stdout
    assert 'Conv "stem"' in report
    assert 'Softmax "normalize"' in report
    assert '"image" float32[1, 3, 8, 9]' in report
    assert "first result" in report
    latency = re.search(r"min (\S+)  p50 (\S+)  p90 (\S+)  p99 (\S+)  max (\S+) .* 7 runs", report)
    times = [float(time) for time in latency.groups()]
    assert times == sorted(times)


@pytest.mark.parametrize("top", [0, 1])
def test_bench_lists_only_the_top_steps(top, command, save_model):
    words = ["-s", "image=1x3x8x9", "--seconds", 0.01, "--top", top]
    assert command("bench", save_model(CONV), *words).stdout.count("f32[") == top


@pytest.mark.usefixtures("operands")
def test_bench_makes_up_only_the_missing_inputs(command, save_model):
    report = command("bench", save_model(DIFFERENCE), "b=five.npy", "-n", 1).stdout
    assert '"a" float32[1]' in report
    assert '"b" float32[2]' in report


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "float32[N, 3, H, W]; give a file for it, or its sizes as --shape image="),
        ("-s img=1", 'no input named "img"'),
        ("-s image=1x3x2x2 -s image=1x3x2x2", "already given"),
    ],
)
def test_bench_asks_for_the_sizes_that_it_lacks(words, message, command, save_model):
    assert message in command("bench", save_model(CONV), *words.split(), status=1).stderr
