"""What each figure draws is read back from its artists, and set against an independent value."""

import io
import re
import runpy
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import polars as pl
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from scipy import stats
from scipy.cluster import hierarchy
from sklearn import cluster, metrics, neighbors
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import minrisk as mr
from minrisk import plots
from minrisk.densities import BayesianGaussian, Gaussian, GridPosterior, Poisson

from datasets import ROOT, blobs

NAMES = np.array(["<b>$x$", "_first", r"a\$ $\b{$"])


def known(means, covariances, priors="equal"):
    return mr.BayesClassifier.known(Gaussian.known(means, covariances), priors)


def scores_of(X, y):
    return mr.held_out(mr.LinearDiscriminant(), X, y, cv=2)


def svg(ax):
    with mpl.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(text := io.StringIO(), format="svg")
    return text.getvalue()


def words(ax):
    texts = ElementTree.fromstring(svg(ax)).iter("{http://www.w3.org/2000/svg}text")
    return "\n".join(text.text or "" for text in texts)


def area(corners):
    x, y = np.transpose(corners)
    return abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2


def cells(ax):
    return {text.get_position()[::-1]: int(text.get_text()) for text in ax.texts}


LABELLED = {
    "confusion": lambda X, y, **ax: plots.confusion(scores_of(X, y), **ax),
    "roc": lambda X, y, **ax: plots.roc(scores_of(X, y), **ax),
    "projection": plots.projection,
    "histograms": lambda X, y, **ax: plots.class_histograms(X[:, 0], y, **ax),
    "regions": lambda X, y, **ax: plots.decision_regions(mr.NaiveBayes().fit(X, y), X, y, **ax),
    "densities": lambda X, y, **ax: plots.weighted_densities(
        mr.NaiveBayes().fit(X[:, :1], y), **ax
    ),
    "posteriors": lambda X, y, **ax: plots.posteriors(mr.NaiveBayes().fit(X[:, :1], y), **ax),
    "dendrogram": lambda X, y, **ax: plots.dendrogram(mr.linkage(X[:20]), labels=y[:20], **ax),
}


@pytest.mark.parametrize("name", LABELLED)
def test_names_are_shown_as_typed_on_the_axes_given(name):
    X, y = blobs(d=2)
    ax = Figure().add_subplot()
    assert LABELLED[name](pl.DataFrame(X, ["$a^$", "_b"]), NAMES[y], ax=ax) is ax
    shown = words(ax)
    assert all(label in shown for label in NAMES)
    assert name in ("confusion", "roc", "dendrogram") or "$a^$" in shown


