"""The command at a shell: its examples, manual, completions, suggestions, colour and progress."""

import os
import pty
import re
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from PIL import Image

from models import model
from pages import ROOT, TINY, examples, follow

BERT = """(int64[B, T] input_ids, int64[B, T] attention_mask) => (int64[B, T] y) {
    y = Mul(input_ids, attention_mask)
}"""
DETECTOR = """(float[N, 3, H, W] input) => (float[N, 2, ?, ?] scores, float[N, 2, ?, ?] boxes) {
    boxes = Conv<strides = [4, 4]>(input, w)
    scores = Sigmoid(boxes)
}"""


@pytest.fixture
def environment(build_dir):
    return {"PATH": f"{build_dir}/bin:{os.defpath}", "TALLOW_DEVICE": "cpu"}


@pytest.fixture
def shell(environment, tmp_path):
    """Runs a script in a folder with the files that the examples name, and returns its output."""
    shutil.copytree(TINY, tmp_path, dirs_exist_ok=True)
    (tmp_path / "bert.onnx").write_bytes(model(BERT))
    weights = {"w": np.full((2, 3, 3, 3), 1e-3, np.float32)}
    (tmp_path / "detector.onnx").write_bytes(model(DETECTOR, weights=weights))
    for name in ("ids", "mask"):
        np.save(tmp_path / name, np.int64([[1, 1]]))
    (tmp_path / "photos").mkdir()
    for name in ("photo.jpg", "photos/a.jpg", "photos/b.png"):
        Image.new("RGB", (32, 24), "teal").save(tmp_path / name)

    def run(script, program=("bash", "-eo", "pipefail")):
        words = [*program, "-c", script]
        variables = {**environment, "HOME": str(tmp_path)}
        return subprocess.check_output(words, cwd=tmp_path, env=variables, text=True)

    return run


@pytest.fixture
def helps(command):
    """Each command's help, by its name."""
    listing = command("--help").stdout.split("commands:\n")[1].split("\n\n")[0]
    names = [line.split()[0] for line in listing.splitlines()]
    return {name: command(name, "--help").stdout for name in names}


def options_in(text):
    return set(re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", text, re.MULTILINE))


def test_the_examples_in_the_help_run(helps, shell):
    for name, text in helps.items():
        script = text.split("examples:\n")[1].split("\n\n")[0]
        assert f"tallow {name}" in script
        shell(script)


def test_the_examples_in_the_reference_run(shell, environment, tmp_path):
    for script in examples("command.md", "sh"):
        shell(script)
    follow("command.md", tmp_path, environment)


def test_the_reference_has_every_command_and_option(helps):
    page = (ROOT / "docs/command.md").read_text() + (ROOT / "docs/comparing.md").read_text()
    for name, text in helps.items():
        assert f"`tallow {name}" in page
        assert options_in(text) <= set(re.findall(r"--[\w-]+", page))


def test_the_manual_is_sound_and_complete(helps, build_dir, shell):
    page = build_dir / "share/man/man1/tallow.1"
    text = shell(f"groff -man -ww -Tutf8 -P-cbou -rLL=200n {page} 2>warnings; ! grep . warnings")
    for name, help_text in helps.items():
        assert f"tallow {name}" in text
        assert options_in(help_text) <= set(re.findall(r"--[\w-]+", text))
    assert "--size 640x480 --mean 127.5 --scale 1/128" in text


def complete_in_bash(shell, line):
    *earlier, word = line.split(" ")
    return shell(f"""source <(tallow completion bash)
        compopt() {{ compgen -f -- '{word}'; }}
        COMP_WORDS=({" ".join(earlier)} '{word}') COMP_CWORD={len(earlier)}
        _tallow tallow '{word}' '{earlier[-1]}'; echo "${{COMPREPLY[@]}}" """).split()


def complete_in_fish(shell, line):
    script = f"tallow completion fish | source; complete -C '{line}'"
    return [row.split("\t")[0] for row in shell(script, ("fish", "-N")).splitlines()]


def complete_in_zsh(shell, line):
    """Zsh completes only in its line editor, which needs a terminal."""
    script = r"""
        tallow completion zsh > _tallow
        cat > setup <<'END'
fpath=($PWD $fpath); autoload compinit; compinit -uD
compadd() {
    if [[ ${@[1,(i)(-|--)]} != *-[OAD]\ * ]]; then
        local -a found; builtin compadd -O found "$@"; print -l -- $found >> found
    fi
    builtin compadd "$@"
}
finish() { zle complete-word; exit }
zle -N finish; bindkey '^I' finish
END
        : > found; zmodload zsh/zpty; zpty editor zsh -fi
        zpty -w editor 'source setup'; zpty -wn editor 'LINE'$'\t'
        zpty -r editor > /dev/null; cat found"""
    return shell(script.replace("LINE", line), ("zsh", "-f")).split()


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_fish, complete_in_zsh])
def test_completion(complete, helps, shell):
    assert set(complete(shell, "tallow ")) == set(helps)
    assert set(complete(shell, "tallow bench --")) == options_in(helps["bench"])
    assert set(complete(shell, "tallow run model.onnx --precision ")) == {"f32", "fast"}
    assert set(complete(shell, "tallow completion ")) == {"bash", "zsh", "fish"}
    assert set(complete(shell, "tallow run model.onnx feat")) == {"features.npy"}


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("rnu", 2, 'did you mean "run"?'),
        ("help inspcet", 2, 'did you mean "inspect"?'),
        ("--verison", 2, "did you mean --version?"),
        ("model.onnx", 2, "did you mean `tallow inspect model.onnx`?"),
        ("run m --thraeds=2", 2, "did you mean --threads?"),
        ("run m -json", 2, "did you mean --json?"),
        ("run m --json=yes", 2, "--json takes no value"),
        ("explain m --json --dot", 2, "exclude each other"),
        ("completion csh", 2, "bash zsh fish"),
        ("run bert.onnx mask=mask.npy", 1, 'did you mean "attention_mask"?'),
        ("run model.onnx features.npy --only Score", 1, 'did you mean "scores"?'),
        ("run model.onnx features.npy --only z", 1, 'outputs are:\n  "scores"  float32[batch, 2]'),
        *(
            (f"{name} model.onnx -s feature=1x3", 1, 'did you mean "features"?')
            for name in ("inspect", "shapes", "bench")
        ),
    ],
)
@pytest.mark.usefixtures("shell")
def test_a_near_miss_gets_a_suggestion(words, status, message, command):
    assert message in command(*words.split(), status=status).stderr


