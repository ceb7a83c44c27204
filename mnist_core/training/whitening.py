"""PCA whitening: train on a few uncorrelated components instead of 784 strongly correlated pixels.

The inputs become (X - mean) @ P. That is an affine map, so it can be folded into the first layer.
"""

from dataclasses import dataclass

import numpy as np

from mnist_core.network import Array, Parameters

OVERSAMPLING_COUNT = 16  # extra components in the search, which make the retained ones more accurate
POWER_ITERATION_COUNT = 2  # more take longer and gain no accuracy
MIN_VARIANCE = 1e-3  # prevents division by zero: a tiny data set has no variance in some directions


@dataclass(frozen=True, eq=False)
class Whitening:
    P: Array  # (784, component_count)
    offset: Array  # (1, component_count), equal to mean @ P

    def apply(self, X: Array) -> Array:
        return X @ self.P - self.offset

    def fold(self, parameters: Parameters) -> Parameters:
        """Convert `parameters` for whitened inputs into equivalent parameters for unwhitened pixels."""
        W1, b1, W2, b2 = parameters
        return Parameters(self.P @ W1, b1 - self.offset @ W1, W2, b2)


def fit_whitening(X: Array, component_count: int, rng: np.random.Generator) -> Whitening:
    """Find the principal components of X by randomized subspace iteration (Halko et al., 2011)."""
    mean = X.mean(axis=0, keepdims=True)
    centered = X - mean
    basis = rng.standard_normal((X.shape[1], component_count + OVERSAMPLING_COUNT), dtype=np.float32)
    for _ in range(POWER_ITERATION_COUNT):
        basis = np.linalg.qr(centered.T @ (centered @ basis)).Q
    projected = centered @ basis
    variances, eigenvectors = np.linalg.eigh(projected.T @ projected / len(X))  # in ascending order
    # Dividing by the square root would amplify the noisy components; the fourth root is a compromise.
    scales = np.maximum(variances[-component_count:], MIN_VARIANCE) ** 0.25
    P = basis @ eigenvectors[:, -component_count:] / scales
    return Whitening(P, mean @ P)
