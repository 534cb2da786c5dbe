"""Exports a causal language model from PyTorch, with the inputs that generate.py feeds.

It needs the packages of requirements/trained.txt.
"""

import argparse
from pathlib import Path

import torch
import transformers

from generate import REPOSITORY

OPSET = 17
SEQUENCES, TOKENS, SEEN = 2, 3, 5


class Step(torch.nn.Module):  # type: ignore[misc]
    """One step of the model, with its cache as plain tensors."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, ids: torch.Tensor, mask: torch.Tensor, positions: torch.Tensor, *past: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        cache = transformers.DynamicCache()
        for layer, pair in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(*pair, layer)
        result = self.model(ids, attention_mask=mask, position_ids=positions, past_key_values=cache)
        return result.logits, *parts_of(result.past_key_values)


def parts_of(cache: transformers.DynamicCache) -> list[torch.Tensor]:
    return [part for layer in cache.layers for part in (layer.keys, layer.values)]


def export(repository: str, path: Path) -> None:
    model = transformers.AutoModelForCausalLM.from_pretrained(
        repository, dtype=torch.float32, attn_implementation="eager"
    )
    past = parts_of(model(torch.ones(SEQUENCES, SEEN, dtype=torch.int64)).past_key_values)
    names = [f"{layer}.{part}" for layer in range(len(past) // 2) for part in ("key", "value")]
    ids = torch.ones(SEQUENCES, TOKENS, dtype=torch.int64)
    mask = torch.ones(SEQUENCES, SEEN + TOKENS, dtype=torch.int64)
    positions = torch.arange(SEEN, SEEN + TOKENS).repeat(SEQUENCES, 1)
    axes = {
        "input_ids": {0: "batch", 1: "tokens"},
        "attention_mask": {0: "batch", 1: "total"},
        "position_ids": {0: "batch", 1: "tokens"},
        **{f"past_key_values.{name}": {0: "batch", 2: "past"} for name in names},
    }
    torch.onnx.export(
        Step(model).eval(),
        (ids, mask, positions, *past),
        path,
        input_names=list(axes),
        output_names=["logits", *(f"present.{name}" for name in names)],
        dynamic_axes=axes,
        opset_version=OPSET,
        dynamo=False,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="the ONNX file to write")
    parser.add_argument("--repository", default=REPOSITORY, help="on Hugging Face, or a folder")
    arguments = parser.parse_args()
    with torch.no_grad():
        export(arguments.repository, arguments.path)


if __name__ == "__main__":
    main()
