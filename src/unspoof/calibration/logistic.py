"""Class-balanced logistic regression, for heads and calibration."""

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]


def balanced_weights(positive: NDArray[np.bool_]) -> Doubles:
    """Weights that sum to one, shared equally between the classes present."""
    weights = 1 / np.where(positive, positive.sum(), (~positive).sum())
    return np.asarray(weights / weights.sum())


def fit_logistic(
    features: Doubles,
    targets: Doubles,
    weights: Doubles,
    penalty: float,
    offsets: Doubles | float = 0.0,
) -> Doubles:
    """Minimise weighted cross-entropy plus `penalty` |w|² / 2, by damped Newton steps."""

    def cost(solution: Doubles) -> float:
        logits = features @ solution + offsets
        entropy = np.logaddexp(0, logits) - targets * logits
        return float(weights @ entropy + penalty * (solution @ solution) / 2)

    solution = np.zeros(features.shape[1])
    for _ in range(60):
        chance = (1 + np.tanh((features @ solution + offsets) / 2)) / 2
        gradient = features.T @ (weights * (chance - targets)) + penalty * solution
        scaled = features * np.sqrt(weights * chance * (1 - chance))[:, None]
        step = np.linalg.solve(scaled.T @ scaled + penalty * np.eye(len(solution)), gradient)
        if gradient @ step < 1e-12:
            break
        before = cost(solution)
        while cost(solution - step) > before:
            step /= 2
        solution -= step
    return solution
