"""The k nearest rows found so far for each query, and the votes that they give.

A search fills `distances` (squared) and `rows`, both (m, k), nearest first; rows that tie are in
their original order. `tied` (m, K) counts, by class, the rows beyond those that tie with the
k-th, so memory does not grow with the number of ties. With K = 0 they are not counted.

A long list is a heap while it is being filled, with its root in the last slot, where a short one
has its farthest row too. `put_in_order` then sorts it.
"""

from typing import Any

import numpy as np

from minrisk.kernels.compiler import (
    IndexMatrix,
    Indices,
    Matrix,
    OutIndexMatrix,
    OutMatrix,
    inline,
    kernel,
    routine,
)

# Squared distances within this ratio tie, so that rounding in a change of units splits no tie.
TIE = 1 + 1e-12
_MOST_SORTED = 48  # places
_NUDGE = 1 + 1e-12
_SMOOTH = 0.9  # the smooth vote's share of a graded posterior
_LEAD = 1e-6  # a bare lead, which still shrinks with the leader's own posterior


@inline
def _is_before(distance: float, row: int, other_distance: float, other_row: int) -> bool:
    is_tied = (distance <= other_distance * TIE) & (row < other_row)
    return (distance * TIE < other_distance) | is_tied


@inline
def _insert(distances: Any, rows: Any, query: int, distance: float, row: int) -> None:
    slot = distances.shape[1] - 1
    while slot and _is_before(distance, row, distances[query, slot - 1], rows[query, slot - 1]):
        distances[query, slot] = distances[query, slot - 1]
        rows[query, slot] = rows[query, slot - 1]
        slot -= 1
    distances[query, slot], rows[query, slot] = distance, row


@routine
def _sink(distances: Any, rows: Any, query: int, size: int, distance: float, row: int) -> None:
    """Replace the root of the heap that fills a query's last `size` slots."""
    end, node = np.uint64(distances.shape[1]), np.uint64(1)
    while node + node <= np.uint64(size):
        child = node + node
        one, other = end - child, end - min(child + np.uint64(1), np.uint64(size))
        near, far = distances[query, one], distances[query, other]
        child += np.uint64(_is_before(near, rows[query, one], far, rows[query, other]))
        farther, its_row = distances[query, end - child], rows[query, end - child]
        if not _is_before(distance, row, farther, its_row):
            break
        distances[query, end - node], rows[query, end - node], node = farther, its_row, child
    distances[query, end - node], rows[query, end - node] = distance, row


@kernel
def put_in_order(distances: OutMatrix, rows: OutIndexMatrix) -> None:
    """End a search. Each root in turn takes the heap's first slot, so the list is then reversed."""
    m, k = distances.shape
    for query in range(m if k > _MOST_SORTED else 0):
        for slot in range(k - 1):
            distance, row = distances[query, slot], rows[query, slot]
            distances[query, slot], rows[query, slot] = distances[query, -1], rows[query, -1]
            _sink(distances, rows, query, k - 1 - slot, distance, row)
        for a in range(k // 2):
            b = k - 1 - a
            distances[query, a], distances[query, b] = distances[query, b], distances[query, a]
            rows[query, a], rows[query, b] = rows[query, b], rows[query, a]


@inline
def offer(found: Any, labels: Indices, query: int, distance: float, row: int) -> None:
    """Enter one row in the shortlist `found`, which is (distances, rows, tied)."""
    distances, rows, tied = found
    last = distances.shape[1] - 1
    reach, outsider = distances[query, last], rows[query, last]
    if _is_before(distance, row, reach, outsider):
        if last < _MOST_SORTED:
            _insert(distances, rows, query, distance, row)
        else:
            _sink(distances, rows, query, last + 1, distance, row)
        if reach > distances[query, last] * TIE:
            for k in range(tied.shape[1]):
                tied[query, k] = 0
        elif tied.shape[1] and outsider < len(labels):
            tied[query, labels[outsider]] += 1
    elif tied.shape[1] and distance <= reach * TIE:
        tied[query, labels[row]] += 1


@kernel
def vote(
    distances: Matrix,
    rows: IndexMatrix,
    tied: Matrix,
    labels: Indices,
    k: int,
    worth: Matrix,
    out: OutMatrix,
) -> None:
    """Posteriors from the k nearest of a shortlist, which may be longer.

    A vote for class c counts `worth[i, c]`, or `worth[0, c]` for every query. If ties were counted,
    the rows at the k-th distance share the votes that remain, and among classes that then tie,
    those with the nearest member are nudged ahead.
    """
    (m, listed), classes = distances.shape, out.shape[1]
    nearest, sharing = np.empty(classes), np.empty(classes)
    share_ties = tied.shape[1] > 0
    for i in range(m):
        reach, remaining, sharers = distances[i, k - 1], k, 0.0
        beyond = share_ties and distances[i, listed - 1] <= reach * TIE
        for c in range(classes):
            out[i, c], nearest[c], sharing[c] = 0.0, reach, tied[i, c] if beyond else 0.0
            sharers += sharing[c]
        for slot in range(listed if share_ties else k):
            if rows[i, slot] == len(labels):  # fewer rows than places
                break
            distance, c = distances[i, slot], labels[rows[i, slot]]
            if not share_ties or distance * TIE < reach:
                out[i, c] += 1
                nearest[c] = min(nearest[c], distance)
                remaining -= 1
            elif distance <= reach * TIE:
                sharing[c] += 1
                sharers += 1
        top, closest, total, values = 0.0, np.inf, 0.0, worth[i % len(worth)]
        for c in range(classes):
            out[i, c] = (out[i, c] + sharing[c] * remaining / max(sharers, 1.0)) * values[c]
            top = max(top, out[i, c])
        for c in range(classes):
            if out[i, c] * _NUDGE >= top:
                out[i, c], closest = top, min(closest, nearest[c])
        leaders = 0
        for c in range(classes):
            leaders += out[i, c] == top
        for c in range(classes):
            if share_ties and leaders > 1 and out[i, c] == top and nearest[c] <= closest * TIE:
                out[i, c] *= _NUDGE
            total += out[i, c]
        for c in range(classes):
            out[i, c] /= total


@kernel
def grade(
    distances: Matrix, rows: IndexMatrix, labels: Indices, reach: int, worth: Matrix, out: OutMatrix
) -> None:
    """Blend the posteriors of a vote with a smooth one, and keep the class that leads.

    The smooth vote's weights fall from 1 at the nearest row to 0 at the last of `reach`, so it does
    not matter which of the rows that tie there were listed.
    """
    smooth = np.empty(out.shape[1])
    for i in range(len(out)):
        last, values, total = reach - 1, worth[i % len(worth)], 0.0
        while last and rows[i, last] == len(labels):
            last -= 1
        near, far = distances[i, 0], distances[i, last]
        smooth[:] = 0
        for slot in range(last if far > near * TIE else 0):
            c = labels[rows[i, slot]]
            weight = ((far - distances[i, slot]) / (far - near)) ** 2 * values[c]
            smooth[c], total = smooth[c] + weight, total + weight
        if not total > 0:
            continue
        leader, top = out[i].argmax(), 0.0
        for c in range(len(smooth)):
            out[i, c] += _SMOOTH * (smooth[c] / total - out[i, c])
            top = top if c == leader else max(top, out[i, c])
        lift = max(top - out[i, leader] * (1 - _LEAD), 0.0)
        out[i, leader] += lift
        for c in range(len(smooth)):
            out[i, c] /= 1 + lift
