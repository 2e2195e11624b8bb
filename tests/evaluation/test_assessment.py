import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn import metrics

import minrisk as mr
from minrisk.evaluation.intervals import mean_interval
from minrisk.evaluation.selection import choose

from datasets import blobs

LOSS = {0: {0: 0, 1: 1}, 1: {0: 5, 1: 0}}
PRIORS = {0: 0.9, 1: 0.1}


def normal_scores(n, seed=0):
    """Exact posteriors of N(0, 1) against N(2, 1), sampled in equal shares."""
    y = np.arange(n) % 2
    odds = 2 * np.random.default_rng(seed).normal(2 * y) - 2
    logs = -np.logaddexp(0, np.column_stack([odds, -odds]))
    rows = np.arange(n)
    return mr.HeldOut(np.arange(2), y, logs.argmax(axis=1), logs, rows, rows, np.full(2, 0.5))


def bayes_risk(prior):
    threshold = 1 + np.log((1 - prior) / (5 * prior)) / 2
    return (1 - prior) * norm.sf(threshold) + 5 * prior * norm.cdf(threshold - 2)


def test_the_cost_is_weighted_to_the_priors_of_use():
    assessment = normal_scores(100_000).assess(mr.Policy(LOSS, PRIORS))
    assert assessment.cost == pytest.approx(bayes_risk(0.1), rel=0.02)
    assert assessment.best_constant == (0, pytest.approx(0.5))
    shares = assessment.table(shares=True).drop("truth").to_numpy()
    assert_allclose(shares.sum(axis=1), [0.9, 0.1])
    assert 5 * shares[1, 0] + shares[0, 1] == pytest.approx(assessment.cost)


@pytest.mark.parametrize("n", [40, 400])
@pytest.mark.parametrize("prior", [0.1, 0.5])
def test_the_cost_interval_covers_and_is_not_idle(n, prior):
    policy = mr.Policy(LOSS, {0: 1 - prior, 1: prior})
    found = [normal_scores(n, seed).assess(policy) for seed in range(300)]
    low, high = np.transpose([assessment.cost_interval for assessment in found])
    assert np.mean((low <= bayes_risk(prior)) & (bayes_risk(prior) <= high)) >= 0.93
    assert np.mean(high - low) < (3 if n == 40 else 1.5) * 3.92 * np.std([a.cost for a in found])


def test_rejected_rows_stay_in_every_count():
    scores = normal_scores(2000)
    assessment = scores.assess(mr.Policy(reject_cost=0.2))
    is_doubtful = scores.posteriors.max(axis=1) < 0.8
    table = assessment.table()
    assert table.columns == ["truth", "0", "1", "doubtful", "unknown", "invalid"]
    assert table.drop("truth").to_numpy().sum(axis=1).tolist() == [1000, 1000]
    assert table["doubtful"].sum() == is_doubtful.sum()
    assert assessment.error == scores.error
    assert assessment.cost == pytest.approx(np.where(is_doubtful, 0.2, scores.is_wrong).mean())
    assert assessment.accepted_error == pytest.approx(scores.is_wrong[~is_doubtful].mean())


def test_the_error_reject_curve():
    scores = normal_scores(200)
    assessment = scores.assess(mr.Policy(priors=PRIORS))
    risk, weights = assessment.decision.risk, np.where(scores.codes, 0.1, 0.9)
    curve = assessment.error_reject_curve()
    assert curve.row(0)[1:3] == pytest.approx((0, assessment.error))
    for cut, rejected, error, _ in curve.rows():
        assert rejected == pytest.approx(np.average(risk > cut, weights=weights), abs=1e-12)
        assert error == pytest.approx(
            np.average(assessment.errors, weights=weights * (risk <= cut))
        )


def test_the_roc_curve_is_scikit_learns():
    X, y = blobs()
    assessment = mr.held_out(mr.KNearestNeighbors(), X, y).assess(
        mr.Policy(priors={0: 0.7, 1: 0.2, 2: 0.1})
    )
    scores, weights = assessment.decision.posteriors[:, 2], np.array([0.7, 0.2, 0.1])[y]
    alarms, hits, cuts = metrics.roc_curve(
        y == 2, scores, sample_weight=weights, drop_intermediate=False
    )
    assert_allclose(assessment.roc_curve(2).to_numpy().T, [cuts, alarms, hits])
    with pytest.raises(mr.InputError, match="Name the class"):
        assessment.roc_curve()


def test_cost_against_prior():
    curve = normal_scores(100_000).assess(mr.Policy(LOSS)).cost_curve(priors=[0.05, 0.5, 0.9])
    priors = curve["prior"].to_numpy()
    threshold = 1 - np.log(5) / 2
    assert_allclose(curve["cost"], bayes_risk(priors), rtol=0.04)
    fixed = (1 - priors) * norm.sf(threshold) + 5 * priors * norm.cdf(threshold - 2)
    assert_allclose(curve["fixed"], fixed, rtol=0.04)
    assert_allclose(curve["constant"], np.minimum(1 - priors, 5 * priors))


def test_choosing_among_equals_does_not_flatter_the_error():
    own, allowed, covered = [], [], []
    for seed in range(60):
        found = [normal_scores(100, 12 * seed + i) for i in range(12)]
        error = choose(found, mr.Policy(), np.zeros(12, bool), 0, team_size=1, tolerance=0).error
        own.append(min(each.error for each in found))
        allowed.append(error.estimate)
        covered.append(error.low <= norm.sf(1) <= error.high)
    assert np.mean(own) < norm.sf(1) - 0.04
    assert np.mean(allowed) == pytest.approx(norm.sf(1), abs=0.015)
    assert np.mean(covered) >= 0.92


def test_an_interval_rises_smoothly_with_the_losses_seen():
    ones, highs = np.ones(1000), []
    for count in 0, 1, 5, 50:
        losses = np.isin(np.arange(1000), np.arange(count) * 20) * 1.0
        highs.append(mean_interval(losses, ones, np.arange(1000) // 50)[1])
    assert highs == sorted(highs)
    assert highs[0] == pytest.approx(1 - 0.025 ** (1 / 20))
    assert highs[-1] < 0.25
    assert mean_interval(0.2 * (np.arange(1000) < 6), ones, np.arange(1000), 0, 10)[1] < 0.04
