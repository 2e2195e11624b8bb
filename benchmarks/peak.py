"""Each heavy kernel's share of this machine's measured peak: `python benchmarks/peak.py`.

Kernels are timed through the public API, and only the arithmetic that the formula needs is
counted. The peaks are those of BLAS on large square matrices, and of its dot product for memory.
"""

import numpy as np

import minrisk as mr

from harness import best_time, gaussian_classes, million


def rate(work, job):
    return work / best_time(job, budget=1.0)[1] / 1e9


def peaks():
    double, long = np.ones((2500, 2500)), np.ones(2**26)
    single = double.astype(np.float32)
    return {
        "GFLOP/s in float64": rate(2 * len(double) ** 3, lambda: double @ double.copy()),
        "GFLOP/s in float32": rate(2 * len(single) ** 3, lambda: single @ single.copy()),
        "GB/s": rate(long.nbytes, lambda: long @ long),
    }


def kernels():
    """The name, the peak that bounds it, the operations or bytes, and the call."""
    double, single, memory = "GFLOP/s in float64", "GFLOP/s in float32", "GB/s"
    X, y = million()
    (n, d), classes = X.shape, y.max() + 1
    linear, quadratic = mr.LinearDiscriminant().fit(X, y), mr.QuadraticDiscriminant().fit(X, y)
    yield "Diagonal moments, 1M x 32", memory, X.nbytes, lambda: mr.Moments.of(X, diagonal=True)
    yield "Full moments, 1M x 32", double, n * d * (d + 1), lambda: mr.Moments.of(X)
    yield "Linear forms, 10 classes", memory, X.nbytes, lambda: linear.predict(X)
    flops = n * classes * d * (d + 4)
    yield "Quadratic forms, 10 classes", double, flops, lambda: quadratic.predict(X)
    centres = mr.KMeans(64, init=X[:64], algorithm="lloyd", max_iter=1).fit(X[:1000])
    yield "Nearest of 64 centres", single, 2 * n * 64 * d, lambda: centres.predict(X)

    wide, labels = gaussian_classes(110_000, 64, 10)
    near = mr.KNearestNeighbors().fit(wide[:100_000], labels[:100_000])
    flops = 2 * 100_000 * 10_000 * 64
    yield "Neighbour screen, 64 columns", single, flops, lambda: near.predict(wide[100_000:])
    few, windows = X[:20_000], mr.densities.Parzen(1.0).fit(X[:20_000])
    flops = 3 * 20_000 * 5000 * d
    yield "Window sums, 32 columns", double, flops, lambda: windows.score_samples(X[-5000:])
    flops = 3 * len(few) ** 2 // 2 * d
    yield "Silhouette, 32 columns", double, flops, lambda: mr.silhouette(few, y[:20_000])


if __name__ == "__main__":
    peak = peaks()
    print("Peaks:", ", ".join(f"{value:.0f} {unit}" for unit, value in peak.items()))
    print("\n| Kernel | Rate | Share of the peak |\n|---|---|---|")
    for name, unit, work, job in kernels():
        reached = rate(work, job)
        print(f"| {name} | {reached:.0f} {unit} | {reached / peak[unit]:.0%} |", flush=True)
