"""One scene's normal audio during a fit: its features, its folds, and the steps that are used."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from tqdm import tqdm

from audioanom.audio.masks import runs_of
from audioanom.detectors.base import NormalAudio, SetAside
from audioanom.detectors.monitor import FOLDS
from audioanom.detectors.monitor.dropouts import Concealed
from audioanom.detectors.monitor.front_end import (
    CHUNK_FRAMES,
    Descriptor,
    Features,
    FrontEnd,
    Pooled,
)
from audioanom.detectors.monitor.grids import DB, FRAMES_PER_STEP
from audioanom.inference.stages import Stage, run_through

BLOCK_LIMITS_S = (10, 120)  # the shortest is longer than any view's median
BLOCKS = 60  # aimed for, so that every fold hears every part of a long recording
# Five of the machines in `make accuracy` wander by 0.3 to 0.4 dB, and six places by 1 to 3 dB.
WANDER_LIMITS_DB = (0.5, 1.0)
TICK_SAMPLE_S = 600  # of ticks that stay in memory, spread over the audio


@dataclass(frozen=True)
class Block:
    """Steps that are held out together. All steps are numbered through the whole audio."""

    steps: slice
    segment: slice
    fold: int  # -1 for a block that is never held out


class TrainingAudio:
    """Without validation audio, each fold is held out in turn. With it, only that audio is."""

    def __init__(
        self,
        front_end: FrontEnd,
        descriptors: Sequence[Descriptor],
        train: Sequence[NormalAudio],
        validation: Sequence[NormalAudio],
    ) -> None:
        self.front_end, self._audio = front_end, [*train, *validation]
        self._concealed = [Concealed(one, front_end.rate) for one in self._audio]
        self.has_validation = bool(validation)
        self.tick_sample: list[Tensor] = []
        self._read(descriptors)
        self._pooled: dict[tuple[Descriptor, int | None], Pooled] = {}

        self.blocks = list(self._cut_into_blocks(len(train)))
        lengths = [block.steps.stop - block.steps.start for block in self.blocks]
        self.block_of = np.repeat(np.arange(len(self.blocks)), lengths)
        self.fold_of = np.repeat([block.fold for block in self.blocks], lengths)
        self.calibrates = self.fold_of >= 0
        self.trains = ~self.calibrates if validation else self.calibrates.copy()
        self.confirmed = self._confirmed_steps()
        # A rare state would look unusual when its only block is held out, and raise the threshold.
        self.calibrates = without(self.calibrates, self.confirmed)
        self.is_set_aside = np.zeros_like(self.trains)

    def pooled(self, descriptor: Descriptor, history: int | None = None) -> Pooled:
        """For every step, as scoring its segment would give it."""
        if (descriptor, history) in self._pooled:
            return self._pooled[descriptor, history]
        described, medians, counts = self._described[descriptor], [], []
        for block in self.blocks:
            around, wanted = self.with_context(block, descriptor.full_history + descriptor.span)
            part = descriptor.pooled(described[around], wanted, history)
            medians.append(part.values)
            counts.append(part.history)
        pooled = Pooled(torch.cat(medians), described, torch.cat(counts))
        if history is None:
            self._pooled[descriptor, history] = pooled
        return pooled

    @cached_property
    def liveliness(self) -> float:
        """From 0 for a steady machine to 1 for a place, by how its background wanders in 5 s."""
        background, changes = self.front_end.background, [torch.zeros(1)]
        wide_bands = F.adaptive_avg_pool1d(self.pooled(background).values, 8)
        for own in (wide_bands[segment] for segment in self.segments):
            if lag := min(background.before, len(own) // 2):
                changes.append((own[lag:] - own[:-lag]).square().mean(dim=1).sqrt())
        return float(np.interp(torch.cat(changes).median() / DB, WANDER_LIMITS_DB, (0, 1)))

    def with_context(self, block: Block, steps: int) -> tuple[slice, slice]:
        """The block with that many steps of its segment on each side, and its place in them."""
        first = max(block.segment.start, block.steps.start - steps)
        around = slice(first, min(block.segment.stop, block.steps.stop + steps))
        return around, slice(block.steps.start - first, block.steps.stop - first)

    def spectra(self, steps: slice) -> Tensor:
        """(frames, bands)."""
        return torch.from_numpy(self.frames[in_frames(steps)].copy())

    def each_step(self, measure: Callable[[Features], Tensor], context_steps: int) -> Tensor:
        """A measure of the wanted steps, for which the audio is read again."""
        parts = []
        for audio, segment in zip(self._concealed, self.segments, strict=True):
            measured = torch.cat([*self._measured(audio, measure, context_steps)])
            parts.append(measured[: segment.stop - segment.start])
        return torch.cat(parts)

    def widened(self, marked: np.ndarray, before: int, after: int) -> np.ndarray:
        """Also marks that many steps before and after each marked one, within its segment."""
        ones = np.ones(before + 1 + after)
        spread = (np.convolve(marked[segment], ones) for segment in self.segments)
        return np.concatenate([one[before : len(one) - after] > 0 for one in spread])

    def set_aside(self, suspicious: np.ndarray) -> None:
        """Leaves steps out of training and calibration, unless too little would remain."""
        suspicious = suspicious & ~self.confirmed
        if all((used & ~suspicious).sum() > used.sum() / 2 for used in self._uses):
            self.is_set_aside |= suspicious
            for used in self._uses:
                used &= ~suspicious

    def spans_set_aside(self) -> list[SetAside]:
        step_s = self.front_end.step_s
        return [dropout for one in self._concealed for dropout in one.dropouts] + [
            SetAside(audio, run.start * step_s, run.stop * step_s)
            for audio, segment in zip(self._audio, self.segments, strict=True)
            for run in runs_of(self.is_set_aside[segment])
        ]

    @property
    def _uses(self) -> tuple[np.ndarray, np.ndarray]:
        return self.trains, self.calibrates

    def _measured(
        self, audio: Concealed, measure: Callable[[Features], Tensor], context_steps: int
    ) -> Iterator[Tensor]:
        def transform(rows: Tensor, wanted: slice) -> Tensor:
            return measure(self.front_end.features(rows, wanted))

        stage = Stage(transform, context_steps * FRAMES_PER_STEP, 0, FRAMES_PER_STEP, CHUNK_FRAMES)
        return run_through([self.front_end.stage(), stage], audio.blocks())

    def _read(self, descriptors: Sequence[Descriptor]) -> None:
        """Whole steps only. The frames go to a temporary file, since they are the largest part."""
        share = TICK_SAMPLE_S / sum(audio.seconds for audio in self._audio)
        described: dict[Descriptor, list[Tensor]] = {one: [] for one in descriptors}
        ends, frames, sampled = [0], 0, 0

        def store(features: Features) -> Tensor:
            nonlocal frames, sampled
            first, stop = features.wanted.start, features.wanted.stop
            steps = slice(first // FRAMES_PER_STEP, stop // FRAMES_PER_STEP)
            spectra = features.spectra[in_frames(steps)]
            file.write(spectra.numpy().tobytes())
            for descriptor, parts in described.items():
                parts.append(descriptor.of_steps(features)[steps].clone())
            if sampled <= share * frames and len(spectra):
                self.tick_sample.append(features.ticks[in_frames(steps)].clone())
                sampled += len(spectra)
            frames += len(spectra)
            return spectra

        with tempfile.TemporaryFile(dir=self._audio[0].scratch_folder) as file:
            for audio in tqdm(self._concealed, "Measuring", leave=False, delay=0.5):
                for _ in self._measured(audio, store, max(one.span for one in descriptors)):
                    pass
                ends.append(frames // FRAMES_PER_STEP)
            file.flush()
            self.frames = np.asarray(np.memmap(file, np.float32, "r")).reshape(frames, -1)
        self.segments = [slice(*pair) for pair in pairwise(ends)]
        self._described = {one: torch.cat(parts) for one, parts in described.items()}

    def _cut_into_blocks(self, training_segments: int) -> Iterator[Block]:
        seconds = self.segments[-1].stop * self.front_end.step_s
        block_s = min(np.clip(seconds / BLOCKS, *BLOCK_LIMITS_S), seconds / FOLDS)
        count = 0
        for number, segment in enumerate(self.segments):
            length = segment.stop - segment.start
            pieces = min(length, max(1, round(length * self.front_end.step_s / block_s)))
            edges = np.linspace(segment.start, segment.stop, pieces + 1).astype(int).tolist()
            for steps in pairwise(edges):
                # Each round starts one fold later, so that folds follow no cycle in the files.
                fold = (count + count // FOLDS) % FOLDS
                if self.has_validation:
                    fold = -1 if number < training_segments else 0
                yield Block(slice(*steps), segment, fold)
                count += 1

    def _confirmed_steps(self) -> np.ndarray:
        confirmed = np.zeros(self.segments[-1].stop, bool)
        for audio, segment in zip(self._audio, self.segments, strict=True):
            ends_s = (1 + np.arange(segment.stop - segment.start)) * self.front_end.step_s
            for start_s, end_s in audio.confirmed_spans:
                confirmed[segment] |= (ends_s > start_s) & (ends_s - self.front_end.step_s < end_s)
        return confirmed


def without(steps: np.ndarray, unwanted: np.ndarray) -> np.ndarray:
    """Unless that is half of them or more, and so belongs to the normal sound."""
    kept = steps & ~unwanted
    return kept if kept.sum() > steps.sum() / 2 else steps


def in_frames(steps: slice) -> slice:
    return slice(steps.start * FRAMES_PER_STEP, steps.stop * FRAMES_PER_STEP)
