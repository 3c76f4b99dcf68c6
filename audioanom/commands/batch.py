"""Working through the files and folders of a command line, and writing about them."""

import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Generic, TypeVar

from tqdm import tqdm

from audioanom.audio.reading import audio_files, is_audio
from audioanom.errors import AudioanomError
from audioanom.files import as_text_cell
from audioanom.run_folder import RUN_FILES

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

    def __init__(self, files: Sequence[Path], work: Callable[[Path], Result]) -> None:
        self._files, self._work = files, work
        self.failures: list[str] = []

    def __iter__(self) -> Iterator[tuple[Path, Result]]:
        for file in tqdm(self._files, unit="file", leave=False, delay=1):
            try:
                result = self._work(file)
            except (AudioanomError, OSError) as error:
                tqdm.write(f"audioanom: {error}", sys.stderr)
                self.failures.append(str(error))
            else:
                yield file, result

    def require_all(self, done: str) -> None:
        if self.failures:
            raise AudioanomError(
                f"{len(self.failures)} of {len(self._files)} files could not be {done}"
            )


def cell(file: Path) -> str:
    """With ./ it is the same path, and a spreadsheet does not run it."""
    return "./" * (as_text_cell(str(file)) != str(file)) + str(file)


def require_writable(outputs: Sequence[Path | None], inputs: Sequence[Path]) -> None:
    """Before any work, so that a slip on the command line costs neither time nor a file."""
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
