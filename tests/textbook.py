"""The slow, obvious formulas that check every fast path."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import gamma, log_softmax, logsumexp
from scipy.stats import multivariate_normal


def moments(X, weights):
    mean = np.average(X, axis=0, weights=weights)
    return weights.sum(), mean, (X - mean).T * weights @ (X - mean)


def gaussians(
    X, y, covariance_type="full", pooling=0.0, unbiased=False, shrinkage=0.0, target=None
):
    """The mean and covariance of each class."""
    parts = [moments(X[y == k], np.ones(np.sum(y == k))) for k in np.unique(y)]
    pooled = sum(scatter for _, _, scatter in parts) / (len(X) - unbiased * len(parts))
    covariances = []
    for n, _, scatter in parts:
        covariance = (1 - pooling) * scatter / (n - unbiased) + pooling * pooled
        diagonal = np.diag(np.diag(covariance))
        covariance += shrinkage * ((diagonal if target is None else target) - covariance)
        spherical = np.eye(len(pooled)) * np.trace(covariance) / len(pooled)
        shapes = {"full": covariance, "diag": np.diag(np.diag(covariance)), "spherical": spherical}
        covariances.append(shapes[covariance_type])
    return np.array([mean for _, mean, _ in parts]), np.array(covariances)


def log_densities(X, means, covariances):
    """Of the cells that each row has."""
    out = np.zeros((len(X), len(means)))
    for i, row in enumerate(X):
        seen = ~np.isnan(row)
        for k, (mean, covariance) in enumerate(zip(means, covariances, strict=True)):
            if seen.any():
                normal = multivariate_normal(mean[seen], covariance[np.ix_(seen, seen)])
                out[i, k] = normal.logpdf(row[seen])
    return out


def log_posteriors(densities, priors):
    return log_softmax(densities + np.log(priors), axis=1)


def conditional(row, mean, covariance):
    """The row with its gaps at their conditional mean, and their conditional covariance."""
    gaps = np.isnan(row)
    cross = covariance[np.ix_(gaps, ~gaps)]
    slopes = cross @ np.linalg.inv(covariance[np.ix_(~gaps, ~gaps)])
    filled, spread = row.copy(), np.zeros_like(covariance)
    filled[gaps] = mean[gaps] + slopes @ (row[~gaps] - mean[~gaps])
    spread[np.ix_(gaps, gaps)] = covariance[np.ix_(gaps, gaps)] - slopes @ cross.T
    return filled, spread


def em_gaussians(X, y, steps=60, **options):
    """Means and covariances by EM from rows with missing cells."""
    means, covariances = gaussians(np.where(np.isnan(X), np.nanmean(X, axis=0), X), y, **options)
    pooling, counts = options.get("pooling", 0), np.bincount(y)
    for _ in range(steps):
        expected = [conditional(row, means[k], covariances[k]) for row, k in zip(X, y, strict=True)]
        filled, spreads = map(np.array, zip(*expected, strict=True))
        means, covariances = gaussians(filled, y, **options)
        for k in range(len(means)):
            covariances[k] += (1 - pooling) * spreads[y == k].sum(axis=0) / counts[k]
            covariances[k] += pooling * spreads.mean(axis=0)
    return means, covariances


def distances(queries, X, y=None, metric="euclidean"):
    if metric == "scaled":
        return cdist(queries, X, "seuclidean", V=X.var(axis=0))
    if metric == "mahalanobis":
        pooled = gaussians(X, y, pooling=1.0)[1][0]
        return cdist(queries, X, "mahalanobis", VI=np.linalg.inv(pooled))
    return cdist(queries, X)


def nearest(distances, k):
    return np.argsort(distances, axis=1, kind="stable")[:, :k]


def shared_votes(distances, y, k):
    """Each class's share of k votes, where rows at the k-th distance share what remains."""
    reach = np.sort(distances, axis=1)[:, k - 1 : k]
    is_tied = np.isclose(distances, reach, rtol=1e-12, atol=0)
    is_inside = (distances < reach) & ~is_tied
    remaining = k - is_inside.sum(axis=1, keepdims=True)
    votes = is_inside + is_tied * remaining / is_tied.sum(axis=1, keepdims=True)
    return votes @ np.eye(y.max() + 1)[y] / k


def refitted(estimator, X, y, splits):
    """Held-out posteriors, from one plain fit for each split."""
    from sklearn.base import clone

    classes = np.unique(y)
    out = np.zeros((len(y), len(classes)))
    for train, test in splits:
        fitted = clone(estimator).fit(X[train], y[train])
        columns = np.searchsorted(classes, fitted.classes_)
        out[np.ix_(test, columns)] = fitted.predict_proba(X[test])
    return out


def parzen(queries, X, width, window="gaussian", weights=None):
    """Log densities under the Euclidean metric."""
    d, weights = X.shape[1], np.ones(len(X)) if weights is None else weights
    u = cdist(queries, X, "chebyshev" if window == "hypercube" else "euclidean") / width
    ball = np.pi ** (d / 2) / gamma(d / 2 + 1)
    with np.errstate(divide="ignore"):
        logs = {
            "gaussian": -(u**2) / 2 - d / 2 * np.log(2 * np.pi),
            "epanechnikov": np.log(np.maximum(1 - u**2, 0) * (d + 2) / (2 * ball)),
            "hypercube": np.log(u <= 0.5, dtype=float),
        }[window]
        return logsumexp(logs, b=weights / weights.sum(), axis=1) - d * np.log(width)


def kesler(X, y):
    """The samples of the equivalent two-class problem, all of which should be positive."""
    Y, classes = np.column_stack([np.ones(len(X)), X]), y.max() + 1
    if classes == 2:
        return Y * (2 * y[:, None] - 1)
    units = np.eye(classes)
    pairs = [(row, i, j) for row, i in zip(Y, y, strict=True) for j in range(classes) if j != i]
    return np.array([np.kron(units[i] - units[j], row) for row, i, j in pairs])


def corrected(samples, passes, step, margin=0.0, batch=None):
    """The weights after each correction; `step(k, product, sample)` scales the k-th, from 1."""
    path = [np.zeros(samples.shape[1])]
    for _ in range(passes):
        changes = []
        for sample in samples:
            if (product := path[-1] @ sample) <= margin:
                changes.append(step(len(path), product, sample) * sample)
                if not batch:
                    path.append(path[-1] + changes[-1])
        if batch and changes:
            path.append(path[-1] + batch(changes, axis=0))
    return np.array(path)