def test_nothing_global_changes_and_the_palette_needs_no_matplotlib():
    script = """
import sys, minrisk as mr
assert len(set(mr.plots.palette(26))) == 26 and "matplotlib" not in sys.modules
import matplotlib
before = dict(dict.items(matplotlib.rcParams))
assert mr.plots.class_histograms([1, 2, 3]).figure._repr_png_()[1:4] == b"PNG"
assert dict(dict.items(matplotlib.rcParams)) == before and "matplotlib.pyplot" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_confusion_counts_and_keeps_right_answers_on_the_diagonal():
    X, y = blobs(200, classes=2)
    loss = {1: {1: 0, 0: 1}, 0: {1: 1, 0: 0}}
    scores = scores_of(X, y)
    expected = dict(np.ndenumerate(metrics.confusion_matrix(y, scores.predicted)))
    assert cells(plots.confusion(scores)) == expected
    assert cells(plots.confusion(scores.assess(mr.Policy(loss)))) == expected
    doubting = plots.confusion(scores.assess(mr.Policy(reject_cost=0.3)))
    doubtful = np.bincount(y[scores.posteriors.max(axis=1) < 0.7])
    assert [cells(doubting)[k, 2] for k in (0, 1)] == doubtful.tolist()
    assert "doubtful" in words(doubting)


def test_roc_error_reject_and_calibration_are_those_of_the_scores():
    X, y = blobs(2000, classes=2)
    scores = scores_of(X, y)
    ax, truth = plots.roc(scores), metrics.roc_auc_score(y, scores.posteriors[:, 1])
    assert f"area {truth:.3f}" in words(ax)
    assert np.trapezoid(*ax.lines[1].get_data()[::-1]) == pytest.approx(truth, abs=1e-3)

    stated, is_right = scores.posteriors.max(axis=1), ~scores.is_wrong
    curve, dot = plots.error_reject(scores.assess(mr.Policy(reject_cost=0.25))).lines
    assert curve.get_xydata()[0] == pytest.approx([0, scores.error])
    kept = stated >= 0.75
    assert dot.get_xydata()[0] == pytest.approx([1 - kept.mean(), 1 - is_right[kept].mean()])

    means = [
        stats.binned_statistic(stated, v, bins=5, range=(0.5, 1))[0] for v in (stated, is_right)
    ]
    np.testing.assert_allclose(plots.calibration(scores).lines[1].get_data(), means)
    sizes = [int(text.get_text()) for text in plots.calibration(scores[:300], bins=100).texts]
    assert sum(sizes) == 300
    assert min(sizes[:-1]) >= 10  # sparse bins have joined the next


def test_curves_draw_their_tables():
    X, y = blobs(120)
    table = mr.learning_curve(mr.LinearDiscriminant(), X, y, [60, 20], cv=2)
    held, training = plots.error_curve(table).lines
    np.testing.assert_allclose(held.get_xydata(), table.sort("rows")["rows", "error"])
    np.testing.assert_allclose(training.get_ydata(), table.sort("rows")["training_error"])
    counts = mr.count_clusters(X[:40], 3)
    curve, mark = plots.cluster_criterion(counts, "bic").lines
    np.testing.assert_allclose(curve.get_xydata(), counts.table["clusters", "bic"])
    assert mark.get_xdata()[0] == counts.n_clusters
    rule = mr.Perceptron(5).fit(X, y)
    assert list(plots.training_history(rule).lines[0].get_ydata()) == list(rule.history_["errors"])


def test_projection_is_fishers_unless_that_would_part_noise():
    X, y = blobs(150, 5)
    drawn = np.vstack([line.get_xydata() for line in plots.projection(X, y).lines])
    expected = LinearDiscriminantAnalysis().fit_transform(X, y)[np.argsort(y, kind="stable")]
    np.testing.assert_allclose(np.abs(np.corrcoef(drawn.T, expected.T)[[0, 1], [2, 3]]), 1)
    noise = np.random.default_rng(0).normal(size=(30, 200))
    assert plots.projection(noise, y[:30]).get_xlabel().startswith("Principal axis 1")


def test_many_rows_are_sampled_with_their_rare_class_and_the_figure_says_so():
    X, y = blobs(100_000, classes=2)
    y[:3] = 2
    ax = plots.projection(X, y, mark=[77])
    assert [len(line.get_xdata()) for line in ax.lines][2:] == [3, 1]
    assert "of 100,000 rows" in words(ax)
    assert len(svg(ax)) < 300_000
    assert len(svg(plots.error_reject(scores_of(X, y)))) < 30_000


def test_the_names_of_26_classes_do_not_overlap():
    X, y = blobs(1300, classes=26)
    ax = plots.projection(X, np.array(list("ABCDEFGHIJKLMNOPQRSTUVWXYZ"))[y])
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert len(boxes) == 26
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_histograms_count_every_row_and_own_up_to_the_rest():
    values, y = np.random.default_rng(0).integers(0, 9, 500) / 10, np.arange(500) % 2
    values[:2] = np.nan, 1e9
    ax = plots.class_histograms(values, y)
    for k, patch in enumerate(ax.patches):
        counts, edges, _ = patch.get_data()
        np.testing.assert_allclose(edges, np.arange(10) / 10 - 0.05)
        assert counts.tolist() == np.histogram(values[2:][y[2:] == k], edges)[0].tolist()
    assert "1 missing; 1 off the scale" in words(ax)
    counts, edges, _ = plots.class_histograms([7, 7]).patches[0].get_data()
    assert np.average(edges[1:] + edges[:-1], weights=counts) / 2 == 7


def test_a_region_is_the_circle_of_the_formula_and_ellipses_lie_at_their_distance():
    inner = plots.decision_regions(known(np.zeros((2, 2)), [np.eye(2), 4 * np.eye(2)])).patches[0]
    radii = np.linalg.norm(inner.get_path().vertices, axis=1)
    np.testing.assert_allclose(radii, np.sqrt(8 * np.log(4) / 3), rtol=0.015)
    covariance = np.array([[2, 1.2], [1.2, 1]])
    ax = plots.decision_regions(known([[5, 1], [0, 0]], covariance), ellipses=[1.5])
    gaps = ax.lines[0].get_xydata() - [5, 1]
    np.testing.assert_allclose((gaps @ np.linalg.inv(covariance) * gaps).sum(axis=1), 1.5**2)


def test_regions_show_rejections_and_take_a_foreign_rule():
    rule = mr.MinimumRisk.known(known([[-1, 0], [1, 0]], np.eye(2)), mr.Policy(reject_cost=0.1))
    doubt = plots.decision_regions(rule, limits=[(-3, 3), (0, 1)]).patches[-1]
    np.testing.assert_allclose(np.abs(doubt.get_path().vertices[:, 0]).max(), np.log(3), rtol=0.01)
    X = np.array([[0.0, 0], [2, 0]])
    ax = plots.decision_regions(neighbors.KNeighborsClassifier(1).fit(X, ["a", "b"]), X)
    assert ax.patches[0].get_path().vertices[:, 0].max() == pytest.approx(1, abs=0.01)


def test_the_shaded_area_is_the_bayes_error():
    model = known([0, 2], 1)
    ax = plots.weighted_densities(model, limits=(-5, 7))
    shaded = sum(area(layer.get_paths()[0].vertices) for layer in ax.collections[:2])
    assert shaded == pytest.approx(stats.norm.cdf(-1), rel=1e-3)
    assert "threshold 1; error 15.9%" in words(ax)
    x, second = plots.posteriors(model).lines[1].get_data()
    np.testing.assert_allclose(second, 1 / (1 + np.exp(2 - 2 * x)))


def test_counts_are_drawn_at_whole_numbers():
    model = mr.BayesClassifier(Poisson()).fit([[1], [3], [5], [7]], [0, 0, 1, 1])
    x, first = plots.weighted_densities(model).lines[0].get_data()
    np.testing.assert_allclose(first, stats.poisson.pmf(x, 2) / 2)


def test_bayesian_learning_follows_the_conjugate_formulas():
    density = BayesianGaussian(covariance=1.0, mean_prior=0.0, mean_covariance_prior=1.0)
    for predictive in 0, 1:
        prior, last = plots.bayesian_learning(density, [2, 4, 6], [3], predictive=predictive).lines
        for line, mean, variance in (prior, 0, 1), (last, 3, 0.25):
            x, height = line.get_data()
            np.testing.assert_allclose(
                height, stats.norm.pdf(x, mean, np.sqrt(variance + predictive))
            )
    coin = GridPosterior("bernoulli", [np.linspace(0, 1, 101)])
    x, height = plots.bayesian_learning(coin, [1, 1, 0], [3]).lines[1].get_data()
    np.testing.assert_allclose(height, stats.beta.pdf(x, 3, 2), rtol=1e-3, atol=1e-12)


def test_the_likelihood_peaks_at_the_estimate():
    grid = [np.linspace(0, 4, 9), np.linspace(0.5, 2, 7)]
    assert "maximum at 2, 1" in words(plots.likelihood_surface("norm", [1, 3], grid))
    counts, rates = np.tile([1, 3], 2000), np.linspace(1, 3, 5)
    curve = plots.likelihood_surface("poisson", counts, rates).lines[0].get_ydata()
    np.testing.assert_allclose(curve, 4000 * (2 * np.log(rates / 2) - rates + 2), atol=1e-8)


def test_the_solution_region_is_the_intersection_of_half_planes():
    ax = plots.solution_region([[-1, 0], [0, 1]], [0, 1], margin=0.5)
    assert area(ax.patches[0].get_xy()) == pytest.approx((ax.get_xlim()[1] - 0.5) ** 2)
    x = np.r_[-1 - np.arange(5000) / 5000, 1 + np.arange(5000) / 5000]
    ax = plots.solution_region(x, x > 0)
    assert area(ax.patches[0].get_xy()) == pytest.approx(ax.get_xlim()[1] ** 2)  # |w0| < w1
    for overlapping in [0, 1, 2], [1, 1, 5]:
        assert "no weights separate" in words(plots.solution_region(overlapping, [0, 1, 0]))


def test_kmeans_steps_are_lloyds():
    X, _ = blobs(60, 2)
    ax = plots.kmeans_steps(X, X[:3])
    trail = np.stack([line.get_xydata() for line in ax.lines[3:6]], axis=1)
    for steps in 1, len(trail) - 1, 300:
        peer = cluster.KMeans(3, init=X[:3], max_iter=steps, tol=0).fit(X)
        np.testing.assert_allclose(trail[min(steps, len(trail) - 1)], peer.cluster_centers_)
    assert "settled" in words(ax)


def test_the_dendrogram_is_scipys_with_the_colours_of_the_cut():
    X, _ = blobs(50)
    Z = mr.linkage(X, "ward")
    ax, peer = plots.dendrogram(Z, 3, leaves=12), hierarchy.dendrogram(Z, 12, "lastp", no_plot=True)
    names = [name if "(" in name else str(int(name) + 1) for name in peer["ivl"]]
    assert [label.get_text() for label in ax.get_xticklabels()] == names
    tops = np.unique([segment[1, 1] for segment in ax.collections[0].get_segments()])
    np.testing.assert_allclose(tops, Z[-11:, 2])
    assert Z[-3, 2] < ax.lines[0].get_ydata()[0] < Z[-2, 2]
    ax = plots.dendrogram(mr.linkage([[9], [0], [1]]), 2)
    stems = zip(ax.collections[0].get_segments(), ax.collections[0].get_colors(), strict=True)
    inks = {stem[0, 0]: to_hex(ink) for stem, ink in stems if stem[0, 1] == 0}
    assert [inks[place] for place in range(3)] == [plots.palette(2)[k] for k in (0, 1, 1)]


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plots.confusion(np.eye(2)), "held_out"),
        (lambda: plots.error_curve(pl.DataFrame({"x": [1]})), "learning_curve"),
        (lambda: plots.projection(np.eye(3), [0, 1]), "2 labels for 3 rows"),
        (lambda: plots.class_histograms(["a", "b"]), "one column of numbers"),
        (lambda: plots.class_histograms([np.nan]), "no finite values"),
        (lambda: plots.decision_regions(known([0, 1], 1)), "two columns, and this one has 1"),
        (lambda: plots.decision_regions(mr.NaiveBayes()), "not fitted"),
        (lambda: plots.weighted_densities(known([0, 1], 1), limits=(1, 0)), "limits"),
        (lambda: plots.posteriors(mr.LeastSquares().fit([[0], [1]], [0, 1])), "limits"),
        (lambda: plots.bayesian_learning(Poisson(), [1, 2]), "predictive=True"),
        (lambda: plots.likelihood_surface("norm", [1], [[1, 0]]), "ascending"),
        (lambda: plots.training_history(mr.NaiveBayes()), "history_"),
        (lambda: plots.solution_region(np.eye(3), [0, 1, 1]), "one or two"),
        (lambda: plots.kmeans_steps(np.eye(3), np.eye(3)), "two columns"),
        (lambda: plots.dendrogram(np.eye(4)), "not a linkage"),
    ],
)
def test_bad_input_is_refused_with_its_remedy(draw, message):
    with pytest.raises(mr.InputError, match=message):
        draw()


def test_the_teaching_script_draws_every_kind_of_figure(tmp_path):
    path = ROOT / "examples" / "teaching_figures.py"
    script = runpy.run_path(str(path))
    script["main"](tmp_path)
    assert len(list(tmp_path.glob("*.png"))) == len(script["TOPICS"])
    documented = re.findall(r"^\| `(\w+)\(", (ROOT / "docs" / "plots.md").read_text(), re.MULTILINE)
    assert set(re.findall(r"plots\.(\w+)\(", path.read_text())) == set(documented)
