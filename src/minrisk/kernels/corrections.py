"""The training loop of every rule that corrects weights from one sample's error.

Rows are augmented, y = (1, x), and A holds a weight vector for each class. With many classes this
is Kesler's construction: a row of class i stands for the samples that hold y at i and -y at each
other j, which are never built. With two classes the first vector stays 0, so the second is the
textbook's single vector. The rows of A are padded with zeros to whole vectors.
"""

from typing import Any

import numpy as np

from minrisk.kernels.compiler import (
    Indices,
    Matrix,
    OutMatrix,
    OutStack,
    Vector,
    inline,
    kernel,
    routine,
)
from minrisk.kernels.products import padded, transpose_into
from minrisk.kernels.tile import (
    LANES,
    ROWS,
    add_lanes,
    column,
    fma,
    load,
    load_first,
    prefetch,
    repeat,
    store,
)

PERCEPTRON, RELAXATION, SQUARED, WIDROW_HOFF = range(4)


@inline
def _add(A: Any, k: int, step: float, Y: Any, i: int) -> None:
    width = A.shape[1]
    for j in range(0, width, LANES):
        y = load_first(Y, i * Y.shape[1] + j, Y.shape[1] - j)
        store(A, k * width + j, fma(y, step, load(A, k * width + j)))


@inline
def _score(A: Any, Y: Any, i: int, scores: Any) -> float:
    """Write a . y for each class, and return |y|^2. Two classes share each load of the row."""
    d, width, last = Y.shape[1], A.shape[1], len(A) - 1
    whole = (d - 1) // LANES * LANES
    tail = load_first(Y, i * d + whole, d - whole)
    for k in range(0, len(A), 2):
        first, second = k * width, min(k + 1, last) * width
        one, other = load(A, first + whole) * tail, load(A, second + whole) * tail
        for j in range(0, whole, LANES):
            y = load(Y, i * d + j)
            one, other = fma(load(A, first + j), y, one), fma(load(A, second + j), y, other)
        scores[np.uint64(k)], scores[np.uint64(min(k + 1, last))] = add_lanes(one), add_lanes(other)
    length = tail * tail
    for j in range(0, whole, LANES):
        length = fma(load(Y, i * d + j), load(Y, i * d + j), length)
    return float(add_lanes(length))


