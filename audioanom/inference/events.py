"""From scores to timed events: hysteresis, a minimum length, and merging."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from audioanom.errors import AudioanomError

RELEASE_SHARE = 0.7  # an event ends when the score falls below 1 + this × (threshold - 1)
MIN_EVENT_S = 0.1  # more than one frame of the default length
MERGE_GAP_S = 1.0  # events closer than this are one


@dataclass(frozen=True)
class Frames:
    """Scores of frames in time order. Normal ones score about 1, and unusual ones more."""

    start_s: np.ndarray
    end_s: np.ndarray
    score: np.ndarray

    def __len__(self) -> int:
        return len(self.score)

    def delayed(self, seconds: float) -> "Frames":
        return Frames(self.start_s + seconds, self.end_s + seconds, self.score)

    @staticmethod
    def join(parts: Iterable["Frames"]) -> "Frames":
        columns = zip(*((part.start_s, part.end_s, part.score) for part in parts), strict=True)
        return Frames(*map(np.concatenate, columns))


@dataclass(frozen=True)
class Onset:
    """An event has begun, and is not over yet."""

    onset_s: float


@dataclass(frozen=True)
class Event:
    onset_s: float
    offset_s: float
    score: float  # the highest
    peak_s: float  # when that was


class EventFinder:
    """Gives each event's `Onset` and then the `Event`, however the frames are split."""

    def __init__(self, threshold: float) -> None:
        if not math.isfinite(threshold):
            raise AudioanomError(f"the threshold must be a finite number, not {threshold}")
        self.threshold = threshold
        self._release = min(threshold, 1 + RELEASE_SHARE * (threshold - 1))
        self._event: Event | None = None
        self._is_above = self._announced = False

    def push(self, frames: Frames) -> list[Onset | Event]:
        news: list[Onset | Event] = []
        columns = frames.start_s.tolist(), frames.end_s.tolist(), frames.score.tolist()
        for start_s, end_s, score in zip(*columns, strict=True):
            if self._event and start_s > self._event.offset_s + (
                MERGE_GAP_S if self._announced else MIN_EVENT_S
            ):
                news += self.finish()  # no event spans missing audio
            self._is_above = score >= (self._release if self._is_above else self.threshold)
            if self._is_above:
                self._extend(start_s, end_s, score, news)
            elif self._event and (
                not self._announced or end_s > self._event.offset_s + MERGE_GAP_S
            ):
                news += self.finish()
        return news

    def finish(self) -> list[Event]:
        """The event that was still open, if any."""
        events = [self._event] if self._event and self._announced else []
        self._event, self._is_above, self._announced = None, False, False
        return events

    def _extend(
        self, start_s: float, end_s: float, score: float, news: list[Onset | Event]
    ) -> None:
        event = self._event or Event(start_s, end_s, score, start_s)
        if score > event.score:
            event = replace(event, score=score, peak_s=start_s)
        self._event = Event(event.onset_s, end_s, event.score, event.peak_s)
        if not self._announced and end_s - event.onset_s >= MIN_EVENT_S:
            self._announced = True
            news.append(Onset(event.onset_s))


def find_events(frames: Frames, threshold: float) -> list[Event]:
    finder = EventFinder(threshold)
    return [one for one in [*finder.push(frames), *finder.finish()] if isinstance(one, Event)]
