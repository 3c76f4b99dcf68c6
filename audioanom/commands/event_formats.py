"""Events as CSV, JSON lines, Audacity labels and Raven selection tables."""

import csv
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from audioanom.commands.batch import cell
from audioanom.inference.events import Event

RAVEN_COLUMNS = (
    *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)"),
    *("High Freq (Hz)", "Begin Path", "File Offset (s)", "Score"),
)


def as_fields(event: Event) -> dict[str, float]:
    times = {"onset_s": round(event.onset_s, 3), "offset_s": round(event.offset_s, 3)}
    return times | {"score": float(f"{event.score:.6g}")}


class EventWriter:
    """Audacity and Raven have one time axis, so there the files follow each other on it."""

    def __init__(self, form: str, output: TextIO, top_hz: float, several_files: bool) -> None:
        self._form, self._output = form, output
        self._top_hz, self._several_files = top_hz, several_files
        self._rows = csv.writer(
            output, delimiter="," if form == "csv" else "\t", lineterminator="\n"
        )
        self._earlier_s, self._count = 0.0, 0
        if header := {"csv": ("file", "onset_s", "offset_s", "score"), "raven": RAVEN_COLUMNS}.get(
            form
        ):
            self._rows.writerow(header)

    def write(
        self, file: Path, seconds: float, events: Sequence[Event], channel: int | None
    ) -> None:
        for event in events:
            self._count += 1
            fields = as_fields(event)
            span = [f"{self._earlier_s + at:.3f}" for at in (event.onset_s, event.offset_s)]
            if self._form == "csv":
                self._rows.writerow([cell(file), *fields.values()])
            elif self._form == "jsonl":
                print(json.dumps({"file": str(file)} | fields), file=self._output)
            elif self._form == "audacity":
                where = " ".join(f" in {file.name}".split()) * self._several_files
                print(
                    *span, f"anomaly {event.score:.2f} {where}".strip(), sep="\t", file=self._output
                )
            else:
                place = [self._count, "Spectrogram 1", channel or 1, *span, 0, self._top_hz]
                self._rows.writerow([*place, file.absolute(), fields["onset_s"], fields["score"]])
        self._earlier_s += seconds
        self._output.flush()
