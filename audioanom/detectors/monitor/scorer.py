"""`monitor`'s score: sudden sounds against the last seconds, lasting ones against training.

audio → log-mel frames ┬ less their running median ┬ the network's logit of an intrusion ┬ score
                       │                           └ Mahalanobis distance ───────────────┤
                       └ the running median itself → distance from the training audio's ─┘
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import torch
from torch import Tensor
from torch.utils.data import Dataset

from audioanom.audio.features import LogMel, mel_filters, neighbours, running_median, smoothed
from audioanom.detectors.base import ExampleSource, NormalAudio, TrainableScorer, with_shapes
from audioanom.detectors.moments import Moments, log_distance
from audioanom.detectors.monitor import lasting
from audioanom.inference.stages import Stage, run_through

LOWEST_HZ = 20
TOP = 0.45  # of the rate: above it, a resampled file differs from one recorded at that rate
NOISE_FLOOR = 1e-5  # the RMS of white noise, after the gain, below which nothing is heard
POOL = 4  # frames that share a background
CHUNK = 2048  # frames
DISTANCE_WEIGHT = 0.3  # logits for each standard deviation
MIN_DISTANCE_SPREAD = 0.04  # or a codec would raise alarms in a very steady place
SWELL_FRAMES = 16  # frames, over which a background's own variation is measured
SLOPE_BELOW, SLOPE_ABOVE = 20.0, 50.0  # of the lasting logit, which is 0 at the tolerance
USUAL_LOGIT, LOGITS_PER_E = -3.0, 10.0


class MonitorScorer(TrainableScorer):
    follows_drift = exports_to_onnx = has_endless_examples = True
    min_judged_s = 0.9  # a shorter background is so noisy that it looks like a change

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        rate, scoring = self.settings.sample_rate, self.settings.scoring
        filters = mel_filters(rate, self.frame, scoring.bands, (LOWEST_HZ, TOP * rate))
        floor = NOISE_FLOOR**2 * 3 / 8 * self.frame * filters.sum(dim=0).clamp(min=1)
        self._log_mel = LogMel(self.frame, filters * self.settings.gain**2, floor)
        self._bands, self._probes = scoring.bands, len(lasting.probed(torch.zeros(scoring.bands)))
        self._before = int(self.frames_in(scoring.background_before_s) / POOL)
        self._after = int(self.frames_in(scoring.background_after_s) / POOL)

    def prepare(self, train: Iterable[NormalAudio], held_out: Sequence[NormalAudio]) -> None:
        contrasts, swells, sampled = Moments(self._bands), Moments(self._probes), []
        for contrast, background in self._split(train):
            contrasts.add(contrast)
            starts = torch.arange(0, len(contrast), SWELL_FRAMES)
            firsts = starts.clamp(max=len(contrast) - SWELL_FRAMES)
            swell = neighbours(contrast + background, firsts, SWELL_FRAMES).mean(dim=1)
            swells.add(lasting.probed(swell) - lasting.probed(background[starts]))
            sampled.append(background[::SWELL_FRAMES].clone())
        probe_spread = lasting.spreads(swells.covariance.diagonal(), torch.cat(sampled))
        self.calibration = {
            "mean": contrasts.mean.float(),
            "whitening": contrasts.whitening.float(),
            "spread": contrasts.shrunk_covariance.diagonal().sqrt().float(),
            "probe_spread": probe_spread,
            "backgrounds": lasting.kcenter_coreset(torch.cat(sampled), probe_spread),
            "tolerance": torch.ones_like(probe_spread),
        }
        sudden, sampled = [], []
        for contrast, background in self._split(held_out):
            distances = self.features(contrast)[:, -1]
            sudden.append(self.smooth(distances, slice(0, len(distances))))
            sampled.append(background[::SWELL_FRAMES].clone())
        self.calibration |= {
            "usual_distance": torch.cat(sudden).median(),
            "distance_spread": torch.cat(sudden).std(correction=0).clamp(min=MIN_DISTANCE_SPREAD),
            "tolerance": self._memory().tolerance_for(torch.cat(sampled)),
        }

    @classmethod
    def examples(cls, scorers: Sequence[Self], source: ExampleSource) -> Dataset:
        from audioanom.detectors.monitor.examples import SyntheticAnomalies  # SciPy is slow to load

        return SyntheticAnomalies(scorers, source)

    def load_calibration(self, stored: dict[str, Tensor]) -> None:
        bands, probes = self._bands, self._probes
        self.calibration = with_shapes(
            stored,
            mean=(bands,),
            spread=(bands,),
            whitening=(bands, bands),
            backgrounds=(None, bands),
            probe_spread=(probes,),
            tolerance=(probes,),
            usual_distance=(),
            distance_spread=(),
        )

    def stages(self, follow_drift_s: float | None = None) -> list[Stage]:
        known, memory = self.calibration, self._memory()
        drift = follow_drift_s and lasting.DriftFollower(memory, self.frames_in(follow_drift_s))

        def score(frames: Tensor, wanted: slice) -> Tensor:
            features = self.features(frames[:, 0])
            logits = self.network(features[None], self.scene)[0]
            distance = self.smooth(features[:, -1], wanted)
            sudden = smoothed(logits, wanted, self.smoothing_sigma / 2, logit_reach)
            sudden += (
                DISTANCE_WEIGHT * (distance - known["usual_distance"]) / known["distance_spread"]
            )
            change = (drift or memory).distance(frames[wanted, 1])
            evidence = sudden.logaddexp(
                SLOPE_BELOW * (change.clamp(max=1) - 1) + SLOPE_ABOVE * change.clamp(min=1).log()
            )
            # Exponential near the threshold, and only quadratic far above it.
            return (2 * ((evidence - USUAL_LOGIT) / (2 * LOGITS_PER_E)).asinh()).exp()

        logit_reach = int(0.4 * self.smoothing_reach)
        before = max(self.network.context_before + logit_reach, self.smoothing_reach)
        after = max(self.network.context_after + logit_reach, self.smoothing_reach)
        return [*self._split_stages(), Stage(score, before, after, chunk=CHUNK)]

    def spectra(self) -> LogMel:
        return self._log_mel

    def usual_spectrum(self, before: Tensor, during: Tensor) -> Tensor:
        memory = self._memory()
        return before if memory.distance(before) < 1 else memory.nearest_spectrum(during)

    def cutoff_hz(self, audio: Tensor) -> float | None:
        spectrum = self._log_mel(audio, slice(0, len(audio))).mean(dim=0)
        band = lasting.last_band_before_a_wall(spectrum, self.calibration["backgrounds"])
        if band is None:
            return None
        return int(self._log_mel.filters[:, band].argmax()) * self.settings.sample_rate / self.frame

    def band_stage(self) -> Stage:
        return Stage.of_frames(self._log_mel, self.frame)

    def background(self, frames: Tensor, wanted: slice) -> Tensor:
        """A running median of short means: sixteen times less to sort than one of frames."""
        pools = neighbours(frames, torch.arange(0, frames.shape[0], POOL), POOL)
        pooled = slice(wanted.start // POOL, (wanted.stop - 1) // POOL + 1)
        medians = running_median(pools.mean(dim=1), pooled, self._before, self._after)
        return medians[torch.arange(wanted.stop - wanted.start) // POOL]

    def features(self, contrast: Tensor) -> Tensor:
        """What the network reads, from (..., bands) frames less their background."""
        whitened = (contrast - self.calibration["mean"]) @ self.calibration["whitening"]
        views = [_compressed(contrast / self.calibration["spread"]), _compressed(whitened)]
        return torch.cat([*views, contrast / 2, 4 * log_distance(whitened)[..., None]], dim=-1)

    def _memory(self) -> lasting.Memory:
        known = self.calibration
        return lasting.Memory(known["backgrounds"], known["probe_spread"], known["tolerance"])

    def _split_stages(self) -> list[Stage]:
        def split(frames: Tensor, wanted: slice) -> Tensor:
            background = self.background(frames, wanted)
            return torch.stack([frames[wanted] - background, background], dim=1)

        before, after = POOL * self._before, POOL * self._after
        return [self.band_stage(), Stage(split, before, after, POOL, CHUNK)]

    def _split(self, segments: Iterable[NormalAudio]) -> Iterator[tuple[Tensor, ...]]:
        for segment in segments:
            for frames in run_through(self._split_stages(), segment.blocks()):
                yield frames.unbind(dim=1)


def _compressed(values: Tensor) -> Tensor:
    return values.abs().log1p() * values.sign()
