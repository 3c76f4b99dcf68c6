"""Pictures and sounds as data URIs, and the excerpts of a file that they are made from."""

import base64
import io
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import soundfile
import soxr
import torch
from matplotlib import colormaps
from PIL import Image

from audioanom.audio.features import LogMel
from audioanom.audio.reading import opened
from audioanom.errors import AudioanomWarning
from audioanom.inference.stages import Stage, run_through

DECIBELS = 10 / np.log(10)  # in one unit of log power
RANGE_DB = 60  # the most that a picture's colours span
CLIP_RATE = 16000
MAX_CLIP_GAIN = 100  # 40 dB, so that near-silence is not played as loud noise


def read_again(file: Path, rate: int, channel: int | None) -> Iterator[np.ndarray]:
    """Without repeating the warnings of the first reading."""
    with (
        warnings.catch_warnings(action="ignore", category=AudioanomWarning),
        opened(file) as timeline,
    ):
        yield from timeline.resampled(rate, channel, skip_refused=True)


class Excerpts:
    """Keeps spans of a stream as it passes: seeking is not exact in every format."""

    def __init__(self, spans_s: Sequence[tuple[float, float]], rate: int) -> None:
        self._spans = [(round(start * rate), round(stop * rate)) for start, stop in spans_s]
        self._pieces: list[list[np.ndarray]] = [[np.empty(0, np.float32)] for _ in spans_s]

    def passing(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        at = 0
        for block in blocks:
            for (start, stop), pieces in zip(self._spans, self._pieces, strict=True):
                if start < at + len(block) and stop > at:
                    pieces.append(block[max(0, start - at) : stop - at].copy())
            at += len(block)
            yield block

    def __getitem__(self, index: int) -> np.ndarray:
        return np.concatenate(self._pieces[index])


def spectra(blocks: Iterable[np.ndarray], log_mel: LogMel, pooled: int = 1) -> torch.Tensor:
    """(columns, bands), each the highest of `pooled` frames, so that a short sound still shows."""

    def highest(frames: torch.Tensor, wanted: slice) -> torch.Tensor:
        return torch.stack([column.amax(dim=0) for column in frames[wanted].split(pooled)])

    stages = [Stage.of_frames(log_mel, log_mel.frame)]
    stages += [Stage(highest, step=pooled)] * (pooled > 1)
    return torch.cat([torch.empty(0, log_mel.filters.shape[1]), *run_through(stages, blocks)])


def picture(columns: torch.Tensor) -> str:
    """A spectrogram, a pixel for each value."""
    decibels = DECIBELS * columns.numpy().T[::-1]
    lowest, highest = np.percentile(decibels, [5, 99.9])
    lowest = min(max(lowest, highest - RANGE_DB), highest - 20)
    colours = colormaps["magma"]
    pixels = colours((decibels - lowest) / (highest - lowest), bytes=True)[..., :3]
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=75)
    return _uri("image/jpeg", buffer)


def sound(audio: np.ndarray, rate: int, lossless: bool = False) -> str:
    """An mp3 of about 4 kB a second, or a FLAC of 25, turned up so that it can be heard."""
    audio = soxr.resample(audio - audio.mean(), rate, CLIP_RATE)
    audio *= 0.7 / max(np.abs(audio).max(), 0.7 / MAX_CLIP_GAIN)
    buffer = io.BytesIO()
    if lossless:
        soundfile.write(buffer, audio, CLIP_RATE, format="FLAC")
        return _uri("audio/flac", buffer)
    soundfile.write(
        buffer, audio, CLIP_RATE, format="MP3", bitrate_mode="CONSTANT", compression_level=0.84
    )
    return _uri("audio/mpeg", buffer)


def _uri(kind: str, buffer: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"
