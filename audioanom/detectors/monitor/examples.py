"""`monitor`'s training examples: crops of normal frames with synthetic anomalies mixed in."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from scipy.ndimage import uniform_filter
from torch import Tensor
from torch.utils.data import Dataset

from audioanom.detectors.base import ExampleSource
from audioanom.detectors.examples import FrameStore
from audioanom.detectors.monitor.intrusions import Intrusions, wiggle
from audioanom.detectors.monitor.scorer import MonitorScorer

CROPS_IN_AN_EPOCH, VALIDATION_CROPS = 1600, 128  # for each scene
CROP = 128  # frames; each half may hold an intrusion
INTRUDED_SHARE = 0.65  # of the halves
DISPLACED_SHARE = 0.25  # of the intrusions: the scene's own sound, moved in frequency
LEVELS_DB = (-15, 10)  # of an intrusion, against what it is added to
DISTINCT_INTRUSIONS = 3000


class SyntheticAnomalies(Dataset[tuple[Tensor, ...]]):
    """The network's features of normal audio with intrusions mixed in, and where those are.

    Crop n is a function of the seed and n alone, and n may go past the length.
    """

    def __init__(self, scorers: Sequence[MonitorScorer], source: ExampleSource) -> None:
        store = FrameStore(scorers[0].band_stage, scorers[0].settings.scoring.bands, source)
        self._store, self._scorers, self._seed = store, scorers, source.seed
        self._size = len(scorers) * (CROPS_IN_AN_EPOCH if source.for_training else VALIDATION_CROPS)
        self._intrusions = Intrusions(scorers[0].spectra().filters.numpy())
        self._spreads = [scorer.calibration["spread"].numpy() for scorer in scorers]
        self._made: dict[int, np.ndarray] = {}
        self._spans = [
            (store.ends[mine][-1] - store.lengths[mine].sum(), store.ends[mine][-1])
            for mine in (store.scenes == scene for scene in range(len(scorers)))
        ]

    def __len__(self) -> int:
        return self._size

    def __getitems__(self, numbers: list[int]) -> tuple[Tensor, ...]:
        scenes = [number % len(self._scorers) for number in numbers]
        crops, intruded = zip(*map(self._intruded_crop, numbers, scenes), strict=True)
        # Side by side as extra bands, all crops' backgrounds are found at once.
        frames = torch.from_numpy(np.concatenate(crops, axis=1)).log()
        contrasts = frames - self._scorers[0].background(frames, slice(0, CROP))
        contrasts = contrasts.unflatten(1, (len(numbers), -1)).transpose(0, 1)
        numbered = torch.tensor(scenes)
        parts = {s: self._scorers[s].features(contrasts[numbered == s]) for s in sorted({*scenes})}
        order = numbered.argsort(stable=True)
        targets = torch.from_numpy(np.stack(intruded))
        return torch.cat(list(parts.values())), numbered[order], targets[order]

    def _intruded_crop(self, number: int, scene: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([self._seed, number])
        power, intruded = self._varied_crop(scene, rng), np.zeros(CROP, np.float32)
        for half in (0, CROP // 2):
            if rng.random() < INTRUDED_SHARE:
                sound = self._intrusion(scene, rng)
                start = half + rng.integers(CROP // 2 - len(sound) + 1)
                span = slice(start, start + len(sound))
                level = power[span].sum(axis=1).mean() * 10 ** (rng.uniform(*LEVELS_DB) / 10)
                power[span] = self._intrusions.mixed(power[span], sound * level, rng)
                intruded[span] = 1
        return power, intruded

    def _crop(self, scene: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        """Its mean log powers, and the rest; shifted by up to two bands."""
        store, bands = self._store, self._store.frames.shape[1]
        which = store.segment_of(int(rng.integers(*self._spans[scene])))
        segment = store.frames[store.ends[which] - store.lengths[which] : store.ends[which]]
        crop = segment[rng.integers(max(1, len(segment) - CROP + 1)) :][:CROP]
        if len(crop) < CROP:
            crop = np.pad(crop, ((0, CROP - len(crop)), (0, 0)), "wrap")
        # Each band keeps its own spread, or noise would move into a steady tone's band.
        mean, spread = crop.mean(axis=0), self._spreads[scene]
        shifted = np.arange(bands) + rng.integers(-2, 3)
        return mean, ((crop - mean) / spread).take(shifted, axis=1, mode="clip") * spread

    def _varied_crop(self, scene: int, rng: Generator) -> np.ndarray:
        """Powers, varied so that a short recording is not memorised.

        The swells come from another crop, so a lively place gets large ones and a steady one none.
        """
        (mean, rest), (_, other) = self._crop(scene, rng), self._crop(scene, rng)
        swells = uniform_filter(other, (3, 1 + len(mean) // 4))[
            :, :: -1 if rng.random() < 0.3 else 1
        ]
        liveliness, colour = math.exp(rng.uniform(-0.1, 0.2)), 0.3 * wiggle(rng, len(mean), 5)
        varied = rest * liveliness + swells * rng.uniform(0, 0.6)
        return np.exp(varied + (mean + colour).astype(np.float32))

    def _intrusion(self, scene: int, rng: Generator) -> np.ndarray:
        if (number := int(rng.integers(DISTINCT_INTRUSIONS))) not in self._made:
            self._made[number] = self._intrusions.make(
                np.random.default_rng([number, self._seed, 1])
            )
        if rng.random() > DISPLACED_SHARE:
            return self._made[number]
        own = self._varied_crop(scene, rng)[: len(self._made[number])]
        bands = own.shape[1]
        shift = round(bands * rng.uniform(0.06, 0.4)) * rng.choice([-1, 1])
        own = own[:, (np.arange(bands) + shift).clip(0, bands - 1)]
        own *= np.exp(1.5 * wiggle(rng, bands, rng.integers(2, 12)))
        return own / own.sum(axis=1).mean()
