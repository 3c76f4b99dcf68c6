"""The pictures in a run folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from audioanom.audio.windows import WINDOW_S, Span

TIMELINE_S = 60  # the most that one example shows
DPI = 110

# For each score: its x and y values and the area under them, or None where they are undefined.
Curves = Mapping[str, tuple[tuple[np.ndarray, np.ndarray] | None, float | None]]


@dataclass(frozen=True)
class Timeline:
    title: str
    audio: np.ndarray
    rate: int
    window_scores: np.ndarray
    events: Sequence[Span]


def roc(curves: Curves, title: str, path: Path) -> None:
    _curves(curves, ("False positive rate", "True positive rate"), (0, 1), title, path)


def precision_recall(curves: Curves, prevalence: float, title: str, path: Path) -> None:
    _curves(curves, ("Recall", "Precision"), (prevalence, prevalence), title, path)


def _curves(
    curves: Curves, names: tuple[str, str], chance: tuple[float, float], title: str, path: Path
) -> None:
    figure = Figure((5.5, 5.5), layout="constrained")
    axes = figure.subplots()
    for name, (points, area) in curves.items():
        if points:
            axes.plot(*points, label=f"{name}, area {area:.3f}")
    if not axes.lines:
        axes.text(0.5, 0.6, "Undefined: only one class is present", ha="center")
    axes.plot((0, 1), chance, ":", color="grey", label="chance")
    axes.set(xlabel=names[0], ylabel=names[1], xlim=(0, 1), ylim=(0, 1.01))
    axes.set_title(title, fontsize=10, wrap=True, parse_math=False)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=DPI)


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
    from sklearn.metrics import ConfusionMatrixDisplay  # slow to import, and detectors need none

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
