"""Scanning one recording in its own band, a minute at a time."""

import ctypes
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from audioanom.audio.features import LogMel, frame_length, mel_filters
from audioanom.audio.levels import LevelMeter
from audioanom.audio.reading import AudioInput, Source, opened
from audioanom.detectors.monitor.front_end import NOISE_FLOOR_RMS
from audioanom.detectors.monitor.grids import DB
from audioanom.detectors.scanning import passing
from audioanom.detectors.scanning.lasting import Windows, windows_in
from audioanom.detectors.scanning.moment import EDGES_HZ, LOWEST_HZ, Moment
from audioanom.errors import AudioanomError
from audioanom.inference.events import Frames
from audioanom.inference.settings import MAX_BAND_SHARE
from audioanom.inference.stages import Stage, run_through

FRAME_S, MINUTE_FRAMES = 0.064, 940
MIN_FRAMES = 14  # 0.9 s, as for monitor
SAMPLES_AT_ONCE = 1 << 19
DYNAMIC_RANGE = 70 * DB  # below the loudest band; a codec's flicker lies under it


@dataclass
class Scanned:
    frames: list[Frames] = field(default_factory=list)  # of each minute
    moments: list[Moment] = field(default_factory=list)
    windows: list[Windows] = field(default_factory=list)
    meter: LevelMeter = field(default_factory=LevelMeter)
    samples: int = 0


def scan_recording(
    audio: AudioInput, number: int, sample_rate: float | None = None, channel: int | None = None
) -> Scanned:
    """`number` tells its windows from those of other recordings."""
    found = Scanned()

    def scan(part: Source) -> None:
        frame, done, earlier_samples = frame_length(FRAME_S, part.rate), 0, found.samples
        for spectra in _minutes(_spectra(part, frame, channel, found), part.name):
            edges = part.start_s + (done + np.arange(len(spectra) + 1)) * frame / part.rate
            done += len(spectra)
            floored = spectra.logaddexp(spectra.median(dim=0).values.max() - DYNAMIC_RANGE)
            contrast = passing.contrast_of(floored)
            frames = Frames(edges[:-1], edges[1:], passing.scores_of(contrast))
            found.frames.append(frames)
            found.moments += passing.moments_in(frames, floored, contrast)
            found.windows.append(windows_in(number, frames, floored))
            _return_freed_memory()
        # The last frame takes the remainder too.
        found.frames[-1].end_s[-1] = part.start_s + (found.samples - earlier_samples) / part.rate

    with opened(audio, sample_rate) as timeline:
        timeline.map_parts(scan)
    return found


def _return_freed_memory() -> None:
    """Small results pin glibc's heap between large freed blocks, which would add 100 MB an hour."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _spectra(part: Source, frame: int, channel: int | None, found: Scanned) -> Iterator[Tensor]:
    bands = int(EDGES_HZ.searchsorted(MAX_BAND_SHARE * part.rate)) - 2
    filters = mel_filters(round(part.rate), frame, bands, (LOWEST_HZ, EDGES_HZ[bands + 1]))
    floor = NOISE_FLOOR_RMS**2 / frame * filters.sum(dim=0).clamp(min=1)
    log_mel = LogMel(frame, filters / frame**2, floor)

    def measured() -> Iterator[np.ndarray]:
        for block in part.blocks:
            yield block  # first, since mixing it refuses a channel that it lacks
            found.meter.add(block, channel)
            found.samples += len(block)

    def spectra(audio: Tensor, wanted: slice) -> Tensor:
        return log_mel(audio, wanted) if len(audio) >= frame else torch.empty(0, bands)

    stage = Stage.of_frames(spectra, frame, SAMPLES_AT_ONCE // frame)
    return run_through([stage], replace(part, blocks=measured()).resampled(part.rate, channel))


def _minutes(blocks: Iterable[Tensor], name: str) -> Iterator[Tensor]:
    """The last one takes the remainder, unless that is half a minute or more."""
    held = torch.empty(0)
    for block in blocks:
        held = torch.cat([held, block])
        while len(held) >= 1.5 * MINUTE_FRAMES:
            yield held[:MINUTE_FRAMES]
            held = held[MINUTE_FRAMES:]
    if len(held) < MIN_FRAMES:
        raise AudioanomError(
            f"{name} is too short to scan: {MIN_FRAMES * FRAME_S:.1f} s is the least"
        )
    yield held
