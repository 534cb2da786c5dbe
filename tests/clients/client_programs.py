"""Each client, unmodified and with its default settings.

A program imports its package and returns two functions. The first opens the models. The second
takes what that gave, does one job from end to end, and returns the results by name.
"""

import pickle

import numpy as np

import client_inputs

VAD_WINDOW = 512
# The zoo's detector has random weights. This leaves about as many boxes as a group photograph has.
FACE_THRESHOLD = 0.99
# Of the portrait's eyes, nose and mouth.
FACE_LANDMARKS = [[204, 101], [247, 104], [225, 127], [203, 141], [244, 145]]


def rapidocr(pages):
    from rapidocr import RapidOCR

    def read(engine):
        results = [engine(page) for page in pages]
        return {
            "texts": [text for result in results for text in result.txts],
            "corners": np.concatenate([result.boxes for result in results]),
            "scores": np.concatenate([result.scores for result in results]),
        }

    return lambda: RapidOCR(params={"Global.log_level": "error"}), read


def magika(files):
    from magika import Magika

    def identify(engine):
        results = engine.identify_paths(files)
        return {
            "labels": [str(result.output.label) for result in results],
            "scores": np.array([result.score for result in results]),
        }

    return Magika, identify


def silero_vad(speech):
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    audio = torch.from_numpy(speech)

    def detect(model):
        return {
            "spans": get_speech_timestamps(audio, model),
            "chances": model.audio_forward(audio, client_inputs.SAMPLE_RATE).numpy(),
        }

    return lambda: load_silero_vad(onnx=True), detect


def faster_whisper_vad(speech):
    from faster_whisper.vad import get_speech_timestamps, get_vad_model

    whole_windows = speech[: len(speech) // VAD_WINDOW * VAD_WINDOW]

    def detect(model):
        # The model writes to its argument.
        return {"spans": get_speech_timestamps(speech), "chances": model(whole_windows.copy())}

    return get_vad_model, detect


def piper(voice):
    from piper import PiperVoice, SynthesisConfig

    steady = SynthesisConfig(noise_scale=0, noise_w_scale=0)

    def speak(speaker):
        chunks = speaker.synthesize(" ".join(client_inputs.SENTENCES[:3]), steady)
        return {"audio": np.concatenate([chunk.audio_float_array for chunk in chunks])}

    return lambda: PiperVoice.load(voice), speak


def scrfd(given):
    from insightface.model_zoo import get_model

    path, portrait = given

    def load():
        detector = get_model(path)  # which picks SCRFD by the session's inputs and outputs
        detector.prepare(ctx_id=-1, input_size=(640, 640), det_thresh=FACE_THRESHOLD)
        return detector

    def detect(detector):
        boxes, landmarks = detector.detect(portrait)
        return {"boxes": boxes[:, :4], "scores": boxes[:, 4], "landmarks": landmarks}

    return load, detect


def arcface(given):
    from insightface.app.common import Face
    from insightface.model_zoo import get_model

    path, portrait = given

    def embed(recognizer):
        return {"embedding": recognizer.get(portrait, Face(kps=np.float32(FACE_LANDMARKS)))}

    return lambda: get_model(path), embed


def pickled_arcface(given):
    load, embed = arcface(given)
    return lambda: pickle.loads(pickle.dumps(load())), embed


# Each program, and what makes its input.
PROGRAMS = {
    "rapidocr": (rapidocr, client_inputs.pages),
    "magika": (magika, client_inputs.files),
    "silero-vad": (silero_vad, client_inputs.speech),
    "faster-whisper": (faster_whisper_vad, client_inputs.speech),
    "piper-tts": (piper, client_inputs.voice),
    "insightface-scrfd": (scrfd, client_inputs.detector_and_portrait),
    "insightface-arcface": (arcface, client_inputs.recognizer_and_portrait),
}
