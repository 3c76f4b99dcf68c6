"""The pictures in a run folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import ConfusionMatrixDisplay, PrecisionRecallDisplay, RocCurveDisplay

from audioanom.audio.windows import WINDOW_S, Span
from audioanom.run_folder import PR_PLOT, ROC_PLOT

TIMELINE_S = 60  # the most that one example shows
DPI = 110


@dataclass(frozen=True)
class Timeline:
    title: str
    audio: np.ndarray
    rate: int
    window_scores: np.ndarray
    events: Sequence[Span]


def curves(scores: Mapping[str, np.ndarray], labels: np.ndarray, title: str, folder: Path) -> None:
    """The ROC and precision-recall curves of each named score."""
    for display, file in ((RocCurveDisplay, ROC_PLOT), (PrecisionRecallDisplay, PR_PLOT)):
        figure = Figure((5.5, 5.5), layout="constrained")
        axes = figure.subplots()
        if labels.all() or not labels.any():
            axes.text(0.5, 0.6, "Undefined: only one class is present", ha="center")
        else:
            for count, (name, one) in enumerate(scores.items(), start=1):
                is_last = count == len(scores)
                display.from_predictions(labels, one, name=name, ax=axes, plot_chance_level=is_last)
        axes.set_title(title, fontsize=10, wrap=True, parse_math=False)
        figure.savefig(folder / file, dpi=DPI)


def confusions(
    counts: np.ndarray, totals: np.ndarray, labels: Sequence[str], title: str, path: Path
) -> None:
    """`totals` counts the clips of each true label. A clip may get several predicted labels."""
    figure = Figure((2.5 + 0.6 * len(labels),) * 2, layout="constrained")
    axes = figure.subplots()
    draw_confusions(axes, counts / totals[:, None].clip(min=1), labels)
    axes.set_title(title, fontsize=10, wrap=True, parse_math=False)
    figure.savefig(path, dpi=DPI)


def draw_confusions(axes: Axes, shares: np.ndarray, labels: Sequence[str]) -> None:
    ConfusionMatrixDisplay(shares, display_labels=labels).plot(
        ax=axes, cmap="Blues", values_format=".0%", colorbar=False, im_kw={"vmin": 0, "vmax": 1}
    )
    axes.tick_params("x", rotation=45, labelrotation_mode="xtick")


def timelines(examples: Sequence[Timeline], title: str, path: Path) -> None:
    figure = Figure((11, 0.6 + 2.2 * len(examples)), layout="constrained")
    figure.suptitle(f"{title}\nwhite: score; dashed: the labelled event", parse_math=False)
    rows = figure.subplots(len(examples), squeeze=False)[:, 0]
    highest = max(example.window_scores.max() for example in examples)
    for axes, example in zip(rows, examples, strict=True):
        _timeline(axes, example, highest)
    rows[-1].set_xlabel("Time (s)")
    figure.savefig(path, dpi=DPI)


def _timeline(axes: Axes, example: Timeline, highest: float) -> None:
    size = example.rate // 32
    with np.errstate(divide="ignore"):  # digital silence
        *_, image = axes.specgram(
            example.audio, NFFT=size, Fs=example.rate, noverlap=size // 2, cmap="magma"
        )
    loudest_db = image.get_clim()[1]
    image.set_clim(loudest_db - 70, loudest_db)
    axes.set_title(example.title, loc="left", fontsize=10, parse_math=False)
    axes.set_ylabel("Frequency (Hz)")
    overlay = axes.twinx()
    times = (np.arange(len(example.window_scores)) + 0.5) * WINDOW_S
    overlay.plot(times, example.window_scores, color="black", linewidth=3.5)
    overlay.plot(times, example.window_scores, color="white", linewidth=1.5)
    for edge in np.ravel(example.events):
        overlay.axvline(edge, color="cyan", linestyle="--")
    overlay.set(
        ylabel="Score", ylim=(0, 1.1 * highest), xlim=(0, len(example.audio) / example.rate)
    )
