import numpy as np
import pytest
from sklearn import metrics, preprocessing

from nnrun.heads.classes import ClassHead
from nnrun.heads.numbers import NumberHead
from nnrun.scaling import fit_scaling


def score(truth, predicted, targets=("y",)):
    head = ClassHead("y", []) if truth.ndim == 1 else NumberHead(targets, [], [])
    return head.score(truth, predicted)


@pytest.mark.parametrize("classes", [2, 5])
def test_class_scores_match_scikit_learn(classes):
    random = np.random.default_rng(0)
    truth = random.integers(classes, size=300)
    votes = random.integers(1, 5, (300, classes)) + 2 * np.eye(classes)[truth]  # with many ties
    given = votes / votes.sum(axis=1, keepdims=True)
    average, area = ("binary", given[:, 1]) if classes == 2 else ("macro", given)
    assert score(truth, given) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, given.argmax(axis=1)),
            "f1": metrics.f1_score(truth, given.argmax(axis=1), average=average),
            "auc": metrics.roc_auc_score(truth, area, multi_class="ovr"),
            "log_loss": metrics.log_loss(truth, given),
        }
    )


def test_number_scores_match_scikit_learn():
    truth, error = np.random.default_rng(0).normal(size=(2, 100, 2)) * [1, 10]
    given = truth + error / 3
    scores = score(truth, given, ["a", "b"])
    assert scores["mse"] == pytest.approx(metrics.mean_squared_error(truth, given))
    assert scores["mae"] == pytest.approx(metrics.mean_absolute_error(truth, given))
    assert scores["r2"] == pytest.approx(metrics.r2_score(truth, given))
    assert scores["rmse_b"] == pytest.approx(
        metrics.root_mean_squared_error(truth[:, 1], given[:, 1])
    )


def test_undefined_scores_are_left_out_and_an_unknown_class_counts_as_wrong():
    scores = score(np.array([1, 1]), np.array([[0.1, 0.9], [0.2, 0.8]]))
    assert "auc" not in scores
    assert score(np.array([1, -1]), np.array([[0.1, 0.9], [0.2, 0.8]]))["accuracy"] == 0.5
    assert "r2" not in score(np.ones((3, 1)), np.zeros((3, 1)))


@pytest.mark.parametrize(
    ("method", "scaler"),
    [
        ("standard", preprocessing.StandardScaler()),
        ("minmax", preprocessing.MinMaxScaler((-1, 3))),
        ("robust", preprocessing.RobustScaler()),
        ("none", preprocessing.FunctionTransformer()),
    ],
)
def test_scaling_matches_scikit_learn_also_far_from_zero(method, scaler):
    values = 1e9 + np.random.default_rng(0).exponential(size=200)
    expected = scaler.fit_transform(values[:, None])[:, 0]
    np.testing.assert_allclose(
        fit_scaling(values, method, (-1, 3)).apply(values), expected, atol=1e-5
    )
