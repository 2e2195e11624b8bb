"""What a search asks of a criterion. Neither knows anything else of the other."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from minrisk.core.arrays import Data, Floats, Integers
from minrisk.core.blocks import algebra_of_order, in_worker, map_blocks
from minrisk.core.errors import InputError
from minrisk.core.labels import as_labels, factorise


@dataclass(frozen=True, eq=False)
class Features:
    """The columns that are chosen or dropped as one: a row of `members` each, padded with -1.

    Features are numbered in the order of their first columns.
    """

    members: Integers

    @classmethod
    def of(cls, blocks: Data, d: int) -> Self:
        """From a name for each of d columns, equal for those that go together, or from None."""
        if blocks is None:
            return cls(np.arange(d)[:, None])
        if np.shape(blocks) != (d,):
            raise InputError(f"blocks must name the block of each of the {d} columns.")
        codes = factorise(as_labels(blocks), "block")[1]
        feature = factorise(np.unique(codes, return_index=True)[1][codes])[1]
        widths = np.bincount(feature)
        is_member = np.arange(widths.max()) < widths[:, None]
        members = np.full(is_member.shape, -1)
        members[is_member] = np.argsort(feature, kind="stable")
        return cls(members)

    def __len__(self) -> int:
        return len(self.members)

    @property
    def widths(self) -> Integers:
        return np.asarray((self.members >= 0).sum(axis=1))

    @property
    def owners(self) -> Integers:
        """The feature of each column."""
        return np.nonzero(self.members >= 0)[0][np.argsort(self.members[self.members >= 0])]

    @property
    def are_columns(self) -> bool:
        return bool(self.members.shape[1] == 1)

    def columns(self, subsets: Integers) -> Integers:
        """The columns of subsets (m, k), padded in front with -1; one subset (k,) needs none."""
        if self.are_columns:
            return subsets
        columns = np.sort(self.members[subsets].reshape(*subsets.shape[:-1], -1))
        return columns[..., int((columns < 0).sum(axis=-1).min()) :]


class Criterion(ABC):
    """Scores subsets of features, which are rows of feature numbers. More is better."""

    is_monotone: ClassVar[bool] = True
    """Whether adding a feature can never lower the score."""

    def __init__(self, features: Features) -> None:
        self.features = features

    def __len__(self) -> int:
        return len(self.features)

    @abstractmethod
    def scores(self, subsets: Integers) -> Floats:
        """The score of each of the subsets (m, k)."""

    @abstractmethod
    def effort(self, size: int) -> float:
        """Roughly the seconds that one score takes, from the sizes alone."""

    def adding(self, subset: Integers, candidates: Integers) -> Floats:
        """The score of one subset (k,) with each of the candidates (m,)."""
        return self.scores(extended(subset, candidates[:, None]))

    def growing(self, order: Integers) -> Floats:
        """The score of the first of some features (k,), of the first two, and so on."""
        return np.hstack([self.scores(order[None, : k + 1]) for k in range(len(order))])

    def dropping(self, subsets: Integers, kept: int = 0) -> Floats:
        """The score of each subset without each member but the first `kept`, (m, k - kept)."""
        m, k = subsets.shape
        others = np.nonzero(1 - np.eye(k)[kept:])[1].reshape(-1, k - 1)
        return self.scores(subsets[:, others].reshape(-1, k - 1)).reshape(m, -1)

    def effort_of_dropping(self, size: int) -> float:
        return size * self.effort(size - 1)

    def reported(self, scores: Floats) -> Floats:
        """Scores as the figure that the criterion is named for, in which less may be better."""
        return scores


def extended(subset: Integers, additions: Integers) -> Integers:
    """A subset (k,) followed by each row of additions (m, a)."""
    return np.hstack([np.broadcast_to(subset, (len(additions), len(subset))), additions])


def in_batches(work: Callable[[Integers], Floats], items: Integers, size: float) -> Floats:
    """The results of `work` on about `size` items at a time, end to end."""
    if len(items) <= (count := max(1, int(size))):
        return work(items)
    with algebra_of_order(0 if in_worker() else 64):  # the threads are the batches', not BLAS's
        return np.concatenate(list(map_blocks(lambda part: work(items[part]), len(items), count)))


def renumbered(columns: Integers) -> tuple[Integers, Integers]:
    """The distinct columns of padded subsets, and the subsets as places among those."""
    used = np.flatnonzero(np.bincount(columns.ravel() + 1)[1:])
    places = np.full(used[-1] + 2, -1)
    places[used] = np.arange(len(used))
    return used, places[columns]
