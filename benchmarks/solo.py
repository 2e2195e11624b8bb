"""Jobs whose target is a time: `python benchmarks/solo.py [commands|large|windows]`."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from processes import run

import minrisk as mr

from harness import best_time, gaussian_classes, million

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


def large():
    """`fit` with no options, and its peak memory, on a long table and on a wide one."""
    X, y = gaussian_classes(100, 200, 2)
    wide = np.hstack([X, np.random.default_rng(0).normal(size=(100, 19_800))]), y
    with tempfile.TemporaryDirectory() as folder:
        for X, y in wide, million():
            pl.DataFrame(X).with_columns(pl.Series("class", y)).write_csv(
                Path(folder, "t.csv"), float_precision=6
            )
            seconds, peak = run(folder, "-m", "minrisk", "fit", "t.csv")
            yield f"`fit` on a CSV of {len(X):,} x {X.shape[1]:,}, in {peak:,.0f} MB", seconds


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
    for name in sys.argv[1:] or ["commands", "large", "windows"]:
        for job, seconds in {"commands": commands, "large": large, "windows": windows}[name]():
            print(f"| {job} | {seconds:.2f} s |", flush=True)
