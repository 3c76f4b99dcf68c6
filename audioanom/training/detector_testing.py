"""Testing a detector on labelled recordings, for both `fit` and `evaluate`."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from audioanom import run_folder
from audioanom.audio.windows import WINDOW_S, window_events
from audioanom.config import SceneData
from audioanom.data.scene import Recording
from audioanom.inference.detector import Detector
from audioanom.report import plots
from audioanom.run_folder import Metrics
from audioanom.training import metrics

WINDOWS_AT_ONCE = 256
EXAMPLES = 6


@dataclass(frozen=True)
class Scored:
    """A recording, with one value for each of its windows."""

    recording: Recording
    scores: np.ndarray
    paper_scores: np.ndarray
    events: np.ndarray  # an index into the mixture's events, or -1

    @property
    def labels(self) -> np.ndarray:
        return self.events >= 0


def run_test(
    detector: Detector,
    recordings: Sequence[Recording],
    data: SceneData,
    seed: int,
    folder: Path | None,
) -> Metrics:
    scored = score_recordings(detector, recordings, "Testing")
    about: Metrics = {
        "data": data.name,
        "task": data.scene,
        "model": detector.settings.network.name,
    }
    if folder:
        _draw(scored, run_folder.headline(about), folder)
    return about | measure(scored, "test", seed)


def score_recordings(
    detector: Detector, recordings: Sequence[Recording], doing: str
) -> list[Scored]:
    return [_score(detector, one) for one in tqdm(recordings, doing, unit="file", leave=False)]


def _score(detector: Detector, recording: Recording) -> Scored:
    count = recording.window_count
    frames = detector.score_blocks(recording.blocks(), str(recording.mixture.path))
    centres_s = (np.arange(count) + 0.5) * WINDOW_S
    paper_scores = [
        detector.prediction.paper_scores(recording.windows(range(count)[at : at + WINDOWS_AT_ONCE]))
        for at in range(0, count, WINDOWS_AT_ONCE)
    ]
    return Scored(
        recording,
        np.interp(centres_s, (frames.start_s + frames.end_s) / 2, frames.score),
        np.concatenate(paper_scores),
        window_events(recording.mixture.spans, count),
    )


def measure(scored: Sequence[Scored], prefix: str, seed: int) -> Metrics:
    scores, paper_scores, labels = _pooled(scored)
    by_file = [[one.scores for one in scored], [one.labels for one in scored]]
    low, high = metrics.interval(metrics.auc, by_file, seed)
    results = {
        "auc": metrics.auc(scores, labels),
        "auc_ci_low": low,
        "auc_ci_high": high,
        "auc_paper": metrics.auc(paper_scores, labels),
        "pr_auc": metrics.pr_auc(scores, labels),
        "partial_auc": metrics.auc(scores, labels, metrics.MAX_FPR),
        "windows": len(labels),
        "anomalous_windows": int(labels.sum()),
    }
    normal = scores[~labels]
    for group, parts in sorted(_event_scores_by_group(scored).items()):
        against_normal = np.concatenate([normal, *parts])
        results[group] = metrics.auc(against_normal, np.arange(len(against_normal)) >= len(normal))
    return {f"{prefix}/{name}": value for name, value in results.items()}


def _pooled(scored: Sequence[Scored]) -> list[np.ndarray]:
    columns = zip(*((s.scores, s.paper_scores, s.labels) for s in scored), strict=True)
    return [np.concatenate(column) for column in columns]


def _event_scores_by_group(scored: Sequence[Scored]) -> dict[str, list[np.ndarray]]:
    groups = defaultdict(list)
    for one in scored:
        for index, event in enumerate(one.recording.mixture.events):
            scores = one.scores[one.events == index]
            name = re.sub(r"[^\w -]", "_", event.label)  # what MLflow allows in a metric's name
            groups[f"auc_by_class/{name}"].append(scores)
            if event.ebr_db is not None:
                groups[f"auc_by_ebr/{event.ebr_db:g}dB"].append(scores)
    return groups


def _draw(scored: Sequence[Scored], title: str, folder: Path) -> None:
    scores, paper_scores, labels = _pooled(scored)
    both = {"deployed score": scores, "paper's score": paper_scores}
    roc = {k: (metrics.roc_curve(v, labels), metrics.auc(v, labels)) for k, v in both.items()}
    pr = {k: (metrics.pr_curve(v, labels), metrics.pr_auc(v, labels)) for k, v in both.items()}
    plots.roc(roc, title, folder / run_folder.ROC_PLOT)
    plots.precision_recall(pr, float(labels.mean()), title, folder / run_folder.PR_PLOT)
    plots.timelines(_examples(scored), title, folder / run_folder.TIMELINES_PLOT)


def _examples(scored: Sequence[Scored]) -> list[plots.Timeline]:
    """The first recording of each event class, and the first with none: not the best ones."""
    firsts: dict[tuple[str, ...], Scored] = {}
    for one in scored:
        firsts.setdefault(tuple(event.label for event in one.recording.mixture.events), one)
    return [
        plots.Timeline(
            ", ".join(map(str, one.recording.mixture.events)) or "no event",
            one.recording.audio.read(0, plots.TIMELINE_S * one.recording.rate),
            one.recording.rate,
            one.scores,
            one.recording.mixture.spans,
        )
        for one in list(firsts.values())[:EXAMPLES]
    ]
