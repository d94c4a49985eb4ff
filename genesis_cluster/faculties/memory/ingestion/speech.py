"""The speech in an audio or video file, through Whisper. Needs the `speech` extra."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from importlib.util import find_spec
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from genesis_cluster.base.secrets.privacy import redact
from genesis_cluster.core.models import hub
from genesis_cluster.core.models.spec import HubModel
from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.faculties.memory.ingestion.passages import Passage

FILES = (
    "config.json",
    "vocab.json",
    "added_tokens.json",
    "onnx/encoder_model.onnx",
    "onnx/decoder_model_merged.onnx",
)
RATE = 16_000
# Whisper hears 30 s at a time. A window is cut at the quietest tenth of a second in its last five.
WINDOW, SLACK, MOMENT = 30 * RATE, 5 * RATE, RATE // 10
# Given silence, Whisper makes words up.
SILENCE = 0.003


def transcribe(path: Path, title: str, model: str, notify: Callable[[str], None]) -> Iterator[Passage]:
    if not (find_spec("av") and find_spec("onnx_asr")):
        raise EnvironmentFault(
            "extra_missing", f"{path} needs speech recognition\nIn Genesis's folder: pip install '.[speech]'"
        )
    import onnx_asr

    whisper = onnx_asr.load_model("whisper", fetch_whisper(model, notify), providers=["CPUExecutionProvider"])
    position = 0
    for window in _windows(path):
        if np.abs(window).max() > SILENCE and (said := whisper.recognize(window).strip()):
            yield Passage(f"{title}\n{redact(said)}", f"at {timedelta(seconds=position // RATE)}")
        position += len(window)


def fetch_whisper(model: str, notify: Callable[[str], None]) -> Path:
    if Path(model).expanduser().is_dir():
        return Path(model).expanduser()
    if cached := hub.cached_folder(HubModel(model), FILES):
        return cached
    hub.list_files(HubModel(model))
    notify(f"downloading {model}")
    return hub.download(HubModel(model), FILES)


def _windows(path: Path) -> Iterator[NDArray[np.float32]]:
    samples = np.zeros(0, np.float32)
    for piece in _samples(path):
        samples = np.concatenate([samples, piece])
        while len(samples) >= WINDOW:
            loudness = np.abs(samples[WINDOW - SLACK : WINDOW]).reshape(-1, MOMENT).mean(axis=1)
            cut = WINDOW - SLACK + int(loudness.argmin()) * MOMENT + MOMENT // 2
            yield samples[:cut]
            samples = samples[cut:]
    if len(samples) > MOMENT:
        yield samples


def _samples(path: Path) -> Iterator[NDArray[np.float32]]:
    import av

    resampler = av.AudioResampler("flt", "mono", RATE, frame_size=RATE)
    try:
        with av.open(path) as container:
            for frame in chain(container.decode(audio=0), [None]):
                yield from (each.to_ndarray()[0].astype(np.float32) for each in resampler.resample(frame))
    except (av.FFmpegError, IndexError, ValueError):
        raise InputError(
            "unreadable_source", f"{path} has no sound that can be decoded\nCheck the file."
        ) from None
