"""Working through the files and folders of a command line, and writing about them."""

import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Generic, TypeVar

import torch
from torch.utils.data import DataLoader
from tqdm import tqdm

from audioanom.audio.reading import audio_files, is_audio
from audioanom.errors import AudioanomError, warn
from audioanom.run_folder import RUN_FILES

MIN_FILES_PER_WORKER = 8  # fewer do not repay starting it
MAX_WORKERS, MAX_FILES_PER_TASK = 16, 16

Result = TypeVar("Result")


def listed_files(paths: Sequence[Path]) -> list[Path]:
    files = []
    for path in paths:
        if not (found := audio_files(path) if path.is_dir() else [path]):
            raise AudioanomError(f"{path} holds no audio files")
        files += found
    return files


class Batch(Generic[Result]):
    """A file that fails is reported at once, and fails the command after the rest."""

    def __init__(
        self, files: Sequence[Path], work: Callable[[Path], Result], device: torch.device
    ) -> None:
        self._files, self._work = files, work
        # A short file cannot keep several threads busy, but each core can take its own files.
        # Only a fork starts without importing torch again, and only Linux makes it safe.
        can_fork = sys.platform == "linux" and device.type == "cpu"
        workers = min(torch.get_num_threads(), len(files) // MIN_FILES_PER_WORKER, MAX_WORKERS)
        self._workers = workers if can_fork and workers > 1 else 0
        self.failures: list[str] = []

    def __iter__(self) -> Iterator[tuple[Path, Result]]:
        together = min(MAX_FILES_PER_TASK, 1 + len(self._files) // 100) if self._workers else 1
        groups: DataLoader[Path] = DataLoader(
            self._files,  # type: ignore[arg-type]
            together,
            num_workers=self._workers,
            collate_fn=lambda files: list(map(self._outcome, files)),
            multiprocessing_context="fork" if self._workers else None,
        )
        outcomes = zip(chain.from_iterable(groups), self._files, strict=True)
        for (result, failure, caught), file in tqdm(
            outcomes, total=len(self._files), unit="file", leave=False, delay=1, disable=None
        ):
            for warning in caught:
                warn(warning)
            if failure:
                tqdm.write(f"audioanom: {failure}", sys.stderr)
                self.failures.append(failure)
            else:
                yield file, result

    def _outcome(self, file: Path) -> tuple[Result | None, str | None, list[str]]:
        result = failure = None
        with warnings.catch_warnings(record=True) as caught:
            try:
                result = self._work(file)
            except (AudioanomError, OSError) as error:
                failure = str(error)
        return result, failure, [str(warning.message) for warning in caught]

    def require_all(self, done: str) -> None:
        if self.failures:
            raise AudioanomError(
                f"{len(self.failures)} of {len(self._files)} files could not be {done}"
            )


def require_writable(outputs: Sequence[Path | None], inputs: Sequence[Path]) -> None:
    """Call it before any work, so that a mistyped path wastes no time and overwrites nothing."""
    given = [path for path in outputs if path]
    if len({path.resolve() for path in given}) < len(given):
        raise AudioanomError(f"{given[0]} is given for two outputs")
    for path in given:
        if path.is_dir() or not path.absolute().parent.is_dir():
            raise AudioanomError(f"cannot write {path}: give a file in a folder that exists")
        if path.exists() and (
            is_audio(path)
            or path.name in RUN_FILES
            or path.suffix == ".safetensors"
            or any(one.exists() and path.samefile(one) for one in inputs)
        ):
            raise AudioanomError(
                f"will not overwrite {path}: it is audio, an input or part of a run"
            )
