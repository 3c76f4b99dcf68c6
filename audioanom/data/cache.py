"""Audio decoded once, to raw float32 files that are read a piece at a time."""

import hashlib
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock

from audioanom.audio.reading import read_blocks
from audioanom.errors import AudioanomError
from audioanom.files import replacing

DECODER_VERSION = 2  # raise it when the reader's output changes
SAMPLE_BYTES = 4


@dataclass(frozen=True)
class CachedAudio:
    path: Path
    samples: int

    def read(self, start: int, stop: int) -> np.ndarray:
        count = max(0, min(stop, self.samples) - start)
        return np.fromfile(self.path, np.float32, count, offset=start * SAMPLE_BYTES)


def cached(source: Path, rate: int, cache_dir: Path, channel: int | None = None) -> CachedAudio:
    """`source` as mono at `rate`, decoded now unless the cache has this version of it."""
    if not source.is_file():
        raise AudioanomError(f"{source}: no such audio file")
    folder = cache_dir / "audio" / hashlib.sha256(bytes(source.resolve())).hexdigest()[:32]
    stat = source.stat()
    # Copying tools can restore the modification time, but not the change time.
    version = f"{DECODER_VERSION}-{stat.st_size}-{stat.st_mtime_ns}-{stat.st_ctime_ns}"
    entry = folder / f"{version}-{rate}-{channel or 0}.f32"
    if not entry.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            if not entry.exists():
                for stale in {*folder.glob("*.f32*")} - {*folder.glob(f"{version}-*")}:
                    stale.unlink()
                with replacing(entry) as partial, partial.open("wb") as file:
                    file.writelines(block.tobytes() for block in read_blocks(source, rate, channel))
    return CachedAudio(entry, entry.stat().st_size // SAMPLE_BYTES)


def built_once(folder: Path, build: Callable[[Path], None]) -> Path:
    """`folder`, which `build` fills unless an earlier run has."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            build(partial)
            partial.rename(folder)
    return folder
