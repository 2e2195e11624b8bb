import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

import minrisk as mr
from minrisk.densities import Gaussian

from datasets import blobs, real

UNIT_APART = mr.BayesClassifier.known(Gaussian.known([0.0, 1.0], [1.0, 1.0]))
INSPECTION = {0: {"pass": 0, "scrap": 4, "check": 1}, 1: {"pass": 10, "scrap": 0, "check": 1}}


def two_classes(n, seed=0, share=0.5, apart=2.0):
    random = np.random.default_rng(seed)
    y = (random.random(n) < share) * 1
    return random.normal(size=(n, 2)) + y[:, None] * [apart, 0], y


def test_birch_and_ash():
    """Taking birch for ash costs 10 and the reverse 1, so ash needs odds of 10 to 1."""
    loss = {"ash": {"ash": 0, "birch": 1}, "birch": {"ash": 10, "birch": 0}}
    X, y = [[-1], [1], [0], [2]], ["ash", "ash", "birch", "birch"]
    rule = mr.MinimumRisk(mr.LinearDiscriminant(), mr.Policy(loss), calibrate=False).fit(X, y)
    threshold = 0.5 - np.log(10)
    decision = rule.decide([[threshold - 1e-6], [threshold + 1e-6], [0.51]])
    assert decision.action.tolist() == ["ash", "birch", "birch"]
    assert decision.predicted.tolist() == ["ash", "ash", "birch"]
    assert_allclose(decision.risk[:2], 10 / 11, rtol=1e-5)


def test_actions_need_not_be_classes():
    x = np.linspace(-4, 4, 41)
    bad = norm.pdf(x, 1) / (norm.pdf(x, 0) + norm.pdf(x, 1))
    decision = mr.MinimumRisk.known(UNIT_APART, mr.Policy(INSPECTION)).decide(x[:, None])
    assert_array_equal(
        decision.action, np.select([bad < 0.1, bad < 0.75], ["pass", "check"], "scrap")
    )
    assert_allclose(decision.risk, np.minimum(np.minimum(10 * bad, 4 * (1 - bad)), 1))
    assert set(decision.status) == {"ok"}


def test_a_reject_cost_is_chows_rule():
    x = np.linspace(-4, 4, 41)
    decision = mr.MinimumRisk.known(UNIT_APART, mr.Policy(reject_cost=0.2)).decide(x[:, None])
    is_doubtful = np.abs(x - 0.5) < np.log(4)
    assert_array_equal(decision.status, np.where(is_doubtful, "doubtful", "ok"))
    assert set(decision.action[is_doubtful]) == {"review"}
    assert_array_equal(decision.predicted, x > 0.5)
    assert_array_equal(decision.reason != "", is_doubtful)


@pytest.mark.parametrize("own", [None, "equal", {0: 0.2, 1: 0.8}])
def test_priors_of_use_replace_the_classifiers_own(own):
    (X, y), priors = two_classes(300, share=0.3), {0: 0.99, 1: 0.01}
    fitted = mr.MinimumRisk(mr.QuadraticDiscriminant(priors=own), calibrate=False).fit(X, y)
    expected = mr.QuadraticDiscriminant(priors=priors).fit(X, y).predict_proba(X)
    before = fitted.predict_proba(X)
    changed = fitted.with_policy(mr.Policy(priors=priors))
    assert changed.classifier_ is fitted.classifier_
    assert_allclose(changed.predict_proba(X), expected)
    assert_array_equal(fitted.predict_proba(X), before)
    assert_allclose(fitted.set_params(policy=mr.Policy(priors=priors)).predict_proba(X), expected)


def test_a_prior_of_zero_rules_out_even_a_certain_class():
    model = mr.BayesClassifier.known(Gaussian.known([0.0, 100.0, 101.0], 1.0))
    decision = mr.MinimumRisk.known(model, mr.Policy(priors={0: 0, 1: 0.4, 2: 0.6})).decide([[0.0]])
    assert decision.predicted == 1


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_scikit_learn_classifier_reaches_the_true_posterior(class_weight):
    X, y = two_classes(20_000, share=0.2)
    policy = mr.Policy(priors={0: 0.3, 1: 0.7})
    rule = mr.MinimumRisk(LogisticRegression(class_weight=class_weight), policy).fit(X, y)
    x = np.linspace(-1, 3, 9)
    truth = 0.7 * norm.pdf(x, 2) / (0.3 * norm.pdf(x) + 0.7 * norm.pdf(x, 2))
    assert_allclose(rule.predict_proba(np.column_stack([x, 0 * x]))[:, 1], truth, atol=0.02)


