"""Audio from a folder that a recorder keeps writing to."""

import os
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path
from statistics import median

from audioanom.audio import containers
from audioanom.audio.consecutive import Recording, recorder_of
from audioanom.audio.reading import MIN_GAP_S, is_audio, opened
from audioanom.audio.timestamps import Clock, start_time
from audioanom.errors import AudioanomError, first_line, warn
from audioanom.live import watchdog
from audioanom.live.progress import FileChunk, Marks, Reading, Version, checksum
from audioanom.live.watchdog import Status

POLL_S, MAX_POLL_S = 1.0, 5.0
SETTLE_S = 2.0  # a file whose header says that it is whole must be unchanged for this long
MAX_WRITE_PAUSE_S = 120  # a recorder's buffer fills sooner, even at a low bit rate
PAUSE_MARGIN = 1.25


@dataclass
class _File:
    version: Version | None = None  # as last seen
    changed_at: float = 0
    reading: Reading | None = None
    read_version: Version | None = None
    read_s: float = 0  # by this process


class _Pace:
    """How long this recorder usually leaves the folder unchanged."""

    def __init__(self) -> None:
        self.changed_at = time.monotonic()
        self.write_pause_s = 0.0  # the longest between two writes to one file
        self.file_s = 0.0  # the length of the last file
        self._longest_pauses_s = deque([0.0], maxlen=4)  # for each of the latest files

    def note_change(self, now: float, is_new_file: bool) -> None:
        pauses_s = self._longest_pauses_s
        pauses_s[-1], self.changed_at = max(pauses_s[-1], now - self.changed_at), now
        if is_new_file:
            pauses_s.append(0)

    def is_overdue(self, now: float) -> bool:
        *earlier_s, current_s = self._longest_pauses_s
        # A median, so that an outage is not taken for a habit.
        usual_s = median(earlier_s) if len(earlier_s) == 3 else max(self.file_s, current_s)
        return now - self.changed_at > PAUSE_MARGIN * usual_s + watchdog.STALL_S


