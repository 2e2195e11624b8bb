"""Classifiers and densities."""

import functools
import importlib.util

import numpy as np
from scipy.stats import gaussian_kde
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import Perceptron, RidgeClassifier
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.naive_bayes import BernoulliNB, GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier

import minrisk as mr

from harness import Race, gaussian_classes, million, real, same_numbers, workload


def _fitting(ours, peers):
    X, y = million()
    jobs = {name: functools.partial(peer.fit, X, y) for name, peer in peers.items()}
    return Race(lambda: ours.fit(X, y), jobs, answer=lambda fitted: fitted.predict(X[:20_000]))


def _predicting(ours, peer, rows=None, calls=1):
    X, y = million()
    ours, peer, X = ours.fit(X, y), peer.fit(X, y), X[:rows]
    return Race(lambda: ours.predict(X), {"scikit-learn": lambda: peer.predict(X)}, calls=calls)


@workload("linear-fit", 8)
def linear_fit():
    peers = {f"scikit-learn {s}": LinearDiscriminantAnalysis(solver=s) for s in ("lsqr", "eigen")}
    return _fitting(mr.LinearDiscriminant(), peers)


@workload("linear-predict", 2)
def linear_predict():
    return _predicting(mr.LinearDiscriminant(), LinearDiscriminantAnalysis(solver="lsqr"))


@workload("quadratic-fit", 5)
def quadratic_fit():
    peers = {"scikit-learn eigen": QuadraticDiscriminantAnalysis(solver="eigen")}
    return _fitting(mr.QuadraticDiscriminant(), peers)


@workload("quadratic-predict", 8)
def quadratic_predict():
    return _predicting(mr.QuadraticDiscriminant(), QuadraticDiscriminantAnalysis(solver="eigen"))


@workload("quadratic-one-row", 3)
def quadratic_one_row():
    peer = QuadraticDiscriminantAnalysis(solver="eigen")
    return _predicting(mr.QuadraticDiscriminant(), peer, rows=1, calls=1000)


@workload("naive", 15)
def naive():
    X, y = million()
    peers = {"scikit-learn": lambda: GaussianNB().fit(X, y).predict(X)}
    return Race(lambda: mr.NaiveBayes().fit(X, y).predict(X), peers)


@workload("leave-one-out", 500)
def leave_one_out():
    X, y = gaussian_classes(2000, 20, 4)
    peer = QuadraticDiscriminantAnalysis(solver="eigen")
    return Race(
        lambda: mr.held_out(mr.QuadraticDiscriminant(), X, y, cv="loo").predicted,
        {"scikit-learn": lambda: cross_val_predict(peer, X, y, cv=LeaveOneOut())},
    )


def _majority(labels):
    return (labels[:, :, None] == np.arange(labels.max() + 1)).sum(axis=1).argmax(axis=1)


def _neighbors(columns, peer_type=np.float64):
    """The peers give a tied vote to the first label, so we are asked to as well."""
    import faiss
    from pykdtree.kdtree import KDTree

    X, y = gaussian_classes(110_000, columns, 10)
    X, y, queries = X[:100_000], y[:100_000], X[100_000:]
    P, Q = X.astype(peer_type), queries.astype(peer_type)
    peers = {"scikit-learn": lambda: KNeighborsClassifier(n_jobs=-1).fit(P, y).predict(Q)}
    if importlib.util.find_spec("sklearnex"):
        from sklearnex.neighbors import KNeighborsClassifier as Intel

        peers["scikit-learn-intelex"] = lambda: Intel().fit(P, y).predict(Q)
    if peer_type is np.float32:
        peers["FAISS"] = lambda: _majority(y[faiss.knn(Q, P, 5)[1]])
    if columns <= 8:
        peers["pykdtree"] = lambda: _majority(y[KDTree(P).query(Q, 5)[1]])
    return Race(lambda: mr.KNearestNeighbors(ties="first").fit(X, y).predict(queries), peers)


for columns, target in (16, 4), (64, 4), (256, 3.5):
    workload(f"neighbors-{columns}", target)(functools.partial(_neighbors, columns))
