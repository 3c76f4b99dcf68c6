"""Annotation lists as people save them: Audacity labels, Raven tables, and CSV of any locale."""

import csv
import re
from pathlib import Path

from audioanom.data.annotations import Annotation
from audioanom.errors import AudioanomError

DELIMITERS = "\t;,"
MAX_BYTES = 64 << 20
TIME = re.compile(r"(\d+:){0,2}(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d{1,2})?", re.IGNORECASE | re.ASCII)
SECONDS = r"([ _]?time)?([ _]?\(?(s|sec|seconds)\)?)?"
COLUMNS = {
    "file": re.compile(r"(audio[ _]?)?(file|file[ _]?name|path|recording)|begin file"),
    "onset": re.compile(rf"(event[ _])?(onset|start|begin){SECONDS}"),
    "offset": re.compile(rf"(event[ _])?(offset|end|stop){SECONDS}"),
    "label": re.compile(r"(event[ _]?)?(label|class|annotation|type)|event"),
}

Row = tuple[str, Annotation | None]  # the file that it names, if any, and its event, if any


def read_event_list(path: Path) -> list[Row] | None:
    """None when no line of the file looks like an event or a header, as in a note."""
    if path.stat().st_size > MAX_BYTES:
        raise AudioanomError(f"{path} is too large for an event list: over {MAX_BYTES >> 20} MB")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise AudioanomError(f"{path} is not UTF-8 text; save it as that")
    try:
        tables = {delimiter: _table(text, delimiter) for delimiter in DELIMITERS}
    except csv.Error as error:
        raise AudioanomError(f"{path} is not an event list: {error}") from error
    delimiter = max(tables, key=lambda one: sum(map(_is_listing, tables[one].values())))
    table = tables[delimiter]
    if not any(map(_is_listing, table.values())):
        return None if table else []
    first, header = next(row for row in table.items() if _is_listing(row[1]))
    if columns := _columns(header):  # what is above it is a title
        table = {line: cells for line, cells in table.items() if line > first}
    rows = []
    for line, cells in table.items():
        try:
            if delimiter == "," and _has_split_decimals(cells, len(header) if columns else None):
                raise ValueError("commas seem to split its numbers; use decimal points, or ';'")
            rows.append(_row(cells, columns))
        except ValueError as error:
            raise AudioanomError(f"{path}, line {line}: {error}") from error
    return rows


def _table(text: str, delimiter: str) -> dict[int, list[str]]:
    """By line number, without blank lines, comments, or Audacity's lines of frequencies."""
    lines = text.replace('"', "") if delimiter == "\t" else text  # Audacity quotes nothing
    reader = csv.reader(lines.split("\n"), delimiter=delimiter, skipinitialspace=True)
    rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    return {
        line: cells
        for line, cells in rows
        if any(cells) and not re.fullmatch(r"\\|sep=.?|#( .*)?", cells[0])
    }


def _is_listing(cells: list[str]) -> bool:
    is_time = [bool(TIME.fullmatch(cell)) for cell in cells[:3]]
    return is_time[:2] == [True, True] or is_time[1:] == [True, True] or bool(_columns(cells))


def _columns(header: list[str]) -> dict[str, int]:
    found = {
        name: index
        for index, cell in reversed(list(enumerate(header)))
        for name, pattern in COLUMNS.items()
        if pattern.fullmatch(cell.lower())
    }
    return found if {"onset", "offset"} <= found.keys() else {}


def _has_split_decimals(cells: list[str], header_width: int | None) -> bool:
    if header_width is not None:
        return any(cells[header_width:])
    times = cells[0 if TIME.fullmatch(cells[0]) else 1 :][:3]
    return len(times) == 3 and all(map(str.isdigit, times))


def _row(cells: list[str], columns: dict[str, int]) -> Row:
    if not columns:
        names = list(COLUMNS)[1 if TIME.fullmatch(cells[0]) else 0 :]
        columns = {name: index for index, name in enumerate(names)}
    file, onset, offset, label = (
        cells[columns[name]] if columns.get(name, len(cells)) < len(cells) else ""
        for name in COLUMNS
    )
    if file and not (onset or offset):
        return file, None
    event = Annotation(_seconds(onset), _seconds(offset), label or "event")
    if event.offset_s < event.onset_s:
        raise ValueError(f"the event ends at {offset}, before its start at {onset}")
    return file, event


def _seconds(text: str) -> float:
    if not TIME.fullmatch(text):
        raise ValueError(f"'{text}' is not a time in seconds or as h:mm:ss")
    parts = reversed(text.replace(",", ".").split(":"))
    return sum(float(part) * 60**place for place, part in enumerate(parts))
