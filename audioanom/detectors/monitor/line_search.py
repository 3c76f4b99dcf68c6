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
MIN_STEADINESS, MIN_BEST_STEADINESS = 1.0, 2.0  # of any line, and of the best; in deviations


def steady_lines(front_end: FrontEnd, audio: Sequence[NormalAudio]) -> Tensor:
    """Their bins in a DFT of WINDOW_FRAMES frames; none for a sound without such lines."""
    size, window_s = WINDOW_FRAMES * front_end.frame, WINDOW_FRAMES * front_end.frame_s
    every = math.ceil(sum(one.seconds for one in audio) / window_s / EXCERPT_WINDOWS / MAX_EXCERPTS)
    low, high = (round(hz * window_s) for hz in front_end.band_hz)
    bins = torch.arange(low, high)
    found = [
        _prominences(excerpt, size, bins, front_end.floor_rms)
        for number, excerpt in enumerate(_excerpts(audio, size))
        if number % every == 0
    ]
    if len(found) < MIN_EXCERPTS:
        return bins[:0]
    prominences, widths = torch.stack(found), half_widths(bins)
    means, variances = prominences.mean(dim=0), prominences.var(dim=0)
    for width in widths.unique():  # noise alone has a prominence, which depends on the width
        means[widths == width] -= means[widths == width].median()
    # A few excerpts give a poor variance, so each bin's has the usual one added.
    steadiness = means / (variances + variances.median() + 1e-6).sqrt()
    chosen: list[int] = []
    if steadiness.max() >= MIN_BEST_STEADINESS:
        while len(chosen) < MAX_LINES and steadiness.max() >= MIN_STEADINESS:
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
    firsts = (bins - widths).clamp(min=0)
    own = (sums[:, bins + widths + 1] - sums[:, firsts]) / (bins + widths + 1 - firsts)
    levels = power.log().mean(dim=0, keepdim=True)
    around = F.avg_pool1d(levels, 2 * SURROUND_BINS + 1, 1, SURROUND_BINS, count_include_pad=False)
    return own.float().clamp(min=power.min()).log().mean(dim=0) - around[0, bins]
