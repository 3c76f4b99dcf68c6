"""Splitting a corpus of speech by speaker."""

import hashlib
import os
from collections.abc import Sequence

from audioanom.data.annotations import Utterance

TEST_SHARE, VALIDATION_SHARE = 0.2, 0.1  # of the speakers


def split_by_speaker(utterances: Sequence[Utterance]) -> dict[str, list[Utterance]]:
    """Train, val and test. No seed moves a speaker, so `evaluate` never meets a training voice."""
    everyone = sorted({utterance.speaker for utterance in utterances}, key=name_hash)
    test = {utterance.speaker for utterance in utterances if utterance.for_testing}
    if not 0 < len(test) < len(everyone):
        test = _first(everyone, TEST_SHARE)
    val = _first([speaker for speaker in everyone if speaker not in test], VALIDATION_SHARE)
    speakers = {"train": set(everyone) - test - val, "val": val, "test": test}
    return {split: [u for u in utterances if u.speaker in them] for split, them in speakers.items()}


def name_hash(name: str) -> bytes:
    """An order for splits that no seed or machine changes."""
    return hashlib.sha256(os.fsencode(name)).digest()


def _first(speakers: list[str], share: float) -> set[str]:
    return set(speakers[: max(1, round(share * len(speakers)))])
