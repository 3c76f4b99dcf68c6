"""Log-mel frames, and running statistics over frames.

Each function takes some data and the `wanted` part of it. The rest is context, and where there
is too little context the data's edge is the recording's. None branches on a length, so that
all export to ONNX.
"""

import warnings

import torch
from torch import Tensor
from torchaudio.functional import melscale_fbanks

from audioanom.audio.exportable import BandPowers, rows_at, windows_at

POWER_FLOOR = 1e-12


def frame_length(seconds: float, rate: float) -> int:
    """In samples. A multiple of 32 keeps the FFT quick."""
    return 32 * round(seconds * rate / 32)


def mel_filters(rate: int, size: int, bands: int, span_hz: tuple[float, float]) -> Tensor:
    """(bins, bands) triangles for an FFT of `size`."""
    with warnings.catch_warnings(action="ignore"):  # about a band that is narrower than a bin
        return melscale_fbanks(size // 2 + 1, *span_hz, bands, rate)


class LogMel:
    """Log band powers, (frames, bands), of frames that tile the audio without overlap.

    The last frame takes the remainder too: a short one of its own would look unusual.
    """

    def __init__(self, frame: int, filters: Tensor, floor: Tensor | float = POWER_FLOOR) -> None:
        self.frame, self.filters, self._floor = frame, filters, floor
        self._band_powers = BandPowers(filters)

    def __call__(self, audio: Tensor, wanted: slice) -> Tensor:
        # Two tapers, a quarter frame each side, weigh all of a frame about equally. At the edges
        # they move inwards: padding would sound like a click.
        quarter, latest = self.frame // 4, audio.shape[0] - self.frame
        count = (wanted.stop - wanted.start) // self.frame
        frames = wanted.start + self.frame * torch.arange(count)
        is_last = latest - frames < self.frame
        early = torch.where(is_last, (frames - 3 * quarter + latest) // 2, frames - quarter)
        late = torch.where(is_last, latest, frames + quarter)
        starts = torch.stack([early, late], dim=1).clamp(min=0)
        return (self._band_powers(windows_at(audio, starts, self.frame)) / 2 + self._floor).log()


def half_overlapping(audio: Tensor, start: int, hop: int, count: int) -> Tensor:
    """(count, 2 × hop) windows, centred on each hop from `start` on, or moved in at an edge."""
    starts = start + hop * torch.arange(count) - hop // 2
    return windows_at(audio, starts.clamp(min=0).clamp(max=audio.shape[0] - 2 * hop), 2 * hop)


def neighbours(data: Tensor, firsts: Tensor, count: int) -> Tensor:
    """(firsts, count, ...) rows. The edge rows repeat where there are too few."""
    places = (firsts[:, None] + torch.arange(count)).clamp(min=0).clamp(max=data.shape[0] - 1)
    return rows_at(data, places)


def mean_of_three(frames: Tensor, wanted: slice) -> Tensor:
    """Each frame with its neighbours. An edge frame takes two from one side, for equal variance."""
    firsts = (torch.arange(wanted.start, wanted.stop) - 1).clamp(max=frames.shape[0] - 3)
    return neighbours(frames, firsts.clamp(min=0), 3).mean(dim=1)


def smoothed(values: Tensor, wanted: slice, sigma: float, reach: int) -> Tensor:
    """A Gaussian mean of the values that exist within `reach`."""
    offsets = torch.arange(-reach, reach + 1)
    positions = torch.arange(wanted.start, wanted.stop)
    around = positions[:, None] + offsets
    exists = (around >= 0) & (around < values.shape[0])
    weights = (-0.5 * (offsets / (sigma or 1)).square()).exp() * exists
    return (neighbours(values, positions - reach, len(offsets)) * weights).sum(1) / weights.sum(1)
