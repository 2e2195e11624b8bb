"""Dask arrays and frames, on two worker processes on loopback."""

import json
import os
import signal
import socket

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from typer.testing import CliRunner

import minrisk as mr
from minrisk.cli import reports
from minrisk.cli.main import app
from minrisk.core.blocks import in_worker
from minrisk.core.progress import reporting_to
from minrisk.core.sources import Part, Source, as_source
from minrisk.densities.normal_components import NormalComponents

distributed = pytest.importorskip("distributed")
dask, da, dd, pd = map(pytest.importorskip, ["dask", "dask.array", "dask.dataframe", "pandas"])
from minrisk.core import dask_source  # noqa: E402

N = 24_000  # enough that k-means and mixtures start on a sample
CHUNKS = 0, 1, 3000, 0, 8000, 12_999
_random = np.random.default_rng(0)
y = np.append(_random.integers(1, 3, 3001), _random.integers(3, size=N - 3001))
X = np.abs(_random.normal(size=(N, 4)) + 2 * y[:, None] + [0, 1, 2, 5]).round(3) + 0.5
QUERIES, NAMES = X[::400] + 0.01, list("abcd")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        cluster.get_client() as client,
    ):
        yield client


@pytest.fixture(scope="module")
def rows(client):
    """Uneven partitions, of which two are empty, and the first few lack class 0."""
    return da.from_array(X, (CHUNKS, 3)).persist(), da.from_array(y, 5000).persist()


