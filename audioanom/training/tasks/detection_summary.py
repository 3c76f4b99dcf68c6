"""What a detector's fit tells its user: the audio that it uses, and what it leaves out."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from audioanom.data.recordings import Segment
from audioanom.data.scenes import Scene
from audioanom.detectors.base import TrainableScorer
from audioanom.errors import inform
from audioanom.inference.settings import MAX_SAMPLE_RATE

MAX_FILES, MAX_SPANS = 10, 50  # that are listed


def describe_training_audio(scene: Scene, scorer: TrainableScorer) -> None:
    minutes: dict[Path, float] = defaultdict(float)
    for segment in (*scene.train, *scene.held_out):
        minutes[segment.recording.labelled.path] += segment.seconds / 60
    inform(
        f"{f'Scene {scene.name}: learning' if scene.name else 'Learning'} from "
        f"{sum(minutes.values()):.1f} minutes of normal audio in "
        f"{len(minutes)} file{'s' * (len(minutes) > 1)}:"
    )
    _list([f"{file}, {own:.1f} minutes" for file, own in minutes.items()], MAX_FILES)
    if not scorer.set_aside:
        return
    inform(
        f"Set aside {sum(one.seconds for one in scorer.set_aside):.1f} s as suspicious, so such "
        "sounds will raise alarms. To keep one as normal, name it in data.keep:"
    )
    lines = []
    for span in sorted(scorer.set_aside, key=lambda one: -one.seconds):
        segment = cast(Segment, span.audio)
        # Rounded outwards, so that the times cover even the shortest dropout.
        start_s = math.floor(round(10 * (segment.start_s + span.start_s), 3)) / 10
        end_s = math.ceil(round(10 * (segment.start_s + span.end_s), 3)) / 10
        lines.append(f"{segment.recording.labelled.path}@{start_s:.1f}-{end_s:.1f}")
    _list(lines, MAX_SPANS)


def describe_band(scorer: TrainableScorer, highest_rate: int) -> None:
    """`highest_rate` is that of the training files."""
    rate, (low_hz, high_hz) = scorer.settings.sample_rate, scorer.band_hz
    said = f"The model works at {rate} Hz, and hears {low_hz:.0f} to {high_hz:.0f} Hz."
    if highest_rate > rate and not scorer.settings.scoring.band_hz:
        said += f" It leaves out the recordings' {high_hz:.0f} to {highest_rate / 2:.0f} Hz"
        said += f"; audio.sample_rate={min(highest_rate, MAX_SAMPLE_RATE)} would keep more."
    inform(said)


def _list(lines: Sequence[str], most: int) -> None:
    for line in lines[:most]:
        inform(f"  {line}")
    if len(lines) > most:
        inform(f"  and {len(lines) - most} more")
