"""Figures on public data, as they were published or computed independently."""

import numpy as np
import pytest
from sklearn.model_selection import KFold

import minrisk as mr

from datasets import real, shared


def errors(estimator, train, test):
    return int((estimator.fit(*train).predict(test[0]) != test[1]).sum())


@pytest.mark.parametrize(
    ("name", "estimator", "training", "testing"),
    [
        ("vowel", mr.LeastSquares(), 252, 308),
        ("vowel", mr.LinearDiscriminant(), 167, 257),
        ("vowel", mr.QuadraticDiscriminant(), 6, 244),
        ("satellite", mr.LinearDiscriminant(), 661, 343),
        ("pima", mr.LinearDiscriminant(), None, 67),
        ("pima", mr.QuadraticDiscriminant(), None, 78),
        ("pima", mr.QuadraticDiscriminant(unbiased=True), None, 76),
    ],
    ids=str,
)
def test_training_and_test_errors(name, estimator, training, testing):
    train, test = real(f"{name}-train"), real(f"{name}-test")
    assert errors(estimator, train, test) == testing
    assert training in (None, errors(estimator, train, train))


@pytest.mark.parametrize(
    ("name", "figures"),
    [
        ("pendigits", "97.74 97.37 97.80 97.66 97.60 97.57 97.54 97.54 97.46 97.48 97.34"),
        ("optdigits", "98.00 97.38 97.83 97.61 97.89 97.77 97.66 97.66 97.72 97.55 97.89"),
    ],
)
def test_neighbor_accuracies(name, figures):
    train, test = real(f"{name}-train"), real(f"{name}-test")
    scores = [mr.KNearestNeighbors(k, ties="first").fit(*train).score(*test) for k in range(1, 12)]
    assert " ".join(f"{100 * score:.2f}" for score in scores) == figures


@pytest.mark.parametrize(
    ("name", "estimator", "expected"),
    [
        ("wine", mr.LinearDiscriminant(), 2),
        ("wine", mr.QuadraticDiscriminant(), 1),
        ("sonar", mr.KNearestNeighbors(1), 36),
    ],
    ids=str,
)
def test_leave_one_out_errors(name, estimator, expected):
    assert mr.held_out(estimator, *real(name), cv="loo").is_wrong.sum() == expected


@pytest.mark.parametrize(
    ("number", "columns", "nearest", "quadratic", "squares"),
    [
        (1, [1], 0.2400, 0.1867, 0.1867),
        (1, [1, 4], 0.1667, 0.1133, 0.1133),
        (1, [1, 2, 4], 0.1000, 0.1000, 0.0933),
        (1, [1, 2, 3, 4], 0.0933, 0.0800, 0.0733),
        (2, [1], 0.1800, 0.1067, 0.1067),
        (2, [1, 2], 0.0133, 0.0200, 0.1200),
        (2, [1, 2, 3], 0.0200, 0.0200, 0.1200),
        (3, [2], 0.3100, 0.2250, 0.3350),
        (3, [2, 3], 0.0950, 0.2000, 0.2000),
        (3, [2, 3, 4], 0.0750, 0.1300, 0.1600),
        (3, [1, 2, 3, 4], 0.0950, 0.0700, 0.1200),
    ],
)
def test_course_exercise(number, columns, nearest, quadratic, squares):
    data = np.loadtxt(shared(f"course-{number}.txt"))
    train, test = ((half[:, columns], half[:, 0]) for half in (data[0::2], data[1::2]))
    for estimator, expected in (
        (mr.KNearestNeighbors(1), nearest),
        (mr.QuadraticDiscriminant(), quadratic),
        (mr.LeastSquares(), squares),
    ):
        assert round(errors(estimator, train, test) / len(test[1]), 4) == expected


def test_german_credit_costs():
    (X, y), loss = real("german-numeric"), mr.read_loss(shared("german-loss.csv"))
    linear, costs = mr.LinearDiscriminant(unbiased=True), []
    for train, test in KFold(10).split(X):
        decision = mr.MinimumRisk(linear, mr.Policy(loss)).fit(X[train], y[train]).decide(X[test])
        triples = zip(y[test], decision.action, decision.predicted, strict=True)
        costs += [
            (loss[truth][action], loss[truth][likeliest]) for truth, action, likeliest in triples
        ]
    assert np.mean(costs, axis=0) == pytest.approx([0.535, 0.868])
    assert mr.held_out(linear, X, y, KFold(10)).assess(mr.Policy(loss)).cost == pytest.approx(0.535)
