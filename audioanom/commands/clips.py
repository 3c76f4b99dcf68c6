"""`--clips`: each event with some audio around it, as a WAV file at the original rate."""

import re
import tempfile
from datetime import datetime
from itertools import count
from pathlib import Path

import numpy as np
import soundfile

from audioanom.audio.timestamps import time_at, without_time
from audioanom.errors import AudioanomError
from audioanom.files import replacing
from audioanom.inference.events import Event

CONTEXT_S = 2  # before and after the event
MAX_CLIP_S = 30  # a fault can last for days, and its start shows what changed
MAX_NAME_CHARACTERS = 50  # of the source's name: 200 bytes at most


def clip_span(event: Event) -> tuple[float, float]:
    """In the event's seconds. The end may lie past the end of the audio."""
    start_s = max(0, event.onset_s - CONTEXT_S)
    return start_s, min(event.offset_s + CONTEXT_S, start_s + MAX_CLIP_S)


class ClipWriter:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise AudioanomError(f"cannot write clips to {folder}: {error.strerror}") from error

    def write(
        self, source: str, event: Event, audio: np.ndarray, rate: int, start: datetime | None = None
    ) -> Path:
        """`audio` covers `clip_span(event)`, and `start` is the clock time of second 0.

        Another clip of the same name is never replaced, and the same clip is not written twice.
        """
        if audio.dtype.kind == "i":
            audio = audio / -float(np.iinfo(audio.dtype).min)
        audio = audio.astype(np.float32).reshape(len(audio), -1)
        # The name holds the clip's own start, so that it reads back with the right time.
        time = time_at(start, clip_span(event)[0])
        when = f"{time:%Y%m%dT%H%M%S%z}" if time else f"{event.onset_s:.1f}s"
        source = re.sub(r"[^\w.-]+", "_", without_time(source))[:MAX_NAME_CHARACTERS].strip("_-.")
        stem = "_".join(filter(None, [source, when, event.cause]))
        names = (self._folder / f"{stem}{f'_{n}' * (n > 1)}.wav" for n in count(1))
        path = next(name for name in names if not name.exists() or _holds(name, audio))
        try:
            with replacing(path) as partial:
                soundfile.write(partial, audio, rate, "FLOAT", format="WAV")
        except soundfile.LibsndfileError as error:
            raise AudioanomError(f"cannot write {path}: {error.error_string}") from error
        return path


def _holds(path: Path, audio: np.ndarray) -> bool:
    try:
        return np.array_equal(
            soundfile.read(path, len(audio) + 1, dtype="f4", always_2d=True)[0], audio
        )
    except soundfile.LibsndfileError:
        return False
