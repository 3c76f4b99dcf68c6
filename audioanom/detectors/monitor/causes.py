"""Naming an event: by the views that lead, and by what changed against the usual spectrum.

The limits were chosen on the first half of the cases in `benchmarks/causes.py`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from audioanom.detectors.monitor.grids import DB, FRAMES_PER_STEP, TICK_BANDS
from audioanom.detectors.monitor.no_signal import dead_frames, last_band_before_a_wall
from audioanom.inference.events import Explanation

MAX_PASSING_S, MIN_NEW_SHARE = 8, 0.3  # of a passing sound; the share of its frames that are new
MIN_STEP_S, STAYED_SHARE = 1.5, 0.7  # a change has stayed if an event this long ends with so much
MAX_STEP_S = 4  # the background has followed a step by then
EARLIER_S, SETTLING_S = 8, 3  # before an onset: the usual sound, up to where the change may begin
ALIKE_FACTOR = 1.5  # times the distance of the nearest remembered spectrum
MIN_TONE_DB, TONE_SURROUND_BANDS = 1.5, 9  # a tone rises this far above so many bands around it
TONE_FACTOR = 4  # and this many times further than the rest of the spectrum has moved
UNEVEN_SHARE = 1 / 6  # of a large gain, which may move some bands less
MIN_GAIN_DB, MAX_UNEVENNESS_DB = 2, 2  # of a change of level: its size, and the bands' deviation
MIN_CREST_DB = 4  # by which impacts move the loudest moments more than the spectrum
MIN_LINES_RATIO = 0.9  # below it, the alarm came from a new sound
MEL_CORNER_HZ = 700  # of the mel scale, which is logarithmic in frequency plus this
MAX_DIP_BANDS = 2  # within the band that is reported


class Clues(NamedTuple):
    """A row for each frame."""

    is_new: np.ndarray  # by the view of new sounds
    ratios: Mapping[str, np.ndarray]  # of the other views
    spectra: np.ndarray  # (frames, bands) log powers
    peaks: np.ndarray  # (frames, TICK_BANDS) powers of the loudest tick
    lines: np.ndarray  # (frames, lines) log prominences of the machine's own tones, if it has any


@dataclass
class MonitorExplainer:
    """Its fields are all that an exported model keeps for it. Spectra are in decibels."""

    causes: dict[str, str]  # of the fitted views, in the order of their ratios among the clues
    frame_s: float
    band_hz: tuple[float, float]
    ignores_gain: bool
    alarm_score: float  # of a view at its limit
    centres_hz: np.ndarray  # (bands,)
    widths: np.ndarray  # (bands,) what each makes of white noise
    known: np.ndarray  # (remembered, bands) normal spectra
    known_peaks: np.ndarray | None  # (remembered, TICK_BANDS); an older model has none
    peak_frames: int  # of which the loudest tick is a peak
    # (lines, 2) the band of each of the machine's own tones; (remembered, lines) their prominences
    lines_hz: np.ndarray = field(default_factory=lambda: np.empty(0))
    known_lines: np.ndarray = field(default_factory=lambda: np.empty(0))

    def trend(self, clues: np.ndarray) -> np.ndarray:
        """The score hides a view that is below its limit, so this is the highest ratio itself."""
        return self.alarm_score * clues[:, 1 : 1 + len(self.causes)].max(axis=1)

    def is_dead(self, clues: np.ndarray) -> np.ndarray:
        """Against the quietest normal levels, so that a machine which may stop is not dead."""
        return dead_frames(self._unpacked(clues).spectra / DB, self.known.min(axis=0), self.widths)

    def cutoff_hz(self, opening: np.ndarray) -> float | None:
        gaps = opening[:, : len(self.widths)].mean(axis=0) / DB - self.known.min(axis=0)
        if self.ignores_gain:
            gaps -= np.median(gaps[: 1 + len(gaps) // 3])
        band = last_band_before_a_wall(gaps)
        return None if band is None else float(self.centres_hz[band])

    def explain(self, earlier: np.ndarray, during: np.ndarray, is_frozen: bool) -> Explanation:
        return self._explained(self._unpacked(earlier), self._unpacked(during), is_frozen)

    def _unpacked(self, clues: np.ndarray) -> Clues:
        views, bands = len(self.causes), len(self.widths)
        ratios, *measured = np.split(clues[:, 1:], np.cumsum([views, bands, TICK_BANDS]), axis=1)
        return Clues(clues[:, 0] > 0, dict(zip(self.causes, ratios.T, strict=True)), *measured)

    @cached_property
    def _known_tones(self) -> np.ndarray:
        return _prominence(self.known).max(axis=0)

    def _explained(self, earlier: Clues, during: Clues, is_frozen: bool) -> Explanation:
        spectra, frame_s = during.spectra / DB, self.frame_s
        lasting, seconds = _lasting(spectra), len(spectra) * frame_s
        is_sudden = seconds < MAX_PASSING_S and during.is_new.mean() > MIN_NEW_SHARE
        # A lasting change may have grown slowly, so only a sudden one is set against the past.
        before = earlier.spectra[-round(EARLIER_S / frame_s) : -round(SETTLING_S / frame_s)] / DB
        has_past = is_sudden and len(before) >= FRAMES_PER_STEP
        usual = _lasting(before) if has_past else _most_alike(self.known, lasting)
        change = lasting - usual
        # The event of a step ends as the background catches up, while the change is still there.
        has_stayed = (spectra[-2:].mean(axis=0) - usual) @ change > STAYED_SHARE * change @ change
        is_passing = is_sudden and not (seconds > MIN_STEP_S and has_stayed)

        dead = dead_frames(spectra, usual, self.widths) | is_frozen
        if dead.sum() > (1 if is_passing else len(dead) / 3) or dead.all():
            drop = _power_mean(np.median(spectra[dead], axis=0)) - _power_mean(usual)
            return self._in_all_bands("no_signal", drop)
        if is_passing:
            return self._in_own_band("sound", _power_mean(spectra) - usual)
        return self._lasting_change(during, lasting, usual, is_sudden and seconds < MAX_STEP_S)

    def _lasting_change(
        self, during: Clues, lasting: np.ndarray, usual: np.ndarray, is_step: bool
    ) -> Explanation:
        highs = np.quantile([*during.ratios.values()], 0.75, axis=1)
        ratios = dict(zip(during.ratios, highs, strict=True))
        # Louder noise hides the lines too, so they name only what no other view has heard.
        if ratios.pop("lines", 0) > MIN_LINES_RATIO and max(ratios.values()) < 1:
            return self._changed_line(during.lines)
        leader = max(ratios, key=ratios.__getitem__)
        is_impacts = self.causes[leader] == "impacts"
        change = lasting - usual
        gain = np.median(change)
        unevenness = np.abs(_smoothed(change) - gain).mean()
        is_even = unevenness < max(MAX_UNEVENNESS_DB, UNEVEN_SHARE * abs(gain))
        # Machines nearby come and go, so a tone must also pass any that the training audio had.
        tones = np.minimum(_prominence(change), _prominence(lasting) - self._known_tones)
        peaks = self._peak_change(during.peaks)
        crest = np.quantile(np.abs(peaks) - np.abs(_coarse(lasting) - _coarse(usual)), 0.75)

        if (leader in ("levels", "spectrum") or is_step) and tones.max() > max(
            MIN_TONE_DB, TONE_FACTOR * max(unevenness, abs(gain))
        ):
            band = _leading_bands(tones.clip(min=0))
            return Explanation("tone", *self._in_hz(band, len(tones)), float(change[band].max()))
        have_clicks_stopped = ratios.get("intervals", 0) > 1 and is_even and abs(gain) < MIN_GAIN_DB
        if leader == "intervals" or (have_clicks_stopped and np.median(peaks) < 0):
            return (
                self._in_all_bands("rhythm", gain)
                if is_even
                else self._in_own_band("impacts", change)
            )
        if crest > max(MIN_CREST_DB, abs(gain) * is_even) and not is_step:
            return self._in_own_band("impacts", peaks)
        # Beating lowers the mean of the log spectrum too, but not the loudest moments.
        is_timing = is_impacts or leader == "modulation"
        is_beating = is_timing and gain - np.median(peaks) < -MIN_GAIN_DB
        if is_even and abs(gain) > MIN_GAIN_DB and not is_beating:
            return self._in_all_bands("level", gain)
        if is_even and (is_beating or leader == "modulation"):
            return self._in_all_bands("rhythm", gain)
        if is_even and is_impacts and abs(gain) < MIN_GAIN_DB:
            return self._in_own_band("impacts", peaks)
        return self._in_own_band("spectrum", change if is_even else _smoothed(change))

    def _changed_line(self, prominences: np.ndarray) -> Explanation:
        changes = _median(prominences.T) / DB - self.known_lines
        change = changes[np.abs(changes).sum(axis=1).argmin()]
        line = np.abs(change).argmax()
        low_hz, high_hz = self.lines_hz[line].tolist()
        return Explanation("tone", low_hz, high_hz, float(change[line]))

    def _peak_change(self, peaks: np.ndarray) -> np.ndarray:
        """Of the loudest moments, in the ticks' bands."""
        if self.known_peaks is None:
            return np.zeros(TICK_BANDS)
        spans = _in_groups(peaks, self.peak_frames)
        loudest = np.log(_median(spans.max(axis=1).T)) / DB
        loudest -= self.ignores_gain * loudest.mean()
        return loudest - _most_alike(self.known_peaks, loudest)

    def _in_all_bands(self, cause: str, change_db: np.floating | np.ndarray) -> Explanation:
        low_hz, high_hz = self.band_hz
        return Explanation(cause, float(low_hz), float(high_hz), float(change_db))

    def _in_own_band(self, cause: str, change: np.ndarray) -> Explanation:
        band = _leading_bands(change)
        return Explanation(cause, *self._in_hz(band, len(change)), float(change[band].mean()))

    def _in_hz(self, band: slice, bands: int) -> tuple[float, float]:
        """Mel band n reaches from edge n to edge n + 2."""
        low, high = (hz + MEL_CORNER_HZ for hz in self.band_hz)
        edges = np.geomspace(low, high, bands + 2) - MEL_CORNER_HZ
        return float(edges[band.start]), float(edges[band.stop + 1])


