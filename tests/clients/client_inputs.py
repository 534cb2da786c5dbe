"""The clients' inputs, and the models that their packages do not carry."""

import functools
import textwrap
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image, ImageDraw, ImageFont
from skimage import data

import zoo

ROOT = Path(__file__).parents[2]
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SAMPLE_RATE = 16000

SENTENCES = [
    "The ferry leaves at 7:45, unless the harbour is closed by fog.",
    "Please bring two forms of identification and a warm coat.",
    "Nobody expected the orchard to bear fruit in its first year.",
    "Turn left after the bridge, then follow the river for 3 miles.",
    "A candle made of tallow burns faster than one made of wax.",
]


def voice():
    """The path of a Piper voice, with its settings beside it."""
    hf_hub_download("rhasspy/piper-voices", f"{VOICE}.json")
    return hf_hub_download("rhasspy/piper-voices", VOICE)


@functools.cache
def speech():
    """Half a minute of sentences and pauses over faint noise, spoken on ONNX Runtime."""
    from piper import PiperVoice, SynthesisConfig
    from scipy.signal import resample_poly

    steady = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    parts = []
    for chunk in PiperVoice.load(voice()).synthesize(" ".join(SENTENCES), steady):
        spoken = resample_poly(chunk.audio_float_array, SAMPLE_RATE, chunk.sample_rate)
        parts += [np.zeros(2 * SAMPLE_RATE), 0.5 * spoken]
    audio = np.concatenate(parts)
    return (audio + np.random.default_rng(0).normal(0, 0.003, audio.shape)).astype(np.float32)


def _printed(lines, size):
    picture = Image.new("RGB", size, "ivory")
    font = ImageFont.load_default(26)
    ImageDraw.Draw(picture).multiline_text((40, 40), "\n".join(lines), "black", font, spacing=22)
    return picture


def pages():
    """A printed page, a label that is upside down, and a photograph of a book, as BGR arrays."""
    page = _printed(textwrap.wrap(" ".join(SENTENCES * 3), 64), (960, 1280))
    label = _printed(["Invoice 2048", "Total: 315.70", "Due in 30 days"], (480, 320)).rotate(180)
    book = Image.fromarray(data.page()).convert("RGB")
    return [np.array(picture)[..., ::-1].copy() for picture in (page, label, book)]


def _with_portrait(name):
    """The zoo has the layers of InsightFace's buffalo_l models, with random weights."""
    return str(zoo.path(name)), data.astronaut()[..., ::-1].copy()


def detector_and_portrait():
    return _with_portrait("scrfd_10g")


def recognizer_and_portrait():
    return _with_portrait("arcface_r50")


def files():
    """Files of this project, in several languages and formats."""
    patterns = ["docs/*.md", "src/base/*.c", "python/tallow/*.py", "bench/graphs/*", "*.t*"]
    return [path for pattern in patterns for path in sorted(ROOT.glob(pattern))[:10]]
