"""Data augmentation by random affine and elastic distortions (Simard et al., 2003)."""

import math

import numpy as np
lazy from scipy import sparse

from mnist_core.network import IMAGE_SIZE, PIXEL_COUNT, Array

# Standard deviations at strength 1. Larger values generalize better, but need more epochs.
ROTATION_STD_RADIANS = 0.12
SHEAR_STD = 0.12
SCALE_STD = 0.07
SHIFT_STD_PIXELS = 0.4
ELASTIC_STD_PIXELS = 0.85
ELASTIC_GRID_SIZE = 5  # control points per side; fewer give a smoother distortion
CONTRAST_GAIN = 0.5  # at strength 1; more varies the stroke width more, but erases faint strokes
IMAGES_PER_WARP = 32  # sharing a warp is much faster; callers shuffle the result to mix the warps

_AXIS = np.arange(IMAGE_SIZE, dtype=np.float32) - (IMAGE_SIZE - 1) / 2
_GAUSSIANS = np.exp(-(((_AXIS[:, None] - np.linspace(-12, 12, ELASTIC_GRID_SIZE)) / 6) ** 2))
_GAUSSIANS /= np.linalg.norm(_GAUSSIANS, axis=1, keepdims=True)
_COORDINATES = np.stack([_AXIS.repeat(IMAGE_SIZE), np.tile(_AXIS, IMAGE_SIZE)])
# A displacement field is a weighted sum of these: the row, the column, a constant and 2-D Gaussians.
_BASIS = np.vstack([_COORDINATES, np.ones(PIXEL_COUNT), np.kron(_GAUSSIANS, _GAUSSIANS).T], dtype=np.float32)


def _sample_source_coordinates(warp_count: int, strength: float, rng: np.random.Generator) -> Array:
    """Return the row and column that every output pixel is read from: (2, warp_count, 784)."""
    deviations = [SCALE_STD, SCALE_STD, SHIFT_STD_PIXELS] + [ELASTIC_STD_PIXELS] * ELASTIC_GRID_SIZE**2
    weights = rng.normal(0, deviations, (2, warp_count, len(deviations)))
    rotation, shear = rng.normal(0, ROTATION_STD_RADIANS, warp_count), rng.normal(0, SHEAR_STD, warp_count)
    weights[0, :, 1], weights[1, :, 0] = rotation, shear - rotation
    displacements = (strength * weights).astype(np.float32) @ _BASIS
    return np.clip(displacements + _COORDINATES[:, None] + (IMAGE_SIZE - 1) / 2, 0, IMAGE_SIZE - 1.001)


def distort_images(
    X: Array, strength: float, rng: np.random.Generator, group_size: int = IMAGES_PER_WARP
) -> Array:
    """Warp the images in X. Every `group_size` consecutive images get the same warp."""
    warp_count = math.ceil(len(X) / group_size)
    coordinates = _sample_source_coordinates(warp_count, strength, rng)
    floored = np.floor(coordinates)
    (row, column), (down, right) = floored.astype(np.int32), coordinates - floored
    up, left = 1 - down, 1 - right

    # Bilinear interpolation reads four pixels per output pixel, so all warps form one sparse matrix.
    corner = row * IMAGE_SIZE + column + np.arange(warp_count, dtype=np.int32)[:, None] * PIXEL_COUNT
    neighbors = np.stack([corner, corner + 1, corner + IMAGE_SIZE, corner + IMAGE_SIZE + 1], axis=-1)
    gain = np.float32(1 + strength * CONTRAST_GAIN)  # sharpens the edges that interpolation blurs
    up, down = gain * up, gain * down
    weights = np.stack([up * left, up * right, down * left, down * right], axis=-1)
    row_starts = np.arange(0, weights.size + 1, 4, dtype=np.int32)
    warps = sparse.csr_array((weights.ravel(), neighbors.ravel(), row_starts), shape=(corner.size,) * 2)

    padded = np.pad(X, ((0, -len(X) % group_size), (0, 0))) if len(X) % group_size else X
    by_pixel = padded.reshape(warp_count, group_size, PIXEL_COUNT).transpose(0, 2, 1).reshape(-1, group_size)
    warped = (warps @ by_pixel).reshape(warp_count, PIXEL_COUNT, group_size)
    # Subtracting a random fraction of the added gain varies the stroke width between warps.
    warped -= (gain - 1) * rng.random((warp_count, 1, 1), np.float32)
    warped.clip(0, 1, out=warped)
    return warped.transpose(0, 2, 1).reshape(-1, PIXEL_COUNT)[: len(X)]
