"""Log-mel frames, and running statistics over frames.

Each function takes some data and the `wanted` part of it. The rest is context, and where there
is too little context the data's edge is the recording's.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from torchaudio.functional import melscale_fbanks

POWER_FLOOR = 1e-12


class LogMel:
    """Log band powers, (frames, bands), of frames that tile the audio without overlap.

    The last frame takes the remainder too: a short one of its own would look unusual.
    """

    def __init__(self, rate: int, frame: int, bands: int) -> None:
        self.frame = frame
        self._taper = np.hanning(frame + 1)[:-1].astype(np.float32)
        self._filters = melscale_fbanks(frame // 2 + 1, 0, rate / 2, bands, rate).numpy()

    def __call__(self, audio: np.ndarray, wanted: slice) -> np.ndarray:
        # Two tapers, a quarter frame each side, weigh all of a frame about equally. At the edges
        # they move inwards: padding would sound like a click.
        quarter, latest = self.frame // 4, len(audio) - self.frame
        frames = np.arange(wanted.start, wanted.stop - self.frame + 1, self.frame)
        starts = frames[:, None] + [-quarter, quarter]
        if len(frames) and latest - frames[-1] < self.frame:
            starts[-1] = (frames[-1] - 3 * quarter + latest) // 2, latest
        pieces = sliding_window_view(audio, self.frame)[starts.clip(0, latest)]
        power = np.square(np.abs(np.fft.rfft(pieces * self._taper)), dtype=np.float64).mean(axis=1)
        # einsum, because a product through numpy's BLAS leaves threads spinning against torch's.
        return np.log(np.einsum("tf,fb->tb", power, self._filters) + POWER_FLOOR)


def less_running_median(frames: np.ndarray, wanted: slice, before: int, after: int) -> np.ndarray:
    """Each band less its median over `before` earlier and `after` later frames."""
    padded = np.pad(frames.astype(np.float32), ((before, after), (0, 0)), constant_values=np.inf)
    ordered = np.sort(sliding_window_view(padded, before + 1 + after, axis=0)[wanted], axis=-1)
    positions = np.arange(len(frames))[wanted]
    # The padding sorts last, so the median lies half way through the frames that exist.
    middle = (positions.clip(max=before) + (len(frames) - 1 - positions).clip(max=after)) // 2
    return frames[wanted] - ordered[np.arange(len(middle)), :, middle]


def mean_of_three(frames: np.ndarray, wanted: slice) -> np.ndarray:
    """Each frame with its neighbours. An edge frame takes two from one side, to vary no more."""
    firsts = (np.arange(len(frames))[wanted] - 1).clip(0, max(0, len(frames) - 3))
    return frames[(firsts[:, None] + np.arange(3)).clip(max=len(frames) - 1)].mean(axis=1)


def smoothed(values: np.ndarray, wanted: slice, weights: np.ndarray) -> np.ndarray:
    """A centred, weighted mean of the values that exist."""
    centred = slice(wanted.start + len(weights) // 2, wanted.stop + len(weights) // 2)
    return (np.convolve(values, weights) / np.convolve(np.ones(len(values)), weights))[centred]
