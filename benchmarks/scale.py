"""Past memory and past one process: `python benchmarks/scale.py WHAT [ROWS [FOLDER]]`.

file     `minrisk fit` and `apply` on one Parquet file, as whole processes.
         50 million rows are 4 GB. The file is kept in FOLDER, if given.
workers  20 EM steps on one single-thread worker, and on two.
peers    10 Lloyd steps, and naive Bayes, against dask-ml, on the same two workers.
"""

import contextlib
import sys
import tempfile
from pathlib import Path

from processes import run

COLUMNS, CLASSES, PARTITION = 10, 4, 250_000


def make(path, rows):
    """In row groups of a million, as pandas and PyArrow write them."""
    import numpy as np
    import polars as pl
    import pyarrow.parquet as pq

    random, names = np.random.default_rng(0), pl.Series("class", ["oak", "elm", "ash", "yew"])
    means = random.normal(size=(COLUMNS, CLASSES))

    def group():
        y = random.integers(CLASSES, size=10**6)
        X = random.normal(size=(COLUMNS, len(y))) + means[:, y]
        return pl.DataFrame({f"x{j}": x for j, x in enumerate(X)}).hstack([names[y]]).to_arrow()

    with pq.ParquetWriter(path, group().schema, use_dictionary=["class"]) as writer:
        for _ in range(rows // 10**6):
            writer.write_table(group())


def file(rows=50_000_000, folder=None):
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(folder or scratch, f"{rows}.parquet").resolve()
        if not path.exists():  # apart, since a child inherits the peak memory
            run(scratch, Path(__file__).resolve(), "make", path, str(rows))
        for words in (
            ("fit", path, "--method", "quadratic", "-o", "rule"),
            ("apply", "rule.minrisk", path, "-o", "decided.parquet"),
        ):
            seconds, memory = run(scratch, "-m", "minrisk", *words, "--memory", "1GB")
            size = f"{rows:,} rows, {path.stat().st_size / 1e9:.1f} GB"
            print(f"| {words[0]} | {size} | {seconds:.1f} s | {memory:.0f} MB |", flush=True)


@contextlib.contextmanager
def held_by(count, *arrays):
    """The arrays in partitions, in the memory of that many worker processes."""
    import dask.array as da
    from distributed import LocalCluster

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=count, **options) as cluster, cluster.get_client() as client:
        addresses = list(client.nthreads())

        def spread(array):
            parts = [array[start : start + PARTITION] for start in range(0, len(array), PARTITION)]
            held = (client.scatter(part, addresses[n % count]) for n, part in enumerate(parts))
            pairs = zip(held, parts, strict=True)
            blocks = [da.from_delayed(future, part.shape, part.dtype) for future, part in pairs]
            return da.concatenate(blocks).persist()

        yield map(spread, arrays)


def workers(rows=2_000_000):
    import numpy as np

    import minrisk as mr

    from harness import best_time, gaussian_classes

    X, _ = gaussian_classes(rows, 16, 8)
    start = {"weights_init": np.full(8, 1 / 8), "precisions_init": np.array([np.eye(16)] * 8)}
    model = mr.GaussianMixture(8, algorithm="em", means_init=X[:8], max_iter=20, tol=0, **start)

    def on(count):
        with held_by(count, X) as (held,):
            return best_time(lambda: model.fit(held).means_)

    (first, one), (second, two) = on(1), on(2)
    assert np.array_equal(first, second)
    print(f"| mixture | {rows:,} x 16 | {one:.2f} s | {two:.2f} s | {one / two:.2f}x |")


def peers(rows=2_000_000):
    import numpy as np
    from dask_ml.cluster import KMeans
    from dask_ml.naive_bayes import GaussianNB

    import minrisk as mr

    from harness import best_time, gaussian_classes, same_labels, same_numbers

    X, y = gaussian_classes(rows, 32, 10)
    steps = {"n_clusters": 64, "init": X[:64], "max_iter": 10, "tol": 0}

    def race(name, job, ours, theirs, agree):
        (a, own), (b, other) = (best_time(lambda m=m: job(m)) for m in (ours, theirs))
        assert agree(a, b), name
        print(f"| {name} | {rows:,} x 32 | {own:.2f} s | {other:.2f} s | {other / own:.1f}x |")

    with held_by(2, X, y) as (X, y):
        race(
            "k-means",
            lambda model: model.fit(X).cluster_centers_,
            mr.KMeans(algorithm="lloyd", **steps),
            KMeans(**steps),
            same_numbers,
        )
        race(
            "naive Bayes",
            lambda model: model.fit(X, y).predict(X).compute(),
            mr.NaiveBayes(),
            GaussianNB(classes=np.arange(10)),
            same_labels,
        )


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["make", path, rows]:
            make(path, int(rows))
        case ["file" | "workers" | "peers" as what, *rest]:
            globals()[what](*map(int, rest[:1]), *rest[1:])
        case _:
            sys.exit(__doc__)
