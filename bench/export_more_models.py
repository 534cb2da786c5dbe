"""Exports forty architectures outside the zoo, to check that speed carries over.

Each gets seeded random weights, and its feeds in an .npz file beside it. This needs the packages in
requirements/trained.txt. tests/trained/compare.py checks the results of the folder's models.
"""

import argparse
import re
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import torchvision
import transformers

from architectures import Named

OPSET = 17
SIDE = 224
TOKENS = 128
SAMPLE_RATE = 16000
# Some layers start at zero or nearly so, which would hide the errors of those before them.
LEAST_SCALE = 1e-3
SCALES = (0.2, 0.5)

IMAGE_MODELS = [
    "convnext_atto",  # 7x7 depthwise
    "cspresnet50",
    "deit_tiny_patch16_224",
    "densenet121",
    "dla34",
    "edgenext_xx_small",
    "efficientformer_l1",
    "ghostnet_100",
    "hrnet_w18_small",
    "inception_v3",
    "levit_128s",
    "mixer_s32_224",
    "mnasnet_100",
    "mobilenetv3_large_100",
    "mobilevit_xxs",
    "pit_ti_224",
    "poolformer_s12",
    "pvt_v2_b0",
    "regnety_008",  # grouped, with squeeze and excitation
    "repvgg_a0",
    "res2net50_26w_4s",
    "resnest14d",
    "resnext50_32x4d",
    "selecsls42b",
    "swin_tiny_patch4_window7_224",
    "tf_efficientnetv2_b0",
    "vovnet39a",
    "xcit_nano_12_p16_224",
]
TEXT_MODELS: dict[str, dict[str, Any]] = {
    "albert": {"hidden_size": 768, "num_attention_heads": 12, "intermediate_size": 3072},
    "deberta-v2": {
        "hidden_size": 384,
        "num_attention_heads": 6,
        "intermediate_size": 1536,
        "num_hidden_layers": 6,
        "vocab_size": 8000,
        "relative_attention": True,
        "pos_att_type": ["p2c", "c2p"],
        "position_buckets": 256,
    },
    "distilbert": {"n_layers": 3, "vocab_size": 8000},
    "electra": {"vocab_size": 8000},
    "mobilebert": {"num_hidden_layers": 8},
    "roberta": {"num_hidden_layers": 3, "vocab_size": 8000},
    "roformer": {"num_hidden_layers": 4, "vocab_size": 8000},
    "squeezebert": {"num_hidden_layers": 4, "vocab_size": 8000},
    "t5": {"vocab_size": 8000},
}
SPEECH_MODELS: dict[str, dict[str, Any]] = {
    "wav2vec2": {"num_hidden_layers": 4},
    "wav2vec2-conformer": {
        "hidden_size": 256,
        "num_attention_heads": 4,
        "intermediate_size": 1024,
        "num_hidden_layers": 6,
        "conv_dim": [256] * 7,
    },
}
SHUFFLENET = "shufflenet_v2_x1_0"

Feeds = dict[str, torch.Tensor]


def text_encoder(name: str) -> tuple[torch.nn.Module, Feeds]:
    config = transformers.AutoConfig.for_model(name, **TEXT_MODELS[name])
    model = transformers.AutoModelForTextEncoding.from_config(config, attn_implementation="eager")
    tokens = torch.randint(1, config.vocab_size, (1, TOKENS))
    feeds = {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}
    return Named(model, list(feeds)), feeds


def speech_encoder(name: str) -> tuple[torch.nn.Module, Feeds]:
    config = transformers.AutoConfig.for_model(name, **SPEECH_MODELS[name])
    model = transformers.AutoModel.from_config(config, attn_implementation="eager")
    feeds = {"input_values": torch.randn(1, 2 * SAMPLE_RATE)}
    return Named(model, list(feeds)), feeds


def classifier(name: str) -> tuple[torch.nn.Module, Feeds]:
    model = torchvision.models.get_model(name) if name == SHUFFLENET else timm.create_model(name)
    image = torch.randn(1, 3, SIDE, SIDE)
    for parameter_name, parameter in model.named_parameters():
        is_scale = parameter.ndim == 1 and not parameter_name.endswith("bias")
        if is_scale and parameter.abs().max() < LEAST_SCALE:
            parameter.uniform_(*SCALES)
        elif parameter.ndim > 1 and not parameter.any():
            torch.nn.init.kaiming_normal_(parameter)
    # With real statistics, values neither vanish nor explode on their way through.
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
    model.train()(torch.cat([image, torch.randn_like(image)]))
    return model, {"image": image}


BUILDERS = {
    **dict.fromkeys([*IMAGE_MODELS, SHUFFLENET], classifier),
    **dict.fromkeys(TEXT_MODELS, text_encoder),
    **dict.fromkeys(SPEECH_MODELS, speech_encoder),
}


def export(name: str, path: Path) -> None:
    torch.manual_seed(0)
    with torch.no_grad():
        model, feeds = BUILDERS[name](name)
        torch.onnx.export(
            model.eval(),
            tuple(feeds.values()),
            path,
            input_names=list(feeds),
            output_names=["output"],
            opset_version=OPSET,
            dynamo=False,
        )
    np.savez(path.with_suffix(".npz"), **{key: value.numpy() for key, value in feeds.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write")
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression on names")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in BUILDERS:
        path = arguments.folder / f"{name}.onnx"
        if re.search(arguments.pattern, name) and not path.with_suffix(".npz").exists():
            print(f"Exporting {name}", flush=True)
            export(name, path)


if __name__ == "__main__":
    main()
