"""The report's own numerics against scikit-learn, SciPy and simulation."""

from functools import partial

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import scale

from nnrun.heads.numbers import NumberHead
from nnrun.report.trends import trend
from nnrun.scoring import uncertainty
from nnrun.scoring.baselines import linear_classifier, out_of_fold, ridge_regression
from nnrun.scoring.metrics import SCORERS


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("classes", [0, 2, 5])
def test_the_linear_model_sees_standard_scores(random, classes):
    inputs = (random.normal(size=(400, 6)) @ random.normal(size=(6, 6)) * 50 + 9).astype("f")
    signal = scale(inputs.astype(float))
    noisy = signal[:, : classes or 2] + random.normal(size=(400, classes or 2))
    if classes:
        truth = noisy.argmax(axis=1)
        reference = LogisticRegression(alpha=0.5 if classes == 2 else 1, tol=1e-8, max_iter=999)
        expected = reference.fit(signal, truth).predict_proba(signal)
        baseline = linear_classifier(inputs, truth, classes, inputs, seed=0)
    else:
        expected = Ridge().fit(signal, noisy).predict(signal)
        baseline = ridge_regression(inputs, noisy, inputs, seed=0)
    assert baseline.predicted == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("truth", "chosen"), [([2, 2, 2, 2], [2, 2]), ([0, 0, 2, 2], [0, 2])])
def test_classes_that_the_linear_model_never_saw_keep_their_column(truth, chosen):
    inputs = np.arange(4, dtype="f")[:, None]
    predicted = linear_classifier(inputs, np.array(truth), 3, inputs[[0, 3]], 0).predicted
    assert (predicted.argmax(axis=1).tolist(), predicted[:, 1].sum()) == (chosen, 0)


def test_out_of_fold_baselines_never_see_their_own_row():
    truth, folds = np.array([[1.0], [10], [3], [20]]), np.array([0, 1, 0, 1])
    fit = partial(NumberHead(["y"], [], []).baselines, seed=0)
    constant, *_ = out_of_fold(fit, np.zeros((4, 1), "f"), truth, folds)
    assert constant.predicted.ravel().tolist() == [15, 2, 15, 2]


@pytest.mark.parametrize("right", [0, 7, 20])
def test_the_interval_of_accuracy_is_wilsons(right):
    values = (np.arange(20) < right).astype(float)
    expected = stats.binomtest(right, 20).proportion_ci(method="wilson")
    assert uncertainty.interval("accuracy", values, None, 1) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("wins", "losses"), [(5, 0), (6, 0), (9, 2), (40, 25), (300, 250)])
def test_the_paired_test_of_accuracy_is_mcnemars(wins, losses):
    first = np.repeat([1.0, 0, 1], [wins, losses, 50])
    second = np.repeat([0.0, 1, 1], [wins, losses, 50])
    expected = stats.binomtest(wins, wins + losses).pvalue
    assert uncertainty.paired_test(first, second, None).p_value == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize("units", [3, 6, 8, 40, 500])
def test_a_gap_exceeds_its_noise_just_when_it_is_significant(random, units):
    for shift in np.linspace(0, 6, 40) / units**0.5:
        first, second = random.normal(size=(2, units))
        found = uncertainty.paired_test(first + shift, second, None)
        assert (abs(np.mean(first + shift - second)) > found.noise) == (found.p_value < 0.05)


def test_copies_within_a_group_add_no_evidence(random):
    first, second = random.exponential(size=(2, 12))
    groups = np.repeat(np.arange(12), 50)
    assert uncertainty.paired_test(first[groups], second[groups], groups).p_value == pytest.approx(
        uncertainty.paired_test(first, second, None).p_value
    )
    assert uncertainty.interval("rmse", first[groups], groups, 1) == pytest.approx(
        uncertainty.interval("rmse", first, None, 1)
    )


@pytest.mark.parametrize("metric", ["auc", "f1", "rmse", "r2"])
def test_intervals_cover_the_truth_and_equal_models_rarely_differ(random, metric):
    def draw(rows):
        if metric in ("rmse", "r2"):
            truth = random.normal(size=(rows, 2))
            return truth, *(truth + random.normal(0, 0.5, (2, rows, 2)))
        shares = [0.85, 0.15] if metric == "auc" else [0.7, 0.2, 0.1]
        truth = random.choice(len(shares), rows, p=shares)
        return truth, *(
            1.5 * np.eye(len(shares))[truth] + random.normal(size=(2, rows, len(shares)))
        )

    true_score, covered, alarms = SCORERS[metric](*draw(200_000)[:2]), 0, 0
    for _ in range(400):
        truth, *models = draw(250)
        first, second = (uncertainty.row_values(metric, truth, each) for each in models)
        low, high = uncertainty.interval(metric, first, None, 25)
        covered += low <= true_score <= high
        alarms += uncertainty.paired_test(first, second, None).p_value < 0.05
    assert 0.92 <= covered / 400 <= 0.98
    assert alarms / 400 <= 0.08


def test_a_noisy_curve_has_no_trend(random):
    found = trend(np.arange(1, 16), random.uniform(0.3, 1.5, 15), floor=0.2)
    assert not (found.falls or found.rises or found.is_flat)


@pytest.mark.parametrize("noise", [0.1, 0])
def test_the_linear_model_of_very_many_classes_has_seen_them_all(noise):
    random, truth = np.random.default_rng(0), np.arange(9_000) % 1_500
    measured = random.normal(size=(1_500, 4))[truth] + random.normal(0, noise, (9_000, 4))
    inputs = np.c_[measured, np.eye(30)[truth % 30]].astype("f")  # which the class decides
    baseline = linear_classifier(inputs[500:], truth[500:], 1_500, inputs[:500], seed=0)
    assert np.mean(baseline.predicted.argmax(axis=1) == truth[:500]) > 0.98
