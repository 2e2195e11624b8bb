import numpy as np
import pytest
from numpy.testing import assert_allclose

import minrisk as mr

from datasets import blobs

RULES = [
    mr.LinearDiscriminant(priors="equal"),
    mr.QuadraticDiscriminant(priors="equal"),
    mr.FisherDiscriminant(),
    mr.LeastSquares(),
]


@pytest.mark.parametrize("rule", RULES, ids=repr)
@pytest.mark.parametrize("d", [4, 400])
@pytest.mark.parametrize("row", [[1e9], [-1e30, 1e12], [1e9, np.nan]])
def test_a_row_of_nonsense_changes_nothing(rule, d, row):
    X, y = blobs(d=d)
    clean = rule.fit(X, y).decision_function(X)
    rule.fit(np.vstack([np.resize(row, d), X]), np.append(0, y))
    assert_allclose(rule.decision_function(X), clean, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("rule", RULES, ids=repr)
def test_held_out_rows_are_decided_as_without_it(rule):
    X, y = blobs(n=45)
    wild = mr.held_out(rule, np.vstack([X, np.full(4, 1e9)]), np.append(y, 0), cv="loo")
    assert (wild.predicted[:-1] == mr.held_out(rule, X, y, cv="loo").predicted).mean() > 0.95


def test_a_small_class_that_lies_far_away_is_kept():
    X, y = blobs(n=300)
    far = 1e9 + X[:5]
    rule = mr.QuadraticDiscriminant().fit(np.vstack([X, far]), np.append(y, [3] * 5))
    assert_allclose(rule.density_.means_[3], far.mean(axis=0))
