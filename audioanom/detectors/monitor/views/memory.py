"""Views that compare a descriptor with the nearest of those remembered from training.

    distance = norm(W (x - m))        ratio = distance / limit

x is the descriptor's running median, and m is a kernel-weighted mean of the remembered ones, so a
machine may have several states. W whitens the differences between similar moments of different
blocks of time, so the gaps between states do not widen it. The limit comes from cross-validation.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from audioanom.detectors.base import with_shapes
from audioanom.detectors.coreset import kcenter_coreset
from audioanom.detectors.monitor.front_end import DB, Descriptor, Features
from audioanom.detectors.monitor.training_audio import TrainingAudio, runs_of, spread_over
from audioanom.detectors.monitor.views.accepted import Exemplars, passing_share
from audioanom.detectors.monitor.views.base import RatioView

EVEN_POINTS, FAR_POINTS = 192, 64  # remembered: evenly spaced in time, then the farthest from those
SAMPLED_STEPS, CANDIDATE_STEPS = 400, 4000  # that fit the whitening; that may be remembered
SPREAD_FLOOR = 0.5 * DB
OUTLIER_FACTOR = 3.0  # times the usual distance: another state, not variation within one
RARE_SHARE = 0.05  # of the audio; a fault that fills up to 3% of it must count as rare
MAX_TRANSITION_STEPS = 4
LIMIT_QUANTILE = 0.99
HISTORY_SHARES = (1 / 32, 1 / 8, 3 / 8)  # of a full median, which get limits of their own
STEPS_AT_ONCE = 8192

# The limit's margin, chosen on machines and places in `make accuracy`.
MARGIN_AT_SIX_BLOCKS = 0.25  # it falls with the square root of the blocks
LIVELY_UNTIL_S = 300  # with more training audio, the lively margin falls in proportion


class Memory:
    def __init__(self, points: Tensor, projection: Tensor, sharpness: float) -> None:
        self._centre, self._projection = points.mean(dim=0), projection
        self._points = self.whitened(points)
        self._sizes = self._points.square().sum(dim=1)
        self._sharpness = sharpness / projection.shape[1]

    def whitened(self, points: Tensor) -> Tensor:
        return (points - self._centre) @ self._projection

    def weights(self, whitened: Tensor) -> Tensor:
        """A soft choice of the nearest, so that rounding cannot flip the result."""
        logits = (2 * whitened @ self._points.T - self._sizes) * self._sharpness
        # Weights near zero would be denormal numbers, which are slow.
        return logits.maximum(logits.amax(dim=-1, keepdim=True) - 50).softmax(dim=-1)

    def nearest(self, whitened: Tensor) -> Tensor:
        return self.weights(whitened) @ self._points


class MemoryView(RatioView):
    descriptor: Descriptor
    dimensions: int  # of the descriptor
    sharpness = 1.0  # of the kernel: a point at an RMS distance of 1 weighs exp(-sharpness)
    min_limit = 1.5  # in spreads
    tolerated_db = 2.0  # a change of gain that even the steadiest machine may have
    lively_margin = 2.0  # of the limit, where the background wanders most

    @property
    def context_steps(self) -> int:  # type: ignore[override]
        return self.descriptor.before + self.descriptor.span - 1

    def coordinates(self, values: Tensor) -> Tensor:
        """The descriptor in the basis that it is compared in."""
        return values

    def regularised(self, covariance: Tensor, blocks: int) -> Tensor:
        """By default a diagonal, shrunk towards its mean: minutes hold few distinct points."""
        variances = covariance.diagonal()
        return torch.diag(0.7 * variances + 0.3 * variances.mean())

    def norms(self, differences: Tensor) -> Tensor:
        """(..., coordinates) to (..., groups). Each group has its own limit."""
        return differences.square().mean(dim=-1, keepdim=True).sqrt()

    def suspicious_steps(self, audio: TrainingAudio) -> np.ndarray:
        """Those that have too few like them, even among their neighbours in time."""
        values, _, history = audio.pooled(self.descriptor)
        usable = self._settled(history, audio.trains | audio.calibrates)
        if not (tensors := self._learned(audio, usable)):
            return super().suspicious_steps(audio)
        memory = self._memory(tensors)
        others = memory.whitened(self.coordinates(values[spread_over(usable, SAMPLED_STEPS)]))
        rank, parts = math.ceil(RARE_SHARE * len(others)), []
        for part in values.split(STEPS_AT_ONCE):
            points = memory.whitened(self.coordinates(part))
            nearest = np.argpartition(torch.cdist(points, others).numpy(), rank)[:, rank]
            parts.append(self.norms(points - others[nearest]))
        isolation = torch.cat(parts).numpy()
        limits = np.maximum(np.quantile(isolation[usable], 0.9, axis=0), self.min_limit / 2)
        far = usable & (isolation > OUTLIER_FACTOR * limits).any(axis=1)
        for run in runs_of(far):  # a median passes through odd values between two normal states
            far[run] = run.stop - run.start > self.descriptor.span + MAX_TRANSITION_STEPS
        return audio.widened(far, self.context_steps // 2 + self.descriptor.span, 2)

    def fit(self, audio: TrainingAudio) -> Tensor | None:
        history = audio.pooled(self.descriptor).history
        if not (tensors := self._learned(audio, self._settled(history, audio.trains))):
            return None
        memories = self._fold_memories(audio, history, tensors)
        counted = audio.calibrates & (history > 0).numpy()
        if not counted.any():
            return None

        distances = self._out_of_sample(audio, memories, None)
        # A state that only one fold holds says nothing about the variation within a state.
        usual = np.quantile(distances[counted], 0.75, axis=0).clip(min=self.min_limit / 2)
        is_own_state = counted & (distances.numpy() > OUTLIER_FACTOR * usual).any(axis=1)
        audio.calibrates &= ~is_own_state
        counted &= ~is_own_state

        full = self.descriptor.full_history
        lengths = sorted({max(1, round(share * full)) for share in HISTORY_SHARES} | {full})
        highest = []
        for length in lengths:
            found = distances if length == full else self._out_of_sample(audio, memories, length)
            is_filled = counted & (history >= min(length, int(history[counted].median()))).numpy()
            highest.append(np.quantile(found[is_filled], LIMIT_QUANTILE, axis=0).clip(min=1e-3))
        # A shorter median is never trusted more than a longer one.
        limits = np.maximum.accumulate(np.array(highest)[::-1])[::-1] * self._margin(audio)
        # Every file starts with short medians, so the lowest limits grow with their noise too.
        limits = np.maximum(limits, self._least(tensors) * np.sqrt(limits / limits[-1]))
        table = [np.interp(np.arange(full) + 1, lengths, column) for column in limits.T]
        tensors["limits"] = torch.tensor(np.transpose(table)).float()
        self.tensors = tensors | {"must_persist": torch.tensor(1.0)}
        return self._ratios(distances, history)

    def load(self, stored: dict[str, Tensor]) -> None:
        example = self.coordinates(torch.zeros(self.dimensions))
        self.tensors = with_shapes(
            stored,
            remembered=(None, self.dimensions),
            projection=(len(example), len(example)),
            must_persist=(),
            limits=(None, len(self.norms(example))),
        )
        if "accepted" in stored:
            self.tensors |= with_shapes(stored, accepted=(None, len(example)), accepted_spread=())

    def deviations(self, features: Features) -> Tensor:
        """Of each wanted step from the nearest normal ones, as `accepted` holds them."""
        memory = self._memory(self.tensors)
        points = memory.whitened(self.coordinates(features.pooled(self.descriptor).values))
        return points - memory.nearest(points)

    def measure(self, drift_steps: float | None) -> Callable[[Features], Tensor]:
        memory = self._memory(self.tensors)
        must_persist = bool(self.tensors["must_persist"])
        recent = drift_steps and _RunningMean(drift_steps)
        accepted = Exemplars(self.tensors["accepted"]) if "accepted" in self.tensors else None

        def ratios(features: Features) -> Tensor:
            values, latest, history = features.pooled(self.descriptor)
            points = memory.whitened(self.coordinates(values))
            nearest = memory.nearest(points)
            found = self._ratios(self.norms(points - nearest), history)
            if accepted:
                passing = passing_share(features, self.descriptor, self.tensors["accepted_spread"])
                left = self.norms(accepted.unexplained(points - nearest, passing))
                found = found.minimum(self._ratios(left, history) / (1 + passing))
            if must_persist:  # a median lags, and would report a change for seconds after its end
                now = memory.whitened(self.coordinates(latest))
                found = found.minimum(self._ratios(self.norms(now - memory.nearest(now)), history))
            if recent and (begun := history > 0).any():
                # It starts from the training audio, or a fault already there would be the norm.
                drifted = self.norms(points[begun] - recent(points[begun], nearest[begun][:1]))
                found[begun] = found[begun].minimum(self._ratios(drifted, history[begun]))
            return found

        return ratios

    def _memory(self, tensors: dict[str, Tensor]) -> Memory:
        points = self.coordinates(tensors["remembered"])
        return Memory(points, tensors["projection"], self.sharpness)

    def _least(self, tensors: dict[str, Tensor]) -> np.ndarray:
        """The lowest limits, which a small change of gain must stay under."""
        usual = tensors["remembered"][0]
        change = self.coordinates(usual + self.tolerated_db * DB) - self.coordinates(usual)
        return self.norms(change @ tensors["projection"]).clamp(min=self.min_limit).numpy()

    def _margin(self, audio: TrainingAudio) -> float:
        """Wider for few blocks, and for a background that wanders, which minutes never cover."""
        lively = self.lively_margin * audio.liveliness
        lively *= min(1, LIVELY_UNTIL_S / (audio.trains.sum() * audio.front_end.step_s))
        blocks = len(np.unique(audio.block_of[audio.calibrates]))
        return 1 + MARGIN_AT_SIX_BLOCKS * math.sqrt(6 / blocks) + float(lively)

    def _ratios(self, distances: Tensor, history: Tensor) -> Tensor:
        limits = self.tensors["limits"]
        rows = (history - 1).clamp(min=0).clamp(max=limits.shape[0] - 1)
        return (distances / limits[rows]).amax(dim=-1) * (history > 0)

    def _settled(self, history: Tensor, steps: np.ndarray) -> np.ndarray:
        """Without the noisy medians at the start of each segment."""
        counts = history.numpy()
        return steps & (counts > 0) & (counts >= np.median(counts) / 2)

    def _learned(self, audio: TrainingAudio, steps: np.ndarray) -> dict[str, Tensor]:
        """The projection and the remembered descriptors; nothing if the steps are in one block."""
        values, sampled = audio.pooled(self.descriptor).values, spread_over(steps, SAMPLED_STEPS)
        if (blocks := len(np.unique(audio.block_of[sampled]))) < 2:
            return {}
        points = self.coordinates(values[sampled])
        differences = _differences_within_states(points, audio.block_of[sampled], blocks).double()
        covariance = self.regularised(differences.T @ differences / len(differences), blocks)
        variances, axes = torch.linalg.eigh(covariance)
        # The symmetric whitening leaves each coordinate in its place.
        projection = (axes * (variances + SPREAD_FLOOR**2).rsqrt() @ axes.T).float()
        candidates = values[spread_over(steps, CANDIDATE_STEPS)]
        even = spread_over(np.ones(len(candidates), bool), EVEN_POINTS).tolist()
        chosen = kcenter_coreset(self.coordinates(candidates) @ projection, even, FAR_POINTS)
        return {"projection": projection, "remembered": candidates[chosen]}

    def _fold_memories(
        self, audio: TrainingAudio, history: Tensor, whole: dict[str, Tensor]
    ) -> dict[int, Memory]:
        memories, reach = {}, self.context_steps // 2
        for fold in np.unique(audio.fold_of[audio.calibrates]).tolist():
            held_out = audio.fold_of == fold
            # Medians near the held-out block share its audio, so they are left out if they can be.
            apart = (audio.widened(held_out, reach, reach), held_out)
            learned = (
                self._learned(audio, self._settled(history, audio.trains & ~a)) for a in apart
            )
            memories[fold] = self._memory(next(filter(None, learned), whole))
        return memories

    def _out_of_sample(
        self, audio: TrainingAudio, memories: dict[int, Memory], history: int | None
    ) -> Tensor:
        """(steps, groups) distances, which are 0 for steps that are never held out."""
        values = audio.pooled(self.descriptor, history).values
        distances = torch.zeros(len(values), len(self.norms(self.coordinates(values[0]))))
        for fold, memory in memories.items():
            for steps in torch.from_numpy(np.flatnonzero(audio.fold_of == fold)).split(
                STEPS_AT_ONCE
            ):
                points = memory.whitened(self.coordinates(values[steps]))
                distances[steps] = self.norms(points - memory.nearest(points))
        return distances


def _differences_within_states(points: Tensor, block_of: np.ndarray, blocks: int) -> Tensor:
    """Between each point and some of the nearer ones in other blocks."""
    gaps = torch.cdist(points, points).numpy()
    gaps[block_of[:, None] == block_of] = np.inf
    # With more blocks, about eight of them are enough to compare with, and more states stay apart.
    shares = np.linspace(0, min(0.5, 8 / blocks), 6)
    ranks = (np.isfinite(gaps).sum(axis=1, keepdims=True) * shares).astype(int)
    others = np.take_along_axis(gaps.argsort(axis=1), ranks, axis=1)
    differences = (points[:, None] - points[others]).flatten(0, 1)
    sizes = differences.norm(dim=1)
    kept = differences[sizes <= OUTLIER_FACTOR * sizes.median()]
    # Nor may a rare tone widen its own coordinate. Five medians are 3.4 standard deviations.
    bound = 5 * kept.abs().median(dim=0).values + SPREAD_FLOOR
    return kept.clamp(-bound, bound)


class _RunningMean:
    """An exponential one. Call it with consecutive steps, each once."""

    def __init__(self, time_constant_steps: float) -> None:
        self._kept = math.exp(-1 / time_constant_steps)
        self._state: np.ndarray | None = None

    def __call__(self, points: Tensor, start: Tensor) -> Tensor:
        from scipy.signal import lfilter  # slow to import, and seldom needed

        if self._state is None:
            self._state = self._kept * start.double().numpy()
        means, self._state = lfilter([1 - self._kept], [1, -self._kept], points, 0, self._state)
        return torch.from_numpy(means).float()
