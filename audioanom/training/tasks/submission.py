"""The files that a team submits to Task 2 of the DCASE challenge."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from audioanom.errors import inform
from audioanom.files import replacing
from audioanom.run_folder import SUBMISSION_FOLDER
from audioanom.training.tasks.detection_metrics import Scored


def write_submission(scenes: Mapping[str, Sequence[Scored]], folder: Path | None) -> None:
    """A table of scores and a table of decisions for each machine, with no header."""
    tables: dict[Path, list[Scored]] = defaultdict(list)
    for scene, scored in scenes.items():
        for one in scored:
            if name := one.recording.labelled.submission:
                # A scene's name has folders when the root holds several years' corpora.
                tables[Path(SUBMISSION_FOLDER, scene).parent / name].append(one)
    if not folder:
        if any(not one.recording.labelled.has_label for table in tables.values() for one in table):
            inform("Clips with no label are in no metric; give output_dir to keep their scores.")
        return
    for table, scored in tables.items():
        path = folder / table
        _write(path, "anomaly_score", scored, (one.clip_score for one in scored))
        if scored[0].alarms is not None:
            _write(path, "decision_result", scored, (int(bool(one.alarms)) for one in scored))


def _write(table: Path, kind: str, scored: Sequence[Scored], values: Iterable[float]) -> None:
    table.parent.mkdir(parents=True, exist_ok=True)
    names = (one.recording.labelled.path.name for one in scored)
    with (
        replacing(table.with_name(f"{kind}_{table.name}.csv")) as partial,
        partial.open("w", encoding="utf-8", newline="") as file,
    ):
        csv.writer(file, lineterminator="\n").writerows(sorted(zip(names, values, strict=True)))
