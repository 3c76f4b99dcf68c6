"""A machine's own tones that fade, grow or move: the prominence of its spectral lines.

A fan's blades or a pump's shaft put most of a tone into one hertz. There it stands out from noise
that is far louder, and that hides it in any mel band.
"""

import numpy as np
import torch
from torch import Tensor

from audioanom.audio.features import neighbours
from audioanom.detectors.monitor.front_end import Descriptor, Features, FrontEnd, Pooled, by_step
from audioanom.detectors.monitor.grids import FRAMES_PER_STEP
from audioanom.detectors.monitor.views.memory import MemoryView
from audioanom.detectors.monitor.zoom import WINDOW_FRAMES, Zoom, half_widths

RECENT_STEPS = 8  # 2 s


class Prominences(Descriptor):
    """How far each line stands above its surroundings in 1 s, as a median over 9 s."""

    before, span = 35, WINDOW_FRAMES // FRAMES_PER_STEP

    def __init__(self, zoom: Zoom) -> None:
        self._zoom = zoom

    def of_steps(self, features: Features) -> Tensor:
        steps = by_step(features.subbands)
        firsts = torch.arange(steps.shape[0]) + 1 - self.span
        return self._zoom.prominences(neighbours(steps, firsts, self.span))

    def pooled(self, values: Tensor, wanted: slice, history: int | None = None) -> Pooled:
        """One second alone is so noisy that it would break an alarm into pieces."""
        firsts = torch.arange(wanted.start, wanted.stop) + 1 - RECENT_STEPS
        latest = neighbours(values, firsts, RECENT_STEPS).mean(dim=1)
        return super().pooled(values, wanted, history)._replace(latest=latest)


class LinesView(MemoryView):
    name = "lines"
    cause = "tone"
    slope_below = 8.0  # so that changed lines outrank a factory's noise even below the limit

    def __init__(self, front_end: FrontEnd, zoom: Zoom) -> None:
        super().__init__(front_end)
        self.descriptor, self.dimensions = Prominences(zoom), len(zoom.bins)
        self._bins = zoom.bins

    def load(self, stored: dict[str, Tensor]) -> None:
        super().load(stored)
        self.tensors["bins"] = self._bins.float()

    def remark(self) -> str:
        hz = self.bands_hz().mean(axis=1)
        several = f"{len(hz)} steady tones, from {hz[0]:.0f} to"
        tones = several if len(hz) > 1 else "a steady tone at"
        return f"It watches {tones} {hz[-1]:.0f} Hz, so a new speed can raise an alarm."

    def bands_hz(self) -> np.ndarray:
        """(lines, 2): the lowest and the highest frequency that count as each line's own."""
        reach = half_widths(self._bins) + 0.5
        edges = torch.stack([self._bins - reach, self._bins + reach], dim=1)
        return edges.numpy() / (WINDOW_FRAMES * self.front_end.frame_s)
