"""Finding a machine's own spectral lines: narrow peaks that stand out in all of its normal audio.

The tones of other machines come and go, so they vary too much between excerpts to be chosen.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from audioanom.audio.exportable import hann, power_spectrum
from audioanom.detectors.base import NormalAudio
from audioanom.detectors.monitor.front_end import FrontEnd
from audioanom.detectors.monitor.zoom import (
    SPEED_TOLERANCE,
    SURROUND_BINS,
    WINDOW_FRAMES,
    half_widths,
)

EXCERPT_WINDOWS, MIN_WINDOWS = 10, 1.5  # the usual and the least length of an excerpt
MIN_EXCERPTS, MAX_EXCERPTS = 3, 60
MAX_LINES = 32
LOWEST_BIN = 36  # below it, a microphone's roll-off in the surroundings looks like a line
# A line's mean prominence, in standard deviations between excerpts; and in standard errors, which
# noise alone seldom reaches in any of several thousand bins.
MIN_STEADINESS, MIN_SIGNIFICANCE = 1.0, 4.0


def steady_lines(front_end: FrontEnd, audio: Sequence[NormalAudio]) -> Tensor:
    """Their bins in a DFT of WINDOW_FRAMES frames; none for a sound without such lines."""
    size, window_s = WINDOW_FRAMES * front_end.frame, WINDOW_FRAMES * front_end.frame_s
    every = math.ceil(sum(one.seconds for one in audio) / window_s / EXCERPT_WINDOWS / MAX_EXCERPTS)
    low, high = (round(hz * window_s) for hz in front_end.band_hz)
    bins, peaks, prominences = torch.arange(max(low, LOWEST_BIN), high), [], []
    for excerpt in islice(_excerpts(audio, size), 0, None, every):
        windows = torch.tensor(excerpt).float().unfold(0, size, size // 2) * hann(size)
        power = power_spectrum(windows) + front_end.floor_rms**2 * 3 / 8 * size
        levels = power.log().mean(dim=0)
        around = _surroundings(levels)[bins]
        peaks.append(levels[bins] - around)
        prominences.append(_line_levels(power, bins) - around)
    if len(peaks) < MIN_EXCERPTS or not len(bins):
        return bins[:0]
    widths, spectrum = half_widths(bins), torch.stack(peaks).quantile(0.25, dim=0)
    steadiness, chosen = _steadiness(torch.stack(prominences), widths), list[int]()
    while len(chosen) < MAX_LINES and steadiness[best := steadiness.argmax()] >= MIN_STEADINESS:
        # Every bin whose band holds the tone is about as good, but it needs room on both sides.
        reach = min(int(widths[best]), int(SPEED_TOLERANCE * bins[best]))
        is_near = (bins - bins[best]).abs() <= reach
        chosen.append(peak := int(spectrum.masked_fill(~is_near, -torch.inf).argmax()))
        steadiness[(bins - bins[peak]).abs() <= 2 * widths[best] + 1] = 0
    return bins[sorted(chosen)]


def _excerpts(audio: Sequence[NormalAudio], size: int) -> Iterator[np.ndarray]:
    for block in (block for one in audio for block in one.blocks()):
        if len(block) >= MIN_WINDOWS * size:
            yield from np.array_split(block, max(1, round(len(block) / size / EXCERPT_WINDOWS)))


def _line_levels(power: Tensor, bins: Tensor) -> Tensor:
    """From (windows, all bins): the mean log power in the band of a line at each of `bins`."""
    sums, widths = F.pad(power.double().cumsum(dim=1), (1, 0)), half_widths(bins)
    own = (sums[:, bins + widths + 1] - sums[:, bins - widths]) / (2 * widths + 1)
    return own.float().clamp(min=power.min()).log().mean(dim=0)  # a difference may round to 0


def _surroundings(levels: Tensor) -> Tensor:
    size = 2 * SURROUND_BINS + 1
    return F.avg_pool1d(levels[None], size, 1, SURROUND_BINS, count_include_pad=False)[0]


def _steadiness(prominences: Tensor, widths: Tensor) -> Tensor:
    """From (excerpts, bins). It is 0 where noise could explain the prominence."""
    count, variances = len(prominences), prominences.var(dim=0)
    means, usual = prominences.mean(dim=0), torch.empty_like(variances)
    # The median keeps out a loud tone that is in only a few excerpts.
    means = means.minimum(prominences.quantile(0.5, dim=0))
    for width in widths.unique():  # the prominence of noise, and its variance, depend on the width
        alike = widths == width
        means[alike] -= prominences[:, alike].mean(dim=0).median()
        usual[alike] = variances[alike].median() + 1e-6
    usual /= (1 - 2 / (9 * (count - 1))) ** 3  # from a chi-squared median to its mean
    # A few excerpts give a poor variance, so each bin's is pooled with the usual one.
    pooled = (variances + usual) / 2
    errors = (pooled.maximum(usual) / count).sqrt()
    return means / pooled.sqrt() * (means >= MIN_SIGNIFICANCE * errors)
