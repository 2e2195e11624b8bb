"""`GeneralizedLinear()` beside a tuned SVM on nine public sets: `python benchmarks/accuracy.py`.

Add `--ours` to skip the SVM. The sets are read from ../shared/data.
"""

import sys
import time

import numpy as np
from sklearn.model_selection import GridSearchCV, StratifiedKFold, train_test_split
from sklearn.pipeline import make_pipeline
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


def svm_grid(d):
    grid = {"svc__C": [1, 10, 100], "svc__gamma": [0.3 / d, 1 / d, 3 / d]}
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    return GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid, cv=folds, n_jobs=-1)


def main(makers):
    mr.GeneralizedLinear().fit(*real("vehicle.csv"))  # loads the kernels
    results = []
    for name, X, y, queries, truth in splits():
        row = []
        for make in makers:
            start = time.perf_counter()
            error = 1 - make(X.shape[1]).fit(X, y).score(queries, truth)
            row.append((error, time.perf_counter() - start))
        results.append(row)
        print(f"| {name} |", *(f"{e:.4f} | {s:.1f} s |" for e, s in row), flush=True)
    errors, seconds = np.transpose(results, (2, 1, 0))
    totals = zip(np.exp(np.log(errors).mean(axis=1)), seconds.sum(axis=1), strict=True)
    print("| Geometric mean; total |", *(f"{e:.4f} | {s:.1f} s |" for e, s in totals))


if __name__ == "__main__":
    main([lambda d: mr.GeneralizedLinear(), svm_grid][: 1 if "--ours" in sys.argv else 2])
