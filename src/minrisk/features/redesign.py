"""New features from pairs of columns, where a formula separates better than either of its parts."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import ndtri
from sklearn.base import OneToOneFeatureMixin

from minrisk.core.arrays import Data, Floats, Integers, Labels, Numbers
from minrisk.core.blocks import block_size, fill_blocks
from minrisk.core.errors import InputError, require_count
from minrisk.core.folds import stratified_subset
from minrisk.core.inputs import (
    LARGEST,
    Sample,
    check_rows,
    check_sample,
    copies_per_weight,
    incomplete_rows,
    require_fitted,
    require_labels,
)
from minrisk.core.lazy import lazily
from minrisk.core.moments import Moments
from minrisk.densities.missing import independent_moments
from minrisk.densities.normal import complete_moments
from minrisk.features.base import Transformer, require_two_classes
from minrisk.features.criterion import Features, in_batches
from minrisk.features.histograms import HistogramJeffriesMatusita
from minrisk.geometry.subspace import standardising_factors

if TYPE_CHECKING:
    import polars as pl

MOST_COLUMNS = 200
_SEARCHED_ROWS = 10_000
_CHANCE = 0.05  # of keeping any formula that is no better than its parts
RATIO, PRODUCT, SQUARES = range(3)
_FORMULAS = "{} / {}", "{} * {}", "{}^2 + {}^2"


@dataclass(frozen=True, eq=False)
class Combinations:
    """Formulas of kinds (m,) in (x - centre) / scale of two columns; the rest are (m, 2)."""

    kinds: Integers
    columns: Integers
    centres: Floats
    scales: Floats

    def __getitem__(self, chosen: Any) -> Self:
        return type(self)(*(field[chosen] for field in vars(self).values()))

    def __call__(self, X: Numbers) -> Floats:
        """The values (n, m). One that is undefined, or too large to square, is missing."""
        values = np.empty((len(self.kinds), len(X)))
        with np.errstate(all="ignore"):
            for out, kind, *operands in zip(values, *vars(self).values(), strict=True):
                a, b = (
                    (X[:, j] - centre) / scale for j, centre, scale in zip(*operands, strict=True)
                )
                out[:] = a / b if kind == RATIO else a * b if kind == PRODUCT else a * a + b * b
                out[np.abs(out) > LARGEST] = np.nan
        return values.T

    def names(self, columns: Labels) -> list[str]:
        terms = np.vectorize(_term, [object])(columns[self.columns], self.centres, self.scales)
        return [_FORMULAS[kind].format(*pair) for kind, pair in zip(self.kinds, terms, strict=True)]


def _term(name: str, centre: float, scale: float) -> str:
    term = name if name.isidentifier() else f"`{name}`"
    if centre:
        term = f"({term} {'-' if centre > 0 else '+'} {abs(centre):.15g})"
    return term if scale == 1 else f"({term} / {scale:.15g})"


def _readable(moments: Moments) -> tuple[Floats, Floats]:
    """Means and deviations (K, d), both rounded at the deviation's second digit.

    The formulas use these, so that a name is exactly what is computed.
    """
    deviations = np.sqrt(moments.squares / moments.weight[:, None])
    digits = 1 - np.floor(np.log10(np.where(deviations > 0, deviations, 1))).astype(int)
    rounded = np.vectorize(lambda value, digit: round(float(value), int(digit)), [float])
    return rounded(moments.mean, digits), rounded(deviations, digits)


def _candidates(sample: Sample) -> Combinations:
    """Every formula of every pair of columns that vary, with the plainer forms first."""
    moments, incomplete = complete_moments(sample, diagonal=True)
    if incomplete is not None:
        moments = independent_moments(moments, incomplete, 0.0)
    varying = np.flatnonzero(standardising_factors(moments.total))
    pairs = varying[np.transpose(np.triu_indices(len(varying), 1))]
    means, deviations = _readable(Moments.stack([moments.total, moments[moments.weight > 0]]))
    # A class may sit as a knot inside the others, away from the mean of all.
    spreads = np.where(deviations > 0, deviations / np.maximum(deviations[0], 1e-300), np.inf)
    tightest = spreads[:, pairs].prod(axis=2).argmin(axis=0)[:, None]
    one_sign = np.asarray(~(sample.X <= 0).any(axis=0) | ~(sample.X >= 0).any(axis=0))
    ratios = np.where(one_sign[pairs[:, 1:]], pairs, pairs[:, ::-1])
    forms = [
        (RATIO, ratios[one_sign[ratios[:, 1]]], 0.0, 1.0),
        (PRODUCT, pairs, 0.0, 1.0),
        (SQUARES, pairs, 0.0, 1.0),
        (PRODUCT, pairs, means[0, pairs], 1.0),
        (SQUARES, pairs, means[0, pairs], deviations[0, pairs]),
        (SQUARES, pairs, means[tightest, pairs], deviations[tightest, pairs]),
    ]
    fields = zip(*(np.broadcast_arrays(*form) for form in forms), strict=True)
    kinds, *others = map(np.concatenate, fields)
    return Combinations(kinds[:, 0].copy(), *others)


def _separations(values: Numbers, sample: Sample) -> Floats:
    """Of each column of values, whose rows are the sample's."""
    rows, d = Sample(values, sample.codes, sample.classes, sample.weights), values.shape[1]
    return HistogramJeffriesMatusita(rows, Features.of(None, d)).scores(np.arange(d)[:, None])


