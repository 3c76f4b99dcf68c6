"""From a position in the audio heard so far to a place and a clock time."""

from collections import deque
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from audioanom.inference.events import Event, Frames, Onset
from audioanom.live.watchdog import Chunk

HISTORY_S = 30  # far longer than an onset takes to be noticed


@dataclass(frozen=True)
class Place:
    """Where an event began."""

    onset_s: float  # counted from the origin
    origin_s: float = 0  # in the audio heard
    start: datetime | None = None  # the clock time of the origin
    file: Path | None = None
    is_announced: bool = False  # before a restart


def local_time(timestamp: float) -> datetime:
    return datetime.fromtimestamp(timestamp).astimezone()


class Timeline:
    """Live audio, timed by when it arrived. Counting samples would drift, and miss dropouts."""

    def __init__(self) -> None:
        self._arrivals = deque[tuple[float, float]]()  # the end of each chunk, and when it came

    def add(self, chunk: Chunk, start_s: float) -> None:
        while self._arrivals and self._arrivals[0][0] < start_s - HISTORY_S:
            self._arrivals.popleft()
        self._arrivals.append((start_s + chunk.seconds, chunk.arrival))

    def begin(self, onset: Onset) -> Place:
        """Audio can arrive late but never early, so the least delayed chunk tells the time."""
        timestamp = min(
            arrival - (end_s - onset.onset_s)
            for end_s, arrival in self._arrivals
            if end_s > onset.onset_s + 1e-3  # not one from before a gap
        )
        start = local_time(timestamp) - timedelta(seconds=onset.onset_s)
        return Place(onset.onset_s, start=start)

    def describe(self, position_s: float) -> str:
        return f"{position_s:.1f} s"

    # A live source is heard only once, so it has nothing to remember across a restart.

    def unannounced(self, frames: Frames) -> Frames:
        return frames

    def announcing(self) -> AbstractContextManager[None]:
        """Takes back `begin` and `end` if their line cannot be written."""
        return nullcontext()

    def end(self, event: Event) -> None:
        """The event is about to be announced as over."""

    def settle(self, until_s: float) -> None:
        """Every event that began before `until_s` has been announced, and is over."""
