"""`mr.study` beside two tuned grids on nine public sets: `python benchmarks/accuracy.py`.

Add `--ours` to skip the grids. The sets are read from ../shared/data.
"""

import sys
import time
import warnings

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import minrisk as mr

from harness import real

GIVEN_SPLIT = "satellite", "letter", "pendigits", "optdigits", "vowel", "pima"
WHOLE = "vehicle.csv", "sonar.csv", "drybean.csv.gz"


def splits():
    for name in GIVEN_SPLIT:
        yield name, *real(f"{name}-train.csv"), *real(f"{name}-test.csv")
    for name in WHOLE:
        X, y = real(name)
        A, B, a, b = train_test_split(X, y, test_size=1 / 3, stratify=y, random_state=0)
        yield name.split(".")[0], A, a, B, b


def searched(grid):
    def fit(X, y):
        folds = StratifiedKFold(5, shuffle=True, random_state=0)
        steps = Pipeline([("scale", StandardScaler()), ("rule", SVC())])
        with warnings.catch_warnings(action="ignore"):  # some candidates fail on some sets
            return GridSearchCV(steps, grid(X.shape[1]), cv=folds, n_jobs=-1).fit(X, y)

    return fit


def svm_grid(d):
    return {"rule__C": [1, 10, 100], "rule__gamma": [0.3 / d, 1 / d, 3 / d]}


def classical_grid(d):
    return [
        {"rule": [LinearDiscriminantAnalysis(), GaussianNB(), LogisticRegression(max_iter=1000)]},
        {"rule": [QuadraticDiscriminantAnalysis()], "rule__reg_param": [0, 0.01, 0.1]},
        {"rule": [KNeighborsClassifier()], "rule__n_neighbors": [1, 3, 5, 9]},
    ]


FITS = {
    "minrisk": lambda X, y: mr.study(X, y).rule,
    "SVM grid": searched(svm_grid),
    "Classical grid": searched(classical_grid),
}


def main(names):
    FITS["minrisk"](*real("vehicle.csv"))  # loads the kernels
    print("| Set |", *(f"{name} | Time |" for name in names))
    results = []
    for name, X, y, queries, truth in splits():
        row = []
        for fit in map(FITS.get, names):
            start = time.perf_counter()
            error = np.mean(fit(X, y).predict(queries) != truth)
            row.append((error, time.perf_counter() - start))
        results.append(row)
        print(f"| {name} |", *(f"{e:.4f} | {s:.1f} s |" for e, s in row), flush=True)
    errors, seconds = np.transpose(results, (2, 1, 0))
    totals = zip(np.exp(np.log(errors).mean(axis=1)), seconds.sum(axis=1), strict=True)
    print("| Geometric mean; total |", *(f"{e:.4f} | {s:.1f} s |" for e, s in totals))


if __name__ == "__main__":
    main(["minrisk"] if "--ours" in sys.argv else list(FITS))
