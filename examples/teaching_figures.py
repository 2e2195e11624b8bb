"""The classic figures of a first course in pattern recognition.

    python examples/teaching_figures.py [FOLDER]

writes one PNG for each topic, by default to the folder `figures`.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import minrisk as mr
from minrisk import plots, theory
from minrisk.densities import BayesianGaussian, Gaussian, GridPosterior

PENGUINS = mr.read(Path(__file__).with_name("penguins.csv")).drop_nulls()
BILLS, SIZES, SPECIES = PENGUINS[:, 1:3], PENGUINS[:, 1:5], PENGUINS["class"]


def known(means, covariances, priors="equal"):
    return mr.BayesClassifier.known(Gaussian.known(means, covariances), priors)


def bayes_decisions():
    model = known([0, 2.5], [1, 1], [0.65, 0.35])
    loss = {0: {"pass": 0, "scrap": 1}, 1: {"pass": 10, "scrap": 0}}
    unequal = known([0, 1], [0.5, 4])
    return {
        "The least error": lambda ax: plots.weighted_densities(model, ax=ax),
        "Posteriors": lambda ax: plots.posteriors(model, ax=ax),
        "A costly miss moves the threshold": lambda ax: plots.weighted_densities(
            model, loss, ax=ax
        ),
        "Unequal variances give two": lambda ax: plots.weighted_densities(unequal, ax=ax),
    }


def normal_boundaries():
    means, tilted = [[0, 0], [3, 1.5]], [[2, 1.1], [1.1, 1]]
    models = {
        "Equal spheres: the bisector": known(means, np.eye(2)),
        "A shared covariance: a line": known(means, tilted),
        "Unequal spheres: a circle": known(means, [0.4 * np.eye(2), 2.5 * np.eye(2)]),
        "Crossed axes: a hyperbola": known(means, [np.diag([3, 0.4]), np.diag([0.4, 3])]),
    }

    def draw(model, ax):
        ax.set_aspect("equal")
        return plots.decision_regions(model, ellipses=(1, 2), limits=[(-4.5, 8), (-4, 5.5)], ax=ax)

    return {title: partial(draw, model) for title, model in models.items()}


def parameter_estimation():
    random = np.random.default_rng(1)
    values, tosses = random.normal(2, 1, 50), (random.random(100) < 0.7).astype(float)
    mixed = random.normal(random.choice([-2, 2], 25, p=[1 / 3, 2 / 3]))
    mean = BayesianGaussian(covariance=1.0, mean_prior=0.0, mean_covariance_prior=2.0)
    coin = GridPosterior("bernoulli", [np.linspace(0, 1, 201)])
    grid, line = [np.linspace(1, 3, 41), np.linspace(0.5, 1.8, 41)], np.linspace(-5, 5, 61)

    def mixture(x, first, second):
        return np.log(np.exp(-((x - first) ** 2) / 2) + 2 * np.exp(-((x - second) ** 2) / 2))

    return {
        "The likelihood of a normal": lambda ax: plots.likelihood_surface(
            "norm", values, grid, names=["Mean", "Standard deviation"], ax=ax
        ),
        "That of a mixture has two peaks": lambda ax: plots.likelihood_surface(
            mixture, mixed, [line, line], names=["First mean", "Second mean"], ax=ax
        ),
        "Learning a mean": lambda ax: plots.bayesian_learning(mean, values, ax=ax),
        "Learning a coin": lambda ax: plots.bayesian_learning(coin, tosses, ax=ax),
    }


def rules_for_penguins():
    rules = {
        "Quadratic": mr.QuadraticDiscriminant(),
        "The nearest neighbour": mr.KNearestNeighbors(1, metric="scaled"),
        "Parzen windows": mr.ParzenClassifier(),
        "Linear, with doubt and novelty": mr.MinimumRisk(
            mr.LinearDiscriminant(), mr.Policy(reject_cost=0.1, unknown=0.01)
        ),
    }
    return {
        title: lambda ax, rule=rule: plots.decision_regions(
            rule.fit(BILLS, SPECIES), BILLS, SPECIES, ax=ax
        )
        for title, rule in rules.items()
    }


def linear_discriminants():
    x, y = np.array([[-1.7], [-0.7], [0.8], [2.2]]), [0, 0, 1, 1]
    path = mr.Perceptron(plain=True, start=[2.5, -2], eta0=0.5).fit(x, y).path_
    rules = mr.Perceptron(30), mr.Relaxation(max_iter=30), mr.HoKashyap(max_iter=30)
    trained = {type(rule).__name__: rule.fit(SIZES, SPECIES) for rule in rules}
    return {
        "The perceptron finds a solution": lambda ax: plots.solution_region(x, y, path=path, ax=ax),
        "A margin shrinks the region": lambda ax: plots.solution_region(x, y, margin=1, ax=ax),
        "Training on the penguins": lambda ax: plots.training_history(trained, ax=ax),
        "Fisher's projection": lambda ax: plots.projection(SIZES, SPECIES, ax=ax),
    }


def evaluation():
    # Each further feature tells less, so with few rows the error falls and then rises.
    model = known([np.zeros(24), 1.3 / np.arange(1, 25) ** 0.7], np.eye(24))
    X, y = theory.sample(model, 600)
    rule = mr.LinearDiscriminant()
    scores, by_rows = mr.held_out(rule, X, y), mr.learning_curve(rule, X, y)
    by_features = mr.feature_curve(rule, X, y, cv=[(range(50), range(50, 600))], order="given")
    return {
        "Truth by decision": lambda ax: plots.confusion(scores, ax=ax),
        "The operating characteristic": lambda ax: plots.roc(scores, ax=ax),
        "Error against rejection": lambda ax: plots.error_reject(scores, ax=ax),
        "Calibration": lambda ax: plots.calibration(scores, ax=ax),
        "More rows help": lambda ax: plots.error_curve(by_rows, ax=ax),
        "More features need not": lambda ax: plots.error_curve(by_features, ax=ax),
    }


def clustering():
    X, _ = theory.sample(known([[0, 0], [6, 1], [2, 6]], np.eye(2)), 150)
    start, mixture = [[-2, 3], [-1, 4], [-2, 5]], mr.GaussianMixture(3, random_state=0).fit(BILLS)
    counts = mr.count_clusters(X, 8)
    return {
        "The steps of k-means": lambda ax: plots.kmeans_steps(X, start, ax=ax),
        "Ward's tree": lambda ax: plots.dendrogram(mr.linkage(X, "ward"), 3, leaves=20, ax=ax),
        "How many clusters": lambda ax: plots.cluster_criterion(counts, ax=ax),
        "Squared error only falls": lambda ax: plots.cluster_criterion(counts, "error", ax=ax),
        "One measurement": lambda ax: plots.class_histograms(BILLS[:, 0], SPECIES, ax=ax),
        "A mixture, with no labels": lambda ax: plots.decision_regions(mixture, BILLS, ax=ax),
    }


TOPICS = (
    bayes_decisions,
    normal_boundaries,
    parameter_estimation,
    rules_for_penguins,
    linear_discriminants,
    evaluation,
    clustering,
)


def main(folder="figures"):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for topic in TOPICS:
        panels = topic()
        figure = Figure((10.5, 2.1 * len(panels)), layout="tight")
        for ax, (title, draw) in zip(
            figure.subplots(len(panels) // 2, 2).flat, panels.items(), strict=True
        ):
            draw(ax).set_title(title, loc="left", fontsize=11, pad=14)
        figure.savefig(path := Path(folder, f"{topic.__name__}.png"))
        print(path)


if __name__ == "__main__":
    main(*sys.argv[1:2])
