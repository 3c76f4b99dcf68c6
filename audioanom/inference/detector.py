"""The trained detector that `fit`, `evaluate`, `detect` and `listen` all score with."""

from collections.abc import Iterable

import numpy as np
import torch

from audioanom.audio.reading import UNNAMED, Audio, Conformer, Source, is_silent, opened
from audioanom.errors import AudioanomError, require_between, warn
from audioanom.inference.events import Event, EventFinder, Frames, find_events
from audioanom.inference.scorers.scorer import Scorer
from audioanom.inference.stages import push_through

LEAST_RATE_SHARE = 0.98  # of the model's
FILE_BATCH_S = 120  # scored at once; each pass has a fixed cost
STREAM_BATCH_S = 0.1


class Detector:
    def __init__(self, scorer: Scorer, threshold: float | None = None) -> None:
        self.scorer = scorer
        self.threshold = threshold
        self.settings = scorer.settings
        self.sample_rate = self.settings.sample_rate
        self.follow_drift_s: float | None = None

    def follow_drift(self, seconds: float) -> None:
        """From now on, also accept a background like that of about the last `seconds`."""
        if self.settings.scoring.method != "monitor":
            raise AudioanomError(f"only monitor can follow drift, not {self.settings.network.name}")
        require_between("the time over which drift is followed, in seconds,", seconds, 10, 1e8)
        self.follow_drift_s = seconds

    def detect(
        self,
        audio: Audio,
        sample_rate: float | None = None,
        *,
        threshold: float | None = None,
        channel: int | None = None,
    ) -> list[Event]:
        """The unusual events in a file, or in an array at `sample_rate`."""
        threshold = self.event_finder(threshold).threshold
        return find_events(self.score(audio, sample_rate, channel=channel, strict=True), threshold)

    def score(
        self,
        audio: Audio,
        sample_rate: float | None = None,
        *,
        channel: int | None = None,
        strict: bool = False,
    ) -> Frames:
        """Score a file, or an array shaped (time,) or (time, channels) at `sample_rate`.

        Audio whose scores would mislead gets a warning; with `strict`, an error.
        """
        with opened(audio, sample_rate) as source:
            return self._score(source, channel, strict)

    def score_blocks(self, blocks: Iterable[np.ndarray], name: str) -> Frames:
        """Score one recording, given in blocks at the model's rate."""
        return self._score(Source(name, self.sample_rate, iter(blocks)), None, False)

    def stream(
        self, sample_rate: float | None = None, *, channel: int | None = None, strict: bool = False
    ) -> "Stream":
        """Score audio as it arrives. The rate defaults to the model's."""
        rate = self.sample_rate if sample_rate is None else sample_rate
        return Stream(self, rate, UNNAMED, channel, strict, STREAM_BATCH_S)

    def event_finder(self, threshold: float | None = None) -> EventFinder:
        """Turns a stream's frames into events."""
        if (threshold := self.threshold if threshold is None else threshold) is None:
            raise AudioanomError(
                "this model holds no threshold: give one (--threshold; normal audio scores "
                "about 1), or fit the model again"
            )
        return EventFinder(threshold)

    def _score(self, source: Source, channel: int | None, strict: bool) -> Frames:
        stream = Stream(self, source.rate, source.name, channel, strict, FILE_BATCH_S)
        return Frames.join([*map(stream.push, source.blocks), stream.finish()])


class Stream:
    """Gives the frames of `Detector.score`, each within 2 s of its audio, for any block size."""

    def __init__(
        self,
        detector: Detector,
        rate: float,
        name: str,
        channel: int | None,
        strict: bool,
        batch_s: float,
    ) -> None:
        self._scorer, self._rate = detector.scorer, detector.sample_rate
        self._name, self._strict = name, strict
        self._conform = Conformer(rate, self._rate, name, channel)
        self._stages = self._scorer.stages(detector.follow_drift_s)
        self._batch = batch_s * self._rate
        self._waiting: list[torch.Tensor] = []
        self._samples_in = self._samples_scored = self._frames_out = 0
        self._finished = self._heard = False
        if rate < LEAST_RATE_SHARE * self._rate:
            self._doubt(
                f"is sampled at {rate:g} Hz, so it lacks the sound above {rate / 2:g} Hz that the "
                f"model learned; for such audio, fit with audio.sample_rate={rate:g}"
            )

    def push(self, audio: np.ndarray) -> Frames:
        """The frames that this block completes, which may be none."""
        return self._advance(np.asarray(audio), False)

    def finish(self) -> Frames:
        """The frames that were waiting for later audio."""
        return self._advance(np.empty(0, np.float32), True)

    def _advance(self, audio: np.ndarray, last: bool) -> Frames:
        if self._finished:
            raise AudioanomError("this stream is finished; start another")
        block, frame = self._conform(audio, last), self._scorer.frame
        self._waiting.append(torch.from_numpy(block))
        self._samples_in += len(block)
        self._heard = self._heard or not is_silent(block * self._scorer.settings.gain)
        if last:
            self._finished = True
            self._check_the_whole()
        scores = [np.empty(0)]
        if last or self._samples_in - self._samples_scored >= self._batch:
            scores += [part.numpy() for part in push_through(self._stages, self._waiting, last)]
            self._waiting, self._samples_scored = [], self._samples_in
        score = np.concatenate(scores)
        starts = (self._frames_out + np.arange(len(score))) * frame
        self._frames_out += len(score)
        ends = starts + frame
        if last:
            ends[-1] = self._samples_in
        return Frames(starts / self._rate, ends / self._rate, score)

    def _check_the_whole(self) -> None:
        if self._samples_in < self._scorer.shortest:
            raise AudioanomError(
                f"{self._name} is too short to score: {self._samples_in / self._rate:.3f} s, "
                f"where {self._scorer.shortest / self._rate:.3f} s is the least"
            )
        if not (self._heard or self._scorer.hears_lasting_changes):
            self._doubt("is silent, which this model cannot tell from normal")

    def _doubt(self, cause: str) -> None:
        if self._strict:
            raise AudioanomError(f"{self._name} {cause}")
        warn(f"{self._name} {cause}")
