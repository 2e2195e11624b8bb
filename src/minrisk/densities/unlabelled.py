"""Normal classes that were fitted to labelled rows, improved by rows that have no labels."""

from dataclasses import dataclass, replace

import numpy as np

from minrisk.core.arrays import Floats, Numbers, log
from minrisk.core.blocks import algebra_of_order
from minrisk.core.errors import InputError
from minrisk.core.inputs import LARGEST, Sample, copies_per_weight, incomplete_rows
from minrisk.core.moments import Moments
from minrisk.densities.em import MAX_ITER, TOL, Ascent, Expectation, sweep, warn_if_unfinished
from minrisk.densities.gaussian import Gaussian
from minrisk.densities.missing import without_ridge
from minrisk.densities.normal_components import NormalComponents, Normals
from minrisk.geometry.covariance import Recipe, inverse_cholesky
from minrisk.geometry.subspace import column_variances


@dataclass(frozen=True, eq=False, kw_only=True)
class _Classes(NormalComponents):
    """Components that are estimated as the classes were. Their labelled rows prevent collapse."""

    recipe: Recipe
    is_singular: bool

    def cleaned(self, moments: Moments) -> Moments:
        return without_ridge(moments, self._units) if self.is_singular else moments

    def maximise(self, statistics: Moments, earlier: Normals | None) -> Normals:
        rows = statistics.weight
        weights = rows / rows.sum() if self.weights is None else self.weights
        return Normals(
            weights, np.zeros(1, bool), 0.0, self.recipe.estimate(self.cleaned(statistics))
        )

    def unflatten(self, vector: Floats, like: Moments) -> Moments | None:
        """The recipe would mend a covariance that a leap has made singular, or refuse it."""
        found = super().unflatten(vector, like)
        if found is None or not (found.squares >= 0).all():
            return None
        if self.is_diagonal:
            return found
        return (
            None if any(inverse_cholesky(s, s.diagonal()) is None for s in found.scatter) else found
        )


def _log_likelihood(model: Normals, labelled: Moments) -> float:
    """Of labelled rows, from their moments alone."""
    about, total = labelled.about(model.shape.means), 0.0
    for k in np.flatnonzero((labelled.weight > 0) & (model.weights > 0)).tolist():
        scatter = about.scatter[k]
        solved = model.shape.solve(scatter, k)
        distances = solved.sum() if about.is_diagonal else solved.trace()
        total += about.weight[k] * (log(model.weights[k]) - model.shape.log_volumes[k])
        total -= distances / 2
    return total


def learn_unlabelled(density: Gaussian, X: Numbers, priors: Floats | None) -> None:
    """Move a fitted density to the greatest likelihood of its rows and these, by EM.

    `priors` are the shares of the classes among these rows, if they are known. Afterwards the
    rows count as seen, each divided among the classes by its posteriors.
    """
    if density.moments_ is None or not density.moments_.weight.any():
        raise InputError(
            "Unlabelled rows can update only a model that was fitted to enough complete rows."
        )
    incomplete_rows(X, LARGEST)
    copies = copies_per_weight(density.class_weights_, density.n_samples_seen_)
    labelled = density.moments_ * copies
    rows = Sample(X, np.full(len(X), -1), density.classes_)
    if density.kept_ is not None:
        rows = replace(density.kept_, weights=density.kept_.row_weights * copies) + rows

    def whole(model: Normals) -> Expectation:
        return Expectation(_log_likelihood(model, labelled), labelled) + sweep(rows, model)

    recipe, shape = density._recipe, density.shape_
    spread = column_variances(labelled, labelled.squares.sum(axis=0) / labelled.weight.sum())
    scale = np.sqrt(np.where(spread > 0, spread, 1))
    family = _Classes(
        recipe.covariance_type,
        shape.means[0],
        scale,
        0 * scale,
        weights=priors,
        recipe=recipe,
        is_singular=getattr(shape, "subspace", None) is not None,
    )
    shares = density.class_weights_ / density.class_weights_.sum()
    start = Normals(shares if priors is None else priors, np.zeros(1, bool), 0.0, shape)
    with algebra_of_order(X.shape[1]):
        ascent = Ascent(family, whole, start, accelerate=True).run(MAX_ITER, TOL)
    warn_if_unfinished(ascent, TOL)
    moments = family.cleaned(ascent.statistics)
    density._estimate(moments, density.n_samples_seen_ + len(X))
    density.moments_, density.kept_, density.class_weights_ = moments, None, moments.weight
