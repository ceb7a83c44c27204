import numpy as np

from mnist_core import Settings, evaluate, network, train
from mnist_core.dataset import scale_pixels


def test_confusion_matrix_counts_every_image_once(small):
    model = train(small, Settings(hidden_units=40, batch_size=16, init_scale=0.1))
    evaluation = evaluate(model, small.test_images, small.test_labels)
    predictions = network.predict(scale_pixels(small.test_images), model.parameters, model.activation)
    expected = np.histogram2d(small.test_labels, predictions, bins=np.arange(11))[0]
    np.testing.assert_equal(evaluation.confusion, expected)
    assert len(evaluation.sort_by_confidence()) == expected.sum() - expected.trace()
    assert (np.diff(evaluation.probabilities[evaluation.sort_by_confidence()].max(axis=1)) <= 0).all()