def _standard_error(sample: Sample) -> float:
    """Of a separation. For two classes it is near sqrt(1 / n0 + 1 / n1) / 2 at any overlap."""
    counts = sample.class_weights * copies_per_weight(sample.row_weights, sample.count)
    return float(np.sqrt(0.5 / (counts.sum() - counts @ counts / counts.sum())))


def _search(sample: Sample) -> tuple[Combinations, Floats, Floats]:
    """The formulas that gain beyond chance, best first; their separations, and their parts'."""
    tried, X = _candidates(sample), np.asfortranarray(sample.X, np.float64)

    def separations(chosen: Integers, labelled: Sample) -> Floats:
        if not len(chosen):
            return np.empty(0)
        return in_batches(lambda i: _separations(tried[i](X), labelled), chosen, 2**17 / len(X))

    parts = _separations(X, sample)[tried.columns].max(axis=1)
    scores, error = separations(np.arange(len(parts)), sample), _standard_error(sample)
    gains, chance = scores - parts, -ndtri(_CHANCE / max(1, len(parts))) * error
    pair = np.unique(np.sort(tried.columns), axis=0, return_inverse=True)[1]
    greatest = np.zeros(len(gains))
    np.maximum.at(greatest, pair, gains)
    good = np.flatnonzero((gains > chance) & (gains >= greatest[pair] - error))
    plainest = good[np.unique(pair[good], return_index=True)[1]]
    # Columns of few values have formulas of more, and more bins separate even random labels.
    shuffled = sample[np.random.default_rng(0).permutation(len(X))]
    best = plainest[scores[plainest] - separations(plainest, shuffled) > chance]
    best = best[np.argsort(-gains[best].round(10), kind="stable")]
    return tried[best], scores[best], parts[best]


class RedesignedFeatures(Transformer):
    """Adds ratios, products and sums of squares of two columns that beat both of their parts.

    A feature's separation is the Jeffries-Matusita distance between the classes' histograms, from
    0 to sqrt(2). A formula is kept if it gains more than the best of so many would by chance, so
    there may be none. Each pair of columns gives one at most: the plainest that is near its best.
    The search looks at about 10,000 rows, and takes up to 200 columns.

    Parameters
    ----------
    n_features : int
        The most to add, in order of their gain.
    drop_parts : bool
        Leave out the columns that went into them.

    Attributes
    ----------
    separations_, part_separations_ : (m,) arrays
        Of each new feature, and of the better of its two columns.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(400, 3))
    >>> is_inside = X[:, 0] ** 2 + X[:, 2] ** 2 < 1
    >>> RedesignedFeatures(drop_parts=True).fit(X, is_inside).get_feature_names_out().tolist()
    ['x1', 'x0^2 + x2^2']
    """

    _stored = ("combinations_", "separations_", "part_separations_", "passed_")
    _needs_labels = True
    combinations_: Combinations

    def __init__(self, n_features: int = 5, *, drop_parts: bool = False) -> None:
        self.n_features = n_features
        self.drop_parts = drop_parts

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Search rows (n, d) and their labels. A weight counts as copies of its row."""
        self._forget()
        require_labels(self, y)
        most = require_count("n_features", self.n_features)
        sample = check_sample(self, X, y, sample_weight)
        if (d := self.n_features_in_) > MOST_COLUMNS:
            raise InputError(
                f"The search tries every pair of columns, so it takes {MOST_COLUMNS} at most, not "
                f"{d:,}. Select features first."
            )
        incomplete_rows(sample.X, LARGEST)
        require_two_classes(int(np.count_nonzero(sample.class_weights)))
        used = np.flatnonzero(sample.row_weights)
        sample = sample[used[stratified_subset(sample.codes[used], _SEARCHED_ROWS, 0)]]
        found, scores, parts = _search(sample)
        self.combinations_ = kept = found[:most]
        self.separations_, self.part_separations_ = scores[:most], parts[:most]
        self.passed_ = np.setdiff1d(np.arange(d), kept.columns if self.drop_parts else [])
        return self

    @lazily
    def transform(self, X: Data) -> Floats:
        """The columns that pass through, and then the new features."""
        rows, passed = check_rows(self, X), len(self.passed_)
        out = np.empty((len(rows), passed + len(self.separations_)))

        def work(block: Floats, part: Floats) -> None:
            incomplete_rows(block, LARGEST)
            part[:, :passed], part[:, passed:] = block[:, self.passed_], self.combinations_(block)

        fill_blocks(work, rows, out, size=block_size(4 * out.shape[1]))
        return out

    def get_feature_names_out(self, input_features: Data = None) -> Labels:
        """The names of the columns that pass through, and then the formulas."""
        require_fitted(self)
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        return np.array([*names[self.passed_], *self.combinations_.names(names)], object)

    def table(self) -> "pl.DataFrame":
        """Each formula, its separation on the training rows, and that of its better part."""
        import polars as pl

        formulas = self.get_feature_names_out()[len(self.passed_) :].tolist()
        columns = {
            "feature": pl.Series(formulas, dtype=pl.String),
            "separation": self.separations_,
            "best_part": self.part_separations_,
            "gain": self.separations_ - self.part_separations_,
        }
        return pl.DataFrame(columns)
