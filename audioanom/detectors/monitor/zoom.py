"""A zoom FFT: the spectrum around a few chosen lines, in bins of 1 Hz.

A short DFT at each line's frequency gives a narrow, complex subband with four samples to a frame.
A DFT of 64 of those samples resolves it, for a fraction of the work of one long FFT.
"""

import torch
from torch import Tensor

from audioanom.audio.exportable import hann
from audioanom.audio.features import half_overlapping
from audioanom.detectors.monitor.grids import DB

WINDOW_FRAMES, SAMPLES_PER_FRAME = 16, 4
BINS = WINDOW_FRAMES * SAMPLES_PER_FRAME  # around each line
SPEED_TOLERANCE = 0.0015  # a motor follows the mains, which strays by about 0.1%
MAX_HALF_WIDTH, SURROUND_BINS = 12, 24  # on each side of a line
MAX_PROMINENCE = 30 * DB  # above it, the surroundings are mostly the line's own leakage


def half_widths(bins: Tensor) -> Tensor:
    """How many bins on each side count as a line's own."""
    return (SPEED_TOLERANCE * bins).round().clamp(1, MAX_HALF_WIDTH).long()


class Zoom:
    def __init__(self, bins: Tensor, frame: int, floor_rms: float) -> None:
        """`bins` are those of a DFT of WINDOW_FRAMES frames."""
        self.bins, self._hop = bins, frame // SAMPLES_PER_FRAME
        size = 2 * self._hop
        waves = _tapered_waves(bins / (WINDOW_FRAMES * frame), size)
        self._to_subbands = torch.cat([waves.real, waves.imag], dim=1)
        waves = _tapered_waves(torch.arange(BINS) / BINS, BINS)
        # From each sample's real and imaginary part, to all real parts and all imaginary ones.
        parts = torch.stack([waves, 1j * waves], dim=1).flatten(0, 1)
        self._to_bins = torch.cat([parts.real, parts.imag], dim=1)
        # The subband is not shifted to 0 Hz, so its line is aliased to the bin's remainder.
        offsets = ((torch.arange(BINS) - bins[:, None] + BINS // 2) % BINS - BINS // 2).abs()
        widths = half_widths(bins)[:, None]
        own, around = offsets <= widths, (offsets > widths + 1) & (offsets <= SURROUND_BINS)
        self._own, self._around = (one / one.sum(dim=1, keepdim=True) for one in (own, around))
        self._floor = floor_rms**2 * (3 / 8) ** 2 * size * BINS  # a Hann window keeps 3/8

    def subbands(self, audio: Tensor, start: int, frames: int) -> Tensor:
        """(frames, SAMPLES_PER_FRAME × 2 × lines), from the sample `start` on."""
        windows = half_overlapping(audio, start, self._hop, frames * SAMPLES_PER_FRAME)
        return (windows @ self._to_subbands).view(-1, SAMPLES_PER_FRAME * 2 * len(self.bins))

    def prominences(self, windows: Tensor) -> Tensor:
        """From (windows, WINDOW_FRAMES, subbands): each line's log power over its surroundings."""
        samples = windows.reshape(-1, 2 * BINS, len(self.bins)).mT.contiguous()
        squares = (samples @ self._to_bins).square()
        power = squares[..., :BINS] + squares[..., BINS:] + self._floor  # (windows, lines, BINS)
        rises = (power * self._own).sum(dim=2).log() - (power.log() * self._around).sum(dim=2)
        return rises.clamp(max=MAX_PROMINENCE)


def _tapered_waves(cycles_per_sample: Tensor, size: int) -> Tensor:
    """(size, frequencies) complex columns of a DFT, under a Hann window."""
    turns = torch.arange(size)[:, None] * cycles_per_sample.double()
    return (-2j * torch.pi * turns).exp().to(torch.complex64) * hann(size)[:, None]
