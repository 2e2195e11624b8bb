"""Feature selection."""

from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier

import minrisk as mr

from harness import Race, gaussian_classes, same_labels, workload


def forward(ours, theirs, rows, columns, classes, size):
    X, y = gaussian_classes(rows, columns, classes)
    cv = StratifiedKFold(5, shuffle=True, random_state=0)
    peer = SequentialFeatureSelector(theirs, n_features_to_select=size, cv=cv)
    return Race(
        lambda: mr.FeatureSelector(size, ours, "forward", cv).fit(X, y),
        {"scikit-learn": lambda: peer.fit(X, y)},
        same_labels,
        lambda selector: selector.get_support(),
    )


@workload("forward-selection", 30)
def linear():
    peer = LinearDiscriminantAnalysis(solver="lsqr")
    return forward(mr.LinearDiscriminant(), peer, 5000, 50, 4, 10)


@workload("forward-quadratic", 2)
def quadratic():
    return forward(mr.QuadraticDiscriminant(), QuadraticDiscriminantAnalysis(), 5000, 20, 4, 8)


@workload("forward-neighbors", 2)
def neighbors():
    return forward(mr.KNearestNeighbors(ties="first"), KNeighborsClassifier(), 2000, 16, 4, 6)
