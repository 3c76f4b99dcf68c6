"""How far a background spectrum is from those of the training audio.

Spectra are compared through probes: the total power, the level of wide bands, and how far narrow
ones stand out from their surroundings. Each is measured against its own variation in normal
audio, so 5 dB is far for a steady machine and near for a beach.
"""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor

MEMORY = 256  # backgrounds kept, however long the training audio
SPREAD_FLOOR = 0.5 * math.log(10) / 10  # half a decibel
SLOW_SHARE = 0.25  # of the backgrounds' own spread; the memory covers the rest
SHARPNESS = 4.0  # of the choice among remembered backgrounds
MIN_TOLERANCE = 4.0  # in spreads
TOLERANCE_MARGIN = 1.6  # over nearly all of the held-out audio
CUT_DEPTH, WALL_BANDS = 20 * math.log(10) / 10, 3  # 20 dB


@cache
@torch.inference_mode(False)
def _colour_probes(bands: int) -> Tensor:
    """(bands, probes) weights."""

    def boxes(width: int, widened: int = 1) -> Tensor:
        centres = torch.arange(0, bands - width + 1, width) + (width - 1) / 2
        inside = (torch.arange(bands)[:, None] - centres).abs() < widened * width / 2
        return inside / inside.sum(dim=0)

    levels = [boxes(max(1, bands // parts)) for parts in (1, 3, 8)]
    peaks = [boxes(width) - boxes(width, 5) for width in (1, 3, 9) if width < bands]
    return torch.cat(levels + peaks, dim=1)


def probed(spectra: Tensor) -> Tensor:
    """(..., bands) log powers to (..., probes)."""
    weights = _colour_probes(spectra.shape[-1])
    return torch.cat([spectra.logsumexp(dim=-1, keepdim=True), spectra @ weights], dim=-1)


def spreads(fast_variance: Tensor, backgrounds: Tensor) -> Tensor:
    """Each probe's unit, from its variance about a background and among backgrounds."""
    slow_variance = probed(backgrounds).var(dim=0, correction=0)
    return (fast_variance.float() + SLOW_SHARE**2 * slow_variance + SPREAD_FLOOR**2).sqrt()


def kcenter_coreset(backgrounds: Tensor, spread: Tensor) -> Tensor:
    """Each next one is the farthest from those before, so that a rare state is kept too."""
    points = probed(backgrounds) / spread
    points -= points.mean(dim=0)
    sizes = points.square().sum(dim=1)
    chosen, gaps = [int(sizes.argmin())], torch.full_like(sizes, torch.inf)
    while len(chosen) < MEMORY:
        gaps = gaps.minimum(sizes - 2 * (points @ points[chosen[-1]]) + sizes[chosen[-1]])
        chosen.append(int(gaps.argmax()))
    return backgrounds[chosen]


def last_band_before_a_wall(spectrum: Tensor, backgrounds: Tensor) -> int | None:
    """Resamplers and codecs leave a wall that is steeper than any muffling."""
    gaps = (spectrum - backgrounds.amin(dim=0)).numpy()
    kept = np.flatnonzero(gaps > -CUT_DEPTH)
    if not len(kept) or not WALL_BANDS <= kept[-1] < len(gaps) - 2:
        return None
    return int(kept[-1]) if gaps[kept[-1] - WALL_BANDS] > -CUT_DEPTH / 3 else None


class Memory:
    def __init__(self, backgrounds: Tensor, spread: Tensor, tolerance: Tensor) -> None:
        self._backgrounds, self._spread, self._tolerance = backgrounds, spread, tolerance
        self._centre = probed(backgrounds).mean(dim=0)
        self._points = self.placed(backgrounds)
        self._sizes = self._points.square().sum(dim=1)

    def placed(self, backgrounds: Tensor) -> Tensor:
        return (probed(backgrounds) - self._centre) / self._spread

    def nearest(self, points: Tensor) -> Tensor:
        return self._weights(points) @ self._points

    def nearest_spectrum(self, background: Tensor) -> Tensor:
        return self._weights(self.placed(background)) @ self._backgrounds

    def distance(self, backgrounds: Tensor) -> Tensor:
        points = self.placed(backgrounds)
        return self.between(points, self.nearest(points))

    def between(self, points: Tensor, others: Tensor) -> Tensor:
        """The largest difference of any probe, where 1 is the most that is tolerated."""
        return ((points - others).abs() / self._tolerance).amax(dim=-1)

    def tolerance_for(self, held_out: Tensor) -> Tensor:
        """The total power has its own: where the colour wanders, the level may be steady."""
        points = self.placed(held_out)
        sizes = [1, points.shape[1] - 1]
        by_kind = (points - self.nearest(points)).abs().split(sizes, dim=1)
        highest = torch.stack([kind.amax(dim=1).quantile(0.995) for kind in by_kind])
        tolerance = (TOLERANCE_MARGIN * highest).clamp(min=MIN_TOLERANCE)
        return tolerance.repeat_interleave(torch.tensor(sizes))

    def _weights(self, points: Tensor) -> Tensor:
        """A soft choice of the nearest, so that rounding cannot flip the result."""
        logits = (2 * points @ self._points.T - self._sizes) * (SHARPNESS / len(self._spread))
        # Weights near zero would be denormal numbers, which are slow.
        return logits.maximum(logits.amax(dim=-1, keepdim=True) - 50).softmax(dim=-1)


class DriftFollower:
    """Also accepts a background near the running mean of those before it."""

    def __init__(self, memory: Memory, time_constant_frames: float) -> None:
        self._memory = memory
        self._kept = math.exp(-1 / time_constant_frames)
        self._state: Tensor | None = None

    def distance(self, backgrounds: Tensor) -> Tensor:
        """Call it with consecutive frames, each once."""
        from scipy.signal import lfilter  # slow to import, and seldom needed

        points = self._memory.placed(backgrounds)
        # It starts from the training audio, or a fault already there would be the norm.
        if self._state is None:
            self._state = self._kept * self._memory.nearest(points[:1]).double()
        means, state = lfilter([1 - self._kept], [1, -self._kept], points, 0, self._state)
        self._state = torch.from_numpy(state)
        recent = self._memory.between(points, torch.from_numpy(means).float())
        return recent.minimum(self._memory.distance(backgrounds))
