"""Finding files, and writing them so that a reader or a crash never sees half of one."""

import csv
import os
import re
import shutil
import stat
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from audioanom.errors import warn

MAX_STEM_BYTES = 200  # of a temporary name, which with its additions must fit in 255


def is_special(path: Path) -> bool:
    """A pipe or a device, which can be written to but must not be replaced."""
    return os.access(path, os.F_OK) and not (path.is_file() or path.is_dir())


@contextmanager
def replacing(path: Path, keep_hard_links: bool = False) -> Iterator[Path]:
    """Yield a path to write, and move it over `path`, or what that links to, on success.

    It is a sibling, because a move between file systems overwrites in place. Keeping hard links
    takes such an overwrite too, which a crash can interrupt.
    """
    if is_special(path):
        yield path
        return
    path = Path(os.path.realpath(path))
    stem = os.fsencode(path.name)[:MAX_STEM_BYTES].decode(errors="ignore")
    partial = path.with_name(f".{stem}.{uuid.uuid4().hex}.partial")
    old = path.stat() if path.exists() else None
    try:
        if old:
            partial.touch(0o600)  # the old file may be private
        yield partial
        if old and old.st_nlink > 1 and keep_hard_links:
            shutil.copyfile(partial, path)
            return
        with partial.open("rb+") as file:
            os.fsync(file.fileno())  # or a power cut could leave the new name on no data
        if old:
            _copy_access(old, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _copy_access(old: os.stat_result, path: Path) -> None:
    """As far as the user and the file system allow."""
    with suppress(OSError, AttributeError):  # Windows has no chown
        os.chown(path, -1, old.st_gid)
        os.chown(path, old.st_uid, -1)
    with suppress(OSError):
        path.chmod(stat.S_IMODE(old.st_mode))


def files_below(root: Path) -> Iterator[Path]:
    """In name order, without hidden files. Links are followed, but each folder is read once."""
    visited: set[Path] = set()
    for folder, subfolders, names in os.walk(root, onerror=_report_unlisted, followlinks=True):
        if (resolved := Path(folder).resolve()) in visited:
            subfolders.clear()
            continue
        visited.add(resolved)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for path in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
            if is_special(path):
                warn(f"skipped {path}: a pipe or device in a folder could wait for ever")
            else:
                yield path


def _report_unlisted(error: OSError) -> None:
    if isinstance(error, PermissionError):
        warn(f"skipped the folder {error.filename}: {error.strerror}")


def typed_path(text: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111  # Path's own raises on a name like ~old


def as_text_cell(value: object) -> object:
    """Prefix a quote to text that a spreadsheet would read as a formula."""
    is_formula = isinstance(value, str) and re.match(r"[=+@\t\r]|-(?![\d.]+$)", value)
    return f"'{value}" if is_formula else value


def as_path_cell(file: Path) -> str:
    """Prefix ./ so that a spreadsheet does not read the name as a formula."""
    return "./" * (as_text_cell(str(file)) != str(file)) + str(file)


@contextmanager
def csv_table(path: Path, header: Iterable[object]) -> Iterator[Any]:
    """A CSV writer, whose file appears once it is whole."""
    with (
        replacing(path, keep_hard_links=True) as partial,
        partial.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
    ):
        rows = csv.writer(file, lineterminator="\n")
        rows.writerow(header)
        yield rows
