"""The audit, the report and the figures: `python benchmarks/reports.py [tables|figures]`."""

import io
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

import minrisk as mr
from minrisk import plots
from minrisk.workflow.audit import audit

from harness import gaussian_classes

SHAPES = (300, 7, 3), (16_000, 16, 26), (20_000, 16, 200), (100, 20_000, 2), (1_000_000, 32, 10)


def seconds(work, *given, **how):
    start = time.perf_counter()
    work(*given, **how)
    return f"{time.perf_counter() - start:.2f} s"


def tables():
    """The study is linear, so that the report has a formula and every row's held-out scores."""
    yield "Rows x columns, classes", "Audit", "Report", "Its size"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.html")
        mr.write_report(mr.study(*gaussian_classes(*SHAPES[0]), method="linear"), path)
        for n, d, classes in SHAPES:
            X, y = gaussian_classes(n, d, classes) if d < n else wide(n, d)
            table = pl.DataFrame(X)
            audited, study = seconds(audit, table, y), mr.study(table, y, method="linear")
            written = seconds(mr.write_report, study, path)
            yield f"{n:,} x {d:,}, {classes}", audited, written, f"{path.stat().st_size // 1000} kB"


def wide(n, d):
    X, y = gaussian_classes(n * d // 10, 10, 2)
    return X.reshape(n, d), y[:n]


def figures():
    """From a million rows of 10 classes to a PNG."""
    yield "Figure", "Time"
    X, y = gaussian_classes(1_000_000, 2, 10)
    rule = mr.QuadraticDiscriminant().fit(X, y)
    scores = mr.held_out(rule, X, y).assess()
    given = {
        plots.decision_regions: (rule, X, y),
        plots.projection: (gaussian_classes(1_000_000, 32, 10)[0], y),
        plots.class_histograms: (X[:, 0], y),
        plots.kmeans_steps: (X, X[:5]),
    }
    for plot in plots.confusion, plots.error_reject, plots.roc, plots.calibration:
        given[plot] = (scores,)

    def draw(plot, *data):
        plot(*data).figure.savefig(io.BytesIO(), format="png")

    draw(plots.projection, X[:100], y[:100])
    for plot, data in given.items():
        yield f"`{plot.__name__}`", seconds(draw, plot, *data)


if __name__ == "__main__":
    for job in tables, figures:
        if job.__name__ in sys.argv[1:] or not sys.argv[1:]:
            for place, row in enumerate(job()):
                print("|", " | ".join(row), "|")
                if not place:
                    print("|---" * len(row) + "|")
