import multiprocessing
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import minrisk as mr
from minrisk.core.blocks import map_blocks
from minrisk.core.errors import CellError
from minrisk.core.folds import make_folds, stratified_subset, with_copies
from minrisk.core.labels import encode

import textbook
from datasets import blobs


def test_merged_parts_equal_the_whole():
    X, y = blobs(n=200)
    order = np.argsort(y)  # so that some parts lack a class
    parts = [mr.Moments.of(X[rows], y[rows], 3) for rows in np.split(order, [0, 5, 120])]
    whole = sum(parts[1:], parts[0])
    for k in range(3):
        weight, mean, scatter = textbook.moments(X[y == k], np.ones(np.sum(y == k)))
        assert whole.weight[k] == weight
        assert_allclose(whole.mean[k], mean)
        assert_allclose(whole.scatter[k], scatter)


@pytest.mark.parametrize("groups", [[0, 1, 3], [0, -1, 1], [0, 1]])
def test_moments_refuse_groups_out_of_range(groups):
    with pytest.raises(ValueError, match="one group"):
        mr.Moments.of(np.ones((3, 2)), np.array(groups), 3)


def test_blocks_come_back_in_order(monkeypatch):
    monkeypatch.setenv("MINRISK_THREADS", "3")
    assert list(map_blocks(lambda rows: rows.start, 100, 7)) == list(range(0, 100, 7))


def test_an_infinity_is_named_by_its_row_in_the_whole():
    X, y = blobs(n=100_000, d=16)
    fitted = mr.QuadraticDiscriminant().fit(X, y)
    X[87_654, 2] = np.inf
    for call in (
        fitted.predict,
        lambda X: mr.KNearestNeighbors().fit(X, y),
        lambda X: fitted.fit(X, y),
    ):
        with pytest.raises(mr.InputError, match="row 87655, column 3: infinity"):
            call(X)


def test_a_cell_error_crosses_processes():
    assert str(pickle.loads(pickle.dumps(CellError(0, "x", "bad")))) == "row 1, column 'x': bad"


def fit_in_blocks():
    return mr.LinearDiscriminant().fit(*blobs(n=80_000, d=16)).means_


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_use_threads():
    context, expected = multiprocessing.get_context("fork"), fit_in_blocks()
    results = context.Queue()
    context.Process(target=lambda: results.put(fit_in_blocks()), daemon=True).start()
    assert_array_equal(results.get(timeout=60), expected)


@pytest.mark.parametrize(
    "y",
    [
        np.array([5, -3, 5, 0]),
        np.array([2**62, -(2**62), 0]),
        np.array([-128, 127] * 200, np.int8),
        np.array([2**64 - 1, 2**64 - 2], np.uint64),
        np.array([True, False, True]),
        np.array([3.0, 1.0, 3.0]),
        np.array(["b"] * 9_999 + ["a"] + ["c"] * 7),
        np.array(["b", "a", "b"], object),
        pd.Series(["b", "a", "b"], dtype="category"),
        pl.Series(["b", "a", "b"]),
    ],
    ids=lambda y: str(y.dtype),
)
def test_labels_are_numbered_as_by_sorting(y):
    classes, codes = encode(y)
    expected = np.unique(np.asarray(y), return_inverse=True)
    assert_array_equal(classes, expected[0])
    assert_array_equal(codes, expected[1])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.array(["a", None], object), "Row 2 has no label"),
        (pd.Series(["a", None], dtype="string"), "Row 2 has no label"),
        (np.array([1, np.nan]), "row 2 has no label"),
        (np.array(["a", 1], object), "mix text and numbers"),
        (np.array([0.5, 1]), "continuous"),
    ],
)
def test_bad_labels(y, message):
    with pytest.raises(mr.InputError, match=message):
        encode(y)


def test_grouped_folds_keep_groups_whole_and_classes_even():
    groups = np.repeat(np.arange(60), 3)
    codes = (groups >= 40) * 1
    folds = make_folds(10, codes, groups, 0)
    assert len(folds) == 10
    for train, test in folds:
        assert not set(groups[train]) & set(groups[test])
        assert np.bincount(codes[test]).tolist() == [12, 6]


def test_copies_join_the_groups_that_hold_them():
    X = np.random.default_rng(0).normal(size=(12, 3))
    X[0, 0] = np.nan
    assert with_copies(X, None) is None
    X[11] = X[0]
    assert np.unique(with_copies(X, None), return_counts=True)[1].max() == 2
    merged = with_copies(X, np.arange(12) // 2)
    assert len(set(merged[[0, 1, 10, 11]])) == 1
    assert len(set(merged)) == 5


def test_rows_that_must_repeat_are_not_copies():
    assert with_copies(np.random.default_rng(0).integers(2, size=(100, 3)), None) is None


def test_a_subset_keeps_a_rare_class():
    codes = (np.arange(100_000) < 50) * 1
    kept = codes[stratified_subset(codes, 1000, 0)]
    assert kept.sum() == 50
    assert 900 < len(kept) < 1200
