"""How far a background spectrum is from those of the training audio.

Spectra are compared through probes: the level of wide bands, and how far narrow ones stand out
from their surroundings. Each is measured against its own variation in normal audio, so 5 dB is
far for a steady machine and near for a beach.
"""

import math

import torch
from torch import Tensor

MEMORY = 256  # backgrounds kept, however long the training audio
SPREAD_FLOOR = 0.5 * math.log(10) / 10  # half a decibel
SLOW_SHARE = 0.25  # of the backgrounds' own spread; the memory covers the rest
SHARPNESS = 4.0  # of the choice among remembered backgrounds


def probes(bands: int) -> Tensor:
    """(bands, probes) weights."""

    def boxes(width: int, widened: int = 1) -> Tensor:
        centres = torch.arange(0, bands - width + 1, width) + (width - 1) / 2
        inside = (torch.arange(bands)[:, None] - centres).abs() < widened * width / 2
        return inside / inside.sum(dim=0)

    levels = [boxes(max(1, bands // parts)) for parts in (1, 3, 8)]
    peaks = [boxes(width) - boxes(width, 5) for width in (1, 3, 9) if width < bands]
    return torch.cat(levels + peaks, dim=1)


def scaled_probes(fast_covariance: Tensor, backgrounds: Tensor) -> Tensor:
    """`probes`, each in units of its spread: about a background, and among backgrounds."""
    weights = probes(backgrounds.shape[1])
    fast = (fast_covariance.float() @ weights * weights).sum(dim=0)
    slow = (backgrounds @ weights).var(dim=0, correction=0)
    return weights * (fast + SLOW_SHARE**2 * slow + SPREAD_FLOOR**2).rsqrt()


def remembered(backgrounds: Tensor, scaled: Tensor) -> Tensor:
    """Each next one is the farthest from those before, so that a rare state is kept too."""
    points = (backgrounds - backgrounds.mean(dim=0)) @ scaled
    sizes = points.square().sum(dim=1)
    chosen, gaps = [int(sizes.argmin())], torch.full_like(sizes, torch.inf)
    while len(chosen) < MEMORY:
        gaps = gaps.minimum(sizes - 2 * points @ points[chosen[-1]] + sizes[chosen[-1]])
        chosen.append(int(gaps.argmax()))
    return backgrounds[chosen]


class Memory:
    def __init__(self, backgrounds: Tensor, scaled: Tensor) -> None:
        self._centre, self._scaled = backgrounds.mean(dim=0), scaled
        self._backgrounds = backgrounds
        points = (backgrounds - self._centre) @ scaled
        weight = SHARPNESS / scaled.shape[1]
        self._to_logits = 2 * weight * scaled @ points.T
        self._sizes = weight * points.square().sum(dim=1)

    def nearest(self, backgrounds: Tensor) -> Tensor:
        """A soft choice, so that rounding cannot flip the result."""
        logits = (backgrounds - self._centre) @ self._to_logits - self._sizes
        return logits.clamp(min=logits.amax(-1, True) - 50).softmax(dim=-1) @ self._backgrounds

    def distance(self, backgrounds: Tensor, usual: Tensor | None = None) -> Tensor:
        """The largest difference of any probe, in spreads, from `usual` or from the nearest."""
        usual = self.nearest(backgrounds) if usual is None else usual
        return ((backgrounds - usual) @ self._scaled).abs().amax(dim=-1)


class DriftFollower:
    """Also accepts a background near the running mean of those before it."""

    def __init__(self, memory: Memory, time_constant_frames: float) -> None:
        self._memory = memory
        self._kept = math.exp(-1 / time_constant_frames)
        self._state: Tensor | None = None

    def distance(self, backgrounds: Tensor) -> Tensor:
        """Call it with consecutive frames, each once."""
        from scipy.signal import lfilter  # slow to import, and seldom needed

        # It starts from the training audio, or a fault already there would be the norm.
        if self._state is None:
            self._state = self._kept * self._memory.nearest(backgrounds[:1]).double()
        means, state = lfilter([1 - self._kept], [1, -self._kept], backgrounds, 0, self._state)
        self._state = torch.from_numpy(state)
        recent = self._memory.distance(backgrounds, torch.from_numpy(means).float())
        return recent.minimum(self._memory.distance(backgrounds))
