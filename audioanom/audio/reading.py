"""The one audio reader: any file or array becomes mono float32 blocks at the rate asked for."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from typing import TypeVar

import numpy as np
import soxr

from audioanom.audio.blocks import BLOCK, Block, require_channels
from audioanom.audio.decoding import decoded
from audioanom.audio.downmix import Downmix
from audioanom.errors import AudioanomError, require_between, warn
from audioanom.files import files_below

AudioInput = str | os.PathLike[str] | np.ndarray
Result = TypeVar("Result")

INPUT_RATE_LIMITS_HZ = (1_000, 768_000)
MAX_SAMPLE = 1e10  # integers stored as floats stay below it, and its square fits a float32
SUFFIXES = {
    *(".wav", ".wave", ".bwf", ".rf64", ".w64", ".flac", ".sph", ".aif", ".aiff", ".aifc"),
    *(".au", ".caf", ".wv", ".ogg", ".oga", ".opus", ".mp3", ".m4a", ".aac", ".amr", ".wma"),
    *(".mp2", ".m4b", ".ac3", ".eac3", ".awb", ".ape", ".tta", ".mka", ".weba", ".spx", ".snd"),
    *(".mp4", ".m4v", ".mov", ".3gp", ".3g2", ".mkv", ".webm", ".ogv", ".avi", ".flv", ".wmv"),
    *(".asf", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".vob", ".mxf"),
}
MIN_GAP_S = 1e-3  # less is rounding
MAX_GAPS_NAMED = 5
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
        return self.resampled(self.mono(block, last, self._source), last)

    def resampled(self, mono: np.ndarray, last: bool) -> np.ndarray:
        return self._resampler.resample_chunk(mono, last) if self._resampler else mono

    def mono(self, block: np.ndarray, last: bool, source: str) -> np.ndarray:
        if block.dtype.kind == "i" and block.dtype.itemsize <= 4:
            block = block / -float(np.iinfo(block.dtype).min)
        if block.dtype.kind != "f" or block.ndim not in (1, 2):
            raise AudioanomError(
                f"{source} must be floats or 8 to 32-bit signed PCM, shaped (time,) or "
                f"(time, channels), not {block.dtype} shaped {block.shape}"
            )
        channels = block if block.ndim == 2 else block[:, None]
        require_channels(channels.shape[1], source)
        with np.errstate(all="ignore"):
            mono = np.array(self._downmix(channels.astype(np.float32, copy=False), last))
        if not np.abs(mono).max(initial=0) < MAX_SAMPLE:
            raise AudioanomError(f"{source} holds NaN, infinite or absurdly large samples")
        return mono


@dataclass(frozen=True)
class Source:
    """Unbroken audio with one rate and number of channels."""

    name: str  # for messages
    rate: float
    blocks: Iterator[np.ndarray]  # as stored
    start_s: float = 0

    def resampled(self, rate: float, channel: int | None = None) -> Iterator[np.ndarray]:
        resample = MonoResampler(self.rate, rate, self.name, channel)
        yield from map(resample, self.blocks)
        yield resample(np.empty(0, np.float32), last=True)


@dataclass(frozen=True)
class Timeline:
    """A recording's parts. There are several where audio is missing or its format changes."""

    name: str
    rate: float  # of the first part
    parts: Iterator[Source]

    def resampled(
        self, rate: float, channel: int | None = None, skip_refused: bool = False
    ) -> Iterator[np.ndarray]:
        """Zeros stand for what is missing, so that later audio keeps its time."""
        done = 0
        for part in self.parts:
            missing = round(part.start_s * rate) - done
            zeros = (np.zeros(min(BLOCK, left), np.float32) for left in range(missing, 0, -BLOCK))
            with suppress(AudioanomError) if skip_refused else nullcontext():
                for block in chain(zeros, part.resampled(rate, channel)):
                    done += len(block)
                    yield block

    def map_parts(self, work: Callable[[Source], Result]) -> list[tuple[float, Result]]:
        """Each part's start and result. One that `work` refuses is left out, unless all are."""
        results, refusals = [], []
        for part in self.parts:
            try:
                results.append((part.start_s, work(part)))
            except AudioanomError as error:
                refusals.append(str(error))
        if not results:
            raise AudioanomError(refusals[0])
        for refusal in refusals[:MAX_GAPS_NAMED]:
            warn(f"left out a part: {refusal}")
        if (more := len(refusals) - MAX_GAPS_NAMED) > 0:
            warn(f"left out {more} more parts of {self.name}")
        return results


def _parts(blocks: Iterator[Block], name: str) -> Iterator[Source]:
    gaps: list[str] = []
    start_s, end_s, last_form = 0.0, 0.0, None

    def part_of(block: Block) -> tuple[float, int]:
        nonlocal start_s, end_s, last_form
        form = block.rate, block.samples.shape[1]
        if is_gap := block.start_s - end_s > MIN_GAP_S:
            gaps.append(f"from {end_s:.1f} to {block.start_s:.1f} s")
        if is_gap or form != last_form:
            start_s = block.start_s
        end_s, last_form = block.end_s, form
        return start_s, block.rate

    for (at_s, rate), part in groupby(blocks, part_of):
        require_between(f"the sample rate of {name}", rate, *INPUT_RATE_LIMITS_HZ)
        samples = (block.samples for block in part)
        yield Source(f"{name} from {at_s:.1f} s" if at_s else name, rate, samples, at_s)
    if gaps:
        more = f" and in {len(gaps) - MAX_GAPS_NAMED} more places" * (len(gaps) > MAX_GAPS_NAMED)
        warn(f"{name} has a gap or damaged audio {', '.join(gaps[:MAX_GAPS_NAMED])}{more}")


@contextmanager
def opened(audio: AudioInput, sample_rate: float | None = None) -> Iterator[Timeline]:
    """A file, or an array at `sample_rate`."""
    if isinstance(audio, str | os.PathLike):
        with closing(decoded(Path(audio))) as decoder:
            parts = _parts(decoder, str(audio))
            if (first := next(parts, None)) is None:
                raise AudioanomError(f"{audio} holds no audio")
            yield Timeline(str(audio), first.rate, chain([first], parts))
        return
    if sample_rate is None:
        raise AudioanomError("an array of audio needs its sample_rate")
    require_between("the sample rate", sample_rate, *INPUT_RATE_LIMITS_HZ)
    array = np.atleast_1d(audio)
    blocks = (array[at : at + BLOCK] for at in range(0, len(array), BLOCK))
    yield Timeline(UNNAMED, sample_rate, iter([Source(UNNAMED, sample_rate, blocks)]))


def read_blocks(path: Path, rate: int, channel: int | None = None) -> Iterator[np.ndarray]:
    with opened(path) as timeline:
        yield from timeline.resampled(rate, channel)


def is_audio(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def audio_files(folder: Path) -> list[Path]:
    return list(filter(is_audio, files_below(folder)))
