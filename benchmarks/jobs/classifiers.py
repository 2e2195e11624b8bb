"""Classifiers, which fit and predict, and densities, which fit and score."""

import numpy as np
from imblearn.under_sampling import EditedNearestNeighbours
from sklearn import linear_model, naive_bayes, neighbors
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import minrisk as mr
from minrisk import densities

from harness import Job


def some(X):
    """Queries for a method that keeps its rows."""
    return X[:: max(1, len(X) // 1000)]


def threaded(peer):
    """A peer as it is and, if it can use them, on all cores; which wins depends on the size."""
    if peer is None:
        return []
    jobs = {name: -1 for name in peer.get_params() if name.endswith("n_jobs")}
    return [peer, clone(peer).set_params(**jobs)] if jobs else [peer]


def classifying(ours, peer=None, queries=lambda X: X, **limits):
    def call(estimator):
        return lambda X, y: estimator.fit(X, y).predict(queries(X))

    return Job(call(ours), tuple(map(call, threaded(peer))), **limits)


def scoring(ours, peer=None, **limits):
    def call(estimator):
        return lambda X, y: estimator.fit(X).score_samples(some(X))

    return Job(call(ours), peer and call(peer), **limits)


def family(density, peer=None, *, values, **limits):
    """A Bayes rule on a density, with the cells moved into its support."""

    def prepare(X, y):
        return values(np.abs(np.asarray(X))), y

    return classifying(mr.BayesClassifier(density), peer, prepare=prepare, **limits)


def counts(X):
    return np.round(np.minimum(X, 9))


def positive(X):
    return X + 0.01


LINEAR = LinearDiscriminantAnalysis(solver="lsqr")
QUADRATIC = QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=1e-3)
RIDGE = linear_model.RidgeClassifier()
JOBS = {
    "LinearDiscriminant": classifying(mr.LinearDiscriminant(), LINEAR),
    "QuadraticDiscriminant": classifying(mr.QuadraticDiscriminant(), QUADRATIC),
    "NaiveBayes": classifying(mr.NaiveBayes(), naive_bayes.GaussianNB()),
    "MinimumDistance": classifying(mr.MinimumDistance(), neighbors.NearestCentroid()),
    "KNearestNeighbors": classifying(
        mr.KNearestNeighbors(), neighbors.KNeighborsClassifier(), some
    ),
    "ParzenClassifier": classifying(mr.ParzenClassifier(), None, some),
    "LeastSquares": classifying(mr.LeastSquares(), RIDGE),
    "FisherDiscriminant": classifying(mr.FisherDiscriminant(), LINEAR),
    "Perceptron": classifying(mr.Perceptron(), linear_model.Perceptron()),
    "Relaxation": classifying(
        mr.Relaxation(),
        linear_model.SGDClassifier(penalty=None, learning_rate="pa1", eta0=1.0),
    ),
    "WidrowHoff": classifying(
        mr.WidrowHoff(),
        make_pipeline(
            StandardScaler(),
            linear_model.SGDClassifier("squared_error", learning_rate="invscaling", eta0=1e-3),
        ),
    ),
    "HoKashyap": classifying(mr.HoKashyap()),
    "GeneralizedLinear": classifying(mr.GeneralizedLinear(), None, some, most_rows=20_000),
    "GeneralizedLinear, polynomial": classifying(
        mr.GeneralizedLinear("polynomial"),
        make_pipeline(StandardScaler(), PolynomialFeatures(), linear_model.RidgeClassifierCV()),
        most_columns=40,
        most_cells=3_000_000,
    ),
    "edit": Job(
        mr.edit,
        tuple(peer.fit_resample for peer in threaded(EditedNearestNeighbours())),
        most_rows=20_000,
    ),
    "condense": Job(mr.condense, most_rows=20_000),
    "Parzen": scoring(
        densities.Parzen(1.0, metric="euclidean"), neighbors.KernelDensity(), most_rows=20_000
    ),
    "NeighborDensity": scoring(densities.NeighborDensity()),
    "SeriesParzen": scoring(densities.SeriesParzen(), most_columns=3),
    "BayesianGaussian": classifying(mr.BayesClassifier(densities.BayesianGaussian())),
    "Bernoulli": family(
        densities.Bernoulli(), naive_bayes.BernoulliNB(), values=lambda X: 1.0 * (X > 1)
    ),
    "Multinomial": family(densities.Multinomial(), naive_bayes.MultinomialNB(), values=counts),
    "Categorical": family(densities.Categorical(), naive_bayes.CategoricalNB(), values=counts),
    "Poisson": family(densities.Poisson(), values=counts),
    "Binomial": family(densities.Binomial(9), values=counts),
    "Beta": family(densities.Beta(), values=lambda X: (X + 0.01) / (X + 1)),
    **{
        name: family(getattr(densities, name)(), values=positive)
        for name in ("Exponential", "Gamma", "Maxwell", "Rayleigh")
    },
}
