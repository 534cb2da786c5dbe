"""Answers a question with SmolLM2-135M-Instruct, keeping the key-value cache in a state."""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
import tokenizers

import llama
import tallow

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHAT = (
    "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face"
    "<|im_end|>\n<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
)
END = "<|im_end|>"

Feeds = dict[str, Any]
Step = Callable[[Feeds], Any]
"""Takes the inputs other than the cache, and gives the logits."""


def greedy(step: Step, names: Sequence[str], prompt: list[int], most: int) -> Iterator[int]:
    """Yields the likeliest token, again and again. `names` are the inputs that `step` takes."""
    tokens, seen = prompt, 0
    for _ in range(most):
        total = seen + len(tokens)
        feeds = {
            "input_ids": np.array([tokens]),
            "attention_mask": np.ones((1, total), np.int64),
            "position_ids": np.arange(seen, total)[None],
            "use_cache_branch": np.array([seen > 0]),
        }
        logits = step({name: feeds[name] for name in names})
        tokens, seen = [int(logits[0, -1].argmax())], total
        yield tokens[0]


def onnx_runtime_step(model: Path | bytes, state: tallow.State, threads: int) -> Step:
    """The same step with ONNX Runtime, whose cache is fed back by hand."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime  # noqa: PLC0415 - only --race needs it

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    cache = {name: state.get(name)[:, :, :0] for name in state.pairs}

    def step(feeds: Feeds) -> Any:
        logits, *presents = session.run(["logits", *state.pairs.values()], feeds | cache)
        cache.update(zip(state.pairs, presents, strict=True))
        return logits

    return step


def collect(engine: str, tokens: Iterator[int], tokenizer: tokenizers.Tokenizer) -> list[int]:
    """Takes tokens up to the answer's end, and reports their times."""
    answer, times = [], []
    start = time.perf_counter()
    for token in tokens:
        times.append((time.perf_counter() - start) * 1e3)
        answer.append(token)
        if token == tokenizer.token_to_id(END):
            break
        start = time.perf_counter()
    rest = statistics.median(times[1:] or times)
    print(
        f"{engine}: {len(answer)} tokens; {times[0]:.0f} ms to the first, then {rest:.1f} ms each"
    )
    return answer


def fetch(name: str, option: str) -> Path:
    try:
        return Path(huggingface_hub.hf_hub_download(REPOSITORY, name))
    except Exception as problem:  # the hub's client passes on its HTTP library's own exceptions
        sys.exit(f"Cannot fetch {name} of {REPOSITORY} ({type(problem).__name__}); give {option}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("question", nargs="?", default="How is a candle made?")
    add("--model", type=Path, help="an ONNX file, instead of the published weights")
    add("--tokenizer", type=Path, help="a tokenizer.json, instead of a download")
    add("--tokens", type=int, default=200, help="the most to generate")
    add("--threads", type=int, default=0)
    add("--race", action="store_true", help="time ONNX Runtime too, and check that it agrees")
    arguments = parser.parse_args()
    if arguments.tokens < 1:
        parser.error("--tokens must be at least 1")
    model = arguments.model or llama.build(
        fetch("config.json", "--model"), fetch("model.safetensors", "--model")
    )
    vocabulary = arguments.tokenizer or fetch("tokenizer.json", "--tokenizer")
    tokenizer = tokenizers.Tokenizer.from_file(str(vocabulary))
    prompt = tokenizer.encode(CHAT.format(arguments.question)).ids

    session = tallow.Session(model, threads=arguments.threads)
    state = session.new_state()
    names = [value.name for value in state.inputs]
    tokens = greedy(lambda feeds: state.run(feeds)["logits"], names, prompt, arguments.tokens)
    answer = collect(f"Tallow on {session.device}", tokens, tokenizer)

    if arguments.race:
        step = onnx_runtime_step(model, state, arguments.threads)
        tokens = greedy(step, names, prompt, arguments.tokens)
        other = collect("ONNX Runtime on cpu", tokens, tokenizer)
        if other != answer:
            sys.exit(f"The answers differ:\n{tokenizer.decode(answer)}\n{tokenizer.decode(other)}")
        print("The two agree, token for token.")
    print(f"\n{tokenizer.decode(answer)}")


if __name__ == "__main__":
    main()
