"""The one audio reader: any file or array becomes mono float32 blocks at the rate asked for."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr

from audioanom.audio.decoding import BLOCK, decoded, require_channels
from audioanom.audio.downmix import Downmix
from audioanom.errors import AudioanomError, require_between
from audioanom.files import files_below

AudioInput = str | os.PathLike[str] | np.ndarray

INPUT_RATE_LIMITS_HZ = (1_000, 768_000)
MAX_SAMPLE = 1e10  # integers stored as floats stay below it, and its square fits a float32
SUFFIXES = {
    *(".wav", ".wave", ".bwf", ".rf64", ".w64", ".flac", ".sph", ".aif", ".aiff", ".aifc"),
    *(".au", ".caf", ".wv", ".ogg", ".oga", ".opus", ".mp3", ".m4a", ".aac", ".amr", ".wma"),
}
UNNAMED = "the audio"


class MonoResampler:
    """Turns successive blocks at one rate into mono at another."""

    def __init__(
        self, rate: float, target_rate: float, source: str = UNNAMED, channel: int | None = None
    ) -> None:
        require_between(f"the sample rate of {source}", rate, *INPUT_RATE_LIMITS_HZ)
        self._source = source
        self._downmix = Downmix(rate, channel, source)
        self._resampler = (
            None if rate == target_rate else soxr.ResampleStream(rate, target_rate, 1, "float32")
        )

    def __call__(self, block: np.ndarray, last: bool = False) -> np.ndarray:
        """`block` is (time,) or (time, channels): floats within ±1, or signed integer PCM."""
        if block.dtype.kind == "i" and block.dtype.itemsize <= 4:
            block = block / -float(np.iinfo(block.dtype).min)
        if block.dtype.kind != "f" or block.ndim not in (1, 2):
            raise AudioanomError(
                f"{self._source} must be floats or 8 to 32-bit signed PCM, shaped (time,) or "
                f"(time, channels), not {block.dtype} shaped {block.shape}"
            )
        channels = block if block.ndim == 2 else block[:, None]
        require_channels(channels.shape[1], self._source)
        with np.errstate(all="ignore"):
            mono = np.array(self._downmix(channels.astype(np.float32, copy=False), last))
        if not np.abs(mono).max(initial=0) < MAX_SAMPLE:
            raise AudioanomError(f"{self._source} holds NaN, infinite or absurdly large samples")
        return self._resampler.resample_chunk(mono, last) if self._resampler else mono


@dataclass(frozen=True)
class Source:
    name: str  # for messages
    rate: float
    blocks: Iterator[np.ndarray]  # as stored

    def resampled(self, rate: float, channel: int | None = None) -> Iterator[np.ndarray]:
        resample = MonoResampler(self.rate, rate, self.name, channel)
        yield from map(resample, self.blocks)
        yield resample(np.empty(0, np.float32), last=True)


@contextmanager
def opened(audio: AudioInput, sample_rate: float | None = None) -> Iterator[Source]:
    """A file, or an array at `sample_rate`."""
    if isinstance(audio, str | os.PathLike):
        with decoded(Path(audio)) as (rate, blocks):
            require_between(f"the sample rate of {audio}", rate, *INPUT_RATE_LIMITS_HZ)
            yield Source(str(audio), rate, blocks)
        return
    if sample_rate is None:
        raise AudioanomError("an array of audio needs its sample_rate")
    require_between("the sample rate", sample_rate, *INPUT_RATE_LIMITS_HZ)
    array = np.atleast_1d(audio)
    blocks = (array[at : at + BLOCK] for at in range(0, len(array), BLOCK))
    yield Source(UNNAMED, sample_rate, blocks)


def read_blocks(path: Path, rate: int, channel: int | None = None) -> Iterator[np.ndarray]:
    with opened(path) as source:
        yield from source.resampled(rate, channel)


def is_audio(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def audio_files(folder: Path) -> list[Path]:
    return list(filter(is_audio, files_below(folder)))
