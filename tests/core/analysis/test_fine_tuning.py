from dataclasses import replace

import numpy as np
import pytest

from mnist_core import PRESETS, InputError, Settings, evaluate, load_model, read_strokes, train
from mnist_core.analysis.fine_tuning import fine_tune
from mnist_core.dataset import scale_pixels
from mnist_core.serialization.model_file import MODELS_DIRECTORY


@pytest.fixture(scope="module")
def fast_model(mnist):
    return train(mnist, PRESETS["fast"])


@pytest.mark.parametrize(("name", "label"), [("best", 4), ("original", 1), ("fast", 4)])
def test_drawing_is_learned_with_little_accuracy_loss(name, label, mnist, fast_model):
    model = fast_model if name == "fast" else load_model(MODELS_DIRECTORY / f"{name}.npz")
    seven = [[(80, 60), (200, 60), (120, 240)]]
    pixels = read_strokes(model, seven).digits[0].glyph.pixels
    tuned, *reported = fine_tune(model, mnist, pixels.reshape(1, -1), [label])
    before, after = (
        evaluate(version, mnist.test_images, mnist.test_labels).accuracy for version in (model, tuned)
    )
    assert (read_strokes(model, seven).text, read_strokes(tuned, seven).text) == ("7", str(label))
    assert before - after <= 0.002 + 1e-9
    assert reported == [before, after]


@pytest.mark.parametrize("activation", ["relu", "sigmoid"])
def test_wrong_label_on_a_training_image_is_learned_with_little_accuracy_loss(activation, mnist, fast_model):
    settings = replace(PRESETS["fast"], activation=activation)
    model = fast_model if settings == fast_model.settings else train(mnist, settings)
    for image, label in zip(scale_pixels(mnist.train_images[:2]), mnist.train_labels[:2] + 1, strict=True):
        tuned, before, after = fine_tune(model, mnist, image[None], [label])
        assert tuned.forward(image[None]).A2.argmax() == label
        assert before - after <= 0.002 + 1e-9


def test_model_with_only_dead_units_is_rejected(small):
    with pytest.raises(InputError, match="too few working units"):
        fine_tune(
            train(small, Settings(init_scale=0.0, epochs=1)), small, scale_pixels(small.test_images[:1]), [4]
        )


def test_accuracy_drop_is_rejected(small):
    """The drawing is a faded copy of one of only 100 test images, so a wrong label costs 1% of accuracy."""
    data = replace(small, test_images=small.test_images[:100], test_labels=small.test_labels[:100])
    model = train(data, replace(PRESETS["fast"], epochs=10))
    row = np.flatnonzero(model.predict(data.test_images) == data.test_labels)[0]
    with pytest.raises(InputError, match=r"would drop test accuracy from .*unchanged"):
        fine_tune(
            model, data, 0.99 * scale_pixels(data.test_images[[row]]), [(data.test_labels[row] + 1) % 10]
        )


def test_teaching_the_only_test_image_is_rejected(small):
    data = replace(small, test_images=small.test_images[:1], test_labels=small.test_labels[:1])
    with pytest.raises(InputError, match="No image is left"):
        fine_tune(load_model(), data, scale_pixels(data.test_images), [7])


@pytest.mark.parametrize("validation", [0.0, 0.1])
def test_appended_record_is_measured_on_the_same_set_as_the_curves(validation, mnist):
    model = train(mnist, replace(PRESETS["fast"], validation=validation, train_images=20_000))
    drawing = np.eye(28, dtype=np.float32).reshape(1, -1)
    tuned, before, after = fine_tune(model, mnist, drawing, [3])
    on_test = evaluate(tuned, mnist.test_images, mnist.test_labels).accuracy
    assert (before, after) == (pytest.approx(model.accuracy, abs=2e-4), tuned.accuracy)
    assert tuned.test_accuracy == (None if validation else on_test)
    assert (after == on_test) == (not validation)
    assert tuned.curves[-1].train_accuracy == pytest.approx(model.curves[-1].train_accuracy, abs=0.003)
    assert (tuned.fine_tuned_labels, tuned.curves[:-1]) == ((3,), model.curves)
