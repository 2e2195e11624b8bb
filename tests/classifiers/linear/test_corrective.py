import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier

import minrisk as mr
from minrisk.classifiers.linear.overlap import surely_overlap

import textbook
from datasets import blobs

two_and_many = pytest.mark.parametrize("classes", [2, 4])
batch_or_not = pytest.mark.parametrize("batch", [False, True])


def separable(classes, n=300, d=5, margin=0.3, seed=0):
    random = np.random.default_rng(seed)
    X, A = random.normal(size=(n, d)), random.normal(size=(classes, d))
    scores = np.sort(X @ A.T)
    X = X[scores[:, -1] - scores[:, -2] > margin]
    return X * 10.0 ** np.arange(-2, d - 2) + 100, (X @ A.T).argmax(axis=1)


@two_and_many
@batch_or_not
@pytest.mark.parametrize(
    ("options", "rate"),
    [
        ({}, lambda k: 1),
        ({"eta0": 0.5, "margin": 2.0}, lambda k: 0.5),
        ({"schedule": "decreasing"}, lambda k: 1 / k),
        ({"schedule": [3.0, 2.0]}, lambda k: 2 + (k == 1)),
        ({"schedule": np.sqrt}, np.sqrt),
    ],
)
def test_the_plain_perceptron_is_the_rule_on_keslers_samples(classes, batch, options, rate):
    X, y = blobs(n=24, classes=classes)
    rule = mr.Perceptron(4, plain=True, batch=batch, **options).fit(X, y)
    expected = textbook.corrected(
        textbook.kesler(X, y), 4, lambda k, *_: rate(k), options.get("margin", 0), batch and np.sum
    )
    assert_allclose(rule.path_.reshape(len(rule.path_), -1), expected, atol=1e-10)
    assert_allclose(
        np.column_stack([rule.intercept_, rule.coef_]).ravel(), expected[-1], atol=1e-10
    )


@two_and_many
@batch_or_not
@pytest.mark.parametrize(
    ("criterion", "rate"), [("normalised", 0.7), ("normalised", 1.6), ("squared", 0.02)]
)
def test_plain_relaxation_is_the_rule_on_keslers_samples(classes, batch, criterion, rate):
    def step(_, product, sample):
        return rate * (1 - product) / (sample @ sample if criterion == "normalised" else 1)

    X, y = blobs(n=24, classes=classes)
    rule = mr.Relaxation(4, eta0=rate, criterion=criterion, tol=0, batch=batch, plain=True).fit(
        X, y
    )
    expected = textbook.corrected(textbook.kesler(X, y), 4, step, 1, batch and np.mean)
    assert_allclose(rule.path_.reshape(len(rule.path_), -1), expected, atol=1e-10)


@pytest.mark.parametrize("seed", range(5))
def test_the_bound_on_corrections(seed):
    random = np.random.default_rng(seed)
    X, solution = random.normal(size=(200, 3)), random.normal(size=4) * [0.2, 1, 1, 1]
    values = solution[0] + X @ solution[1:]
    X, y = X[np.abs(values) > 0.1], (values > 0)[np.abs(values) > 0.1] * 1
    samples, rule = textbook.kesler(X, y), mr.Perceptron(10_000, plain=True).fit(X, y)
    assert rule.converged_
    assert rule.n_corrections_ == rule.history_["corrections"].sum()
    assert (
        rule.n_corrections_
        <= (samples**2).sum(axis=1).max() * (solution @ solution) / (samples @ solution).min() ** 2
    )


@pytest.mark.parametrize("rule", [mr.Perceptron, mr.Relaxation, mr.HoKashyap])
def test_no_early_stop_on_four_points(rule):
    X, y = [[10], [11], [12], [13]], [0, 0, 1, 1]
    assert rule().fit(X, y).predict(X).tolist() == y


@two_and_many
@pytest.mark.parametrize(
    "rule",
    [
        mr.Perceptron(),
        mr.Perceptron(batch=True),
        mr.Relaxation(),
        mr.Relaxation(eta0=0.8),
        mr.Relaxation(batch=True),
        mr.Relaxation(criterion="squared"),
        mr.HoKashyap(),
    ],
    ids=str,
)
def test_separable_classes_in_any_units_are_separated(rule, classes):
    X, y = separable(classes)
    assert_array_equal(rule.fit(X, y).predict(X), y)
    assert_allclose(
        (X @ rule.coef_.T + rule.intercept_).squeeze(), rule.decision_function(X), atol=1e-6
    )


@two_and_many
@pytest.mark.parametrize(
    "rule",
    [
        mr.Perceptron(),
        mr.Perceptron(batch=True),
        mr.Relaxation(),
        mr.WidrowHoff(),
        mr.HoKashyap(),
        mr.LeastSquares(),
        mr.FisherDiscriminant(),
    ],
    ids=str,
)
def test_overlapping_classes_get_good_weights_and_honest_posteriors(rule, classes):
    X, y = blobs(n=5000, classes=classes)
    best = mr.LinearDiscriminant().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])
    accuracy = rule.fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])
    assert accuracy > best - 0.03
    assert rule.predict_proba(X[1000:]).max(axis=1).mean() == pytest.approx(accuracy, abs=0.05)


