"""Jobs whose target is a time, not a ratio: `python benchmarks/solo.py [commands|windows]`."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import minrisk as mr

from harness import best_time, gaussian_classes

PENGUINS = Path(__file__).parents[1] / "examples" / "penguins.csv"


def commands():
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder, "env": os.environ | {"NUMBA_CACHE_DIR": folder}, "check": True}

        def run(*words):
            subprocess.run(
                [sys.executable, "-m", "minrisk", *words], capture_output=True, **options
            )

        start = time.perf_counter()
        run("fit", PENGUINS)
        yield "`fit` on the penguins, first run", time.perf_counter() - start
        yield "`fit` on the penguins", best_time(lambda: run("fit", PENGUINS))[1]
        yield (
            "`apply` to the penguins",
            best_time(lambda: run("apply", "penguins.minrisk", PENGUINS))[1],
        )
        yield "`--help`", best_time(lambda: run("--help"))[1]


def windows():
    """A million samples and a million queries, with the automatic width and rtol=0.001."""
    for d in 1, 2, 3:
        X = gaussian_classes(2_000_000, d, 3)[0]
        for window in "gaussian", "epanechnikov", "hypercube":
            density = mr.densities.Parzen(window=window, rtol=1e-3)
            density.fit(X[:3000]).score_samples(X[:10])
            start = time.perf_counter()
            logs = density.fit(X[::2]).score_samples(X[1::2])
            seconds = time.perf_counter() - start
            exact = mr.densities.Parzen(density.bandwidth_, window).fit(X[::2])
            np.testing.assert_allclose(logs[:300], exact.score_samples(X[1:600:2]), atol=1e-3)
            yield f"Parzen, {window}, {d} columns", seconds


if __name__ == "__main__":
    for name in sys.argv[1:] or ["commands", "windows"]:
        for job, seconds in {"commands": commands, "windows": windows}[name]():
            print(f"| {job} | {seconds:.2f} s |", flush=True)
