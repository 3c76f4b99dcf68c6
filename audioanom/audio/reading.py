"""The one audio reader: any file or array becomes mono float32 blocks at the rate asked for."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr

from audioanom.errors import AudioanomError, require_between
from audioanom.files import files_below

Audio = str | os.PathLike[str] | np.ndarray

BLOCK = 1 << 18  # samples of each channel
RATE_LIMITS = (1_000, 768_000)
MAX_CHANNELS = 64
SUFFIXES = {".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff", ".sph", ".rf64", ".w64"}


class Conformer:
    """Turns successive blocks at one rate into mono at another."""

    def __init__(self, rate: float, target_rate: int, source: str = "the audio") -> None:
        require_between(f"the sample rate of {source}", rate, *RATE_LIMITS)
        self._source = source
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
        if block.ndim == 2 and not 0 < block.shape[1] <= MAX_CHANNELS:
            raise AudioanomError(
                f"{self._source} has {block.shape[1]} channels, and 1 to {MAX_CHANNELS} are read; "
                "arrays are shaped (time, channels)"
            )
        mono = np.ascontiguousarray(block.mean(axis=1) if block.ndim == 2 else block, np.float32)
        if not np.isfinite(mono).all():
            raise AudioanomError(f"{self._source} holds NaN or infinite samples")
        return self._resampler.resample_chunk(mono, last) if self._resampler else mono


def read_blocks(path: Path, target_rate: int) -> Iterator[np.ndarray]:
    if not path.is_file():
        raise AudioanomError(f"{path}: no such audio file")
    try:
        with soundfile.SoundFile(path) as file:
            conform = Conformer(file.samplerate, target_rate, str(path))
            # libsndfile glitches at every block boundary of an mp3, so that is read whole.
            size = -1 if file.format == "MP3" else BLOCK
            while len(block := file.read(size, dtype="float32")):
                yield conform(block)
            yield conform(block, last=True)
    except soundfile.LibsndfileError as error:
        raise AudioanomError(f"{path} is not readable audio: {error.error_string}") from error


def open_blocks(
    audio: Audio, sample_rate: float | None, target_rate: int
) -> tuple[str, Iterator[np.ndarray]]:
    """A name for messages, and the blocks of a file or of an array at `sample_rate`."""
    if isinstance(audio, str | os.PathLike):
        return str(audio), read_blocks(Path(audio), target_rate)
    if sample_rate is None:
        raise AudioanomError("an array of audio needs its sample_rate")
    conform, array = Conformer(sample_rate, target_rate), np.atleast_1d(audio)
    starts = range(0, len(array) + 1, BLOCK)
    return "the audio", (conform(array[at : at + BLOCK], at == starts[-1]) for at in starts)


def audio_files(folder: Path) -> list[Path]:
    return [path for path in files_below(folder) if path.suffix.lower() in SUFFIXES]


def is_silent(audio: np.ndarray) -> bool:
    """Constant, but for the dither of 16-bit audio."""
    return not len(audio) or bool(np.ptp(audio) <= 4 / 32768)
