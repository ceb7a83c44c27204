from dataclasses import replace

import numpy as np
import pytest

from mnist_core import Settings, train
from mnist_core.analysis import attribution
from mnist_core.dataset import scale_pixels


@pytest.fixture(scope="module", params=[("relu", 40), ("sigmoid", 40), ("relu", 1)], ids=str)
def model(request, small):
    activation, units = request.param
    return train(small, Settings(activation=activation, hidden_units=units, batch_size=16, init_scale=0.1))


@pytest.fixture
def x(small):
    return scale_pixels(small.test_images[0])


def test_pixel_and_bias_attributions_sum_to_the_logit_difference(model, small, rng):
    for x in scale_pixels(small.test_images[:30]):
        digit, other_digit = rng.integers(10, size=2)
        result = attribution.attribute_logit_difference(model, x, digit, other_digit)
        logits = model.forward(x[None]).Z2[0]
        assert result.pixels.sum() + result.bias == pytest.approx(
            logits[digit] - logits[other_digit], abs=1e-4
        )
        assert not result.pixels[x == 0].any()


def test_unit_contributions_sum_to_the_logits(model, x):
    total = sum(
        attribution.compute_unit_response(model, x, unit).logit_contributions
        for unit in range(model.hidden_units)
    )
    np.testing.assert_allclose(total + model.parameters.b2[0], model.forward(x[None]).Z2[0], atol=1e-4)


def test_ablating_the_top_ranked_unit_lowers_the_margin_most(model, x):
    digit = model.forward(x[None]).A2.argmax()

    def compute_ablated_margin(unit):
        logits = attribution.ablate_units(model, [unit]).forward(x[None]).Z2[0]
        return logits[digit] - logits.mean()

    assert attribution.rank_units(model, x)[0] == min(range(model.hidden_units), key=compute_ablated_margin)


def test_mean_input_is_weighted_by_the_activation_cubed(pretrained):
    images = np.zeros((3, 784), np.uint8)
    images[0, :10], images[1, 10:15], images[2, 20:30] = 255, 255, 255
    W1 = np.zeros((784, 2), np.float32)
    W1[:20, 0] = 1  # unit 0 has the activations 10, 5 and 0; unit 1 is never active
    model = replace(pretrained, parameters=pretrained.parameters._replace(W1=W1, b1=np.zeros((1, 2), "f")))
    active, inactive = attribution.compute_mean_inputs(model, images, [0, 1])
    assert active[[0, 10, 20]] == pytest.approx([1, 1 / 8, 0])
    assert not inactive.any()


def test_ablating_all_units_leaves_the_bias_and_does_not_modify_the_model(model, x):
    before = model.forward(x[None]).Z2
    ablated = attribution.ablate_units(model, range(model.hidden_units)).forward(x[None])
    assert not ablated.A1.any()
    np.testing.assert_equal(ablated.Z2, model.parameters.b2)
    np.testing.assert_equal(model.forward(x[None]).Z2, before)


def test_top_activating_images_have_the_largest_weighted_sums(model, small):
    sums = model.forward(scale_pixels(small.train_images)).Z1[:, 0]
    assert (
        attribution.find_top_activating_images(model, small.train_images, 0, 3).tolist()
        == np.argsort(-sums)[:3].tolist()
    )
