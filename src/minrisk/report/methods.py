"""Methods and ways of validating, in words for a reader who is not a statistician."""

from typing import Any, NamedTuple


class Method(NamedTuple):
    """What a paper would call it, and how it decides."""

    title: str
    how: str

    @property
    def heading(self) -> str:
        words = self.title.removeprefix("a ").removeprefix("an ")
        return words[0].upper() + words[1:]


_WEIGHTED_SUM = "scores each class by a weighted sum of the columns"
_OWN_SHAPE = "gives each class its own centre, spread and correlations"
_EACH_ALONE = "weighs the evidence of each column by itself"
_METHODS = {
    "linear": Method("a linear discriminant", _WEIGHTED_SUM),
    "least-squares": Method("a least-squares discriminant", _WEIGHTED_SUM),
    "fisher": Method("Fisher's discriminant", _WEIGHTED_SUM),
    "perceptron": Method("a perceptron", _WEIGHTED_SUM),
    "relaxation": Method("a relaxation discriminant", _WEIGHTED_SUM),
    "widrow-hoff": Method("a Widrow-Hoff discriminant", _WEIGHTED_SUM),
    "ho-kashyap": Method("a Ho-Kashyap discriminant", _WEIGHTED_SUM),
    "distance": Method("a minimum-distance classifier", "looks for the nearest class mean"),
    "naive": Method("a naive Bayes classifier", _EACH_ALONE),
    "mixed": Method("a naive Bayes classifier with categories", _EACH_ALONE),
    "quadratic": Method("a quadratic discriminant", _OWN_SHAPE),
    "regularised": Method(
        "a regularised Gaussian discriminant", "describes each class as one smooth cloud of rows"
    ),
    "bayesian": Method("a Bayesian Gaussian classifier", _OWN_SHAPE),
    "polynomial": Method(
        "a polynomial discriminant", "scores each class from the columns and their products"
    ),
    "mixture": Method("a mixture discriminant", "describes each class as a few clouds of rows"),
    "knn": Method("a nearest-neighbour classifier", "lets the most similar known rows vote"),
    "parzen": Method("a Parzen-window classifier", "asks how thickly each class lies near a row"),
    "potential": Method(
        "a potential-function classifier", "scores each class by likeness to the known rows"
    ),
    "average": Method("an average of the best methods", "pools their probabilities"),
}
_SPLITS = {
    "loo": "leave-one-out cross-validation",
    "odd-even": "training on the odd rows and testing on the even ones",
    "ordered": "cross-validation with 10 folds of consecutive rows",
}


def method(name: str) -> Method:
    return _METHODS.get(name, Method("a classifier of your own", "gives each class a score"))


def validation(cv: Any) -> str:
    if isinstance(cv, str):
        return _SPLITS[cv]
    if isinstance(cv, float):
        return f"testing on a stratified random {cv:.0%} of the rows"
    return f"stratified {cv}-fold cross-validation"
