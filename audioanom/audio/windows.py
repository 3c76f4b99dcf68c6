"""The paper's time grid: windows of 4096 samples at 44.1 kHz, whatever rate a model works at."""

from collections.abc import Iterable

import numpy as np

WINDOW_S = 4096 / 44100

Span = tuple[float, float]  # onset and offset, in seconds


def window_length(rate: int) -> int:
    return 4096 * rate // 44100


def window_start(index: int, rate: int) -> int:
    return index * 4096 * rate // 44100


def window_count(samples: int, rate: int) -> int:
    """Whole windows only. Resampling may round a length down, hence the half sample."""
    return (2 * samples + 1) * 44100 // (2 * 4096 * rate)


def event_shares(events: Iterable[Span], count: int) -> np.ndarray:
    """The share of each of `count` windows that lies in each event: (events, windows)."""
    onsets, offsets = np.array(list(events)).reshape(-1, 2).T[..., None] / WINDOW_S
    starts = np.arange(count)
    shares = np.minimum(starts + 1, offsets) - np.maximum(starts, onsets)
    return shares.clip(min=0).round(9)  # an event that ends on a boundary touches nothing past it


def normal_runs(events: Iterable[Span], count: int) -> list[range]:
    """The runs of consecutive windows that touch no event."""
    normal = ~event_shares(events, count).any(axis=0)
    edges = np.flatnonzero(np.diff(normal, prepend=False, append=False)).tolist()
    return [range(first, stop) for first, stop in zip(edges[::2], edges[1::2], strict=True)]


def window_events(events: Iterable[Span], count: int) -> np.ndarray:
    """For each window, the index of the event that holds most of its samples, or -1."""
    shares = event_shares(events, count)
    half = np.full((1, count), 0.5)  # comes first, so that exactly half is normal
    return np.concatenate([half, shares]).argmax(axis=0) - 1
