"""Finding files, and writing them so that a reader or a crash never sees half of one."""

import csv
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write, and move it over `path` on success.

    It is a sibling, because a move between file systems overwrites in place.
    """
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())  # or a power cut could leave the new name on no data
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def files_below(root: Path) -> Iterator[Path]:
    """In name order, without hidden files. Links are followed, but each folder is read once."""
    visited: set[Path] = set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        if (resolved := Path(folder).resolve()) in visited:
            subfolders.clear()
            continue
        visited.add(resolved)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))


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
        replacing(path) as partial,
        partial.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
    ):
        rows = csv.writer(file, lineterminator="\n")
        rows.writerow(header)
        yield rows
