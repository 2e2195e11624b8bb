"""Reading tables, beside a bare call to Polars. A ratio of 0.67 is 1.5 times its time."""

import functools
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import minrisk as mr

from harness import Race, gaussian_classes, workload

FOLDER = tempfile.TemporaryDirectory()


def _read(rows, columns=32, *, whole=False, codes=False, gaps=False, ending="", **dialect):
    X, y = gaussian_classes(rows, columns, 3)
    if gaps:
        X[np.random.default_rng(0).random(X.shape) < 0.01] = np.nan
    frame = pl.DataFrame((100 * X).astype(int) if whole else X.round(5), nan_to_null=True)
    frame = frame.hstack([pl.Series("class", ["pass", "rework", "scrap"])[y]])
    if codes:
        frame = frame.hstack([pl.Series("lot", np.arange(rows) % 999).cast(pl.String).str.zfill(4)])
    path = Path(FOLDER.name, "table.csv")
    frame.write_csv(path, null_value="NA", **dialect)
    with path.open("a") as file:
        file.write(ending)
    bare = functools.partial(pl.read_csv, path, null_values="NA" if gaps else None, **dialect)
    if codes:
        bare = functools.partial(bare, schema_overrides={"lot": pl.String})
    return Race(
        lambda: mr.read(path), {"polars": bare}, lambda ours, theirs: ours.equals(theirs[:rows])
    )


workload("read", 0.67)(lambda: _read(1_000_000))
workload("read-whole", 0.67)(lambda: _read(1_000_000, whole=True))
workload("read-codes", 0.67)(lambda: _read(1_000_000, whole=True, codes=True))
workload("read-gaps", 0.67)(lambda: _read(1_000_000, gaps=True))
workload("read-european", 0.67)(lambda: _read(1_000_000, separator=";", decimal_comma=True))
# These show how the cost grows, by the quick way and by the general one.
workload("read-100k", 0)(lambda: _read(100_000))
workload("read-untidy", 0)(lambda: _read(1_000_000, ending="\n" * 2 + ",,\n"))
workload("read-untidy-100k", 0)(lambda: _read(100_000, ending="\n" * 2 + ",,\n"))
