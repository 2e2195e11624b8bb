"""Projections, feature selection, error estimates and decisions."""

import numpy as np
import polars as pl
from scipy.stats import binomtest
from sklearn import feature_selection, metrics, model_selection
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import VotingClassifier
from sklearn.manifold import MDS
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import minrisk as mr

from harness import Job

OURS, THEIRS = mr.LinearDiscriminant(), LinearDiscriminantAnalysis(solver="lsqr")
FOLDS = model_selection.StratifiedKFold(5, shuffle=True, random_state=0)


def few(X, most):
    """A number of columns to keep, which is fewer than there are if it can be."""
    return max(1, min(most, X.shape[1] - 1))


def transforming(ours, peer=None, **limits):
    """From functions of the rows that give the transformers."""

    def call(build):
        return lambda X, y: build(X).fit_transform(X, y)

    return Job(call(ours), peer and call(peer), **limits)


def selecting(criterion, search, peer=None, size=5, **limits):
    return transforming(
        lambda X: mr.FeatureSelector(few(X, size), criterion, search, FOLDS), peer, **limits
    )


def sequential(peer, direction="forward"):
    return lambda X: feature_selection.SequentialFeatureSelector(
        peer, n_features_to_select=few(X, 3), direction=direction, cv=FOLDS
    )


def validating(ours, peer, cv=FOLDS, **limits):
    return Job(
        lambda X, y: mr.held_out(ours, X, y, 5 if cv is FOLDS else cv).error,
        lambda X, y: model_selection.cross_val_predict(peer, X, y, cv=cv, method="predict_proba"),
        **limits,
    )


def on_scores(ours, peer=None, **limits):
    """Functions of held-out scores and of a rival's, which are made beforehand."""

    def prepare(X, y):
        return mr.held_out(OURS, X, y, 2), mr.held_out(mr.NaiveBayes(), X, y, 2)

    return Job(ours, peer, prepare=prepare, **limits)


def on_assessment(ours, peer=None):
    """Functions of decisions that are made beforehand, and of the true classes."""
    return Job(
        ours, peer, prepare=lambda X, y: ((a := mr.held_out(OURS, X, y, 2).assess()), a.codes)
    )


def fitted(X, y):
    """The rows with their labels, and each side's rule."""
    return (X, y), (mr.LinearDiscriminant().fit(X, y), THEIRS.fit(np.nan_to_num(X), y))


def peer_test(rows, rules):
    errors = metrics.zero_one_loss(rows[1], rules[1].predict(rows[0]), normalize=False)
    return rules[1].predict_proba(rows[0]), binomtest(int(errors), len(rows[1])).proportion_ci()


def peer_bootstrap(X, y):
    rows = np.arange(len(y))
    draws = np.random.default_rng(0).integers(len(y), size=(20, len(y)))
    splits = [(train, np.setdiff1d(rows, train)) for train in draws]
    return model_selection.cross_val_score(THEIRS, X, y, cv=splits)


def peer_feature_curve(X, y):
    best = make_pipeline(feature_selection.SelectKBest(), THEIRS)
    return model_selection.validation_curve(
        best,
        X,
        y,
        param_name="selectkbest__k",
        param_range=[1, few(X, 10)],
        cv=FOLDS,
        error_score="raise",
    )


def as_table(X, y):
    return pl.DataFrame(X).with_columns(label=pl.Series(y)), "label"


