"""Trained PyTorch models, written by both of PyTorch's exporters."""

import contextlib
import functools
from typing import NamedTuple
from unittest import mock

import numpy as np
import safetensors.torch
import skimage.data
import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download
from PIL import Image

SCRIPT_OPSET = 17
WHISPER = "openai/whisper-tiny"
GPT2 = "openai-community/gpt2"
SAMPLE_RATE = 16000
PICTURE_SIZE = (320, 256)
CLASSIFIER_SIZE = 224


class Call(torch.nn.Module):
    """A function of tensors that uses a model, as a module."""

    def __init__(self, model, function):
        super().__init__()
        self.model = model
        self.function = function

    def forward(self, *inputs):
        return self.function(self.model, *inputs)


class Subject(NamedTuple):
    module: torch.nn.Module
    feeds: dict
    dynamic: dict  # for some inputs, the names of the axes that may vary


def picture():
    pixels = np.asarray(Image.fromarray(skimage.data.chelsea()).resize(PICTURE_SIZE), np.float32)
    return torch.from_numpy(pixels.transpose(2, 0, 1).copy()) / 255


def chirp_features():
    seconds = np.arange(2 * SAMPLE_RATE) / SAMPLE_RATE
    sound = np.sin(2 * np.pi * 300 * seconds * (1 + seconds)) / 2
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(WHISPER)
    return extractor(sound, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_features


def flatten(cache):
    return [part for layer in cache.layers for part in (layer.keys, layer.values)]


def unflatten(parts):
    cache = transformers.DynamicCache()
    for layer, pair in enumerate(zip(parts[::2], parts[1::2], strict=True)):
        cache.update(*pair, layer)
    return cache


def with_cache(module, feeds, cache, dynamic):
    past = {f"past_{index}": part for index, part in enumerate(flatten(cache))}
    return Subject(module, feeds | past, dynamic | {name: {2: "past"} for name in past})


def whisper_encoder():
    model = transformers.WhisperModel.from_pretrained(WHISPER).encoder
    module = Call(model, lambda model, features: model(features)[0])
    return Subject(module, {"features": chirp_features()}, {})


def whisper_decoder():
    def step(model, tokens, encoded, *past):
        cache = transformers.EncoderDecoderCache(unflatten(past), transformers.DynamicCache())
        result = model(encoder_outputs=(encoded,), decoder_input_ids=tokens, past_key_values=cache)
        return result.logits, *flatten(result.past_key_values.self_attention_cache)

    model = transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER)
    tokenizer = transformers.AutoTokenizer.from_pretrained(WHISPER)
    tokens = tokenizer("The quick brown fox", return_tensors="pt").input_ids[:, :-1]
    first = model(chirp_features(), decoder_input_ids=tokens[:, :-1])
    feeds = {"tokens": tokens[:, -1:], "encoded": first.encoder_last_hidden_state}
    return with_cache(Call(model, step), feeds, first.past_key_values.self_attention_cache, {})


def gpt2():
    def step(model, tokens, *past):
        result = model(tokens, past_key_values=unflatten(past))
        return result.logits, *flatten(result.past_key_values)

    model = transformers.GPT2LMHeadModel.from_pretrained(GPT2, attn_implementation="eager")
    tokenizer = transformers.AutoTokenizer.from_pretrained(GPT2)
    tokens = tokenizer("The quick brown fox jumps over the lazy", return_tensors="pt").input_ids
    cache = model(tokens[:, :-3]).past_key_values
    feeds = {"tokens": tokens[:, -3:]}
    return with_cache(Call(model, step), feeds, cache, {"tokens": {1: "length"}})


def detr():
    model = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    module = Call(model, lambda model, pixels: model(pixels)[:2])
    return Subject(module, {"pixels": (picture()[None] - 0.45) / 0.225}, {})


def classifier(name, mean, spread):
    model = transformers.AutoModelForImageClassification.from_pretrained(name)
    module = Call(model, lambda model, pixels: model(pixels).logits)
    pixels = torchvision.transforms.functional.center_crop(picture(), CLASSIFIER_SIZE)
    return Subject(module, {"pixels": (pixels[None] - mean) / spread}, {})


def resnet50():
    return classifier("microsoft/resnet-50", 0.45, 0.225)


def vit():
    return classifier("google/vit-base-patch16-224", 0.5, 0.5)


def batched_nms(boxes, scores, groups, threshold):
    offsets = groups.to(boxes) * (max(PICTURE_SIZE) + 1)
    return torchvision.ops.nms(boxes + offsets[:, None], scores, threshold)


def length(items):
    return items.shape[0] if isinstance(items, torch.Tensor) else len(items)


@contextlib.contextmanager
def without_python_counts():
    """torch.export cannot follow torchvision where Python needs to know the number of boxes.

    The masks are therefore left at their own size, and not pasted into the picture one by one.
    """
    transform = torchvision.models.detection.transform
    with (
        mock.patch.object(torchvision.ops.boxes, "batched_nms", batched_nms),
        mock.patch.object(torchvision.ops.poolers, "len", length, create=True),
        mock.patch.object(transform, "paste_masks_in_image", lambda masks, *_: masks),
    ):
        yield


def mask_rcnn():
    """The backbone is a trained ResNet-50. The heads are seeded, and keep every detection."""
    torch.manual_seed(0)
    model = torchvision.models.detection.maskrcnn_resnet50_fpn(
        weights_backbone=None,
        num_classes=5,
        min_size=min(PICTURE_SIZE),
        max_size=max(PICTURE_SIZE),
        rpn_post_nms_top_n_test=50,
        box_score_thresh=0,
        box_detections_per_img=10,
    )
    weights = hf_hub_download("timm/resnet50.a1_in1k", "model.safetensors")
    model.backbone.body.load_state_dict(safetensors.torch.load_file(weights), strict=False)
    module = Call(model, lambda model, pixels: tuple(model([pixels])[0].values()))
    return Subject(module, {"pixels": picture()}, {})


def export(build, path, *, dynamo):
    with torch.no_grad():
        module, feeds, dynamic = build()
        if not dynamo:
            options = {"dynamic_axes": dynamic, "opset_version": SCRIPT_OPSET}
        else:
            varying = [
                dict.fromkeys(dynamic.get(name, ()), torch.export.Dim.DYNAMIC) for name in feeds
            ]
            options = {"dynamic_shapes": (tuple(varying),), "verbose": False}
        inputs = tuple(feed.contiguous() for feed in feeds.values())
        with without_python_counts() if dynamo else contextlib.nullcontext():
            torch.onnx.export(
                module.eval(), inputs, path, input_names=list(feeds), dynamo=dynamo, **options
            )
    return {name: feed.numpy() for name, feed in zip(feeds, inputs, strict=True)}


MAKERS = {
    f"{build.__name__}_{exporter}": functools.partial(export, build, dynamo=exporter == "dynamo")
    for exporter in ("script", "dynamo")
    for build in (mask_rcnn, whisper_encoder, whisper_decoder, gpt2, detr, resnet50, vit)
}
