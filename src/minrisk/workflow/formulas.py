"""A rule as a formula in the columns' own names and units."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from minrisk.classifiers.base import Classifier
from minrisk.core.arrays import Floats, Numbers, as_floats
from minrisk.workflow.columns import Columns

_MOST_TERMS, _MOST_WEIGHTS = 300, 5000
_CHECKED_ROWS = 2000
_FAR = 100  # standard deviations from 0, beyond which a column is written about its mean
_ROUNDING = 1e-3  # of a typical score: what writing fewer digits may cost

Term = tuple[int, ...]
"""The columns that are multiplied; none for the constant."""


@dataclass(frozen=True, eq=False)
class Formula:
    """A score for each class, of which the greatest wins. The first class always scores 0.

    Attributes
    ----------
    classes : list
    columns : tuple of str
        A text column appears as `name=value`, which is 1 if so and 0 if not.
    origin : (d,) array
        What is taken from each column first: 0, unless the column lies as far out as a timestamp.
    terms : list of tuples
        The places of the columns that each term multiplies; the first is the constant.
    weights : (terms, K - 1) array
        For each class after the first, with no more digits than the scores need.
    """

    classes: list[object]
    columns: tuple[str, ...]
    origin: Floats
    terms: list[Term]
    weights: Floats

    def scores(self, X: Numbers) -> Floats:
        """(n, K), for complete rows."""
        scores = _products(X - self.origin, self.terms) @ self.weights
        return np.column_stack([np.zeros(len(X)), scores])


def formula(classifier: Classifier, columns: Columns, X: Numbers) -> Formula | None:
    """The polynomial of degree 2 at most that a fitted classifier computes, if it is short enough.

    It is solved for from the classifier's scores at one point for each term, and then checked on
    the training rows X. So it is the rule itself, whatever was scaled or shrunk on the way.
    """
    rows = as_floats(X[:: math.ceil(len(X) / _CHECKED_ROWS)])
    most = min(_MOST_TERMS, _MOST_WEIGHTS // (len(classifier.classes_) - 1))
    if rows.shape[1] >= most:
        return None
    is_flag = np.isin(np.arange(rows.shape[1]), list(itertools.chain(*columns.text_places)))
    seen = np.ma.masked_invalid(rows)
    mean, spread = seen.mean(axis=0).filled(0), seen.std(axis=0).filled(0)
    step = np.where(is_flag | (spread <= 1e-14 * np.abs(mean)), 1.0, spread)
    unit = 10 ** np.floor(np.log10(step))
    origin = np.where(np.abs(mean) > _FAR * step, np.round(mean / unit) * unit, 0.0)
    rows = np.where(np.isnan(rows), np.where(is_flag, 0, mean), rows)

    def scores(points: Floats) -> Floats:
        values = classifier._ranking(np.ascontiguousarray(points)) + classifier._log_priors
        return values[:, 1:] - values[:, :1]

    if not np.isfinite(classifier._log_priors).all():
        return None
    wanted = scores(rows)
    tolerance = _ROUNDING * float(np.median(np.abs(wanted)))
    for terms in _term_sets(columns, is_flag.tolist()):
        if len(terms) > most:
            break
        weights, products = _solve(scores, terms, origin, step), _products(rows - origin, terms)
        matters = np.abs(weights) * np.abs(products).max(axis=0)[:, None] > 1e-3 * tolerance
        for digits in range(4, 16):
            short = np.char.mod(f"%.{digits}g", weights * matters).astype(np.float64)
            if np.abs(products @ short - wanted).max() <= tolerance:
                kept = [0, *np.flatnonzero(short[1:].any(axis=1)) + 1]
                classes, used = classifier.classes_.tolist(), [terms[i] for i in kept]
                return Formula(classes, columns.coded, origin, used, short[kept])
    return None


def _term_sets(columns: Columns, is_flag: list[bool]) -> Iterator[list[Term]]:
    """Linear, then with squares, then with products. The 0/1 columns of one text have neither."""
    places = range(len(is_flag))
    linear: list[Term] = [(), *((j,) for j in places)]
    squares: list[Term] = [(j, j) for j in places if not is_flag[j]]
    rivals = {pair for text in columns.text_places for pair in itertools.combinations(text, 2)}
    yield linear
    yield linear + squares
    yield linear + squares + [p for p in itertools.combinations(places, 2) if p not in rivals]


def _products(X: Numbers, terms: list[Term]) -> Floats:
    return np.column_stack([X[:, list(term)].prod(axis=1) for term in terms])


def _solve(
    scores: Callable[[Floats], Floats], terms: list[Term], origin: Floats, step: Floats
) -> Floats:
    """A term's point is one step along each of its factors, which makes the system triangular."""
    points = np.array([np.bincount(np.array(term, int), minlength=len(step)) for term in terms])
    weights = np.linalg.solve(_products(points, terms), scores(origin + points * step))
    return as_floats(weights / _products(step[None], terms).T)