class Folder:
    """Its files in name order, each once it is finished. One that grows later is continued."""

    def __init__(self, root: Path, clock: Clock, saved: Iterable[tuple[Reading, bool]]) -> None:
        self._root, self._clock, self._pace = root, clock, _Pace()
        self._files = {
            reading.file: _File(reading=reading, read_version=reading.version if is_done else None)
            for reading, is_done in saved
        }
        self._last: _File | None = None
        self._warnings: set[str] = set()
        self._unread = self._scan()
        self.new_files = len(self._unread)
        # The file before each new one is heard again, as its context.
        present = sorted(path for path, file in self._files.items() if file.version)
        unread = {*self._unread, None}
        for path, following in pairwise([*present, None]):
            if path and following in unread:
                self._files[path].read_version = None

    def __iter__(self) -> Iterator[FileChunk | Status]:
        while True:
            began = time.monotonic()
            unread, is_behind = self._scan(), False
            now = time.monotonic()
            is_overdue = self._pace.is_overdue(now)
            for path in unread:
                quiet_s = now - self._files[path].changed_at
                if quiet_s > watchdog.STALL_S + PAUSE_MARGIN * self._pace.write_pause_s or (
                    quiet_s > SETTLE_S and not is_behind and _is_whole_wav(path)
                ):
                    yield from self._read(path)
                else:
                    is_behind = True
            is_stalled = is_overdue and not is_behind and self._pace.is_overdue(now)
            yield Status.STALLED if is_stalled else Status.WAITING
            time.sleep(min(MAX_POLL_S, max(POLL_S, 10 * (now - began))))  # a large folder is slow

    def _scan(self) -> list[Path]:
        """The files that have changed since they were read."""
        now, unread, has_changed, has_new_file = time.monotonic(), [], False, False
        for path, version in self._versions():
            file = self._files.setdefault(path, _File())
            if version != file.version:
                if file.version and (pause_s := now - file.changed_at) < MAX_WRITE_PAUSE_S:
                    self._pace.write_pause_s = max(self._pace.write_pause_s, pause_s)
                has_changed, has_new_file = True, has_new_file or not file.version
                file.version, file.changed_at = version, now
            if version != file.read_version:
                unread.append(path)
        if has_changed:
            self._pace.note_change(now, has_new_file)
        return sorted(unread)

    def _versions(self) -> Iterator[tuple[Path, Version]]:
        for folder, subfolders, names in os.walk(self._root, onerror=self._warn_once):
            subfolders[:] = [name for name in subfolders if not name.startswith(".")]
            for name in names:
                if not name.startswith(".") and is_audio(path := Path(folder, name)):
                    with suppress(FileNotFoundError):  # it was renamed or deleted just now
                        status = path.stat()
                        yield path, Version(status.st_size, status.st_mtime_ns)

    def _read(self, path: Path) -> Iterator[FileChunk | Status]:
        file = self._files[path]
        try:
            yield from self._new_audio(path, file)
        except OSError as error:  # such as a share that is down, so it is tried again
            self._warn_once(error)
            return
        except Exception as error:  # whatever one file does to a decoder, the rest go on
            cause = error if isinstance(error, AudioanomError) else f"{path}: {first_line(error)}"
            warn(f"skipped until it changes: {cause}")
        file.read_version = file.version

    def _new_audio(self, path: Path, file: _File) -> Iterator[FileChunk | Status]:
        assert file.version
        marks = file.reading.marks if file.reading and file.reading.is_start_of_the_file() else None
        if not marks:
            marks, file.read_s = Marks(), 0
        total = checksum(path, file.version.size)
        reading = Reading(path, file.version, total, marks, start_time(path, self._clock))
        follows = bool(file.read_s) if file is self._last else self._follows_the_last(reading)
        file.reading, self._last = reading, file
        for chunk, later in pairwise(chain(_chunks(reading, file.read_s), [None])):
            assert chunk
            if not follows or abs(chunk.start_s - file.read_s) > MIN_GAP_S:
                yield Status.GAP
            follows, file.read_s = True, chunk.start_s + chunk.seconds
            yield replace(chunk, is_last=later is None)
        self._pace.file_s = file.read_s
        if not reading.start:  # no file can be known to follow it
            yield Status.GAP

    def _follows_the_last(self, reading: Reading) -> bool:
        if not (self._last and (last := self._last.reading)):
            return False
        earlier, later = (Recording(one.file, one.start) for one in (last, reading))
        is_same_recorder = recorder_of(last.file, self._clock) == recorder_of(
            reading.file, self._clock
        )
        return is_same_recorder and earlier.is_followed_by(later, self._last.read_s)

    def _warn_once(self, error: OSError) -> None:
        if (text := f"cannot read {error.filename}: {error.strerror}") not in self._warnings:
            self._warnings.add(text)
            warn(f"{text}; trying again until it works")


def _chunks(reading: Reading, from_s: float) -> Iterator[FileChunk]:
    with opened(reading.file) as timeline:
        for part in timeline.parts:
            rate, done = int(part.rate), 0
            for block in part.blocks:
                skipped = max(0, round((from_s - part.start_s) * rate) - done)
                if skipped < len(block):
                    start_s = part.start_s + (done + skipped) / rate
                    yield FileChunk(
                        rate, block[skipped:], reading=reading, start_s=start_s, is_last=False
                    )
                done += len(block)


def _is_whole_wav(path: Path) -> bool:
    """By its header. Few other formats tell."""
    with suppress(OSError), path.open("rb") as file:
        section = containers.Section(file, str(path), 0, file.seek(0, os.SEEK_END))
        return containers.head(section)[8:12] == b"WAVE" and not (
            containers.has_wrong_wav_length(section) or containers.is_cut_short(section)
        )
    return False