workload("neighbors-float32", 2)(functools.partial(_neighbors, 64, np.float32))
workload("neighbors-4", 1.2)(functools.partial(_neighbors, 4))


@workload("decide", 1 / 1.5)
def decide():
    """Deciding by a loss, with the guard against foreign rows, beside the bare posteriors."""
    X, y = million()
    loss = {k: {a: (a != k) * (1 + k) for a in range(10)} | {"review": 0.5} for k in range(10)}
    rule = mr.MinimumRisk(mr.QuadraticDiscriminant(), mr.Policy(loss), calibrate=True).fit(X, y)
    return Race(
        lambda: rule.decide(X).posteriors,
        {"our predict_proba": lambda: rule.classifier_.predict_proba(X)},
        answer=lambda posteriors: posteriors.argmax(axis=1),
    )


@workload("parzen", 10)
def parzen():
    """SciPy's window has the data's covariance, which is our Mahalanobis metric."""
    X = gaussian_classes(25_000, 8, 1)[0]
    X, queries = X[:20_000], X[20_000:]
    ours = mr.densities.Parzen(0.5, metric="mahalanobis")
    factor = 0.5 * np.sqrt(1 - 1 / len(X))
    peers = {"SciPy gaussian_kde.pdf": lambda: np.log(gaussian_kde(X.T, factor).pdf(queries.T))}
    return Race(lambda: ours.fit(X).score_samples(queries), peers, same_numbers)


def _counts(density, peer, rows):
    X, y = million()
    X, ours = rows(X), mr.BayesClassifier(density)
    peers = {"scikit-learn": lambda: peer.fit(X, y).predict(X)}
    return Race(lambda: ours.fit(X, y).predict(X), peers)


@workload("bernoulli", 3)
def bernoulli():
    peer = BernoulliNB(binarize=None)
    return _counts(mr.densities.Bernoulli((1, 1)), peer, lambda X: (X > 0) * 1.0)


@workload("multinomial", 3)
def multinomial():
    return _counts(mr.densities.Multinomial(), MultinomialNB(), lambda X: np.floor(np.exp(X)))


@workload("editing", 3)
def editing():
    """The peer settles ties in another way, so nearly the same rows must be kept."""
    from imblearn.under_sampling import EditedNearestNeighbours

    X, y = real("letter-train.csv")
    peer = EditedNearestNeighbours(sampling_strategy="all", kind_sel="mode", n_jobs=-1)
    return Race(
        lambda: mr.edit(X, y),
        {"imbalanced-learn": lambda: (peer.fit_resample(X, y), peer.sample_indices_)[1]},
        agree=lambda ours, theirs: len(np.setxor1d(ours, theirs)) < 0.03 * len(X),
    )


@workload("condensing", 3)
def condensing():
    """The peer condenses class by class, so our rows must classify at least as well as its."""
    from imblearn.under_sampling import CondensedNearestNeighbour

    X, y = real("letter-train.csv")
    peer = CondensedNearestNeighbour(sampling_strategy="all", random_state=0)
    return Race(
        lambda: mr.condense(X, y),
        {"imbalanced-learn": lambda: (peer.fit_resample(X, y), peer.sample_indices_)[1]},
        answer=lambda rows: mr.KNearestNeighbors(1).fit(X[rows], y[rows]).score(X, y),
        agree=lambda ours, theirs: ours >= theirs,
    )


@workload("least-squares", 5)
def least_squares():
    return _fitting(mr.LeastSquares(), {"scikit-learn": RidgeClassifier(alpha=1e-6)})


@workload("perceptron", 4)
def perceptron():
    """Five passes each; our test error must be no worse."""
    X, y = gaussian_classes(220_000, 32, 10)
    train, test = (X[:200_000], y[:200_000]), (X[200_000:], y[200_000:])
    return Race(
        lambda: mr.Perceptron(max_iter=5).fit(*train),
        {"scikit-learn": lambda: Perceptron(max_iter=5, tol=None, n_jobs=-1).fit(*train)},
        answer=lambda fitted: fitted.score(*test),
        agree=lambda ours, theirs: ours >= theirs,
    )