SMALL = {"most_cells": 300_000, "most_classes": 30}
MIDDLING = {"most_cells": 5_000_000}
JOBS = {
    "PCA": transforming(lambda X: mr.PCA(), lambda X: PCA()),
    "PCA, 2 components": transforming(lambda X: mr.PCA(few(X, 2)), lambda X: PCA(few(X, 2))),
    "FisherProjection": transforming(
        lambda X: mr.FisherProjection(),
        lambda X: LinearDiscriminantAnalysis("eigen" if len(X) > X.shape[1] else "svd"),
    ),
    "FoleySammon": transforming(lambda X: mr.FoleySammon(few(X, 3))),
    "SammonMapping": transforming(lambda X: mr.SammonMapping(), **MIDDLING),
    "SammonMapping, beside MDS": transforming(
        lambda X: mr.SammonMapping(), lambda X: MDS(init="classical_mds"), most_rows=1000
    ),
    "RedesignedFeatures": transforming(lambda X: mr.RedesignedFeatures(), most_columns=64),
    "FeatureSelector": transforming(lambda X: mr.FeatureSelector(), **MIDDLING),
    "FeatureSelector, ranking": selecting(
        "trace", "ranking", lambda X: feature_selection.SelectKBest(k=few(X, 5))
    ),
    "FeatureSelector, histograms": selecting("histogram-bhattacharyya", "ranking"),
    "FeatureSelector, forward": selecting("bhattacharyya", "forward"),
    "FeatureSelector, backward": selecting("wilks", "backward"),
    "FeatureSelector, floating": selecting("bhattacharyya", "floating"),
    "FeatureSelector, exhaustive": selecting("divergence", "exhaustive", size=3, most_columns=64),
    "FeatureSelector, branch and bound": selecting(
        "bhattacharyya", "branch-and-bound", most_columns=36, most_classes=30
    ),
    "FeatureSelector, linear": selecting(OURS, "forward", sequential(THEIRS), 3, **SMALL),
    "FeatureSelector, neighbours": selecting(
        mr.KNearestNeighbors(),
        "forward",
        sequential(KNeighborsClassifier()),
        3,
        most_cells=20_000,
    ),
    "rank_features": Job(mr.rank_features, prepare=as_table, **MIDDLING),
    "held_out": validating(OURS, THEIRS),
    "held_out, neighbours": validating(
        mr.KNearestNeighbors(), KNeighborsClassifier(), most_cells=300_000
    ),
    "held_out, scikit-learn's rule": validating(GaussianNB(), GaussianNB(), takes_gaps=False),
    "held_out, leave-one-out": Job(lambda X, y: mr.held_out(OURS, X, y, "loo").error),
    "on_test_set": Job(
        lambda rows, rules: mr.on_test_set(rules[0], *rows).interval, peer_test, prepare=fitted
    ),
    "bootstrap_error": Job(
        lambda X, y: mr.bootstrap_error(OURS, X, y, n_resamples=20), peer_bootstrap, **MIDDLING
    ),
    "resubstitution_error": Job(
        lambda X, y: mr.resubstitution_error(OURS, X, y), lambda X, y: THEIRS.fit(X, y).score(X, y)
    ),
    "plug_in_error": Job(lambda X, y: mr.plug_in_error(OURS, X, y)),
    "learning_curve": Job(
        lambda X, y: mr.learning_curve(OURS, X, y, [len(y) // 4, len(y) // 2]),
        lambda X, y: model_selection.learning_curve(
            THEIRS, X, y, train_sizes=[len(y) // 4, len(y) // 2], cv=FOLDS, shuffle=True
        ),
        **MIDDLING,
    ),
    "feature_curve": Job(
        lambda X, y: mr.feature_curve(OURS, X, y, [1, few(X, 10)]), peer_feature_curve, **MIDDLING
    ),
    "Average": Job(
        lambda X, y: mr.Average([OURS, mr.NaiveBayes()]).fit(X, y).predict(X),
        lambda X, y: (
            VotingClassifier([("a", THEIRS), ("b", GaussianNB())], voting="soft")
            .fit(X, y)
            .predict(X)
        ),
    ),
    "MinimumRisk": Job(
        lambda X, y: mr.MinimumRisk(OURS, calibrate=True).fit(X, y).decide(X),
        lambda X, y: (
            CalibratedClassifierCV(THEIRS, method="temperature", cv=FOLDS, ensemble=False)
            .fit(X, y)
            .predict_proba(X)
        ),
    ),
    "compare": on_scores(mr.compare),
    "HeldOut.by_class": on_scores(
        lambda a, _: a.by_class(),
        lambda a, _: metrics.recall_score(a.codes, a.chosen, average=None),
    ),
    "HeldOut.assess": on_scores(lambda a, _: a.assess().estimates),
    "Assessment.table": on_assessment(
        lambda a, _: a.table(), lambda a, y: metrics.confusion_matrix(y, a.decision.chosen)
    ),
    "Assessment.roc_curve": on_assessment(
        lambda a, _: a.roc_curve(a.decision.classes[0]),
        lambda a, y: metrics.roc_curve(y == 0, a.decision.posteriors[:, 0]),
    ),
    "Assessment.error_reject_curve": on_assessment(lambda a, _: a.error_reject_curve()),
    "Assessment.cost_curve": on_assessment(lambda a, _: a.cost_curve(a.decision.classes[0])),
}