def test_a_pipeline_with_text_columns_and_an_empty_row():
    X, y = two_classes(200)
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": np.array(["p", "q"])[y]})
    coder = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    rule = mr.MinimumRisk(make_pipeline(coder, LogisticRegression())).fit(frame, y)
    new = pd.DataFrame({"a": [2, np.nan, 900], "b": [0, np.nan, 0], "kind": ["q", None, "p"]})
    decision = rule.decide(new)
    assert decision.status.tolist() == ["ok", "invalid", "unknown"]
    assert decision.reason[2] == "'a' is far outside the training range"


@pytest.mark.parametrize(
    "classifier", [mr.KNearestNeighbors(1), mr.NaiveBayes(), mr.MinimumDistance()], ids=str
)
def test_calibrated_confidence_is_the_rate_of_being_right(classifier):
    X, y = two_classes(9000)
    X = np.column_stack(
        [X, X[:, [0, 0, 0, 0]] + 0.1 * np.random.default_rng(1).normal(size=(9000, 4))]
    )
    rule = mr.MinimumRisk(classifier).fit(X[:3000], y[:3000])
    decision = rule.decide(X[3000:])
    assert_array_equal(decision.predicted, classifier.fit(X[:3000], y[:3000]).predict(X[3000:]))
    for part in np.array_split(np.argsort(decision.risk), 3):
        wrong = np.mean(decision.predicted[part] != y[3000:][part])
        assert decision.risk[part].mean() == pytest.approx(wrong, abs=0.06)


def test_the_nearest_neighbour_rule_sends_some_parts_to_review():
    X, y = two_classes(2000, apart=3)
    decision = (
        mr.MinimumRisk(mr.KNearestNeighbors(1), mr.Policy(INSPECTION)).fit(X, y).decide(X + 0.05)
    )
    assert 0.05 < np.mean(decision.action == "check") < 0.4


def test_a_sound_model_is_left_as_it_is():
    X, y = two_classes(500)
    rule = mr.MinimumRisk(mr.LinearDiscriminant()).fit(X, y)
    assert_allclose(rule.predict_proba(X), rule.classifier_.predict_proba(X))


@pytest.mark.parametrize("jitter", [0, 1e-3])
def test_copies_and_replicates_do_not_flatter_the_calibration(jitter):
    random, groups = np.random.default_rng(0), np.repeat(np.arange(200), 3)
    X = random.normal(size=(200, 4))[groups] + jitter * random.normal(size=(600, 4))
    y = random.integers(2, size=200)[groups]
    rule = mr.MinimumRisk(mr.KNearestNeighbors(1), mr.Policy(unknown=0.05))
    decision = rule.fit(X, y, groups if jitter else None).decide(random.normal(size=(1000, 4)))
    assert decision.risk.mean() > 0.4
    assert np.mean(decision.status == "unknown") < 0.12


@pytest.mark.parametrize("classifier", [mr.LinearDiscriminant(), mr.KNearestNeighbors(1)], ids=str)
def test_a_largest_review_share_holds_at_the_priors_of_use(classifier):
    policy = mr.Policy(priors={0: 0.9, 1: 0.1}, max_review=0.1)
    rule = mr.MinimumRisk(classifier, policy).fit(*two_classes(4000))
    X, y = two_classes(10_000, seed=1, share=0.1)
    decision = rule.decide(X)
    is_doubtful, is_wrong = decision.status == "doubtful", decision.predicted != y
    assert is_doubtful.mean() == pytest.approx(0.1, abs=0.02)
    assert is_wrong[is_doubtful].mean() > 3 * is_wrong[~is_doubtful].mean()


