"""Mixing channels to mono without letting an inverted one cancel the others."""

import numpy as np

from audioanom.errors import AudioanomError

CELL_S = 0.05
PROBE = 256  # samples of each cell that are compared
OPPOSED = -0.7  # a correlation with the first channel
# The share of samples that step as the first channel's do, less the share that step against it.
MOSTLY_AGAINST, MOSTLY_ALIKE = -0.25, 0.75


class Downmix:
    """The mean of the channels, or the one chosen, counted from 1.

    A channel is turned over once it has opposed the first, until that would cancel the two. This
    is decided on a fixed grid of cells, so the result does not depend on the blocks.
    """

    def __init__(self, rate: float, channel: int | None, source: str) -> None:
        self._cell = round(CELL_S * rate)
        self._channel, self._source = channel, source
        self._held: np.ndarray | None = None
        self._sums = np.zeros((2, 1))  # of each channel times the first, and times itself
        self._inverted = np.zeros(1, bool)

    def __call__(self, block: np.ndarray, last: bool) -> np.ndarray:
        """(time, channels) to (time,). Up to a cell is held back until the `last` block."""
        if self._held is not None:
            if len(block) and block.shape[1] != self._held.shape[1]:
                raise AudioanomError(f"{self._source} changes its number of channels")
            block = np.concatenate([self._held, block]) if len(block) else self._held
        if not len(block):
            return block[:, 0]
        channels = block.shape[1]
        if self._channel is not None and not 1 <= self._channel <= channels:
            raise AudioanomError(
                f"{self._source} has no channel {self._channel}: it has 1 to {channels}"
            )
        if self._channel or channels == 1:
            return block[:, (self._channel or 1) - 1]
        samples = len(block)
        if last:
            block = np.pad(block, ((0, -samples % self._cell), (0, 0)))
        whole = len(block) // self._cell * self._cell
        cells, self._held = block[:whole].reshape(-1, self._cell, channels), block[whole:]
        weights = self._signs(cells) / np.float32(channels)
        mono = cells[..., 0] * weights[:, :1]
        for channel in range(1, channels):  # several times faster than a mean over a short axis
            mono += cells[..., channel] * weights[:, channel, None]
        return mono.ravel()[:samples]

    def _signs(self, cells: np.ndarray) -> np.ndarray:
        # Differences, since a few cycles of rumble can oppose each other by chance.
        steps = np.diff(cells[:, :PROBE], axis=1)
        products = [np.einsum("tsc,tsc->tc", steps, other) for other in (steps[..., :1], steps)]
        sums = self._sums + np.stack(products, axis=1).cumsum(axis=0, dtype=np.float64)
        opposed = sums[:, 0] < OPPOSED * np.sqrt(sums[:, 1] * sums[:, 1, :1])
        inverted = opposed
        if opposed.any() or self._inverted.any():
            # Each sample has one vote, since a single click can outweigh the sums.
            votes = (np.sign(steps) * np.sign(steps[..., :1])).mean(axis=1)
            turns_over = opposed & (votes < MOSTLY_AGAINST)
            turns_back = (sums[:, 0] > 0) | (votes > MOSTLY_ALIKE)
            order = np.arange(1, len(cells) + 1)[:, None]
            last_over = np.maximum.accumulate(np.where(turns_over, order, self._inverted - 1))
            inverted = last_over >= np.maximum.accumulate(order * turns_back)
        if len(cells):
            self._sums, self._inverted = sums[-1], inverted[-1]
        return np.where(inverted, np.float32(-1), np.float32(1))