@routine
def _errors(A: Any, Y: Matrix, labels: Indices, panels: Any, spill: Any) -> int:
    """With the weights still, rows can be scored a tile at a time."""
    (n, d), errors = Y.shape, 0
    transpose_into(panels, 0, A, 0, len(A))
    for top in range(0, n, ROWS):
        for k in range(0, len(A), LANES):
            total = repeat(0.0)
            for j in range(d):
                weights = load(panels, k * A.shape[1] + j * LANES)
                total = fma(column(Y, top * d + j, d, n - top), weights, total)
            store(spill, k * ROWS, total)
        for r in range(min(ROWS, n - top)):
            best, highest = 0, -np.inf
            for k in range(len(A)):
                score = spill[np.uint64(k // LANES * LANES * ROWS + r * LANES + k % LANES)]
                best, highest = (k, score) if score > highest else (best, highest)
            errors += best != labels[top + r]
    return errors


@routine
def _shuffle(order: Any, state: int) -> int:
    for i in range(len(order) - 1, 0, -1):
        state = state * 6364136223846793005 + 1442695040888963407
        j = ((state >> 33) & 0x7FFFFFFF) * (i + 1) >> 31
        order[i], order[j] = order[j], order[i]
    return state


@routine
def _record(trace: Any, count: int, A: Any) -> None:
    for k in range(len(A) if count < len(trace) else 0):
        for j in range(trace.shape[2]):
            trace[count, k, j] = A[k, j]


@routine
def _one_pass(data: Any, rule: Any, weights: Any, scores: Any, count: int, clock: int) -> int:
    """Visit every row, and return the number of violations. `count` steps came before.

    Corrections go to `target`, which is A itself unless they are batched. `lag` sums them times
    the clock, so that the mean of A over all visits so far is A - lag / clock.
    """
    (Y, labels, order), (A, target, lag, trace) = data, weights
    kind, is_batch, margin, slack, rates, half_life, most = rule
    (n, d), first, violations = Y.shape, 1 if len(A) == 2 else 0, 0
    for visit in range(n):
        for line in range(0, d + 7, 8):
            prefetch(Y, order[min(visit + 16, n - 1)] * d + line)
        i = order[visit]
        prefetch(labels, order[min(visit + 16, n - 1)])
        own, length = labels[i], _score(A, Y, i, scores)
        for k in range(first if kind == WIDROW_HOFF else 0, len(A)):
            gap = scores[own] - scores[k]
            if kind != WIDROW_HOFF and (k == own or gap > margin - slack):
                continue
            steps = count if is_batch else count + violations
            step = rates[min(steps, len(rates) - 1)] / (1 + steps / half_life)
            if kind == WIDROW_HOFF:
                wanted = margin if k == own else -margin * first
                _add(A, k, min(step, most / length) * (wanted - scores[k]), Y, i)
            else:
                if kind != PERCEPTRON:
                    step *= (margin - gap) / (length * (2 - first) if kind == RELAXATION else 1.0)
                for side, signed in ((own, step), (k, -step)):
                    if side >= first:
                        _add(target, side, signed, Y, i)
                        if len(lag):
                            _add(lag, side, signed * (clock + visit), Y, i)
                        scores[side] += 0.0 if is_batch else signed * length
            if kind != WIDROW_HOFF or k == len(A) - 1:
                violations += 1
                if len(trace) and not is_batch:
                    _record(trace, steps + 1, A)
    return violations


@kernel
def correct(
    Y: Matrix,
    labels: Indices,
    kind: int,
    is_batch: bool,
    margin: float,
    slack: float,
    rates: Vector,
    half_life: float,
    most: float,
    count: int,
    seed: int,
    average: bool,
    pocket: bool,
    patience: int,
    A: OutMatrix,
    history: OutMatrix,
    trace: OutStack,
) -> tuple[int, int]:
    """Train A for up to a pass for each row of `history`; return the passes and steps taken.

    A sample is violated unless its product exceeds `margin - slack`. Step k, from `count`, has the
    rate `rates[k] / (1 + k / half_life)`; for Widrow-Hoff, at most `most / |y|^2`. A negative seed
    keeps the rows in order. Each pass writes its violations and its candidate's errors to
    `history`, and each step its weights to `trace`, while there is room. A pass with no violation
    ends training with the weights as they are. Otherwise the result is the last candidate, or with
    `pocket` the one of fewest errors.
    """
    assert A.shape[1] % LANES == 0 and A.shape[1] >= Y.shape[1]
    n, order, scores = len(Y), np.arange(len(Y)), np.empty(len(A))
    lanes = padded(len(A), LANES)
    panels, spill = np.zeros(lanes * A.shape[1]), np.empty(lanes * ROWS)
    changes, candidate, best = np.zeros(A.shape), np.empty(A.shape), A.copy()
    lag = np.zeros((len(A) if average else 0, A.shape[1]))
    rule = (kind, is_batch, margin, slack, rates, half_life, most)
    state = seed
    fewest = n + 1
    best_pass = 0
    _record(trace, 0, A)
    for done in range(len(history)):
        state = _shuffle(order, state) if seed >= 0 else state
        weights = A, changes if is_batch else A, lag[: 0 if is_batch else len(lag)], trace
        violations = _one_pass((Y, labels, order), rule, weights, scores, count, done * n)
        # Summed relaxations can overflow, so those of a batch are averaged.
        share = 1.0 if kind == PERCEPTRON else 1 / max(violations, 1)
        for k in range(len(A)):
            for j in range(A.shape[1]):
                A[k, j], candidate[k, j] = A[k, j] + share * changes[k, j], 0.0
                if average and violations:
                    lag[k, j] += share * changes[k, j] * done * n
                    candidate[k, j] = -lag[k, j] / ((done + 1) * n)
                candidate[k, j], changes[k, j] = candidate[k, j] + A[k, j], 0.0
        count += min(violations, 1) if is_batch else violations
        _record(trace, count, A)
        errors = _errors(candidate, Y, labels, panels, spill)
        history[done, 0], history[done, 1] = violations, errors
        if errors <= fewest or not pocket:
            best, candidate = candidate, best
        if errors < fewest:
            fewest, best_pass = errors, done
        if not violations or done - best_pass >= patience:
            break
    for k in range(len(A)):
        for j in range(A.shape[1]):
            A[k, j] = best[k, j]
    return done + 1, count
