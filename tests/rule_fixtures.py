"""Write the rule files that tests/rules/ lacks, each with the answers that it must go on giving.

    python tests/rule_fixtures.py

A file that is there is never rewritten: it stands for the files that users have kept.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from PIL import Image
from sklearn.base import clone

import minrisk as mr
from minrisk import densities as D

from datasets import PENGUINS

FOLDER = Path(__file__).parent / "rules"
BIRDS = pl.read_csv(PENGUINS).drop("year").drop_nulls()
SIZES = pl.col("bill_length_mm", "bill_depth_mm", "flipper_length_mm")
SHARES = (SIZES - SIZES.min() + 1) / (SIZES.max() - SIZES.min() + 2)
LOSS = mr.read_loss(PENGUINS.with_name("penguin-loss.csv"))
POLICY = mr.Policy(LOSS, priors="equal", reject_cost=0.15, unknown=0.05)


def split(columns, gaps):
    """Training rows, their classes, and other rows to ask about. One of each has an empty cell."""
    table = BIRDS.select(columns)
    if gaps:
        first = pl.col(table.columns[0])
        table = table.with_columns(pl.when(pl.int_range(pl.len()) > 1).then(first))
    return table[::8], BIRDS[::8]["class"], table[1::45]


def fitted(estimator, columns=SIZES, gaps=True):
    def recipe():
        X, y, asked = split(columns, gaps)
        return clone(estimator).fit(X, y), asked.to_dict(as_series=False)

    return recipe


def ruled(learn):
    def recipe():
        X, y, asked = split(pl.exclude("class"), gaps=False)
        strangers = asked[:1].with_columns(SIZES * 1000), asked.clear(1)
        return learn(X, y).rule, pl.concat([asked, *strangers]).to_dict(as_series=False)

    return recipe


def wide():
    X = np.random.default_rng(0).normal(size=(9, 260)).round(1)
    return mr.LinearDiscriminant().fit(X[:6], [0, 1] * 3), X[6:].tolist()


def ring():
    X = np.random.default_rng(0).normal(size=(205, 2)).round(2)
    return mr.RedesignedFeatures().fit(X[5:], np.hypot(*X[5:].T) > 1.2), X[:5].tolist()


def scene():
    random, ground = np.random.default_rng(0), np.tile(np.arange(12) // 6, (8, 1))
    image = random.normal(np.array([[60, 50, 30], [40, 70, 35]])[ground], 4).astype(np.uint8)
    regions = (ground + 1) * (np.arange(8) % 3 == 0)[:, None]
    return mr.study_scene(image, regions, method="quadratic").rule, image[:2].tolist()


def objects():
    def picture(*sides):
        image = np.full((24, 24 * len(sides)), 20, np.uint8)
        for place, (height, width) in enumerate(sides):
            image[4 : 4 + height, 24 * place + 4 : 24 * place + 4 + width] = 200
        return image

    with TemporaryDirectory() as folder:
        for kind, slimming in {"square": 0, "bar": 6}.items():
            Path(folder, kind).mkdir()
            for side in 12, 13, 15:
                sides = [(side + more, side - slimming) for more in (-1, 0, 1)]
                Image.fromarray(picture(*sides)).save(Path(folder, kind, f"{side}.png"))
        rule = mr.study_objects(folder, method="naive").rule
    return rule, picture((14, 14), (14, 7)).tolist()


COUNTS = (SHARES * 5).round()
RECIPES = {
    **{
        type(estimator).__name__: fitted(estimator)
        for estimator in [
            mr.BayesClassifier(D.Gaussian("spherical")),
            mr.LinearDiscriminant(),
            mr.QuadraticDiscriminant(),
            mr.NaiveBayes(),
            mr.MinimumDistance(),
            mr.MixtureDiscriminant(2, n_init=1),
            mr.KNearestNeighbors(3, "mahalanobis"),
            mr.ParzenClassifier(),
            mr.Perceptron(20),
            mr.Relaxation(20),
            mr.WidrowHoff(20),
            mr.HoKashyap(max_iter=20),
            mr.LeastSquares(),
            mr.FisherDiscriminant(),
            mr.GeneralizedLinear(metric="rank"),
            mr.Average([mr.LinearDiscriminant(), mr.KNearestNeighbors()]),
            mr.MinimumRisk(mr.QuadraticDiscriminant(), POLICY, calibrate=True),
            mr.GaussianMixture(2),
            mr.PCA(2),
            mr.FisherProjection(),
            mr.FoleySammon(2),
            mr.SammonMapping(),
            mr.FeatureSelector(2),
            D.Gaussian(),
            D.BayesianGaussian(),
            D.ClassMixtures(2, n_init=1),
            D.Parzen(),
            D.NeighborDensity(),
            D.Exponential(),
            D.Gamma(),
            D.Rayleigh(),
            D.Maxwell(),
        ]
    },
    "LinearDiscriminant-wide": wide,
    "GeneralizedLinear-polynomial": fitted(mr.GeneralizedLinear("polynomial")),
    "RedesignedFeatures": ring,
    "KMeans": fitted(mr.KMeans(3), gaps=False),
    "Agglomerative": fitted(mr.Agglomerative(3), gaps=False),
    "Mixture": fitted(mr.Mixture(D.Poisson(), 2), COUNTS),
    "Beta": fitted(D.Beta(), SHARES),
    "Bernoulli": fitted(D.Bernoulli((1, 1)), SHARES.round()),
    "Binomial": fitted(D.Binomial(5), COUNTS),
    "Poisson": fitted(D.Poisson(), COUNTS),
    "Multinomial": fitted(D.Multinomial(), COUNTS),
    "Categorical": fitted(D.Categorical(), ["island", "sex"]),
    "Independent": fitted(D.Independent(), ["island", "body_mass_g"]),
    "SeriesParzen": fitted(D.SeriesParzen(), ["bill_depth_mm"], gaps=False),
    "MaximumLikelihood": fitted(D.MaximumLikelihood("norm", (17, 2)), ["bill_depth_mm"]),
    "GridPosterior": fitted(D.GridPosterior("norm", [np.linspace(13, 21, 9)]), ["bill_depth_mm"]),
    "Rule": ruled(lambda X, y: mr.study(X, y, method="linear", policy=POLICY)),
    "ClusterRule": ruled(lambda X, y: mr.cluster(X, 3)),
    "SceneRule": scene,
    "ObjectRule": objects,
}


def answers(estimator, asked):
    """What a user would get from it, as {name: nested list}."""
    X = pl.DataFrame(asked) if isinstance(asked, dict) else np.array(asked)
    if hasattr(estimator, "map"):
        return {"map": estimator.map(X.astype(np.uint8)).codes.tolist()}
    if hasattr(estimator, "inspect"):
        X = estimator.measuring.find(X.astype(np.uint8)).table
    methods = "predict", "predict_proba", "transform", "log_density", "score_samples"
    found = {name: getattr(estimator, name)(X) for name in methods if hasattr(estimator, name)}
    if hasattr(estimator, "decide"):
        decision = estimator.decide(X)
        found |= {name: getattr(decision, name) for name in ("action", "status", "risk")}
    found = found or {"labels": estimator.labels_}
    return {name: np.asarray(value).tolist() for name, value in found.items()}


if __name__ == "__main__":
    for name, recipe in RECIPES.items():
        if not (path := FOLDER / f"{name}.minrisk").exists():
            estimator, asked = recipe()
            record = {"asked": asked, "answers": answers(estimator, asked)}
            path.with_suffix(".json").write_text(json.dumps(record) + "\n")
            mr.save(estimator, path)
            print(f"Wrote {path.name}")
