"""A quick proof that no plane separates two classes, so that training need not wait for one.

With the rows z of one class negated, a separating plane has a . z > 0 for all of them. There is
none if some combination of them, with positive weights, is zero. The residuals of a least-squares
fit of a . z = 1 always weight the rows to zero, so it is enough that they are all positive.
"""

import numpy as np
from scipy.linalg import lapack

from minrisk.core.arrays import Floats, Integers

_ROWS_PER_WEIGHT = 6
_ATTEMPTS = 12
_MOST_ROWS = 20_000


def surely_overlap(Y: Floats, codes: Integers, A: Floats) -> bool:
    """Whether the two classes that the weights A confuse most are shown to be inseparable.

    Y holds augmented rows. False means only that no proof was found.
    """
    wanted, classes = _ROWS_PER_WEIGHT * Y.shape[1], len(A)
    stride = 1 + len(Y) // (classes * max(_MOST_ROWS, 4 * wanted))
    Y, codes = Y[::stride], codes[::stride]
    scores = Y @ A.T
    chosen = scores.argmax(axis=1)
    is_wrong = chosen != codes
    if not is_wrong.any():
        return False
    first, second = divmod(np.bincount((codes * classes + chosen)[is_wrong]).argmax(), classes)
    pair = np.flatnonzero((codes == first) | (codes == second))
    if len(pair) > wanted:  # next to the boundary, the classes are most mixed
        gaps = np.abs(scores[pair, first] - scores[pair, second])
        pair = pair[np.argpartition(gaps, wanted)[:wanted]]
    Z = Y[pair] * np.where(codes[pair] == first, 1.0, -1.0)[:, None]
    for _ in range(_ATTEMPTS if len(Z) > Z.shape[1] else 0):
        products = Z.T @ Z
        products.flat[:: len(products) + 1] += 1e-12 * len(Z)
        residuals = 1 - Z @ lapack.dposv(products, Z.sum(axis=0))[1]
        if residuals.min() >= 0:
            return bool(np.abs(residuals @ Z).max() < 1e-8 * residuals.sum())
        Z = Z[residuals > 0.1 * residuals.max()]  # with room, since the next fit will move
    return False
