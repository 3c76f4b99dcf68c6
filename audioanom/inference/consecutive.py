"""Scoring consecutive files as one stream, and giving each file its own part of the results."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from itertools import chain, takewhile, zip_longest
from pathlib import Path

import numpy as np

from audioanom.audio.consecutive import Recording
from audioanom.audio.levels import LevelMeter
from audioanom.audio.reading import Source, opened
from audioanom.errors import AudioanomError
from audioanom.inference.detector import Detector
from audioanom.inference.events import Event, Frames
from audioanom.inference.stream import Stream

ROUNDING_S = 1e-3  # a smaller overlap with a file is no overlap
BREAK_S = 10  # on a run's time axis, after a file that could not be read


@dataclass(frozen=True)
class ScoredFile:
    """Times count from this file's start."""

    file: Path
    start: datetime | None
    frames: Frames
    events: Sequence[Event]  # that begin in it; the last may end in a later file
    ongoing: Sequence[Event] = ()  # that began in an earlier file
    score: float | None = None  # the mean of `Scorer.trend`
    level_db: float | None = None  # RMS, against full scale
    around: Sequence[tuple[Path, float]] = ()  # the nearby files of its run, and where each starts

    @property
    def seconds(self) -> float:
        return float(self.frames.end_s[-1])


@dataclass
class _Pending:
    """A file whose results are not complete. Times count from the start of the run."""

    recording: Recording
    start_s: float
    end_s: float = math.inf  # until it has been read
    frames: list[Frames] = field(default_factory=list)
    trends: list[np.ndarray] = field(default_factory=list)
    meter: LevelMeter = field(default_factory=LevelMeter)
    error: Exception | None = None


class RunScorer:
    """Gives each file in order, with its results or its error, as soon as they are final."""

    def __init__(self, detector: Detector, channel: int | None, around_s: float) -> None:
        self._detector, self._channel, self._around_s = detector, channel, around_s
        self._finder = detector.event_finder()
        self._stream: Stream | None = None
        self._form: tuple[float, ...] = ()  # the stream's rate and channels
        self._stream_start_s = self._read_s = 0.0
        self._unscored, self._scored = deque[_Pending](), deque[_Pending]()
        self._places = deque[tuple[Path, float, float]]()
        self._events: list[Event] = []

    def __call__(self, run: Sequence[Recording]) -> Iterator[tuple[Path, ScoredFile | Exception]]:
        for recording, following in zip_longest(run, run[1:]):
            self._read(_Pending(recording, self._read_s), following)
            while self._scored and self._is_final(self._scored[0]):
                done = self._scored.popleft()
                yield done.recording.file, done.error or self._results(done)

    def _read(self, pending: _Pending, following: Recording | None) -> None:
        self._unscored.append(pending)
        try:
            with opened(pending.recording.file) as timeline:
                timeline.map_parts(partial(self._read_part, pending, following))
            self._places.append((pending.recording.file, pending.start_s, self._read_s))
        except Exception as error:  # whatever one file does to a decoder, the rest go on
            pending.error = error
            self._abandon(pending, pending.start_s)
            for earlier in (one for one in self._unscored if not (one.frames or one.error)):
                cause = f"{earlier.recording.file} runs on into audio that failed: {error}"
                earlier.error = AudioanomError(cause)
            self._read_s += BREAK_S
        pending.end_s = self._read_s
        while self._unscored and not self._stream:
            self._scored.append(self._unscored.popleft())

    def _read_part(self, pending: _Pending, following: Recording | None, part: Source) -> None:
        start_s, samples = pending.start_s + part.start_s, 0
        first = next(part.blocks)
        if part.start_s or (part.rate, *first.shape[1:]) != self._form:
            self._abandon(pending, start_s)
        try:
            if not self._stream:
                self._stream = self._detector.file_stream(part, self._channel, strict=True)
                self._form, self._stream_start_s = (part.rate, *first.shape[1:]), start_s
            self._stream.name = part.name
            for block in chain([first], part.blocks):
                self._take(self._stream.push(block))
                pending.meter.add(block, self._channel)
                samples += len(block)
                self._read_s = start_s + samples / part.rate
            seconds = self._read_s - pending.start_s
            if following and pending.recording.is_followed_by(following, seconds):
                self._take(self._stream.check_opening())  # or a later file would be blamed
            else:
                self._finish()
        except AudioanomError:
            self._abandon(pending, start_s)
            raise

    def _finish(self) -> None:
        stream, self._stream = self._stream, None
        try:
            if stream:
                self._take(stream.finish())
        finally:
            self._events += self._finder.finish()

    def _abandon(self, pending: _Pending, from_s: float) -> None:
        """Ends the stream. The audio before `from_s` keeps its results."""
        with suppress(AudioanomError):  # a file that gets no frames is reported for that
            self._finish()
        self._events = [
            replace(event, offset_s=min(event.offset_s, from_s))
            for event in self._events
            if event.onset_s < from_s
        ]
        while pending.frames and pending.frames[-1].end_s[-1] > from_s + ROUNDING_S:
            del pending.frames[-1], pending.trends[-1]

    def _take(self, frames: Frames) -> None:
        if not len(frames):
            return
        frames = frames.delayed(self._stream_start_s)
        self._events += self._finder.ended_by(frames)
        trend = self._detector.scorer.trend(frames)
        for one in self._unscored:
            own = _overlap(frames.start_s, frames.end_s, one.start_s, one.end_s)
            if own.any():
                one.frames.append(frames.without_clues()[own])
                one.trends.append(trend[own])
        while self._unscored and self._unscored[0].end_s <= frames.end_s[-1]:
            self._scored.append(self._unscored.popleft())

    def _is_final(self, pending: _Pending) -> bool:
        onset_s = self._finder.open_since_s
        return onset_s is None or onset_s >= pending.end_s

    def _results(self, done: _Pending) -> ScoredFile | Exception:
        file, start_s, end_s = done.recording.file, done.start_s, done.end_s
        if not done.frames:
            return AudioanomError(f"{file} is too short to score: {end_s - start_s:.3f} s")
        frames = Frames.join(done.frames).delayed(-start_s)
        frames.start_s[0] = max(frames.start_s[0], 0)  # a frame across a join is in both files
        frames.end_s[-1] = min(frames.end_s[-1], end_s - start_s)
        self._events = [event for event in self._events if event.offset_s > start_s + ROUNDING_S]
        own = [one.delayed(-start_s) for one in self._events if one.onset_s < end_s - ROUNDING_S]
        while self._places[0][2] < start_s - self._around_s:
            self._places.popleft()
        near = takewhile(lambda place: place[1] < end_s + self._around_s, self._places)
        return ScoredFile(
            file,
            done.recording.start,
            frames,
            [replace(e, onset_s=max(0.0, e.onset_s)) for e in own if e.onset_s >= -ROUNDING_S],
            [event for event in own if event.onset_s < -ROUNDING_S],
            float(np.concatenate(done.trends).mean()),
            done.meter.level_db,
            [(path, at_s - start_s) for path, at_s, _ in near],
        )


def _overlap(starts_s: np.ndarray, ends_s: np.ndarray, start_s: float, end_s: float) -> np.ndarray:
    return np.minimum(ends_s, end_s) - np.maximum(starts_s, start_s) > ROUNDING_S
