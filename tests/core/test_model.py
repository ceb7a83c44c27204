import numpy as np
import pytest

from mnist_core import InputError


def test_predict_requires_uint8_images_and_forward_rejects_them(mnist, pretrained):
    assert np.mean(pretrained.predict(mnist.test_images) == mnist.test_labels) >= 0.993
    assert pretrained.predict(mnist.test_images[:0]).shape == (0,)
    with pytest.raises(InputError, match=r"model\.predict"):
        pretrained.forward(mnist.test_images)
    for invalid_images in mnist.test_images[:3] / 255, mnist.test_images[0], [[0] * 784]:
        with pytest.raises(InputError, match="uint8"):
            pretrained.predict(invalid_images)
