"""The Ho-Kashyap procedure: least squares whose margins may grow, and a test of separability."""

from typing import Any

import numpy as np

from minrisk.classifiers.linear.machine import LinearMachine
from minrisk.core.arrays import Floats, Integers, as_floats
from minrisk.core.errors import InputError, require_count, require_positive
from minrisk.core.inputs import Sample
from minrisk.core.moments import Moments
from minrisk.geometry.affine import Affine
from minrisk.geometry.spectrum import Spectrum

_MOST_WEIGHTS = 4000


class HoKashyap(LinearMachine):
    """Solves Y a = b by least squares, raises the margins b that were exceeded, and repeats.

    It ends when every row is on its own side, or when no margin is exceeded though some are
    missed, which proves that no hyperplanes separate the classes. If `max_iter` comes first, linear
    programming settles the question. Many classes are handled by Kesler's construction.

    Parameters
    ----------
    eta0 : float from 0 to 1
        A margin grows by twice this share of its excess.
    max_iter : int
    tol : float
        The excesses count as none once they sum to this share of the shortfalls.

    Attributes
    ----------
    separable_ : bool or None
        None if even linear programming did not settle it.
    converged_ : bool
        Whether the procedure itself did.
    n_iter_ : int
    history_ : {"errors": array}
        The training errors at each iteration.

    Examples
    --------
    >>> X = [[0, 0], [1, 1], [0, 1], [1, 0]]
    >>> HoKashyap().fit(X, [0, 0, 1, 1]).separable_, HoKashyap().fit(X, [0, 1, 1, 1]).separable_
    (False, True)
    """

    _stored = (*LinearMachine._stored, "separable_", "converged_", "n_iter_", "history_")
    separable_: bool | None

    def __init__(self, eta0: float = 0.9, max_iter: int = 200, tol: float = 1e-7) -> None:
        self.eta0 = eta0
        self.max_iter = max_iter
        self.tol = tol

    def _train(self, sample: Sample, moments: Moments) -> Affine:
        if require_positive("eta0", self.eta0) >= 1:
            raise InputError(f"eta0 must be below 1, not {self.eta0!r}.")
        spectrum, classes = Spectrum.of(sample, moments), len(sample.classes)
        unit = np.sqrt(len(sample.X) / spectrum.scatters)
        Y = np.column_stack([np.ones(len(sample.X)), spectrum.axes(as_floats(sample.X)) * unit])
        if (classes - 1) * Y.shape[1] > _MOST_WEIGHTS:
            raise InputError(
                f"HoKashyap takes {_MOST_WEIGHTS:,} weights at most: use fewer columns."
            )
        A = self._iterate(Y, sample.codes, classes)
        if not self.converged_:
            self.separable_, A = _settle(Y, sample.codes, A)
        return spectrum.planes(A[:, 1:] * unit, A[:, 0])

    def _iterate(self, Y: Floats, codes: Integers, classes: int) -> Floats:
        """Only differences of the discriminants matter, so the first class's stays 0."""
        own, is_rival = (np.arange(len(Y)), codes), np.arange(classes) != codes[:, None]
        normal = np.zeros((classes * Y.shape[1],) * 2)
        for k in range(classes):
            contrasts = np.eye(classes)[k] - np.eye(classes)
            normal += np.kron(contrasts.T @ contrasts, Y[codes == k].T @ Y[codes == k])
        inverse = np.linalg.pinv(normal[Y.shape[1] :, Y.shape[1] :], 1e-12, hermitian=True)
        margins, A, errors = is_rival * 1.0, np.zeros((classes, Y.shape[1])), []
        self.separable_, tol = None, require_positive("tol", self.tol)
        for _ in range(require_count("max_iter", self.max_iter)):
            pulls = -margins
            pulls[own] = margins.sum(axis=1)
            A[1:] = (inverse @ (pulls.T[1:] @ Y).ravel()).reshape(A[1:].shape)
            leads = _leads(Y, codes, A)
            errors.append(np.count_nonzero(((leads <= 1e-9) & is_rival).any(axis=1)))
            excess = np.maximum(leads - margins, 0)
            if not errors[-1] or excess.sum() <= tol * (excess - leads + margins).sum():
                self.separable_ = not errors[-1]
                break
            margins += 2 * self.eta0 * excess
        self.history_, self.n_iter_ = {"errors": np.array(errors)}, len(errors)
        self.converged_ = self.separable_ is not None
        return A


def _leads(Y: Floats, codes: Integers, A: Floats) -> Floats:
    """How far each row's own discriminant is above each class's, (n, K)."""
    scores = Y @ A.T
    return as_floats(scores[np.arange(len(Y)), codes, None] - scores)


def _settle(Y: Floats, codes: Integers, A: Floats) -> tuple[bool | None, Floats]:
    """Ask for leads of 1 in the worst contests, adding more until all hold or none can."""
    from scipy.optimize import linprog
    from scipy.sparse import csr_array

    trial, contests, width = A, np.empty(0, np.int64), Y.shape[1]
    for _ in range(50):
        leads = np.where(np.arange(len(A)) == codes[:, None], np.inf, _leads(Y, codes, trial))
        if leads.min() > 1e-9:
            return True, trial
        contests = np.union1d(
            contests, np.argsort(leads, axis=None)[: min(3 * A.size, leads.size - len(Y))]
        )
        rows, rivals = np.divmod(contests, len(A))
        places = np.hstack([k[:, None] * width + np.arange(width) for k in (codes[rows], rivals)])
        starts = np.arange(len(rows) + 1) * 2 * width
        matrix: Any = csr_array(
            (np.hstack([-Y[rows], Y[rows]]).ravel(), places.ravel(), starts), (len(rows), A.size)
        )
        found = linprog(
            np.zeros(A.size), matrix, -np.ones(len(rows)), bounds=(None, None), method="highs-ipm"
        )
        if not found.success:
            return (False if found.status == 2 else None), A
        trial = as_floats(found.x).reshape(A.shape)
    return None, A
