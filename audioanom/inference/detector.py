"""The trained detector that users, `fit` and `evaluate` all score with."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from audioanom.audio.reading import Audio, Conformer, open_blocks
from audioanom.errors import AudioanomError
from audioanom.inference.prediction import Prediction
from audioanom.inference.scorer import Calibration, frame_length, score_stages
from audioanom.inference.stages import push_through


@dataclass(frozen=True)
class Frames:
    """Consecutive stretches of audio. Normal ones score about 1, and unusual ones more."""

    start_s: np.ndarray
    end_s: np.ndarray
    score: np.ndarray

    def __len__(self) -> int:
        return len(self.score)

    @staticmethod
    def join(parts: Iterable["Frames"]) -> "Frames":
        columns = zip(*((part.start_s, part.end_s, part.score) for part in parts), strict=True)
        return Frames(*map(np.concatenate, columns))


class Detector:
    def __init__(self, prediction: Prediction, calibration: Calibration) -> None:
        self.prediction = prediction
        self.calibration = calibration
        self.settings = prediction.settings
        self.sample_rate = self.settings.sample_rate

    def score(self, audio: Audio, sample_rate: float | None = None) -> Frames:
        """Score a file, or an array shaped (time,) or (time, channels) at `sample_rate`."""
        source, blocks = open_blocks(audio, sample_rate, self.sample_rate)
        return self.score_blocks(blocks, source)

    def score_blocks(self, blocks: Iterable[np.ndarray], source: str) -> Frames:
        """Score one recording, given in blocks at the model's rate; errors name `source`."""
        stream = Stream(self, self.sample_rate, source)
        return Frames.join([*map(stream.push, blocks), stream.finish()])

    def stream(self, sample_rate: float | None = None) -> "Stream":
        """Score audio as it arrives. The rate defaults to the model's."""
        return Stream(self, self.sample_rate if sample_rate is None else sample_rate, "the audio")


class Stream:
    """Gives the frames of `Detector.score`, each within 2 s of its audio, for any block size."""

    def __init__(self, detector: Detector, sample_rate: float, source: str) -> None:
        self._source = source
        self._rate = detector.sample_rate
        self._frame = frame_length(detector.settings)
        self._conform = Conformer(sample_rate, self._rate, source)
        self._stages = score_stages(detector.prediction, detector.calibration)
        self._samples_in = self._frames_out = 0
        self._finished = False

    def push(self, audio: np.ndarray) -> Frames:
        """The frames that this block completes, which may be none."""
        return self._advance(np.asarray(audio), False)

    def finish(self) -> Frames:
        """The frames that were waiting for later audio."""
        return self._advance(np.empty(0, np.float32), True)

    def _advance(self, audio: np.ndarray, last: bool) -> Frames:
        if self._finished:
            raise AudioanomError("this stream is finished; start another")
        block = self._conform(audio, last)
        self._finished = last
        self._samples_in += len(block)
        if last and self._samples_in < self._frame:
            raise AudioanomError(
                f"{self._source} is too short to score: {self._samples_in / self._rate:.3f} s, "
                f"where one frame is {self._frame / self._rate:.3f} s"
            )
        scores = np.concatenate([np.empty(0), *push_through(self._stages, [block], last)])
        starts = (self._frames_out + np.arange(len(scores))) * self._frame
        self._frames_out += len(scores)
        ends = starts + self._frame
        if last:
            ends[-1] = self._samples_in
        return Frames(starts / self._rate, ends / self._rate, scores)
