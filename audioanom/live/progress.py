"""What has been announced from a folder's files, kept so that a restart repeats none of it."""

import hashlib
import sqlite3
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass, field, replace
from datetime import datetime
from os import fsdecode, fsencode
from pathlib import Path
from typing import NamedTuple

import platformdirs

from audioanom.errors import AudioanomError, warn
from audioanom.inference.events import MERGE_GAP_S, Event, Frames, Onset
from audioanom.live.timeline import Place, Timeline
from audioanom.live.watchdog import Chunk

HEADER_BYTES = 4096  # a recorder rewrites these as the file grows
READ_BYTES = 1 << 20
MAX_ONSET_SHIFT_S = 10  # heard again with less history, a slow change is noticed this much later


class Version(NamedTuple):
    size: int
    modified_ns: int


@dataclass
class Marks:
    """Seconds into a file."""

    announced_s: float = 0  # nothing before this is left to say
    started_s: float = -1  # the last onset announced; past `announced_s`, its event is open


@dataclass(frozen=True)
class Reading:
    """One pass over a file. The passes over a file that grows share their marks."""

    file: Path
    version: Version
    checksum: int
    marks: Marks
    start: datetime | None = None

    def is_start_of_the_file(self) -> bool:
        """False once a recorder has reused the name."""
        return checksum(self.file, self.version.size) == self.checksum


@dataclass(frozen=True)
class FileChunk(Chunk):
    reading: Reading = field(kw_only=True)
    start_s: float = field(kw_only=True)
    is_last: bool = field(kw_only=True)


def checksum(file: Path, size: int) -> int:
    total = 0
    with file.open("rb") as stream:
        for at in range(stream.seek(HEADER_BYTES), size, READ_BYTES):
            total = zlib.crc32(stream.read(min(READ_BYTES, size - at)), total)
    return total


@dataclass
class _Span:
    """Unbroken audio from one file, in seconds of the audio heard."""

    reading: Reading
    origin_s: float
    start_s: float
    end_s: float
    ends_the_file: bool = False


class Progress(Timeline):
    """It is saved just before each line is printed. A file with an open event is heard again."""

    def __init__(self, folder: Path, listener: str) -> None:
        """`listener` tells apart those that share a folder."""
        key = hashlib.sha256(fsencode(f"{folder.resolve()}\0{listener}")).hexdigest()[:16]
        self.path = platformdirs.user_state_path("audioanom", ensure_exists=True) / f"{key}.sqlite"
        self._folder, self._spans = folder, deque[_Span]()
        self._has_warned = False
        try:
            self._store = sqlite3.connect(self.path, timeout=1, isolation_level=None)
            # With no wait for the disk, a kill can hardly fall between saving and printing.
            self._store.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;"
                "PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS files (name PRIMARY KEY, size, modified_ns, checksum,"
                " announced_s, started_s, is_done)"
            )
            self._rows = self._store.execute("SELECT * FROM files").fetchall()
        except sqlite3.Error as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise AudioanomError(f"this model is already listening to {folder}") from None
            raise AudioanomError(f"cannot keep progress in {self.path}: {error}") from error

    def saved(self) -> Iterator[tuple[Reading, bool]]:
        """The last reading of each file, and whether it was finished."""
        while self._rows:
            name, size, modified_ns, total, *marks, is_done = self._rows.pop()
            file = self._folder / fsdecode(name)
            yield Reading(file, Version(size, modified_ns), total, Marks(*marks)), is_done

    def close(self) -> None:
        self._store.close()

    def add(self, chunk: Chunk, start_s: float) -> None:
        assert isinstance(chunk, FileChunk)
        if not self._spans or self._spans[-1].reading is not chunk.reading:
            self._spans.append(_Span(chunk.reading, start_s - chunk.start_s, start_s, start_s))
        self._spans[-1].end_s = start_s + chunk.seconds
        self._spans[-1].ends_the_file = chunk.is_last

    def unannounced(self, frames: Frames) -> Frames:
        for span in self._spans:
            if announced_s := span.reading.marks.announced_s:
                is_later = frames.start_s >= min(span.origin_s + announced_s, span.end_s)
                frames = frames[is_later | (frames.start_s < span.start_s)]
        return frames

    def begin(self, onset: Onset) -> Place:
        span = self._span_at(onset.onset_s)
        reading, marks = span.reading, span.reading.marks
        onset_s = max(0, onset.onset_s - span.origin_s)
        is_announced = (
            marks.started_s >= marks.announced_s and onset_s < marks.started_s + MAX_ONSET_SHIFT_S
        )
        if not is_announced:
            marks.started_s = onset_s
            self._save(reading)
        return Place(marks.started_s, span.origin_s, reading.start, reading.file, is_announced)

    def describe(self, position_s: float) -> str:
        if not self._spans:
            return "the end of a file"
        span = self._span_at(position_s)
        return f"{position_s - span.origin_s:.1f} s of {span.reading.file}"

    @contextmanager
    def announcing(self) -> Iterator[None]:
        before = [replace(span.reading, marks=replace(span.reading.marks)) for span in self._spans]
        try:
            yield
        except OSError:
            for reading in before:
                self._save(reading)
            raise

    def end(self, event: Event) -> None:
        until_s = event.offset_s + MERGE_GAP_S
        for span in self._spans:
            if span.start_s < until_s:
                self._announced(span, until_s, False)

    def settle(self, until_s: float) -> None:
        while self._spans and self._spans[0].end_s <= until_s:
            span = self._spans.popleft()
            self._announced(span, until_s, span.ends_the_file)

    def _span_at(self, position_s: float) -> _Span:
        return next((span for span in self._spans if position_s < span.end_s), self._spans[-1])

    def _announced(self, span: _Span, until_s: float, is_done: bool) -> None:
        marks = span.reading.marks
        marks.announced_s = max(marks.announced_s, min(until_s, span.end_s) - span.origin_s)
        self._save(span.reading, is_done)

    def _save(self, reading: Reading, is_done: bool = False) -> None:
        name = fsencode(reading.file.relative_to(self._folder))
        row = name, *reading.version, reading.checksum, *astuple(reading.marks), is_done
        try:
            self._store.execute("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        except sqlite3.Error as error:  # a full disk must not silence the alarm
            if not self._has_warned:
                warn(f"cannot keep progress in {self.path}: {error}; a restart may repeat events")
            self._has_warned = True
