"""Data for tests: made up, the penguins, and public sets if they lie beside the checkout."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

ROOT = Path(__file__).parents[1]
PENGUINS = ROOT / "examples" / "penguins.csv"
TIMESTAMP = 1.7e9
DIALECTS = {
    "plain": lambda text: text,
    "european": lambda text: text.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
    "titled": lambda text: "Results\n\n" + text.replace(",", "\t"),
    "spaced": lambda text: text.replace(",", " "),
}
SQUARES = (
    np.array([[0, 0], [0, 2], [2, 0], [2, 2], [3, 3], [3, 7], [7, 3], [7, 7]], float),
    np.repeat([0, 1], 4),
)


def shared(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the public data set {name} is not in ../shared/data")
    return path


def real(name):
    table = pl.read_csv(shared(f"{name}.csv"), infer_schema_length=None)
    return table.drop("class").to_numpy().astype(float), table["class"].to_numpy()


def blobs(n=90, d=4, classes=3, seed=0, gaps=0.0):
    """Overlapping, correlated classes of about equal size."""
    random = np.random.default_rng(seed)
    y = random.permutation(np.arange(n) % classes)
    mixing = np.eye(d) + 0.4 * random.normal(size=(classes, d, d)) / np.sqrt(d)
    centres = 1.5 * random.normal(size=(classes, d)) / np.sqrt(d)
    X = np.einsum("ij,ijk->ik", random.normal(size=(n, d)), mixing[y]) + centres[y]
    X[random.random(X.shape) < gaps] = np.nan
    return X, y
