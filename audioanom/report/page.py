"""Filling a report's template, and the axes that every report draws."""

import math
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from audioanom.audio.features import LogMel
from audioanom.files import replacing

TICK_STEPS_S = (0.1, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400)
TICKS_HZ = (100, 500, 1000, 2000, 4000, 8000, 16000, 32000)

Ticks = list[tuple[float, str]]  # a place from 0 to 100, and its text


def write_page(template: str, path: Path, **values: Any) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("audioanom.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"clock": clock, "percent": percent}
    with replacing(path, keep_hard_links=True) as partial:
        text = environment.get_template(template).render(values)
        partial.write_text(text, encoding="utf-8", errors="replace")


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    hours, minutes = divmod(minutes, 60)
    return (f"{hours}:{minutes:02d}" if hours else f"{minutes}") + f":{tenths / 10:04.1f}"


def percent(share: float) -> str:
    return "<1%" if 0 < share < 0.01 else f"{share:.0%}"


def hertz(frequency: float) -> str:
    return f"{frequency / 1000:.3g} kHz" if frequency >= 1000 else f"{frequency:.0f} Hz"


def time_ticks(seconds: float) -> Ticks:
    step = next((step for step in TICK_STEPS_S if seconds / step <= 12), seconds / 10)
    times = step * np.arange(math.ceil(0.97 * seconds / step))
    return [(100 * at / seconds, clock(at).removesuffix(".0")) for at in times.tolist()]


def band_centres_hz(log_mel: LogMel, rate: int) -> np.ndarray:
    return log_mel.filters.argmax(dim=0).numpy() * rate / log_mel.frame


def frequency_ticks(centres_hz: np.ndarray) -> Ticks:
    """From the top of a picture down."""
    heights = 100 - 100 * (np.arange(len(centres_hz)) + 0.5) / len(centres_hz)
    inside = [hz for hz in TICKS_HZ if hz < 0.9 * centres_hz.max()]
    return [(float(np.interp(hz, centres_hz, heights)), hertz(hz)) for hz in inside]
