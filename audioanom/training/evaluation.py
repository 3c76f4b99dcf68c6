"""Testing a detector on labelled recordings, for both `fit` and `evaluate`."""

import re
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from audioanom import run_folder
from audioanom.audio.windows import WINDOW_S, window_events
from audioanom.config import Corpus, EvaluationConfig
from audioanom.data.dcase import TEST
from audioanom.data.scene import Recording, load_scene
from audioanom.errors import AudioanomError
from audioanom.inference.detector import Detector
from audioanom.inference.model_file import load_detector
from audioanom.report import plots
from audioanom.training import metrics

Metrics = dict[str, float | str | None]

SYNTHETIC_NOTICE = "No data.root: using the built-in synthetic beach. Its results are synthetic."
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


def evaluate(model: Path, config: EvaluationConfig) -> Metrics:
    detector = load_detector(model)
    if not config.data.root and not detector.settings.synthetic:
        raise AudioanomError("evaluate needs data.root: the folder that holds the corpus")
    folder = Path(config.output_dir) if config.output_dir else None
    if folder:
        run_folder.require_unused(folder)
    scene = detector.settings.scene if config.data.scene is None else config.data.scene
    recordings = load_scene(config.data, scene, [TEST], detector.sample_rate)[TEST]
    if not config.data.root:
        print(SYNTHETIC_NOTICE, file=sys.stderr)
    elif detector.settings.synthetic:
        print("This model was trained on synthetic audio.", file=sys.stderr)
    scored = score_recordings(detector, recordings, "Testing")
    results = describe(detector, config.data, scene) | measure(scored, "test", config.seed)
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        draw(scored, results, folder)
        run_folder.write_metrics(folder, results)
    return results


def describe(detector: Detector, corpus: Corpus, scene: str) -> Metrics:
    """Every figure names its data."""
    network = detector.settings.network.name
    return {"data": corpus.root or "synthetic", "scene": scene, "model": network}


def headline(results: Metrics) -> str:
    return f"{results['model']} on {results['scene']} (data: {results['data']})"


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
    low, high = metrics.auc_interval([s.scores for s in scored], [s.labels for s in scored], seed)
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


def draw(scored: Sequence[Scored], results: Metrics, folder: Path) -> None:
    title = headline(results)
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
