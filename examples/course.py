"""Find the best 1-NN subset of each size, and compare three classifiers on it.

Each table has the label first. Odd rows train and even rows test. Those even rows also choose the
subsets, so the errors are a little low; `minrisk features` shows by how much.

    python examples/course.py course-1.txt course-2.txt course-3.txt
"""

import sys

import minrisk as mr

RULES = {
    "1-NN": mr.KNearestNeighbors(1),
    "quadratic": mr.QuadraticDiscriminant(),
    "least squares": mr.LeastSquares(),
}

for path in sys.argv[1:]:
    table = mr.read(path).to_numpy()
    y, X = table[:, 0], table[:, 1:]
    selector = mr.FeatureSelector(X.shape[1], RULES["1-NN"], "exhaustive", cv="odd-even").fit(X, y)
    print(path)
    for columns in selector.subsets_.values():
        errors = {n: mr.held_out(r, X[:, columns], y, "odd-even").error for n, r in RULES.items()}
        print(f"  {columns + 1!s:10}", *(f"{name} {error:.4f}" for name, error in errors.items()))
