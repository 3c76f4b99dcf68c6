from typing import get_args

import numpy as np
import pytest
import soundfile
import tsaug
from sklearn.metrics import roc_auc_score

from audioanom.classifiers.distortions.simulation import DISTORTIONS, added_term, distort
from audioanom.config.data import Mixing

MIXINGS = get_args(Mixing)


@pytest.fixture(scope="module")
def clean(speech):
    return soundfile.read(next(speech.rglob("*.wav")), 32000, dtype="float32")[0]


def rms_db(audio):
    return 10 * np.log10(np.mean(np.square(audio, dtype=float)))


def test_the_classes_are_the_papers_in_its_order():
    assert DISTORTIONS == ("time_warp", "pool", "dropout", "drift", "noise")


@pytest.mark.parametrize("mixing", MIXINGS)
@pytest.mark.parametrize("label", DISTORTIONS)
def test_the_snr_is_met_and_nothing_clips(clean, label, mixing):
    click = np.where(np.arange(32000) == 900, 1, 0.001 * clean)  # far peakier than speech
    for audio in (clean, clean / np.abs(clean).max(), click):
        for snr_db in (-5, 5, 17.5, 30):
            term = added_term(audio, label, snr_db, mixing, np.random.default_rng(1))
            assert rms_db(audio) - rms_db(term) == pytest.approx(snr_db, abs=0.1)

            pcm, mixed = (
                distort(audio, label, snr_db, mixing, np.random.default_rng(1)),
                audio + term,
            )
            assert pcm.dtype == np.int16
            assert np.abs(pcm.astype(int)).max() < 32767
            gain = (pcm @ mixed.astype(float)) / (mixed @ mixed.astype(float))
            assert np.abs(pcm - gain * mixed).max() < 1  # the mix, scaled and rounded


def test_overlay_adds_the_augmented_clip_and_residual_adds_its_change(clean):
    pooled = tsaug.Pool().augment(clean)
    for mixing, expected in (("overlay", pooled), ("residual", pooled - clean)):
        term = added_term(clean, "pool", 10, mixing, np.random.default_rng(0))
        assert np.corrcoef(term, expected)[0, 1] == pytest.approx(1)


@pytest.mark.parametrize("mixing", MIXINGS)
@pytest.mark.parametrize("label", DISTORTIONS)
def test_silence_stays_silent(label, mixing):
    with np.errstate(all="raise"):
        pcm = distort(np.zeros(4000, "f4"), label, 5, mixing, np.random.default_rng(0))
    assert not pcm.any()


def test_loudness_does_not_reveal_the_class(clean):
    rng = np.random.default_rng(0)
    labels = np.repeat(DISTORTIONS, 150)
    # At 0 dB, overlay alone would make pool and dropout 3 dB louder than the rest.
    clips = [distort(clean[:8000], label, 0, "overlay", rng) for label in labels]
    for label in DISTORTIONS:
        auc = roc_auc_score(labels == label, [rms_db(clip) for clip in clips])
        assert auc == pytest.approx(0.5, abs=0.07)
