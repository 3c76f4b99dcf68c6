"""`audioanom detect`: timed events in files and folders."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path

from audioanom.commands.batch import Batch, cell, listed_files, require_writable, table
from audioanom.commands.event_formats import EventWriter
from audioanom.errors import AudioanomError
from audioanom.inference.detector import Detector
from audioanom.inference.events import Frames, find_events
from audioanom.inference.model_file import load_model, model_path


def open_detector(
    model: Path, scene: str | None, threshold: float | None, follow_drift_s: float | None
) -> Detector:
    detector = load_model(model, scene=scene)
    if not isinstance(detector, Detector):
        raise AudioanomError(f"{model} is a classifier; use it with classify --model")
    if detector.settings.synthetic:
        print("This model was trained on synthetic audio.", file=sys.stderr)
    detector.threshold = detector.event_finder(threshold).threshold
    if follow_drift_s is not None:
        detector.follow_drift(follow_drift_s)
    return detector


def detect(
    detector: Detector,
    model: Path,
    paths: Sequence[Path],
    form: str,
    scores: Path | None,
    report: Path | None,
    channel: int | None,
) -> None:
    files, threshold = listed_files(paths), detector.event_finder().threshold
    require_writable([scores, report], [*files, model_path(model)])
    if report:
        from audioanom.report.detection import DetectionReport  # only a report pays for it

        page = DetectionReport(detector, str(model), channel)
    batch = Batch(
        files,
        lambda file: detector.score(file, channel=channel, strict=True),
        detector.scorer.device,
    )
    writer = EventWriter(form, sys.stdout, detector.sample_rate / 2, len(files) > 1, channel)
    with _score_writer(scores) as write_scores:
        for file, frames in batch:
            events = find_events(frames, threshold)
            writer.write(file, frames.end_s[-1], events)
            write_scores(file, frames)
            if report:
                page.add(file, frames, events)
    if report:
        page.write(report, batch.failures)
    batch.require_all("scored")


@contextmanager
def _score_writer(path: Path | None) -> Iterator[Callable[[Path, Frames], None]]:
    if not path:
        yield lambda file, frames: None
        return

    def write(file: Path, frames: Frames) -> None:
        times = (map("{:.3f}".format, column.tolist()) for column in (frames.start_s, frames.end_s))
        scores = map("{:.7g}".format, frames.score.tolist())
        rows.writerows(zip(repeat(cell(file)), *times, scores))

    with table(path, ["file", "start_s", "end_s", "score"]) as rows:
        yield write
