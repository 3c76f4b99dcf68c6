"""`monitor`'s score: the evidence of its views on one scale, of which the highest counts.

audio → frames and ticks ┬ new sounds, against the last seconds ──────────────┬ soft maximum → score
                         ├ levels and tones; spectrum; envelope               │
                         ├ impacts; modulation; intervals between clicks      │
                         └ the machine's own spectral lines ──────────────────┘
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from audioanom.audio.features import POWER_FLOOR, LogMel
from audioanom.detectors.base import ExampleSource, NormalAudio, TrainableScorer, with_shapes
from audioanom.detectors.monitor.causes import MonitorExplainer
from audioanom.detectors.monitor.drift import Drift
from audioanom.detectors.monitor.front_end import CHUNK_FRAMES, FrontEnd, by_frame
from audioanom.detectors.monitor.grids import DB, FRAMES_PER_STEP
from audioanom.detectors.monitor.line_search import steady_lines
from audioanom.detectors.monitor.training_audio import TrainingAudio, in_frames
from audioanom.detectors.monitor.views.base import USUAL_EVIDENCE, RatioView, evidence_of
from audioanom.detectors.monitor.views.impacts import ImpactsView, Peaks
from audioanom.detectors.monitor.views.intervals import IntervalsView
from audioanom.detectors.monitor.views.levels import LevelsView
from audioanom.detectors.monitor.views.lines import LinesView
from audioanom.detectors.monitor.views.loudness import LoudnessView
from audioanom.detectors.monitor.views.modulation import ModulationView
from audioanom.detectors.monitor.views.new_sounds import NewSounds
from audioanom.detectors.monitor.views.spectrum import EnvelopeView, SpectrumView
from audioanom.detectors.monitor.views.states import no_states
from audioanom.detectors.monitor.views.strikes import StrikesView
from audioanom.detectors.monitor.zoom import Zoom
from audioanom.inference.events import Frames
from audioanom.inference.model_file import with_prefix
from audioanom.inference.stages import Stage

VIEWS = (
    *(LoudnessView, LevelsView, SpectrumView, EnvelopeView),
    *(ImpactsView, StrikesView, ModulationView, IntervalsView),
)
ALARM_EVIDENCE = 1.0  # of a new sound at its limit; the other views have 0 at theirs
EVIDENCE_PER_E = 10.0  # that multiplies a low score by e


def score_of(evidence: Tensor) -> Tensor:
    """Exponential near the threshold, and only quadratic far above it."""
    return (2 * ((evidence - USUAL_EVIDENCE) / (2 * EVIDENCE_PER_E)).asinh()).exp()


class MonitorScorer(TrainableScorer):
    """It runs on the CPU in float32: reading the audio takes about as long as scoring it."""

    follows_drift = explains = exports_to_onnx = has_endless_examples = tests_itself = True
    min_threshold = float(score_of(torch.tensor(ALARM_EVIDENCE)))
    min_judged_s = 0.9  # a shorter background is so noisy that it looks like a change

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        settings = self.settings
        self.front_end = FrontEnd(settings, self.frame)
        self.band_hz = self.front_end.band_hz
        smoothing_s = settings.scoring.smoothing_s
        self.new_sounds = NewSounds(self.front_end, self.network, self.scene, smoothing_s)
        self._build_views(lines=torch.empty(0))

    def prepare(self, train: Iterable[NormalAudio], held_out: Sequence[NormalAudio]) -> None:
        train = [*train]
        self._build_views(steady_lines(self.front_end, train))
        descriptors = [*dict.fromkeys(view.descriptor for view in self.views if view.descriptor)]
        self.audio = audio = TrainingAudio(self.front_end, descriptors, train, held_out)
        audio.set_aside(np.any([view.suspicious_steps(audio) for view in self.views], axis=0))
        self.new_sounds.learn_states(audio)
        audio.set_aside(self.new_sounds.suspicious_steps(audio))
        self.set_aside = audio.spans_set_aside()
        self.new_sounds.prepare(audio)

    @classmethod
    def examples(cls, scorers: Sequence[Self], source: ExampleSource) -> Dataset:
        from audioanom.detectors.monitor.examples import SyntheticAnomalies

        return SyntheticAnomalies(scorers, source)

    def for_device(self, device: torch.device) -> Self:
        self.network.cpu().eval()
        return self

    def calibrate(self, train: Iterable[NormalAudio], held_out: Sequence[NormalAudio]) -> None:
        # It imports SciPy, which scoring does not need.
        from audioanom.detectors.monitor.views.new_sounds_limit import limits_from

        audio = self.audio
        ratios = torch.stack([r for view in self.views if (r := view.fit(audio)) is not None], 1)
        sudden = self.new_sounds.out_of_sample(audio)
        # New sounds get their own limit, so that a noisy place cannot deafen the other views.
        usual = sudden[torch.from_numpy(audio.calibrates.repeat(FRAMES_PER_STEP))].median()
        per_hour = self.settings.scoring.false_alarms_per_hour
        rises = sudden - usual
        limits = limits_from(self._held_out(rises.double().exp()), float(usual), per_hour)
        own_scale, scale = ((ALARM_EVIDENCE - USUAL_EVIDENCE) / limit for limit in limits)
        offset = USUAL_EVIDENCE - scale * usual
        self.new_sounds.tensors |= {"scale": torch.tensor(scale), "offset": offset}
        # The threshold is set with the audio's own limit, or it would undo the shrinkage.
        evidence = USUAL_EVIDENCE + own_scale * rises
        lasting = by_frame(evidence_of(ratios, self._fitted_views).amax(dim=1), len(sudden))
        self._normal = self._held_out(score_of(evidence.logaddexp(lasting)))
        self.calibration = {
            f"{view.name}.{name}": tensor
            for view in (self.new_sounds, *self.views)
            for name, tensor in view.tensors.items()
        }

    def remarks(self) -> list[str]:
        return [lines.remark()] if (lines := self._fitted_lines) else []

    def out_of_sample(self, held_out: Iterable[NormalAudio]) -> list[Frames]:
        return self._normal

    def load_calibration(self, stored: dict[str, Tensor]) -> None:
        lines = with_prefix("lines.", stored)
        self._build_views(with_shapes(lines, bins=(None,))["bins"] if lines else torch.empty(0))
        for view in (self.new_sounds, *self.views):
            own = with_prefix(f"{view.name}.", stored)
            if own or view in (self.new_sounds, self._levels):
                view.load(own)
        self.calibration = stored

    @staticmethod
    def upgraded_calibration(stored: dict[str, Tensor], version: int) -> dict[str, Tensor]:
        if version >= 3:
            return stored
        # Format 2 has the new sounds and the levels, with one limit for wide bands and tones.
        kept = ("mean", "spread", "whitening", "usual_distance", "distance_spread")
        return {f"new_sounds.{name}": stored[name] for name in kept} | {
            "new_sounds.states": no_states(stored["mean"].numel()),
            "new_sounds.scale": torch.tensor(1.0),
            "new_sounds.offset": torch.tensor(0.0),
            "levels.remembered": stored["backgrounds"],
            "levels.projection": torch.diag(1 / stored["probe_spread"].flatten()),
            "levels.must_persist": torch.tensor(0.0),
            "levels.limits": stored["tolerance"][None, [0, 1, -1]],
        }

    def stages(self, follow_drift_s: float | None = None) -> list[Stage]:
        return self._stages(follow_drift_s, with_clues=False)

    def stages_with_clues(self, follow_drift_s: float | None = None) -> list[Stage]:
        return self._stages(follow_drift_s, with_clues=True)

    @cached_property
    def explainer(self) -> MonitorExplainer:
        front_end, filters = self.front_end, self.front_end.log_mel.filters
        peaks = self.calibration.get("impacts.remembered")
        lines = self._fitted_lines
        return MonitorExplainer(
            causes={view.name: view.cause for view in self._fitted_views},
            frame_s=front_end.frame_s,
            band_hz=front_end.band_hz,
            ignores_gain=front_end.ignores_gain,
            alarm_score=self.min_threshold,
            centres_hz=filters.argmax(dim=0).numpy() / front_end.frame_s,
            widths=filters.sum(dim=0).clamp(min=POWER_FLOOR).log().numpy() / DB,
            known=self._levels.tensors["remembered"].numpy() / DB,
            known_peaks=None if peaks is None else peaks.float().numpy() / DB,
            peak_frames=Peaks.span * FRAMES_PER_STEP,
            lines_hz=lines.bands_hz() if lines else np.empty(0),
            known_lines=lines.tensors["remembered"].numpy() / DB if lines else np.empty(0),
        )

    def _build_views(self, lines: Tensor) -> None:
        """`lines` are the bins of the sound's spectral lines, if it has any."""
        front_end = self.front_end
        self.views: list[RatioView] = [view(front_end) for view in VIEWS]
        self._levels = next(view for view in self.views if isinstance(view, LevelsView))
        front_end.zoom = Zoom(lines, self.frame, front_end.floor_rms) if len(lines) else None
        if front_end.zoom:
            self.views.append(LinesView(front_end, front_end.zoom))

    @property
    def _fitted_views(self) -> list[RatioView]:
        return [view for view in self.views if view.tensors]

    @property
    def _fitted_lines(self) -> LinesView | None:
        return next((view for view in self._fitted_views if isinstance(view, LinesView)), None)

    def _stages(self, follow_drift_s: float | None, with_clues: bool) -> list[Stage]:
        front_end, new_sounds, views = self.front_end, self.new_sounds, self._fitted_views
        drift = Drift(follow_drift_s, front_end.step_s) if follow_drift_s else None
        measures, lines = [view.measure() for view in views], self._fitted_lines
        own = front_end.bands + 1  # the columns that `new_sounds` reads

        def against_training(rows: Tensor, wanted: slice) -> Tensor:
            """Each frame's contrast with the background, the lasting views' evidence, and clues."""
            features = front_end.features(rows, wanted, drift)
            frames = new_sounds.frames_of(features)
            count = frames.shape[0]
            ratios = torch.stack([measure(features) for measure in measures], dim=1)
            columns = [frames, by_frame(evidence_of(ratios, views).amax(dim=1), count)[:, None]]
            if with_clues:
                peaks = features.ticks[wanted].amax(dim=1)
                columns += [by_frame(ratios, count), features.spectra[wanted], peaks]
                if lines:
                    columns.append(by_frame(features.pooled(lines.descriptor).values, count))
            return torch.cat(columns, dim=1)

        def score(frames: Tensor, wanted: slice) -> Tensor:
            sudden = new_sounds.evidence(frames[:, :own], wanted)
            evidence = sudden.logaddexp(frames[wanted, own])
            is_switching = new_sounds.is_switching(frames[:, :own], wanted)
            scores = score_of(torch.where(is_switching, USUAL_EVIDENCE, evidence))
            if not with_clues:
                return scores
            return torch.cat([scores[:, None], sudden[:, None], frames[wanted, own + 1 :]], dim=1)

        before = FRAMES_PER_STEP * max(view.context_steps for view in views)
        after = FRAMES_PER_STEP * front_end.background.after
        lasting = Stage(against_training, before, after, FRAMES_PER_STEP, CHUNK_FRAMES)
        lasting.state = drift.state if drift else None
        return [
            front_end.stage(),
            lasting,
            Stage(score, new_sounds.frames_before, new_sounds.frames_after, chunk=CHUNK_FRAMES),
        ]

    def spectra(self) -> LogMel:
        return self.front_end.log_mel

    def _held_out(self, scores: Tensor) -> list[Frames]:
        """Of each segment, the frames that calibrate, joined end to end."""
        found = []
        for segment in self.audio.segments:
            counted = self.audio.calibrates[segment].repeat(FRAMES_PER_STEP)
            if counted.any():
                edges = np.arange(counted.sum() + 1) * self.front_end.frame_s
                found.append(
                    Frames(edges[:-1], edges[1:], scores.numpy()[in_frames(segment)][counted])
                )
        return found
