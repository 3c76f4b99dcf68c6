import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from audioanom import AudioanomError
from audioanom.training import metrics

rng = np.random.default_rng(0)
LABELS = rng.random(3000) < 0.1
SCORES = rng.standard_normal(3000) + 1.5 * LABELS


@pytest.mark.parametrize(
    "scores",
    [
        SCORES,
        SCORES + 3000,
        SCORES + 15,
        1 + SCORES / 10,
        SCORES * 1e-30,
        SCORES * 1e30 - 1e31,
        SCORES.round(),
        np.zeros(3000),
    ],
)
def test_metrics_equal_scikit_learns(scores):
    assert metrics.auc(scores, LABELS) == pytest.approx(roc_auc_score(LABELS, scores), abs=1e-6)
    partial = roc_auc_score(LABELS, scores, max_fpr=0.1)
    assert metrics.auc(scores, LABELS, 0.1) == pytest.approx(partial, abs=1e-6)
    precision = average_precision_score(LABELS, scores)
    assert metrics.pr_auc(scores, LABELS) == pytest.approx(precision, abs=1e-6)


@pytest.mark.parametrize("label", [False, True])
def test_one_class_is_undefined(label):
    labels = np.full(3000, label)
    for metric in (metrics.auc, metrics.pr_auc):
        assert metric(SCORES, labels) is None
    assert metrics.interval(metrics.auc, [[SCORES] * 2, [labels] * 2], seed=0) == (None, None)


def test_nan_scores_are_refused():
    with pytest.raises(AudioanomError, match="NaN"):
        metrics.auc(np.array([0, np.nan]), np.array([False, True]))


def test_the_interval_resamples_files_not_windows():
    low, high = metrics.interval(metrics.auc, [np.split(SCORES, 30), np.split(LABELS, 30)], seed=0)
    assert low < roc_auc_score(LABELS, SCORES) < high < low + 0.08
    # Two files, one ranked perfectly and one backwards: a quarter of the draws give each extreme.
    labels = np.arange(100) >= 50
    assert metrics.interval(metrics.auc, [[labels * 1.0, labels * -1.0], [labels] * 2], seed=0) == (
        0,
        1,
    )
