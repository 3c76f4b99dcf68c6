"""A scene's audio, decoded and split into what trains, what is held out, and what tests."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby, pairwise, takewhile

import numpy as np
from tqdm import tqdm

from audioanom.audio.levels import is_silent
from audioanom.audio.reading import opened
from audioanom.config.data import SceneData
from audioanom.data.annotations import LabelledFile, Listing
from audioanom.data.cache import cached
from audioanom.data.confirmed import confirmed_spans
from audioanom.data.recordings import Recording, Segment
from audioanom.errors import AudioanomError, warn

MIN_SEGMENT_S = 0.5  # a shorter one is too short to estimate a background from
MIN_TRAINING_S = 4
HELD_OUT_SHARE = 0.25
PIECES, PIECE_LIMITS_S = 8, (4, 120)  # the audio is held out in pieces of an eighth, within these
GOLDEN_STEP = (math.sqrt(5) - 1) / 2  # its multiples modulo 1 are evenly spread and never periodic


@dataclass(frozen=True)
class Scene:
    name: str
    train: list[Segment]
    held_out: list[Segment]
    validation: list[Recording]
    test: list[Recording]


def training_rates(listings: Iterable[Listing]) -> list[tuple[int, LabelledFile]]:
    """Each readable training file with its sample rate, lowest first."""
    rates = []
    for labelled in (one for listing in listings for one in listing.train):
        with suppress(AudioanomError), opened(labelled.path) as source:  # decoding reports it
            rates.append((int(source.rate), labelled))
    return sorted(rates, key=lambda pair: pair[0])


def usable_rate(rates: Sequence[tuple[int, LabelledFile]], wanted: int, data: SceneData) -> int:
    """No higher than that of any file that trains, or a band that it lacks would look unusual."""
    for rate, labelled in takewhile(lambda pair: pair[0] < wanted, rates):
        with suppress(AudioanomError):  # then it is skipped, and reported, as it is loaded
            if _normal([_load(labelled, data, rate, for_training=True)]):
                warn(f"the model works at {rate} Hz, not {wanted} Hz, as {labelled.path} does")
                return rate
    return wanted


def load_scene(
    name: str, listing: Listing, data: SceneData, rate: int, hold_out: bool = True
) -> Scene:
    """With `hold_out`, part of the training audio stands in for missing validation files."""
    train = _normal(load_recordings(listing.train, data, rate, for_training=True))
    validation = load_recordings(listing.validation, data, rate)
    held_out, needs_held_out = _normal(validation), hold_out or bool(validation)
    if hold_out and not validation:
        train, held_out = _split_held_out(train)
    seconds = [sum(one.seconds for one in part) for part in (train, held_out)]
    if seconds[0] < MIN_TRAINING_S or (needs_held_out and not held_out):
        raise AudioanomError(
            f"{f'scene {name!r}' if name else data.root} has too little normal audio: "
            f"{seconds[0]:.1f} s to train on, where {MIN_TRAINING_S} s is the least, and "
            f"{seconds[1]:.1f} s to hold out; segments under {MIN_SEGMENT_S} s do not count"
        )
    return Scene(name, train, held_out, validation, load_recordings(listing.test, data, rate))


def load_recordings(
    files: Sequence[LabelledFile], data: SceneData, rate: int, for_training: bool = False
) -> list[Recording]:
    """An unusable training file is skipped. Any other is an error: skipping would bias a metric."""
    recordings = []
    with tqdm(files, "Decoding", unit="file", leave=False, delay=0.5) as progress:
        for labelled in progress:
            try:
                recordings.append(_load(labelled, data, rate, for_training))
            except AudioanomError as error:
                if not for_training or len(files) == 1:
                    raise
                warn(f"skipped: {error}")
    return recordings


def _load(labelled: LabelledFile, data: SceneData, rate: int, for_training: bool) -> Recording:
    audio = cached(path := labelled.path, rate, data.cache, data.channel)
    recording = Recording(labelled, audio, rate, confirmed_spans(path, data.keep))
    seconds = audio.samples / rate
    if not recording.window_count:
        raise AudioanomError(f"{path} is shorter than one window: {seconds:.3f} s")
    if for_training and all(map(is_silent, recording.blocks())):
        raise AudioanomError(f"{path} is silent")
    for event in recording.labelled.events:
        if event.onset_s >= seconds:
            raise AudioanomError(
                f"{path} ends at {seconds:.1f} s, before its event at {event.onset_s:.1f} s: "
                "was it cut short?"
            )
    return recording


def _normal(recordings: Sequence[Recording]) -> list[Segment]:
    segments = (one for recording in recordings for one in recording.normal_segments())
    return [one for one in segments if one.seconds > MIN_SEGMENT_S]


def _split_held_out(segments: Sequence[Segment]) -> tuple[list[Segment], list[Segment]]:
    """Pieces from all through the audio are held out, so that both parts see every state."""
    piece_s = np.clip(sum(one.seconds for one in segments) / PIECES, *PIECE_LIMITS_S)
    parts: tuple[list[Segment], list[Segment]] = ([], [])
    earlier = 0
    for segment in segments:
        count = max(1, round(segment.seconds / piece_s))
        edges = np.linspace(segment.run.start, segment.run.stop, count + 1).astype(int).tolist()
        is_held = (np.arange(earlier, earlier + count) * GOLDEN_STEP + 0.5) % 1 < HELD_OUT_SHARE
        for held, group in groupby(zip(is_held, pairwise(edges), strict=True), lambda one: one[0]):
            pieces = [piece for _, piece in group]
            parts[int(held)].append(Segment(segment.recording, range(pieces[0][0], pieces[-1][1])))
        earlier += count
    return parts
