import numpy as np
import pytest
from numpy.testing import assert_allclose

import minrisk as mr
from minrisk.workflow.audit import audit
from minrisk.workflow.formulas import formula
from minrisk.workflow.separation import separation

from datasets import PENGUINS, TIMESTAMP, blobs


def formula_of(classifier, table, y):
    problem = audit(table, y)
    X = problem.sample.X
    return formula(classifier.fit(X, problem.sample.codes), problem.columns, X), X


def test_the_textbook_discriminant():
    """Means 1 and 5 and a variance of 2 give (5 - 1) x / 2 - (25 - 1) / 4."""
    values = [[-1], [0], [1], [2], [3], [3], [4], [5], [6], [7]]
    found, _ = formula_of(mr.LinearDiscriminant(), values, [0] * 5 + [1] * 5)
    assert (found.terms, found.weights.tolist()) == ([(), (0,)], [[-6], [2]])


@pytest.mark.parametrize("offset", [0, TIMESTAMP])
@pytest.mark.parametrize(
    ("classifier", "terms"),
    [(mr.LeastSquares, 5), (mr.NaiveBayes, 9), (mr.QuadraticDiscriminant, 15)],
)
def test_a_formula_decides_as_its_rule(classifier, terms, offset):
    (X, y), rule = blobs(), classifier()
    found, _ = formula_of(rule, X + offset, y)
    new = blobs(seed=1)[0] + offset
    assert len(found.terms) == terms
    assert (found.scores(new).argmax(axis=1) == rule.predict(new)).all()


def test_text_has_terms_and_neighbours_have_no_formula():
    table, rule = mr.read(PENGUINS).drop_nulls(), mr.LinearDiscriminant()
    found, X = formula_of(rule, table, "class")
    assert "sex=male" in found.columns
    assert (found.scores(X).argmax(axis=1) == rule.predict(X)).all()
    assert formula_of(mr.ParzenClassifier(), *blobs())[0] is None


def test_separation_is_the_share_of_variance_between_classes():
    X, y = blobs(gaps=0.1)
    table = separation(audit(X, y)).sort("place")
    within = sum(np.nansum((X[y == k] - np.nanmean(X[y == k], 0)) ** 2, 0) for k in range(3))
    assert_allclose(table["between"], 1 - within / np.nansum((X - np.nanmean(X, 0)) ** 2, 0))
    assert table["empty"].to_list() == np.isnan(X).sum(axis=0).tolist()
