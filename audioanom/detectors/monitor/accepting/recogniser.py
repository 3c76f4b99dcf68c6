"""Training the network that tells accepted sounds from all others, alone or mixed with them."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from audioanom.detectors.monitor.intrusions import Intrusions, wiggle
from audioanom.detectors.monitor.views.accepted import CLIP_FRAMES, new_recogniser
from audioanom.detectors.monitor.views.new_sounds import NewSounds

# These were chosen with benchmarks/accept.py.
STEPS, BATCH_SIZE, LEARNING_RATE = 800, 16, 5e-3
DISTINCT_INTRUSIONS = 1500
NORMAL_SHARE, UNVARIED_SHARE, INTRUDED_SHARE = 0.3, 0.15, 0.6  # of the examples
LEVELS_DB = (-8, 12)  # of an intrusion, against what it is added to
DISPLACED_SHARE = 0.15  # of the accepted clips are moved so far in frequency that they are others
TONE_SHARE, TONES_DB = 0.25, (10, 30)  # of the intrusions; and their height above the background
# Some varied clips start out of quiet, and their score rises a few frames before they do.
ONSET_SHARE, ONSET_FRAMES = 0.4, 4
DIP_SHARE = 0.1  # of the intrusions are turned into dips, so that a dropout is never accepted
MAX_SHIFT_BANDS, LOG_STRENGTH, COLOUR = 3, 0.4, 0.2  # how another example of a sound may differ
VARIED_WEIGHT, UNVARIED_WEIGHT, NORMAL_WEIGHT = 0.5, 3.0, 0.05  # in the loss; an intrusion's is 1
MIN_LOGIT, MAX_LIFT = 0.0, 0.5  # that every accepted frame is lifted to; and by at most


def trained_recogniser(view: NewSounds, clips: Tensor, backgrounds: Tensor) -> dict[str, Tensor]:
    """Its weights. `clips` is (clips, CLIP_FRAMES, bands + 1): contrasts, and 1 where accepted."""
    examples = _Examples(view, clips.numpy(), backgrounds.exp().numpy())
    network = new_recogniser(view.front_end.bands)
    optimizer = torch.optim.AdamW(network.parameters(), LEARNING_RATE, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, total_steps=STEPS)
    scene = torch.zeros(BATCH_SIZE, dtype=torch.long)  # each scene has its own recogniser
    for _ in range(STEPS):
        batch = zip(*(examples.next() for _ in range(BATCH_SIZE)), strict=True)
        contrast, accepted, weights = (torch.from_numpy(np.stack(one)).float() for one in batch)
        optimizer.zero_grad()
        network.loss(view.network_input(contrast), scene, accepted, weights[:, None]).backward()
        optimizer.step()
        schedule.step()
    with torch.no_grad():
        logits = [view.recognition(network, clip, slice(0, CLIP_FRAMES)) for clip in clips]
        lowest = torch.stack(logits)[clips[..., -1] > 0].min()
    trained = dict(network.state_dict())
    return trained | {
        "output.bias": trained["output.bias"] + (MIN_LOGIT - lowest).clamp(0, MAX_LIFT)
    }


class _Examples:
    def __init__(self, view: NewSounds, clips: np.ndarray, backgrounds: np.ndarray) -> None:
        self._clips, self._backgrounds = clips, backgrounds
        self._rng = rng = np.random.default_rng(0)
        self._mean = view.tensors["mean"].numpy()
        # Gaussian frames with the covariance of the training audio stand in for it.
        white = torch.from_numpy(rng.standard_normal((64 * CLIP_FRAMES, len(self._mean)), "f4"))
        self._normal = (white @ view.tensors["whitening"].inverse()).numpy() + self._mean
        self._intrusions = Intrusions(view.front_end.log_mel.filters.numpy())
        self._sounds = [self._intrusions.make(rng) for _ in range(DISTINCT_INTRUSIONS)]

    def next(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A clip's contrast, its accepted frames, and each frame's weight in the loss."""
        rng = self._rng
        normal = self._normal[rng.integers(len(self._normal), size=CLIP_FRAMES)]
        if rng.random() < NORMAL_SHARE:
            contrast = normal
            accepted, weights = np.zeros(CLIP_FRAMES), np.full(CLIP_FRAMES, NORMAL_WEIGHT)
        else:
            clip = self._clips[rng.integers(len(self._clips))]
            is_varied = rng.random() > UNVARIED_SHARE
            clip = _varied(clip, rng) if is_varied else clip.copy()
            contrast, accepted = clip[:, :-1], clip[:, -1]
            if is_varied:  # other noise, so that a few clips are not known by theirs
                contrast += rng.uniform(0, 0.7) * (normal - self._mean)
                if rng.random() < ONSET_SHARE:
                    onset = rng.integers(ONSET_FRAMES, CLIP_FRAMES // 2)
                    contrast[:onset], accepted[: onset - ONSET_FRAMES] = normal[:onset], 0
            weights = accepted * (VARIED_WEIGHT if is_varied else UNVARIED_WEIGHT)
            if rng.random() < DISPLACED_SHARE:
                shift = round(len(self._mean) * rng.uniform(0.12, 0.5)) * rng.choice([-1, 1])
                contrast, accepted, weights = (
                    np.roll(contrast, shift, axis=1),
                    0 * accepted,
                    accepted,
                )
        if rng.random() < INTRUDED_SHARE:
            span, is_audible = self._intrude(contrast)
            accepted[span][is_audible], weights[span][is_audible] = 0, 1
        return contrast, accepted, weights

    def _intrude(self, contrast: np.ndarray) -> tuple[slice, np.ndarray]:
        rng = self._rng
        sound = self._sounds[rng.integers(len(self._sounds))]
        start = rng.integers(CLIP_FRAMES - len(sound) + 1)
        span = slice(start, start + len(sound))
        background = self._backgrounds[rng.integers(len(self._backgrounds))]
        power = np.exp(contrast[span]) * background
        # Against the background or the accepted sound, whichever is drawn, and all between.
        reference = background.sum() * (power.sum(axis=1).mean() / background.sum()) ** rng.random()
        level = reference * 10 ** (rng.uniform(*LEVELS_DB) / 10)
        added = sound * level
        if rng.random() < TONE_SHARE:  # it moves so few bands that a loud sound would hide it
            offsets = (np.arange(len(background)) - rng.uniform(0, len(background))) / 0.5
            line = np.exp(-0.5 * np.square(offsets).clip(max=60))
            added = background * line * 10 ** (rng.uniform(*TONES_DB) / 10)
        rise = np.log(self._intrusions.mixed(power, added, rng) / power)
        contrast[span] += -rise if rng.random() < DIP_SHARE else rise
        return span, rise.max(axis=1) > 1.5


def _varied(clip: np.ndarray, rng: Generator) -> np.ndarray:
    """Faster or slower, higher or lower, stronger or weaker, and in another colour."""
    bands = clip.shape[1] - 1
    times = (np.arange(CLIP_FRAMES) - CLIP_FRAMES / 2) * rng.uniform(0.8, 1.25)
    times += CLIP_FRAMES / 2 + rng.uniform(-8, 8)
    varied = clip[np.abs(CLIP_FRAMES - 1 - np.abs(CLIP_FRAMES - 1 - times.astype(int)))]
    shift = MAX_SHIFT_BANDS * rng.uniform(-1, 1) + wiggle(rng, bands, 4) / 2
    strength = rng.uniform(-LOG_STRENGTH, LOG_STRENGTH) + COLOUR * wiggle(rng, bands, 6)
    sources = (np.arange(bands) + shift).round().astype(int).clip(0, bands - 1)
    varied[:, :-1] = varied[:, sources] * np.exp(strength)
    return varied
