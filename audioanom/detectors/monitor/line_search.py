"""Finding a machine's own spectral lines: narrow peaks that stand out in all of its normal audio.

The tones of other machines come and go, so they vary too much between excerpts to be chosen.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from audioanom.audio.exportable import hann, power_spectrum
from audioanom.detectors.base import NormalAudio
from audioanom.detectors.monitor.front_end import FrontEnd
from audioanom.detectors.monitor.zoom import SURROUND_BINS, WINDOW_FRAMES, half_widths

EXCERPT_WINDOWS, MIN_WINDOWS = 10, 1.5  # the usual and the least length of an excerpt
MIN_EXCERPTS, MAX_EXCERPTS = 3, 60
MAX_LINES = 32
LOWEST_BIN = 36  # below it, a microphone's roll-off in the surroundings looks like a line
# A line's mean prominence, in standard deviations between excerpts; and in standard errors, at
# which noise alone passes in about one of several thousand bins.
MIN_STEADINESS, MIN_SIGNIFICANCE = 1.0, 4.0


def steady_lines(front_end: FrontEnd, audio: Sequence[NormalAudio]) -> Tensor:
    """Their bins in a DFT of WINDOW_FRAMES frames; none for a sound without such lines."""
    size, window_s = WINDOW_FRAMES * front_end.frame, WINDOW_FRAMES * front_end.frame_s
    every = math.ceil(sum(one.seconds for one in audio) / window_s / EXCERPT_WINDOWS / MAX_EXCERPTS)
    low, high = (round(hz * window_s) for hz in front_end.band_hz)
    bins = torch.arange(max(low, LOWEST_BIN), high)
    found = [
        _prominences(excerpt, size, bins, front_end.floor_rms)
        for number, excerpt in enumerate(_excerpts(audio, size))
        if number % every == 0
    ]
    if len(found) < MIN_EXCERPTS:
        return bins[:0]
    prominences, widths = torch.stack(found), half_widths(bins)
    means, variances = prominences.mean(dim=0), prominences.var(dim=0)
    for width in widths.unique():  # the prominence of noise, and its variance, depend on the width
        alike = widths == width
        means[alike] -= means[alike].median()
        # A few excerpts give a poor variance, so each bin's is pooled with the usual one.
        variances[alike] = (variances[alike] + variances[alike].median()) / 2
    steadiness = means / (variances + 1e-6).sqrt()
    least, chosen = max(MIN_STEADINESS, MIN_SIGNIFICANCE / math.sqrt(len(found))), list[int]()
    while len(chosen) < MAX_LINES and steadiness.max() >= least:
        chosen.append(best := int(steadiness.argmax()))
        steadiness[(bins - bins[best]).abs() <= 2 * widths[best] + 1] = 0
    return bins[sorted(chosen)]


def _excerpts(audio: Sequence[NormalAudio], size: int) -> Iterator[np.ndarray]:
    for block in (block for one in audio for block in one.blocks()):
        if len(block) >= MIN_WINDOWS * size:
            yield from np.array_split(block, max(1, round(len(block) / size / EXCERPT_WINDOWS)))


def _prominences(excerpt: np.ndarray, size: int, bins: Tensor, floor_rms: float) -> Tensor:
    """The mean log power of a line at each bin, over that of its surroundings."""
    windows = torch.tensor(excerpt).float().unfold(0, size, size // 2) * hann(size)
    power = power_spectrum(windows) + floor_rms**2 * 3 / 8 * size
    sums, widths = F.pad(power.double().cumsum(dim=1), (1, 0)), half_widths(bins)
    own = (sums[:, bins + widths + 1] - sums[:, bins - widths]) / (2 * widths + 1)
    levels = power.log().mean(dim=0, keepdim=True)
    around = F.avg_pool1d(levels, 2 * SURROUND_BINS + 1, 1, SURROUND_BINS, count_include_pad=False)
    return own.float().clamp(min=power.min()).log().mean(dim=0) - around[0, bins]
