"""Random sounds, made directly as mel band powers, for `monitor` to learn to notice.

They are meant to cover sound at large, not to imitate any source: a noisy, harmonic or ringing
texture, in any colour, under a decaying, wavering or repeatedly struck envelope.
"""

import numpy as np
from numpy.random import Generator

FRAMES = (3, 56)  # the shortest and the longest
KNOCK_FRAMES = 6  # a knock is over at once, but must hold the score up for this long
LINE_BINS = 0.7  # the standard deviation of a steady tone's line in the spectrum


def wiggle(rng: Generator, length: int, knots: int | np.integer) -> np.ndarray:
    """A random line through `knots` standard normal values."""
    along = np.arange(length) * ((knots - 1) / max(1, length - 1))
    return np.interp(along, np.arange(knots), rng.standard_normal(knots))


class Intrusions:
    def __init__(self, filters: np.ndarray) -> None:
        """`filters` is the (bins, bands) matrix that makes the normal audio's bands."""
        self._filters = filters / filters.max()
        self._bins = np.arange(len(filters), dtype=np.float32)
        self._widths = self._filters.sum(axis=0) + 1e-3
        self._height = np.linspace(0, 1, filters.shape[1])
        # How many independent values a band averages, which sets how much noise flickers in it.
        self._freedom = 1 + 0.75 * self._widths**2 / (np.square(self._filters).sum(axis=0) + 1e-3)

    def make(self, rng: Generator) -> np.ndarray:
        """(frames, bands) powers, with a mean total of 1."""
        frames = int(np.exp(rng.uniform(*np.log(FRAMES))))
        power = self._texture(rng, frames)
        power *= np.exp(self._colour(rng, frames) + self._envelope(rng, frames))
        return (power / power.sum(axis=1).mean()).astype(np.float32)

    def mixed(self, normal: np.ndarray, added: np.ndarray, rng: Generator) -> np.ndarray:
        """The power of a sum of two sounds, with the cross term that their phases would give."""
        alignment = (rng.standard_normal(normal.shape) / np.sqrt(2 * self._freedom)).clip(-0.9, 0.9)
        return normal + added + 2 * np.sqrt(normal * added) * alignment

    def _texture(self, rng: Generator, frames: int) -> np.ndarray:
        shape = (frames, len(self._widths))
        noise = rng.gamma(self._freedom, 1 / self._freedom, shape) * self._widths
        kind = rng.integers(4)
        if kind == 0:
            return self._harmonics(rng, frames) + noise * 10 ** rng.uniform(-2.5, -0.3)
        if kind == 1:
            return self._partials(rng, frames) + noise * 10 ** rng.uniform(-3, 0)
        return noise

    def _harmonics(self, rng: Generator, frames: int) -> np.ndarray:
        glide = wiggle(rng, frames, 2 + frames // rng.integers(2, 12)) * rng.uniform(0, 0.2)
        pitch = np.exp(rng.uniform(np.log(4.5), np.log(96)) + glide, dtype=np.float32)[:, None]
        number = np.maximum(np.round(self._bins / pitch), 1)
        width = LINE_BINS + 0.3 * number * np.abs(np.gradient(pitch, axis=0))
        return self._banded(self._bins - number * pitch, width, 0.4 * pitch / width)

    def _partials(self, rng: Generator, frames: int) -> np.ndarray:
        count = int(30 ** rng.random())  # often one: a beep or a whistle
        places = rng.uniform(4, len(self._bins), (count, 1)).astype(np.float32)
        swells = np.stack([wiggle(rng, frames, 2 + frames // 4) for _ in places], axis=1)
        lines = self._banded(self._bins - places, LINE_BINS, 100 / count)
        return np.einsum("tp,pb->tb", np.exp(swells * rng.uniform(0, 2)), lines)

    def _banded(
        self, offsets: np.ndarray, width: np.ndarray | float, height: np.ndarray | float
    ) -> np.ndarray:
        lines = height * np.exp(-0.5 * np.square(offsets / width).clip(max=60))
        # einsum, because a product through numpy's BLAS leaves threads spinning against torch's.
        return np.einsum("tf,fb->tb", lines, self._filters)

    def _colour(self, rng: Generator, frames: int) -> np.ndarray:
        bands = len(self._height)
        colour = self._height * rng.uniform(-7, 2)
        colour += wiggle(rng, bands, rng.integers(2, 7)) * rng.uniform(0.5, 2.5)
        colour += wiggle(rng, bands, rng.integers(8, 48)) * rng.uniform(0, 1)
        if rng.random() < 0.4:  # confined to one region
            colour -= np.square((self._height - rng.random()) / rng.uniform(0.05, 0.4)).clip(max=12)
        change = wiggle(rng, frames, 2 + frames // 4), wiggle(rng, bands, rng.integers(2, 10))
        return colour + np.outer(*change) * rng.uniform(0, 1.2)

    def _envelope(self, rng: Generator, frames: int) -> np.ndarray:
        progress, kind = np.arange(frames)[:, None] / frames, rng.integers(3)
        if frames <= KNOCK_FRAMES and rng.random() < 0.5:
            return -progress * frames * rng.uniform(2, 7)
        if kind == 0:
            faster_above = np.exp(self._height * rng.uniform(-0.3, 0.7))
            return -(progress ** rng.uniform(0.5, 1.2)) * rng.uniform(3, 8) * faster_above
        if kind == 1:
            knots = 2 + frames // rng.integers(2, 10)
            return wiggle(rng, frames, knots)[:, None] * rng.uniform(0, 2.5)
        strengths = np.exp(rng.standard_normal(frames) - progress[:, 0] * rng.uniform(0, 4))
        strikes = (rng.random(frames) < rng.uniform(0.05, 0.4)) * strengths
        strikes[0] = 1
        ringing = np.exp(-np.arange(frames) / rng.uniform(0.4, 4))
        return np.log(np.convolve(strikes, ringing)[:frames, None] + 1e-4)
