"""What every decoder gives: blocks of samples that know their place in time."""

from dataclasses import dataclass

import numpy as np

from audioanom.errors import AudioanomError

BLOCK = 1 << 18  # samples of each channel
MAX_CHANNELS = 64


@dataclass(frozen=True)
class Block:
    start_s: float
    rate: int
    samples: np.ndarray  # float32, (time, channels)

    @property
    def end_s(self) -> float:
        return self.start_s + len(self.samples) / self.rate


def require_channels(count: int, source: str) -> None:
    if not 0 < count <= MAX_CHANNELS:
        raise AudioanomError(
            f"{source} has {count} channels, and 1 to {MAX_CHANNELS} are read; "
            "arrays are shaped (time, channels)"
        )
