"""Fit and predict beside scikit-learn on inputs unlike the named workloads.

`python benchmarks/shapes.py [PATTERN ...]` prints scikit-learn's time over ours.
"""

import fnmatch
import sys
import warnings

import numpy as np
import polars as pl
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

import minrisk as mr

from harness import best_time, gaussian_classes

PAIRS = {
    "linear": (mr.LinearDiscriminant(), LinearDiscriminantAnalysis(solver="lsqr")),
    "quadratic": (
        mr.QuadraticDiscriminant(),
        QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=1e-3),
    ),
    "naive": (mr.NaiveBayes(), GaussianNB()),
    "neighbors": (mr.KNearestNeighbors(), KNeighborsClassifier(n_jobs=-1)),
}
FORMS = {
    "": lambda X, y: (X, y),
    "sorted": lambda X, y: (np.sort(X, axis=0), np.sort(y)),
    "integers": lambda X, y: (np.round(X).astype(int), y),
    "binary": lambda X, y: ((X > 0) * 1.0, y),
    "heavy tails": lambda X, y: (X / X[::-1], y),
    "far clumps": lambda X, y: (X + 1e5 * (y % 2)[:, None], y),
    "float32": lambda X, y: (X.astype(np.float32), y),
    "frame, text labels": lambda X, y: (pl.DataFrame(X), pl.Series(y).cast(pl.String)),
}
CASES = [
    (100, 3, 2, ""),
    (100, 27, 2, ""),
    (10_000, 1, 2, ""),
    (10_000, 500, 2, ""),
    (50_000, 27, 200, ""),
    (1_000_000, 3, 2, ""),
    (50_000, 3, 5, "binary"),
    *((50_000, 27, 5, form) for form in FORMS if form),
]


def ratio(ours, theirs, X, y, queries):
    def seconds(estimator):
        return best_time(lambda: estimator.fit(X, y).predict(queries), budget=0.3)[1]

    ours = seconds(ours)
    try:
        return f"{seconds(theirs) / ours:.1f}x"
    except np.linalg.LinAlgError:
        return "peer refuses"


def main(patterns):
    warnings.simplefilter("ignore")
    print(f"| Rows x columns, classes | {' | '.join(PAIRS)} |\n{'|---' * (len(PAIRS) + 1)}|")
    for rows, columns, classes, form in CASES:
        name = f"{rows:,} x {columns}, {classes}" + f", {form}" * bool(form)
        if not any(fnmatch.fnmatch(name, pattern) for pattern in patterns):
            continue
        X, y = FORMS[form](*gaussian_classes(rows, columns, classes))
        ratios = []
        for method, pair in PAIRS.items():
            queries = X[:: max(1, rows // 5000)] if method == "neighbors" else X
            ratios.append(ratio(*pair, X, y, queries))
        print(f"| {name} | {' | '.join(ratios)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["*"])