def test_reviews_go_where_knowing_the_class_would_save_most():
    """Scrapping a bad part costs 10 however certain it is, and a review would not change that."""
    loss = {0: {"pass": 0, "scrap": 10}, 1: {"pass": 20, "scrap": 10}}
    policy, (X, y) = mr.Policy(loss, max_review=0.1), two_classes(4000)
    rule = mr.MinimumRisk(mr.LinearDiscriminant(), policy).fit(X, y)
    is_doubtful = rule.decide(X).status == "doubtful"
    plain = rule.with_policy(mr.Policy(max_review=0.1))  # the same regrets, a tenth as large
    assert_array_equal(is_doubtful, plain.decide(X).status == "doubtful")
    assert is_doubtful.mean() == pytest.approx(0.1, abs=0.01)
    assert rule.decide([[5.0, 0]]).action.tolist() == ["scrap"]
    both = rule.with_policy(mr.Policy(loss, reject_cost=9.5, max_review=0.1)).decide(X)
    assert_array_equal(both.status == "doubtful", is_doubtful & (both.risk > 9.5))


def test_otherwise_names_an_action_up_to_case():
    rule = mr.MinimumRisk.known(UNIT_APART, mr.Policy(INSPECTION, otherwise="SCRAP"))
    assert rule.decide([[np.nan]]).action.tolist() == ["scrap"]


@pytest.mark.parametrize("cv", [np.int64(5), 0.3])
def test_copies_are_left_out_together_under_any_kind_of_number(cv):
    X, y = (np.repeat(part, 3, axis=0) for part in two_classes(200, apart=0))
    assert mr.MinimumRisk(mr.KNearestNeighbors(1), cv=cv).fit(X, y).held_out_.error > 0.35


def test_unseen_digits_are_unknown():
    (X, y), (queries, truth) = real("optdigits-train"), real("optdigits-test")
    rule = mr.MinimumRisk(mr.LinearDiscriminant(), mr.Policy(unknown=0.02)).fit(X[y < 7], y[y < 7])
    is_unknown = rule.decide(queries).status == "unknown"
    assert is_unknown[truth < 7].mean() <= 0.05
    assert is_unknown[truth >= 7].mean() >= 0.70


@pytest.mark.parametrize("wild_cell", [False, True])
def test_novelty_in_the_small_column_of_a_mixed_table(wild_cell):
    X, y = two_classes(3000)
    X *= [1e6, 1e-3]
    X[0, 1] = 1e9 if wild_cell else 0
    rule = mr.MinimumRisk(mr.NaiveBayes(), mr.Policy(unknown=0.02)).fit(X[:1000], y[:1000])
    assert 0.005 < np.mean(rule.decide(X[1000:]).status == "unknown") < 0.04
    shifted = X[1000:] + np.array([0, 25e-3 if wild_cell else 6e-3])
    assert np.mean(rule.decide(shifted).status == "unknown") > 0.95


@pytest.mark.parametrize(
    "classifier",
    [mr.QuadraticDiscriminant(), mr.KNearestNeighbors(), LogisticRegression()],
    ids=str,
)
def test_nonsense_input(classifier):
    X, y = blobs()
    rule, rows = mr.MinimumRisk(classifier).fit(X, y), [[np.nan] * 4, X[0] * 1000, X[0]]
    decision = rule.decide(rows)
    assert decision.status.tolist() == ["invalid", "unknown", "ok"]
    assert decision.action[:2].tolist() == [None, None]
    assert_allclose(decision.posteriors[0], 1 / 3)
    assert all(decision.reason[:2])
    assert (
        rule.with_policy(mr.Policy(otherwise="hold")).decide(rows).action[:2].tolist()
        == ["hold"] * 2
    )
    assert rule.with_policy(mr.Policy(unknown=0)).decide(rows).status.tolist() == [
        "invalid",
        "ok",
        "ok",
    ]


@pytest.mark.parametrize(("n", "d"), [(12, 2), (40, 10), (100, 300), (1000, 30)])
@pytest.mark.parametrize("kind", ["normal", "lognormal", "standard_cauchy", "poisson"])
def test_the_guard_flags_under_one_percent_of_ordinary_rows(kind, n, d):
    rates = []
    for seed in range(8):
        X = getattr(np.random.default_rng(seed), kind)(size=(n + 1000, d))
        rule = mr.MinimumRisk(mr.NaiveBayes()).fit(X[:n], np.arange(n) % 2)
        rates.append(np.mean(rule.decide(X[n:]).status == "unknown"))
    assert np.mean(rates) < 0.01


