"""Discriminants of least squared error, from class moments."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from minrisk.classifiers.base import contrast
from minrisk.classifiers.linear.machine import LinearMachine
from minrisk.core.arrays import Data, Floats, Labels, as_floats
from minrisk.core.errors import (
    InputError,
    require_choice,
    require_count,
    require_not_negative,
    require_positive,
)
from minrisk.core.inputs import (
    Sample,
    check_sample,
    check_weights,
    copies_per_weight,
    require_labels,
)
from minrisk.core.moments import Moments
from minrisk.core.scattered import Rows, check_training
from minrisk.decision.bayes import keys_by_class
from minrisk.geometry.affine import Affine
from minrisk.geometry.spectrum import Spectrum
from minrisk.geometry.subspace import reciprocal


class LeastSquares(LinearMachine):
    """Fits g_k to a row's margin if it is of class k, and to 0 if not.

    With two classes, that fits their difference to plus or minus the margin. Where the columns are
    dependent, this is the pseudoinverse solution in standardised units.

    Parameters
    ----------
    margins : "unit", "balanced" or {label: margin}
        "balanced" is n / n_k, which for two classes gives Fisher's direction. `fit` also takes one
        for each row.
    alpha : float
        A ridge on the weights of the standardised columns.
    solver : "pseudoinverse" or "gradient"
        "gradient" is batch gradient descent on the standardised columns.
    eta0 : "optimal" or float
        The step to the least error along the gradient, or a fixed one for the mean squared error.
    max_iter, tol
        Descent ends when the gradient has shrunk by `tol`.

    Attributes
    ----------
    converged_ : bool
    n_iter_ : int

    Examples
    --------
    >>> rule = LeastSquares().fit([[0], [0], [4], [4]], ["a", "a", "b", "b"])
    >>> rule.coef_, rule.intercept_
    (array([[0.5]]), array([-1.]))
    """

    _stored = (*LinearMachine._stored, "converged_", "n_iter_")
    converged_: bool
    n_iter_: int

    def __init__(
        self,
        margins: str | Mapping[Any, float] = "unit",
        alpha: float = 0.0,
        *,
        solver: str = "pseudoinverse",
        eta0: float | str = "optimal",
        max_iter: int = 10_000,
        tol: float = 1e-8,
    ) -> None:
        self.margins = margins
        self.alpha = alpha
        self.solver = solver
        self.eta0 = eta0
        self.max_iter = max_iter
        self.tol = tol

    def fit(  # type: ignore[override]
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        groups: Data = None,
        margins: Data = None,
    ) -> Self:
        """Fit to rows (n, d). A weight counts as copies, and `margins` gives one for each row."""
        if margins is None:
            return self._learn(check_training(self, X, y, sample_weight, groups))
        require_labels(self, y)
        sample, moments = self._prepare(check_sample(self, X, y, sample_weight, groups))
        pulls = sample.row_weights * as_floats(check_weights(margins, len(sample.X)))
        targets = Moments.of(sample.X, sample.codes, len(sample.classes), pulls, diagonal=True)
        return self._adopt(self._solve(sample, moments, targets), sample, moments)

    def _class_margins(self, classes: Labels, counts: Floats) -> Floats:
        if isinstance(self.margins, Mapping):
            keys = keys_by_class(self.margins, classes, "the margins")
            return np.array([require_positive("A margin", self.margins[key]) for key in keys])
        require_choice("margins", self.margins, ("unit", "balanced"))
        return np.ones(len(counts)) if self.margins == "unit" else counts.sum() * reciprocal(counts)

    def _assumed_priors(self, classes: Labels, counts: Floats) -> Floats:
        return super()._assumed_priors(classes, counts * self._class_margins(classes, counts))

    def _train(self, sample: Rows, moments: Moments) -> Affine:
        sums = moments.weight * self._class_margins(sample.classes, moments.weight)
        return self._solve(sample, moments, replace(moments, weight=sums))

    def _solve(self, sample: Rows, moments: Moments, targets: Moments) -> Affine:
        """`targets` has each class's sum of margins, and its mean row weighted by them."""
        require_choice("solver", self.solver, ("pseudoinverse", "gradient"))
        require_not_negative("alpha", self.alpha)
        spectrum, n = Spectrum.of(sample, moments), moments.weight.sum()
        curvature = (
            spectrum.scatters + self.alpha / copies_per_weight(moments.weight, sample.count)
        ) / n
        pull = targets.weight[:, None] / n * spectrum.axes(targets.mean)
        self.converged_, self.n_iter_ = True, int(self.solver == "pseudoinverse")
        weights = (
            pull / curvature if self.solver == "pseudoinverse" else self._descend(curvature, pull)
        )
        return spectrum.planes(weights, targets.weight / n)

    def _descend(self, curvature: Floats, pull: Floats) -> Floats:
        """In the principal axes the Hessian is diagonal, and descent takes the very same steps."""
        fixed = None if self.eta0 == "optimal" else require_positive("eta0", self.eta0)
        if fixed and fixed * curvature.max(initial=0) >= 2:
            raise InputError(f"That step diverges. It must be below {2 / curvature.max():.3g}.")
        weights, goal = np.zeros(pull.shape), self.tol**2 * np.square(pull).sum()
        for _ in range(require_count("max_iter", self.max_iter)):
            gradient = weights * curvature - pull
            squares = np.square(gradient)
            self.converged_ = bool(squares.sum() <= goal)
            if self.converged_:
                break
            weights -= (fixed or squares.sum() / (squares * curvature).sum()) * gradient
            self.n_iter_ += 1
        return weights

    def _left_out(self, sample: Sample) -> Floats:
        """Each complete row's discriminants without it, or NaN where that takes a refit.

        A residual grows by 1 / (1 - h), where h is the row's leverage.
        """
        scores = np.full((len(sample.X), len(sample.classes)), np.nan)
        if self.alpha or self.margins == "balanced" or self.solver != "pseudoinverse":
            return scores  # the ridge's units and the margins would change with the row
        rows, moments = as_floats(sample.X), self._learn(sample)._later.moments
        if moments.weight.sum() < len(rows):  # a wild row was left out
            return scores
        spectrum = Spectrum.of(sample, moments)
        rest = 1 - 1 / len(rows) - (spectrum.axes(rows) ** 2 / spectrum.scatters).sum(axis=1)
        targets = np.diag(self._class_margins(sample.classes, moments.weight))[sample.codes]
        is_exact = (rest > 1e-4) & (moments.weight[sample.codes] > 1)
        scores[is_exact] = (
            targets - (targets - self.planes_(rows)) / np.maximum(rest, 1e-4)[:, None]
        )[is_exact]
        return scores


def excess_error(planes: Affine, sample: Sample, moments: Moments) -> float:
    """How far the squared error of discriminants on unit margins is above the least, as a share."""
    rows, best = as_floats(sample.X), LeastSquares()._train(sample, moments)
    targets = np.eye(len(sample.classes))[:, sample.codes]
    found, least = (np.square(contrast(each(rows).T - targets)).sum() for each in (planes, best))
    return float((found - least) / (least + 1e-3 * len(rows)))
