"""The best 12 of the satellite's 36 columns for each pair of classes, by Bhattacharyya distance."""

import itertools
import time

import numpy as np

import minrisk as mr

from harness import real, shown


def timed(search, X, y):
    start = time.perf_counter()
    found = mr.FeatureSelector(12, search=search).fit(X, y)
    return found, shown(time.perf_counter() - start)


def main():
    X, y = real("satellite-train.csv")
    timed("floating", X, y)  # loads the kernels
    print(
        "| Classes | Branch and bound | Nodes | Proven | Floating | Short by |\n" + "|---" * 6 + "|"
    )
    for pair in itertools.combinations(np.unique(y).tolist(), 2):
        rows = np.isin(y, pair)
        best, slow = timed("branch-and-bound", X[rows], y[rows])
        near, quick = timed("floating", X[rows], y[rows])
        gap = abs(1 - near.scores_[12] / best.scores_[12])
        cells = pair, slow, f"{best.n_nodes_:,}", best.proven_, quick, f"{gap:.2%}"
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