@pytest.fixture
def on_terminal(build_dir, environment, tmp_path):
    """Starts the command on a terminal. Returns it, and a function that reads up to a text."""
    ours, theirs = pty.openpty()

    def read_until(end):
        text = b""
        while end not in text:
            text += os.read(ours, 4096)
        return text

    def start(*words, **variables):
        variables = {**environment, "TERM": "xterm", **variables}
        streams = {"stdin": subprocess.PIPE, "stdout": theirs, "stderr": theirs}
        words = [build_dir / "bin/tallow", *words]
        process = subprocess.Popen(words, cwd=tmp_path, env=variables, **streams)
        os.close(theirs)
        return process, read_until

    yield start
    os.close(ours)


@pytest.mark.parametrize(
    ("variables", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)]
)
def test_colour_is_for_terminals(variables, coloured, on_terminal, command):
    process, read_until = on_terminal("rnu", **variables)
    with process:
        assert (b"\x1b[1;31mtallow:" in read_until(b"\n")) == coloured
    assert "\x1b" not in command("rnu", status=2).stderr + command("--help").stdout


@pytest.mark.usefixtures("shell")
def test_progress_shows_while_work_lasts_and_is_erased(on_terminal):
    process, read_until = on_terminal("run", "model.onnx", "-")
    with process:
        read_until(b"running: ")
        process.communicate((TINY / "features.npy").read_bytes())
        assert b"\r\x1b[Kscores  float32[1, 2]  [1, 8]" in read_until(b"\n")


def test_an_interrupt_leaves_no_partial_file(build_dir, environment, save_model, tmp_path):
    graph = "() => (a, b) { a = ConstantOfShape(n)  b = Cast<to = 8>(a) }"
    path = save_model(model(graph, weights={"n": [3_000_000]}))
    words = [build_dir / "bin/tallow", "run", path, "-o", "out"]
    with subprocess.Popen(words, cwd=tmp_path, env=environment, stdout=subprocess.PIPE) as process:
        while process.poll() is None and not list(tmp_path.glob("out/*")):
            time.sleep(0.001)
        process.terminate()
    left = {file.name for file in tmp_path.glob("out/*")}
    assert left <= {"a.npy", "b.json"}
    assert process.returncode == -signal.SIGTERM or len(left) == 2