def test_the_shares_of_a_batch():
    rule = mr.MinimumRisk(mr.LinearDiscriminant(), mr.Policy(priors="equal")).fit(
        *two_classes(5000, share=0.6)
    )
    X, y = two_classes(20_000, seed=1, share=0.05)
    X[:2000] += 1000  # foreign rows must not count
    assert rule.estimate_priors(X)[1] == pytest.approx(y.mean(), abs=0.01)
    assert rule.predict(X[2000:]).mean() > 0.15


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (mr.Policy({0: {"go": 1}, "l": {"go": 1}}), "no class 'l'"),
        (mr.Policy({0: {"go": 1}}), "'1' is missing from the loss table"),
        (mr.Policy({0: {"go": 1, "stop": 0}, 1: {"go": 1}}), "no cost for the action 'stop'"),
        (mr.Policy({0: {"go": np.nan}, 1: {"go": 1}}), "no cost for the action 'go'"),
        (mr.Policy(priors={0: 0.5, 1: 0.4}), "sum to 0.9"),
    ],
)
def test_a_bad_policy_lists_the_classes(policy, message):
    with pytest.raises(mr.InputError, match=f"{message}.*The classes are '0', '1'"):
        mr.MinimumRisk(mr.NaiveBayes(), policy).fit(*two_classes(20))


@pytest.mark.parametrize(
    "options",
    [{"loss": [[0, 1], [1, 0]]}, {"max_review": 5}, {"unknown": -1}, {"reject_cost": "low"}],
)
def test_bad_policy_options(options):
    with pytest.raises(mr.InputError, match=f"{next(iter(options))} must be"):
        mr.Policy(**options)


def test_a_classifier_without_posteriors_is_refused():
    with pytest.raises(mr.InputError, match="no predict_proba"):
        mr.MinimumRisk(LinearSVC()).fit(*two_classes(20))


def test_calibration_keeps_the_base_rate_of_a_weak_overconfident_rule():
    X, y = two_classes(12_000, share=0.15, apart=0.8)
    X = X[:, [0] * 20] + 0.1 * np.random.default_rng(1).normal(size=(12_000, 20))
    rule = mr.MinimumRisk(mr.NaiveBayes()).fit(X[:4000], y[:4000])
    decision = rule.decide(X[4000:])
    assert_array_equal(decision.predicted, rule.classifier_.predict(X[4000:]))
    is_cleared = decision.predicted == 0
    assert decision.posteriors[is_cleared, 1].mean() == pytest.approx(
        y[4000:][is_cleared].mean(), abs=0.04
    )


@pytest.mark.parametrize(
    "classifier",
    [
        GridSearchCV(LogisticRegression(class_weight="balanced"), {"C": [1]}, cv=2),
        RandomForestClassifier(20, class_weight="balanced_subsample", random_state=0),
    ],
    ids=["hidden weights", "weights that do not shift"],
)
def test_a_classifiers_own_priors_are_read_off_its_posteriors(classifier):
    rule = mr.MinimumRisk(classifier, mr.Policy(priors={0: 0.9, 1: 0.1}))
    X, y = two_classes(4000, share=0.1)
    assert rule.fit(X[:1500], y[:1500]).predict_proba(X[1500:])[:, 1].mean() == pytest.approx(
        0.1, abs=0.025
    )


def test_a_pipeline_on_text_alone():
    frame, y = pd.DataFrame({"kind": ["p", "q"] * 20}), [0, 1] * 20
    rule = mr.MinimumRisk(make_pipeline(OneHotEncoder(), LogisticRegression())).fit(frame, y)
    assert rule.decide(pd.DataFrame({"kind": ["q", None]})).status.tolist() == ["ok", "invalid"]


def test_a_weak_nearest_neighbour_rule_fills_its_review_share():
    rule = mr.MinimumRisk(mr.KNearestNeighbors(1), mr.Policy(max_review=0.05))
    X, y = two_classes(6000, share=0.3, apart=0.7)
    assert np.mean(
        rule.fit(X[:3000], y[:3000]).decide(X[3000:]).status == "doubtful"
    ) == pytest.approx(0.05, abs=0.02)


@pytest.mark.parametrize("factor", [1000, 0.001])
def test_the_guard_sees_another_unit_despite_wild_training_cells(factor):
    X, y = blobs(n=200)
    X += 12
    training = X.copy()
    training[0, 0], training[1, 1] = -999, 9999
    assert set(mr.MinimumRisk(mr.NaiveBayes()).fit(training, y).decide(X * factor).status) == {
        "unknown"
    }