def test_the_pocket_the_average_restarts_and_stopping():
    X, y = blobs(n=200, classes=2)

    def errors(rule):
        return np.count_nonzero(rule.fit(X, y).predict(X) != y)

    pocket, last = mr.Perceptron(50, average=False), mr.Perceptron(50, average=False, pocket=False)
    assert (
        errors(pocket)
        == pocket.history_["errors"].min()
        < errors(last)
        == last.history_["errors"][-1]
    )
    assert not pocket.converged_
    assert errors(mr.Perceptron(50, average=False, n_init=8)) <= errors(pocket)
    stopped = mr.Perceptron(n_iter_no_change=7).fit(X, y)
    assert stopped.n_iter_ == stopped.history_["errors"].argmin() + 8


def test_the_average_is_over_every_visit():
    X, y = blobs(n=30, classes=2)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    path = mr.Perceptron(5, batch=True, plain=True).fit(X, y).path_
    rule = mr.Perceptron(5, batch=True, pocket=False).fit(X, y)
    assert_allclose(np.append(rule.intercept_, rule.coef_), path[1:].mean(axis=0), atol=1e-10)


def test_a_start_vector_is_in_the_users_units():
    X, y = [[10], [11], [12], [13]], [0, 0, 1, 1]
    rule = mr.Perceptron(start=[-23, 2]).fit(X, y)
    assert rule.n_corrections_ == 0
    assert (rule.intercept_[0], rule.coef_[0, 0]) == pytest.approx((-23, 2))


def test_plain_widrow_hoff_is_its_formula():
    X, y = blobs(n=20, classes=2)
    path = [np.zeros(5)]
    for k, sample in enumerate(np.tile(textbook.kesler(X, y), (2, 1)), 1):
        path.append(path[-1] + 0.1 / k * (1 - path[-1] @ sample) * sample)
    assert_allclose(mr.WidrowHoff(2, eta0=0.1, plain=True).fit(X, y).path_, path, atol=1e-12)


@two_and_many
def test_widrow_hoff_approaches_least_squares(classes):
    X, y = blobs(n=2000, classes=classes)
    X = X * [1, 100, 0.01, 1] + 50
    expected, online = mr.LeastSquares().fit(X, y).decision_function(X), mr.WidrowHoff()
    for rows in np.split(np.tile(np.arange(2000), 20), [1, *range(200, 40_000, 200)]):
        online.partial_fit(X[rows], y[rows], classes=range(classes))
    batch = mr.WidrowHoff().fit(X, y)
    assert batch.converged_
    for rule in batch, online:
        assert np.abs(rule.decision_function(X) - expected).mean() < 0.03


@two_and_many
@pytest.mark.parametrize("seed", range(12))
def test_ho_kashyap_says_whether_classes_are_separable(classes, seed):
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(14, 6)), random.permutation(np.arange(14) % classes)
    samples = textbook.kesler(X, y)
    found = linprog(
        np.zeros(samples.shape[1]), -samples, -np.ones(len(samples)), bounds=(None, None)
    )
    for rule in mr.HoKashyap().fit(X, y), mr.HoKashyap(max_iter=1).fit(X, y):
        assert rule.separable_ == found.success == (rule.score(X, y) == 1)


def test_the_points_that_wrappers_leave_ambiguous():
    X, y = blobs(n=300, d=2)
    X[y == 0] *= [3, 0.3]
    X[y == 1] *= [0.3, 3]
    queries = 3 * np.random.default_rng(0).normal(size=(20_000, 2))

    def claims(rows, positive):
        return mr.LeastSquares().fit(X[rows], y[rows] == positive).predict(queries)

    expected = sum(claims(y >= 0, k) for k in range(3)) != 1
    assert_array_equal(
        mr.ambiguous(OneVsRestClassifier(mr.LeastSquares()).fit(X, y), queries), expected
    )
    cycle = sum(claims(y != (k + 2) % 3, k) for k in range(3))
    found = mr.ambiguous(OneVsOneClassifier(mr.LeastSquares()).fit(X, y), queries)
    assert found.any()
    assert_array_equal(found, np.isin(cycle, (0, 3)))


@pytest.mark.parametrize(
    "rule",
    [
        mr.Perceptron(0),
        mr.Perceptron(schedule="often"),
        mr.Perceptron(start=[1]),
        mr.Relaxation(eta0=3),
        mr.Relaxation(margin=0),
        mr.HoKashyap(eta0=1),
    ],
    ids=str,
)
def test_bad_options(rule):
    with pytest.raises(mr.InputError, match="must be"):
        rule.fit(*blobs())


def test_small_batches_are_calibrated_together():
    (X, y), online = blobs(n=400, classes=2), mr.WidrowHoff()
    for rows in np.split(np.arange(400), 200):
        online.partial_fit(X[rows], y[rows], classes=[0, 1])
    assert online.predict_proba(X).max(axis=1).mean() == pytest.approx(online.score(X, y), abs=0.06)


@two_and_many
@pytest.mark.parametrize("seed", range(40))
def test_a_proof_of_overlap_is_never_given_for_separable_classes(classes, seed):
    random = np.random.default_rng(seed)
    X = random.standard_t(2, size=(random.integers(10, 300), random.integers(1, 8)))
    Y = np.column_stack([np.ones(len(X)), X, X[:, 0]])
    planes = random.normal(size=(classes, Y.shape[1]))
    codes = (Y @ planes.T).argmax(axis=1)
    assert not surely_overlap(Y, codes, planes + random.normal(size=planes.shape))


@two_and_many
def test_overlapping_classes_do_not_use_up_the_patience(classes):
    X, y = blobs(n=2000, classes=classes)
    quick, patient = mr.Perceptron().fit(X, y), mr.Perceptron(n_iter_no_change=100).fit(X, y)
    assert quick.n_iter_ <= 30 < patient.n_iter_
    assert quick.score(X, y) > patient.score(X, y) - 0.01
