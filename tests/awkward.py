"""Scores and rows that are hard on a histogram, shared by all tests and the benchmarks."""

import numpy as np


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


SHAPES = {
    "balanced": (0.5, lambda z, random: sigmoid(z - 0.75)),
    "clicks": (0.03, lambda z, random: sigmoid(1.5 * z - 4.5).astype(np.float32)),
    "fraud": (0.001, lambda z, random: sigmoid(1.5 * z - 9)),
    "overconfident": (0.3, lambda z, random: sigmoid(9 * z - 4).astype(np.float32)),
    "near one": (0.9, lambda z, random: sigmoid(z + 9)),
    "narrow": (0.3, lambda z, random: 0.5 + 1e-4 * z),
    "logits": (0.2, lambda z, random: 3 * z - 2),
    "credit score": (0.2, lambda z, random: 600 + 60 * z),
    "rounded": (0.2, lambda z, random: sigmoid(z).round(3)),
    "many zeros": (0.1, lambda z, random: np.clip(z / 4, 0, 1)),
    "fallback score": (0.1, lambda z, random: np.where(random.random(len(z)) < 0.2, 0.0731, sigmoid(z - 3))),
    "naive Bayes": (0.3, lambda z, random: sigmoid(60 * z - 100)),
}


def shape(name, rows, seed=0):
    """Return labels and scores of one of the shapes that real models have."""
    random = np.random.default_rng(seed)
    share, score = SHAPES[name]
    labels = (random.random(rows) < share).astype(np.int64)
    return labels, score(random.normal(1.5 * labels), random)


_EDGES = np.array([0.0, -0.0, 0.125, 0.25, 0.375, 0.5, 0.625, 0.75, 0.875, 1 - 2.0**-20, 1.0])
_EXTREMES = np.array([np.inf, -np.inf, 1.7e308, -1.7e308, 5e-324, -5e-324, 2.0, -1.0, 1e-300])


def scores(random, size, probabilities=False):
    """Draw scores with ties, values on and beside bin edges and, unless they are probabilities, anything."""
    pools = [
        random.random(size),
        random.random(size).round(1),
        sigmoid(random.normal(0, 12, size)),
        0.5 + random.normal(0, 1e-6, size),
        random.choice(random.random(3), size),
        random.choice(_EDGES, size),
        np.nextafter(random.choice(_EDGES, size), random.integers(0, 2, size)),
    ]
    if not probabilities:
        pools += [random.normal(0, 100, size), random.choice(_EXTREMES, size)]
    return np.choose(random.choice(len(pools), size, p=random.dirichlet([0.4] * len(pools))), pools)


def weights(random, size):
    """Draw no weights, plain ones, or ones that span many powers of ten. Some are zero."""
    kind = random.integers(4)
    drawn = random.random(size) if kind == 2 else 10.0 ** random.uniform(-6, 6, size)
    return None if kind < 2 else drawn * (random.random(size) > 0.1)


def parts(random, size):
    """Split the numbers of rows into shuffled parts, of which some may be empty."""
    return np.split(random.permutation(size), np.sort(random.integers(0, size + 1, random.integers(1, 7))))
