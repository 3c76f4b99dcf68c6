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

from audioanom.audio.reading import is_audio
from audioanom.errors import AudioanomError, first_line, inform, warn
from audioanom.files import files_below

MIN_FILES_PER_WORKER = 8  # fewer do not repay starting it
MAX_WORKERS, MAX_FILES_PER_TASK = 16, 16

Result = TypeVar("Result")


def listed_files(paths: Sequence[Path]) -> list[Path]:
    files = []
    for path in paths:
        if not path.is_dir():
            files.append(path)
            continue
        everything = list(files_below(path))
        if not (found := list(filter(is_audio, everything))):
            raise AudioanomError(f"{path} holds no audio files")
        if others := {one.suffix.lower() or "no suffix" for one in everything if not is_audio(one)}:
            inform(f"Skipped in {path}, as not audio or video: {', '.join(sorted(others))}.")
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
            except AudioanomError as error:
                failure = str(error)
            except OSError as error:
                failure = f"{file}: {error.strerror or error}"
            except Exception as error:  # whatever one file does to a decoder, the rest go on
                failure = f"{file}: unexpected {type(error).__name__}: {first_line(error)}"
        return result, failure, [str(warning.message) for warning in caught]

    def require_all(self, done: str) -> None:
        if self.failures:
            raise AudioanomError(
                f"{len(self.failures)} of {len(self._files)} files could not be {done}"
            )