def _lasting(spectra: np.ndarray) -> np.ndarray:
    """As the background is found: the median of each step's mean."""
    return _median(_in_groups(spectra, FRAMES_PER_STEP).mean(axis=1).T)


def _in_groups(rows: np.ndarray, size: int) -> np.ndarray:
    """(groups, size, ...), without the first rows that are left over."""
    size = min(size, len(rows))
    return rows[len(rows) % size :].reshape(-1, size, rows.shape[1])


def _median(values: np.ndarray) -> np.ndarray:
    """Of the last axis. For many short rows, sorting is several times quicker than np.median."""
    ranked, count = np.sort(values), values.shape[-1]
    return (ranked[..., (count - 1) // 2] + ranked[..., count // 2]) / 2


def _most_alike(known: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """The mean of those with about its shape. Matching the level too would hide a gain."""
    gaps = observed - known
    distances = np.abs(gaps - _median(gaps)[:, None]).mean(axis=1)
    return known[distances <= ALIKE_FACTOR * distances.min()].mean(axis=0)


def _leading_bands(change: np.ndarray) -> slice:
    """Those around the largest change that reach half of it."""
    peak = np.abs(change).argmax()
    strong = np.flatnonzero(change * np.sign(change[peak]) >= abs(change[peak]) / 2)
    groups = np.split(strong, 1 + np.flatnonzero(np.diff(strong) > 1 + MAX_DIP_BANDS))
    group = next(group for group in groups if peak in group)
    return slice(group[0], group[-1] + 1)


def _smoothed(spectra: np.ndarray) -> np.ndarray:
    """A median over neighbouring bands, which removes tones."""
    padding = [(0, 0)] * (spectra.ndim - 1) + [(TONE_SURROUND_BANDS // 2,) * 2]
    padded = np.pad(spectra, padding, "reflect")
    return _median(sliding_window_view(padded, TONE_SURROUND_BANDS, axis=-1))


def _prominence(spectra: np.ndarray) -> np.ndarray:
    return spectra - _smoothed(spectra)


def _coarse(spectrum: np.ndarray) -> np.ndarray:
    """In about the bands of the ticks."""
    places = np.linspace(0, len(spectrum) - 1, 4 * TICK_BANDS)
    fine = np.interp(places, np.arange(len(spectrum)), spectrum)
    return _power_mean(fine.reshape(TICK_BANDS, -1).T)


def _power_mean(decibels: np.ndarray) -> np.ndarray:
    return np.log(np.exp(decibels * DB, dtype=float).mean(axis=0)) / DB
