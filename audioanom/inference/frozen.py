"""Noticing an input that repeats one buffer, which sounds normal but is no longer the machine."""

import numpy as np

from audioanom.audio.levels import is_silent

CHECK_S = 0.5  # this much audio must equal earlier audio, sample for sample; noise never does
MAX_PERIOD_S = 3  # covers a ring buffer of 2**17 samples at 44.1 kHz
PROBE_OFFSETS = (1, 7, 31, 127)  # samples that thin out the candidate periods before a full check


class FreezeCheck:
    """It takes mono audio before resampling, since that would make the repeats inexact."""

    def __init__(self, rate: float) -> None:
        self._rate, self._hop, self._reach = rate, round(CHECK_S * rate), round(MAX_PERIOD_S * rate)
        self._held = np.empty(0, np.float32)
        self._waiting: list[np.ndarray] = []
        self._unchecked = 0  # samples at the end of the held and waiting audio
        self._verdicts, self._first = [False], 0  # number n holds from the end of the nth check

    def push(self, mono: np.ndarray) -> None:
        self._waiting.append(mono)
        self._unchecked += len(mono)
        if self._unchecked < self._hop:
            return
        audio = np.concatenate([self._held, *self._waiting])
        for end in range(len(audio) - self._unchecked + self._hop, len(audio) + 1, self._hop):
            self._verdicts.append(self._repeats(audio[max(0, end - self._hop - self._reach) : end]))
        self._unchecked %= self._hop
        self._held, self._waiting = audio[-self._reach - self._unchecked :], []

    def is_frozen(self, times_s: np.ndarray) -> np.ndarray:
        """By the last check before each time. Times rise from call to call."""
        numbers = (times_s * self._rate // self._hop).astype(int) - self._first
        found = np.array(self._verdicts).take(numbers, mode="clip")
        if len(numbers):
            done = min(int(numbers[-1]), len(self._verdicts) - 1)
            self._verdicts, self._first = self._verdicts[done:], self._first + done
        return found

    def _repeats(self, audio: np.ndarray) -> bool:
        """Whether the last hop has been heard before. Silence is left to the model to judge."""
        start = len(audio) - self._hop
        latest = audio[start:]
        peak = int(latest.argmax())  # its value is rare, so few places can match
        starts = np.flatnonzero(audio[peak : start + peak] == latest[peak])
        for offset in PROBE_OFFSETS:
            if not len(starts):
                return False
            starts = starts[
                audio[starts + (peak + offset) % self._hop] == latest[(peak + offset) % self._hop]
            ]
        is_repeat = len(starts) and np.array_equal(audio[starts[-1] :][: self._hop], latest)
        return bool(is_repeat) and not is_silent(latest)
