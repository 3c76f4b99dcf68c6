"""`detect --report`: timelines, and the events ranked, in one page of bounded size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import torch

from audioanom.audio.features import LogMel, mel_filters
from audioanom.audio.reading import opened
from audioanom.inference.detector import Detector
from audioanom.inference.events import Event, Frames
from audioanom.report import media, page

# What the page holds in full; with the sizes below, they keep it under 16 MB.
MAX_TIMELINES, MAX_CARDS, MAX_ROWS, MAX_MARKS = 30, 150, 2000, 300
COLUMNS = 1600  # pixels across a timeline
CLIP_S, LEAD_S = 8, 1  # the longest clip, and the audio that it keeps around its event
BEFORE_S = 8  # the audio before an event that its spectrum is compared with
FULL_BAR_DB, NOTABLE_DB = 20, 2  # the change that fills a bar, and the least that is put in words


@dataclass(frozen=True)
class FileScores:
    file: Path
    seconds: float
    scores: np.ndarray  # the highest in each column
    events: Sequence[Event]
    start: datetime | None
    score: float | None  # for the whole file


class DetectionReport:
    """Without a detector it is the report of `scan`: no threshold, and each file's own band."""

    def __init__(self, detector: Detector | None, model: str, channel: int | None) -> None:
        self._detector, self._model, self._channel = detector, model, channel
        self._threshold = detector.event_finder().threshold if detector else None
        self._heard: list[FileScores] = []

    def add(
        self,
        file: Path,
        frames: Frames,
        events: Sequence[Event],
        start: datetime | None = None,
        score: float | None = None,
    ) -> None:
        seconds = float(frames.end_s[-1])
        column_s = max(seconds / COLUMNS, (frames.end_s - frames.start_s).max())
        columns = ((frames.start_s + frames.end_s) / 2 // column_s).astype(int)
        highest = np.full(columns[-1] + 1, frames.score.min(), np.float32)  # a gap is drawn low
        np.maximum.at(highest, columns, frames.score.astype(np.float32))
        self._heard.append(FileScores(file, seconds, highest, events, start, score))

    def write(self, path: Path, failures: Sequence[str], warnings: Sequence[str] = ()) -> None:
        """Reads again the files that it shows."""
        ranked = sorted(
            ((heard.file, event) for heard in self._heard for event in heard.events),
            key=lambda pair: -pair[1].score,
        )
        ranks = {pair: rank for rank, pair in enumerate(ranked[:MAX_ROWS], start=1)}
        by_score = sorted(self._heard, key=lambda heard: -heard.scores.max())
        timelines, cards = [], {}
        for place, heard in enumerate(by_score):
            own = {e: rank for e in heard.events if (rank := ranks.get((heard.file, e)))}
            shown = [event for event, rank in own.items() if rank <= MAX_CARDS]
            if place >= MAX_TIMELINES and not shown:
                break
            self._choose_bands(heard.file)
            spans = [span for event in shown for span in _spans(event)]
            excerpts = media.Excerpts(spans, self._rate)
            blocks = excerpts.passing(media.read_again(heard.file, self._rate, self._channel))
            pooled = math.ceil(heard.seconds * self._rate / self._log_mel.frame / COLUMNS)
            columns = media.spectra(blocks, self._log_mel, pooled)
            if place < MAX_TIMELINES:
                timelines.append(self._timeline(heard, own, columns))
            for index, event in enumerate(shown):
                cards[own[event]] = self._card(event, excerpts[2 * index], excerpts[2 * index + 1])
        page.write_page(
            "detection.html",
            path,
            model=self._model,
            synthetic=self._detector and self._detector.settings.synthetic,
            threshold=self._threshold,
            heard=self._heard,
            event_count=len(ranked),
            ranks=ranks,
            cards=cards,
            timelines=timelines,
            failures=failures,
            warnings=warnings,
        )

    def _choose_bands(self, file: Path) -> None:
        if self._detector:
            self._rate, self._log_mel = self._detector.sample_rate, self._detector.scorer.spectra()
        else:
            with opened(file) as timeline:
                self._rate = rate = round(timeline.rate)
            size = 32 * round(rate / 500)
            self._log_mel = LogMel(size, mel_filters(rate, size, 96, (0, rate / 2)))
        self._centres_hz = page.band_centres_hz(self._log_mel, self._rate)

    def _timeline(
        self, heard: FileScores, ranks: dict[Event, int], columns: torch.Tensor
    ) -> dict[str, Any]:
        # A logarithmic axis, from 0 at the top to 100.
        logs = np.log(np.append(heard.scores, self._threshold or 1).clip(min=1e-3))
        heights = 6 + 88 * (logs.max() - logs) / max(np.ptp(logs), 1e-3)
        places = 100 * (np.arange(len(heard.scores)) + 0.5) / len(heard.scores)
        return {
            "heard": heard,
            "picture": media.picture(columns),
            "frequency_ticks": page.frequency_ticks(self._centres_hz),
            "points": " ".join(map("{:.2f},{:.1f}".format, places, heights)),
            "threshold_at": heights[-1],
            "marks": sorted(ranks.items(), key=lambda pair: pair[1])[:MAX_MARKS],
            "time_ticks": page.time_ticks(heard.seconds),
        }

    def _card(self, event: Event, before: np.ndarray, clip: np.ndarray) -> dict[str, Any]:
        start_s, seconds = _spans(event)[1][0], len(clip) / self._rate
        columns, earlier = (media.spectra([one], self._log_mel) for one in (clip, before))
        shares = np.clip((np.array([event.onset_s, event.offset_s]) - start_s) / seconds, 0, 1)
        first, last = (shares * len(columns)).astype(int).clip(max=len(columns) - 1)
        during = columns[first : last + 1]
        around = earlier if len(earlier) >= 8 else columns
        usual = around.median(0).values
        if self._detector:
            usual = self._detector.scorer.usual_spectrum(usual, during.median(0).values)
        power = during.logsumexp(dim=0) - math.log(len(during))
        excess_db = media.DECIBELS * (power - usual).numpy()
        bars = 50 * excess_db / max(FULL_BAR_DB, np.abs(excess_db).max())
        return {
            "picture": media.picture(columns),
            "frequency_ticks": page.frequency_ticks(self._centres_hz),
            "sound": media.sound(clip, self._rate),
            "span": 100 * shares,
            "bars": bars[::-1].round(1).tolist(),
            "unusual": _in_words(excess_db, self._centres_hz),
        }


def _spans(event: Event) -> list[tuple[float, float]]:
    """What came before, and the clip: from just before the onset, or else around the peak."""
    start_s = max(0, event.onset_s - LEAD_S, event.peak_s + 2 * LEAD_S - CLIP_S)
    before = max(0, event.onset_s - BEFORE_S), event.onset_s
    return [before, (start_s, min(start_s + CLIP_S, event.offset_s + LEAD_S))]


def _in_words(excess_db: np.ndarray, centres_hz: np.ndarray) -> str:
    """The bands around the largest difference that reach half of it."""
    peak = int(np.abs(excess_db).argmax())
    if abs(excess_db[peak]) < NOTABLE_DB:
        return "No band stands out"
    weak = np.flatnonzero(np.convolve(excess_db / excess_db[peak] > 0.5, np.ones(3), "same") == 0)
    low = min(peak, weak[weak < peak].max(initial=-2) + 2)
    high = max(peak, weak[weak > peak].min(initial=len(excess_db) + 1) - 2)
    where = " to ".join(dict.fromkeys(page.hertz(centres_hz[band]) for band in (low, high)))
    how = "louder" if excess_db[peak] > 0 else "quieter"
    return f"{where}: up to {abs(excess_db[peak]):.0f} dB {how} than usual"