def close(a, b):
    np.testing.assert_allclose(a, b, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize(
    ("estimator", "method"),
    [
        (mr.LinearDiscriminant(), "decision_function"),
        (mr.QuadraticDiscriminant(), "predict_proba"),
        (mr.NaiveBayes(), "predict"),
        (mr.BayesClassifier(mr.densities.Gamma()), "predict_log_proba"),
        (mr.LeastSquares(), "predict_proba"),
        (mr.FisherDiscriminant(), "decision_function"),
        (mr.PCA(2), "transform"),
        (mr.FisherProjection(), "transform"),
        (mr.FeatureSelector(2), "transform"),
        (mr.KMeans(3, random_state=0), "transform"),
        (mr.GaussianMixture(3, n_init=1), "predict_proba"),
        (mr.KNearestNeighbors(), "predict_proba"),
        (mr.KNearestNeighbors(metric="scaled"), "kneighbors"),
        (mr.ParzenClassifier(0.3), "predict_log_proba"),
        (make_pipeline(mr.PCA(2), mr.NaiveBayes()), "predict_proba"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_results_are_lazy_and_equal_those_in_memory(rows, estimator, method):
    lazy = getattr(clone(estimator).fit(*rows), method)(da.from_array(QUERIES, ((20, 0, 40), 4)))
    assert all(isinstance(a, da.Array) for a in (lazy if isinstance(lazy, tuple) else [lazy]))
    close(da.compute(lazy)[0], getattr(clone(estimator).fit(X, y), method)(QUERIES))


def test_a_selection_is_undone_lazily(rows):
    selector = mr.FeatureSelector(2).fit(*rows)
    lazy = selector.inverse_transform(selector.transform(rows[0]))
    close(lazy.compute(), X * selector.support_)


def test_folds_and_scores(rows):
    rule = mr.QuadraticDiscriminant()
    close(mr.held_out(rule, *rows, 5).posteriors, mr.held_out(rule, X, y, 5).posteriors)
    mixture = mr.GaussianMixture(2).fit(X[::20])
    close([rule.fit(X, y).score(*rows), mixture.bic(rows[0])], [rule.score(X, y), mixture.bic(X)])


def test_cluster_labels_stay_lazy_and_are_not_saved(rows, tmp_path):
    model = mr.KMeans(3, init=X[:3], algorithm="lloyd", max_iter=2).fit(rows[0])
    mr.save(model, tmp_path / "model")
    assert isinstance(model.labels_, da.Array)
    close(model.labels_.compute(), mr.load(tmp_path / "model").predict(X))


def test_a_lazy_result_is_that_of_the_model_as_it_was(rows):
    rule = mr.NaiveBayes().fit(X, y)
    lazy, expected = rule.predict(rows[0]), rule.predict(X)
    rule.partial_fit(X + 5, y)
    close(lazy.compute(), expected)


def test_frames_from_parquet_with_text_labels(client, tmp_path):
    table = pd.DataFrame(X, columns=NAMES).assign(kind=np.array(["x", "y", "z"])[y])
    dd.from_pandas(table, 6).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    rule = mr.LinearDiscriminant().fit(frame[NAMES], frame["kind"])
    expected = mr.LinearDiscriminant().fit(table[NAMES], table["kind"])
    close(rule.coef_, expected.coef_)
    found = frame.assign(predicted=rule.predict(frame[NAMES])).compute()
    assert found["predicted"].tolist() == expected.predict(table[NAMES]).tolist()
    decider = mr.MinimumRisk.known(rule, mr.Policy(reject_cost=0.1))
    decided, expected = decider.decide(frame[NAMES]).compute(), decider.decide(table[NAMES])
    assert decided["action"].tolist() == expected.action.tolist()
    close(decided[["p(x)", "p(y)", "p(z)"]], expected.posteriors)
    near = mr.KNearestNeighbors(1).fit(frame[NAMES], frame["kind"])
    few = dd.from_pandas(table[NAMES][::999], 2)
    assert near.predict(few).compute().to_dict() == table["kind"][::999].to_dict()
    with pytest.raises(ValueError, match="feature names"):
        rule.predict(frame[NAMES[::-1]])


def test_a_rule_is_lazy(client):
    table = pd.DataFrame(X[::40], columns=NAMES).assign(site=["n", "s", "w"] * 200, kind=y[::40])
    rule, frame = mr.study(table, "kind", method="linear").rule, dd.from_pandas(table, 3)
    rule = rule.with_policy(mr.Policy(reject_cost=0.01))
    found = rule.predict(frame), rule.predict_proba(frame), rule.decide(frame), rule.apply(frame)
    predicted, posteriors, decided, applied = dask.compute(*found)
    expected = rule.apply(table)
    assert predicted.tolist() == expected["predicted"].to_list()
    assert decided["status"].tolist() == applied["status"].tolist() == expected["status"].to_list()
    assert list(applied) == expected.columns
    close(posteriors, expected[:, -3:])
    for use in rule.test, rule.drift, rule.estimate_priors:
        with pytest.raises(mr.InputError, match="cannot be distributed"):
            use(frame)


def test_commands_give_the_same_results_on_a_cluster(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(reports, "write", lambda *_: None)
    pl.DataFrame(X[::4], schema=NAMES).with_columns(label=y[::4]).write_csv("t.csv")

    def results(*options):
        for words in (
            "fit t.csv --method quadratic --json",
            "apply t.minrisk t.csv",
            "test t.minrisk t.csv --json",
            "cluster t.csv --clusters 2 --method kmeans",
        ):
            result = CliRunner().invoke(app, [*words.split(), "--memory", "2MB", *options])
            assert result.exit_code == 0, result.output
            yield json.loads(result.stdout) if "--json" in words else result.stdout

    expected = list(results())
    monkeypatch.setattr(distributed.client, "_global_clients", {})  # a command has no default
    assert list(results("--scheduler", client.scheduler.address)) == expected


def test_any_source_runs_on_the_workers_with_one_thread(client):
    class Slices(Source):
        def __len__(self):
            return 20  # more than one task adds

        def read(self, number):
            return Part(self.X[number::20], self.y[number::20])

    Slices.X, Slices.y, heard = X[:4000], y[:4000], []
    with (
        dask_source.connect(client.scheduler.address) as own,
        reporting_to(lambda *told: heard.append(told)),
    ):
        source = dask_source.on_cluster(Slices(), own)
        rule = mr.NaiveBayes().fit(source, None)
        places = list(source.map(lambda part, number: (number, in_worker(), os.getpid())))
    close(rule.var_, mr.NaiveBayes().fit(X[:4000], y[:4000]).var_)
    assert [place[:2] for place in places] == [(number, True) for number in range(20)]
    assert os.getpid() not in {place[2] for place in places}
    assert heard.count(("partitions", 20, 20)) == 3


def _never(block):
    raise AssertionError("The rows were collected.")


@pytest.mark.parametrize(
    "use",
    [
        mr.study,
        mr.Perceptron().fit,
        mr.MinimumRisk(mr.NaiveBayes()).fit,
        mr.NaiveBayes().partial_fit,
        mr.Agglomerative(2).fit,
        mr.SammonMapping().fit,
        mr.KMeans(algorithm="transfer").fit,
        mr.silhouette,
        mr.rank_features,
        mr.condense,
        lambda X, y: mr.cluster(X),
        lambda X, y: mr.linkage(X),
        lambda X, y: mr.count_clusters(X),
        lambda X, y: mr.held_out(mr.NaiveBayes(), X, y, "loo"),
        lambda X, y: mr.held_out(mr.NaiveBayes(), X, y, groups=y),
        lambda X, y: mr.held_out(mr.KNearestNeighbors(), X, y),
        lambda X, y: mr.held_out(make_pipeline(mr.NaiveBayes()), X, y),
        lambda X, y: mr.bootstrap_error(mr.NaiveBayes(), X, y),
        lambda X, y: mr.resubstitution_error(mr.NaiveBayes(), X, y),
        lambda X, y: mr.learning_curve(mr.NaiveBayes(), X, y),
        lambda X, y: mr.feature_curve(mr.NaiveBayes(), X, y),
        lambda X, y: mr.on_test_set(mr.NaiveBayes().fit([[0], [1]], [0, 1]), X, y),
    ],
)
@pytest.mark.parametrize("as_frame", [False, True])
def test_what_cannot_be_distributed_says_so_and_reads_nothing(use, as_frame):
    unread = da.from_array(X, (6000, 4)).map_blocks(_never, meta=X[:0])
    with dask.config.set(scheduler="sync"), pytest.raises(mr.InputError, match="cannot be distri"):
        use(dd.from_dask_array(unread, NAMES) if as_frame else unread, da.from_array(y, 6000))


def test_options_that_need_the_rows_say_so(rows):
    for estimator in mr.ParzenClassifier(), mr.KNearestNeighbors("auto"), mr.FeatureSelector():
        with pytest.raises(mr.InputError, match=r"cannot be distributed.*as a number"):
            estimator.fit(*rows)
    with pytest.raises(mr.InputError, match="10 labels or weights for 24000 rows"):
        as_source(rows[0], y[:10])


def test_an_unreachable_scheduler_is_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.setattr(dask_source, "PATIENCE", 0.3)
    (path := tmp_path / "t.csv").write_text("a,class\n1,x\n")
    with socket.socket() as own:  # bound, so that nothing else has the port, but not listening
        own.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{own.getsockname()[1]}"
        result = CliRunner().invoke(app, ["fit", str(path), "--scheduler", address])
    assert result.exit_code == 2
    assert f"No Dask scheduler answers at {address!r}" in result.stderr


def test_a_worker_that_is_killed_during_em_changes_nothing(client, rows, monkeypatch):
    model = mr.GaussianMixture(3, algorithm="em", means_init=X[-3:], max_iter=5, tol=0)
    expected, before = clone(model).fit(rows[0]), client.run(os.getpid)
    victim = max(held := client.has_what(), key=lambda worker: len(held[worker]))
    maximise, steps = NormalComponents.maximise, []

    def maximise_and_kill(*arguments):
        steps.append(None)
        if len(steps) == 3:
            os.kill(before[victim], signal.SIGKILL)
        return maximise(*arguments)

    monkeypatch.setattr(NormalComponents, "maximise", maximise_and_kill)
    found = model.fit(rows[0])
    assert victim not in client.nthreads()
    np.testing.assert_array_equal(found.covariances_, expected.covariances_)
    np.testing.assert_array_equal(found.lower_bounds_, expected.lower_bounds_)
