"""Time every job in jobs/ beside its peer, on inputs unlike the named workloads.

For each job this prints the peer's time over ours: the median over the cases, and the worst.
"""

import argparse
import fnmatch
import sys
import time
import tracemalloc
import warnings

import numpy as np
import polars as pl
from jobs import JOBS

from minrisk import InputError

from harness import gaussian_classes, real, shown


def with_gaps(X):
    return np.where(np.random.default_rng(0).random(X.shape) < 0.02, np.nan, X)


def duplicated(X, y):
    rows = np.random.default_rng(0).integers(len(X) // 20, size=len(X))
    return X[rows], y[rows]


FORMS = {
    "integers": lambda X, y: (np.round(X).astype(int), y),
    "binary": lambda X, y: ((X > 0) * 1.0, y),
    "sorted": lambda X, y: (X[order := np.lexsort((X[:, 0], y))], y[order]),
    "duplicated": duplicated,
    "heavy tails": lambda X, y: (X / X[::-1], y),
    "far clumps": lambda X, y: (X + 1e5 * (y % 2)[:, None], y),
    "missing": lambda X, y: (with_gaps(X), y),
    "float32": lambda X, y: (X.astype(np.float32), y),
    "frame": lambda X, y: (pl.DataFrame(X), pl.Series(y).cast(pl.String)),
}
SIZES = [
    (100, 1, 2),
    (100, 3, 2),
    (100, 27, 2),
    (100, 500, 2),
    (10_000, 1, 2),
    (10_000, 3, 2),
    (10_000, 27, 2),
    (10_000, 500, 2),
    (10_000, 27, 200),
    (1_000_000, 1, 2),
    (1_000_000, 3, 2),
    (1_000_000, 27, 2),
]
REAL = "iris", "sonar", "vehicle", "satellite-train", "optdigits-train", "letter-train"
CASES = {
    **{f"{n}x{d}x{k}": lambda size=(n, d, k): gaussian_classes(*size) for n, d, k in SIZES},
    **{
        name: lambda form=form: form(*gaussian_classes(10_000, 27, 5))
        for name, form in FORMS.items()
    },
    **{name.removesuffix("-train"): lambda name=name: real(f"{name}.csv") for name in REAL},
}


def seconds(call, X, y, budget=0.03):
    """The least time of the calls that fit the budget; a slow call is made once."""
    times = []
    while not times or (sum(times) < 0.3 and len(times) < 2) or sum(times) < budget:
        start = time.perf_counter()
        call(X, y)
        times.append(time.perf_counter() - start)
    return min(times)


def race(job, X, y):
    """Our time, and the peer's if it takes the input."""
    ours = seconds(job.ours, X, y)
    peers = [job.peer] if callable(job.peer) else job.peer or []
    try:
        theirs = min((seconds(peer, X, y) for peer in peers), default=np.nan)
    except (TypeError, ValueError, np.linalg.LinAlgError):
        return ours, np.nan
    time.sleep(0.05)  # the peer's idle threads spin for a while
    return ours, theirs


def sweep(jobs, cases, *, verbose):
    results = {name: {} for name in jobs}
    for case in cases:
        X, y = CASES[case]()
        for name, job in jobs.items():
            if not job.takes(X, y):
                continue
            try:
                ours, theirs = results[name][case] = race(job, *job.prepare(X, y))
            except InputError as error:
                print(f"{name} refuses {case}: {error}", file=sys.stderr)
                continue
            if verbose:
                print(f"{name:24} {case:14} {shown(ours):>9} {theirs / ours:7.2f}x", flush=True)
    print("| Job | Cases | Median ratio | Worst ratio | Slowest case |\n" + "|---" * 5 + "|")
    for name, times in results.items():
        ratios = {case: theirs / ours for case, (ours, theirs) in times.items() if theirs > 0}
        middle = worst = ""
        if ratios:
            case = min(ratios, key=ratios.get)
            middle = f"{np.median(list(ratios.values())):.1f}x"
            worst = f"{ratios[case]:.2g}x ({case})"
        if times:
            case = max(times, key=lambda case: times[case][0])
            slowest = f"{shown(times[case][0])} ({case})"
            print(f"| {name} | {len(times)} | {middle} | {worst} | {slowest} |")


def growth(jobs):
    """Time and peak memory at a job's most rows, up to a million, and at a tenth of them."""
    print("| Job | Rows x 27 | Time | Over a tenth's | Memory | Over a tenth's |")
    print("|---" * 6 + "|")
    for name, job in jobs.items():
        rows, figures = min(job.most_rows, job.most_cells // 27, 1_000_000), []
        X, y = gaussian_classes(rows, min(27, job.most_columns), 2)
        for n in rows // 10, rows:
            given = job.prepare(X[:n], y[:n])
            taken = seconds(job.ours, *given)
            tracemalloc.start()
            job.ours(*given)
            figures.append((taken, tracemalloc.get_traced_memory()[1] / 1e6))
            tracemalloc.stop()
        (taken, peak), (slower, larger) = figures[1], np.divide(figures[1], figures[0])
        cells = name, f"{rows:,}", shown(taken), f"{slower:.1f}", f"{peak:.0f} MB", f"{larger:.1f}"
        print(f"| {' | '.join(cells)} |", flush=True)


def matching(names, patterns):
    return [name for name in names if any(fnmatch.fnmatch(name, p) for p in patterns)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=["*"], help=f"patterns for {', '.join(JOBS)}")
    parser.add_argument("--cases", nargs="+", default=["*"], help=f"of {', '.join(CASES)}")
    parser.add_argument("--growth", action="store_true", help=growth.__doc__)
    parser.add_argument("-v", "--verbose", action="store_true", help="print every case")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    jobs = {name: JOBS[name] for name in matching(JOBS, given.jobs)}
    for job in jobs.values():  # loads the kernels
        job.ours(*job.prepare(*gaussian_classes(300, 3, 2)))
    if given.growth:
        growth(jobs)
    else:
        sweep(jobs, matching(CASES, given.cases), verbose=given.verbose)


if __name__ == "__main__":
    main()
