import numpy as np
from scipy import ndimage

from mnist_core.recognition.images.skeletonization import skeletonize


def test_skeleton_is_thin_and_preserves_topology(rng):
    def count_components_and_holes(mask):
        return ndimage.label(mask, np.ones((3, 3)))[1], ndimage.label(~np.pad(mask, 1))[1]

    for _ in range(20):
        blobs = ndimage.gaussian_filter(rng.normal(size=(60, 60)), 2.5) > 0
        skeleton = skeletonize(blobs)
        assert (
            count_components_and_holes(skeleton) == count_components_and_holes(blobs)
            and not (skeleton & ~blobs).any()
        )
        assert not ndimage.binary_erosion(skeleton, np.ones((2, 3))).any()
