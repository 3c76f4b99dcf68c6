"""The features that all of `monitor`'s views share, on the grids of `grids.py`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from audioanom.audio.exportable import BandPowers, running_median
from audioanom.audio.features import LogMel, half_overlapping, mel_filters, neighbours
from audioanom.detectors.monitor.drift import Drift
from audioanom.detectors.monitor.grids import (
    FRAMES_PER_STEP,
    TICK_BANDS,
    TICKS_PER_FRAME,
)
from audioanom.detectors.monitor.zoom import Zoom
from audioanom.inference.settings import MAX_BAND_SHARE, DetectorSettings
from audioanom.inference.stages import Stage

LOWEST_HZ = 20
NOISE_FLOOR_RMS = 1e-5  # of white noise, after the gain; it is below 16-bit quantization noise
CHUNK_FRAMES = 2048  # scored in one pass


class Pooled(NamedTuple):
    values: Tensor  # (steps, dimensions)
    latest: Tensor  # the same without the median
    history: Tensor  # (steps,) how many steps each median covers; 0 where there is none yet


class Descriptor(ABC):
    """A vector for each step. Its running median shows what lasts, and hides a passing sound."""

    before: int  # the median's reach, in steps
    after = 0
    span = 1  # the steps of audio in one vector, which ends with its own step

    @property
    def full_history(self) -> int:
        return self.before + 1 + self.after

    @abstractmethod
    def of_steps(self, features: Features) -> Tensor:
        """(steps, dimensions), for every step of the features."""

    def pooled(self, values: Tensor, wanted: slice, history: int | None = None) -> Pooled:
        """With `history`, the median covers only that many steps, as it does early in a file."""
        after = min(self.after, (history or self.full_history) - 1)
        before, delay = (history or self.full_history) - 1 - after, self.span - 1
        # The first vectors lack part of their span, so the medians start after them.
        whole = neighbours(values, torch.arange(values.shape[0]) + delay, 1)[:, 0]
        first, steps = max(0, wanted.start - delay), torch.arange(wanted.start, wanted.stop)
        medians = running_median(whole, slice(first, wanted.stop), before, after)
        counts = (steps - delay).clamp(max=before) + (values.shape[0] - steps).clamp(max=after + 1)
        return Pooled(
            medians[(steps - delay).clamp(min=0) - first], values[wanted], counts.clamp(min=0)
        )


class Background(Descriptor):
    """The log-mel spectrum of whatever sound lasts."""

    def __init__(self, before: int, after: int) -> None:
        self.before, self.after = before, after

    def of_steps(self, features: Features) -> Tensor:
        return by_step(features.spectra).mean(dim=1)


@dataclass
class Features:
    """Consecutive frames, of which the `wanted` ones are scored. The rest are context."""

    spectra: Tensor  # (frames, bands) log powers
    ticks: Tensor  # (frames, TICKS_PER_FRAME, TICK_BANDS) powers
    subbands: Tensor  # (frames, any) around the spectral lines, as `Zoom` lays them out
    wanted: slice  # it starts with a step
    drift: Drift | None = None
    _pooled: dict[Descriptor, Pooled] = field(default_factory=dict)

    @property
    def wanted_steps(self) -> slice:
        first, stop = self.wanted.start, self.wanted.stop
        return slice(first // FRAMES_PER_STEP, (stop - 1) // FRAMES_PER_STEP + 1)

    def pooled(self, descriptor: Descriptor) -> Pooled:
        if descriptor not in self._pooled:
            values = descriptor.of_steps(self)
            self._pooled[descriptor] = descriptor.pooled(values, self.wanted_steps)
        return self._pooled[descriptor]


def by_step(frames: Tensor) -> Tensor:
    """(frames, ...) to (steps, FRAMES_PER_STEP, ...). The last frame fills up the last step."""
    return neighbours(frames, torch.arange(0, frames.shape[0], FRAMES_PER_STEP), FRAMES_PER_STEP)


def by_frame(steps: Tensor, frames: int) -> Tensor:
    """Each step's value for each of its frames."""
    return steps[torch.arange(frames) // FRAMES_PER_STEP]


class FrontEnd:
    def __init__(self, settings: DetectorSettings, frame: int) -> None:
        rate, scoring = settings.sample_rate, settings.scoring
        self.frame, self.bands, self.frame_s = frame, scoring.bands, frame / rate
        self.rate, self.step_s = rate, FRAMES_PER_STEP * self.frame_s
        self.band_hz = scoring.band_within(LOWEST_HZ, MAX_BAND_SHARE * rate)
        self.ignores_gain = scoring.ignore_gain
        self.floor_rms = NOISE_FLOOR_RMS / settings.gain
        self.zoom: Zoom | None = None  # once the sound is known to have spectral lines

        def filters_and_floor(size: int, bands: int) -> tuple[Tensor, Tensor]:
            filters = mel_filters(rate, size, bands, self.band_hz)
            # A Hann window keeps 3/8 of the power.
            floor = NOISE_FLOOR_RMS**2 * 3 / 8 * size * filters.sum(dim=0).clamp(min=1)
            return filters * settings.gain**2, floor

        self.log_mel = LogMel(frame, *filters_and_floor(frame, self.bands))
        self._tick = frame // TICKS_PER_FRAME
        filters, self._tick_floor = filters_and_floor(2 * self._tick, TICK_BANDS)
        self._tick_powers = BandPowers(filters)
        reach_s = scoring.background_before_s, scoring.background_after_s
        self.background = Background(*(int(s / self.frame_s / FRAMES_PER_STEP) for s in reach_s))

    def stage(self) -> Stage:
        """From audio to a row for each frame, which `features` reads."""
        return Stage.of_frames(self._rows, self.frame)

    def features(self, rows: Tensor, wanted: slice, drift: Drift | None = None) -> Features:
        end = self.bands + TICKS_PER_FRAME * TICK_BANDS
        ticks = rows[:, self.bands : end].unflatten(1, (TICKS_PER_FRAME, TICK_BANDS))
        return Features(self.levelled(rows[:, : self.bands]), ticks, rows[:, end:], wanted, drift)

    def levelled(self, logs: Tensor) -> Tensor:
        """With `scoring.ignore_gain`, log powers less their mean over the last axis."""
        return logs - logs.mean(dim=-1, keepdim=True) if self.ignores_gain else logs

    def _rows(self, audio: Tensor, wanted: slice) -> Tensor:
        spectra = self.log_mel(audio, wanted)
        count = spectra.shape[0] * TICKS_PER_FRAME
        windows = half_overlapping(audio, wanted.start, self._tick, count)
        ticks = self._tick_powers(windows[:, None]) + self._tick_floor
        columns = [spectra, ticks.view(-1, TICKS_PER_FRAME * TICK_BANDS)]
        if self.zoom:
            columns.append(self.zoom.subbands(audio, wanted.start, spectra.shape[0]))
        return torch.cat(columns, dim=1)
