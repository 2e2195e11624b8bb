"""A study's error beside its rule's true error: `python benchmarks/honesty.py [REPEATS]`.

Each repeat draws a table, studies it with no options, and tests the rule on 4,000 new rows.
"""

import sys

import numpy as np

import minrisk as mr

TEST_ROWS = 4000
# Rows, columns, the distance between the two classes' means, and the replicates of a specimen.
CASES = {
    "noise, 60 x 10": (60, 10, 0.0, 1),
    "weak, 60 x 10": (60, 10, 1.0, 1),
    "strong, 100 x 10": (100, 10, 3.0, 1),
    "noise, 300 x 5": (300, 5, 0.0, 1),
    "weak, 1,000 x 5": (1000, 5, 1.0, 1),
    "wide, 60 x 500": (60, 500, 3.0, 1),
    "grouped, 40 x 3 replicates x 10": (120, 10, 1.5, 3),
}


def draw(random, rows, columns, distance, replicates):
    specimens = rows // replicates
    y = random.permutation(np.arange(specimens) % 2)
    X = random.normal(size=(specimens, columns))
    X[:, :4] += np.outer(y, np.full(4, distance / 2))
    groups = np.repeat(np.arange(specimens), replicates)
    return (
        X[groups] + 0.2 * (replicates > 1) * random.normal(size=(rows, columns)),
        y[groups],
        groups,
    )


def trial(case, seed):
    """The reported error less the true one, and whether the interval holds the true one."""
    random, (rows, *shape) = np.random.default_rng([seed, *map(int, CASES[case])]), CASES[case]
    X, y, groups = draw(random, rows, *shape)
    result = mr.study(X, y, group=groups if shape[-1] > 1 else None)
    queries, truth, _ = draw(random, TEST_ROWS * shape[-1], *shape)
    error = np.mean(result.rule.predict(queries) != truth)
    return result.error - error, result.interval[0] <= error <= result.interval[1]


def line(case, trials):
    gaps, covers = np.transpose(trials)
    bias, doubt = 100 * gaps.mean(), 100 * gaps.std() / np.sqrt(len(gaps))
    return f"| {case} | {bias:+.1f} ± {doubt:.1f} | {covers.mean():.1%} |"


if __name__ == "__main__":
    repeats = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    print("| Table | Bias, in points | Coverage |\n|---|---|---|")
    for case in CASES:
        print(line(case, [trial(case, seed) for seed in range(repeats)]), flush=True)
