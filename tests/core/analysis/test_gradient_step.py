from dataclasses import replace

import numpy as np
import pytest

from mnist_core import Settings, train
from mnist_core.analysis.gradient_step import choose_target_label, compute_gradient_step
from mnist_core.dataset import scale_pixels
from mnist_core.student import load_code


@pytest.fixture(scope="module", params=["pretrained", "relu", "sigmoid"])
def model(request, small, pretrained):
    if request.param == "pretrained":
        return pretrained
    return train(small, Settings(activation=request.param, hidden_units=20, batch_size=16, init_scale=0.1))


@pytest.fixture
def x(small):
    return scale_pixels(small.test_images[0])


def test_default_step_visibly_raises_the_target_probability(model, small):
    for index, x in enumerate(scale_pixels(small.test_images[:20])):
        label = choose_target_label(
            model.forward(x[None]).A2[0], int(small.test_labels[index]) if index % 2 else None
        )
        step = compute_gradient_step(model, x, label)
        assert step.after[label] > step.before[label] + 0.1
        assert step.cost_after < step.cost_before


def test_target_is_the_true_label_unless_it_is_already_learned():
    probabilities = np.array([0.01, 0.9, 0.09, *[0] * 7])
    assert [choose_target_label(probabilities, label) for label in (0, 1, None)] == [0, 2, 2]


def test_gradient_matches_finite_differences(model, x):
    step = compute_gradient_step(model, x, 3, 0.01)
    unit = step.steepest_unit
    weight = step.find_steepest_weight(unit)

    def compute_cost(delta):
        W1 = model.parameters.W1.astype(float)
        W1[weight.pixel, unit] += delta
        perturbed = replace(model, parameters=model.parameters._replace(W1=W1))
        return -np.log(perturbed.forward(x[None]).A2[0, 3])

    assert weight.gradient == pytest.approx((compute_cost(1e-5) - compute_cost(-1e-5)) / 2e-5, rel=1e-3)
    assert weight.new == pytest.approx(
        model.parameters.W1[weight.pixel, unit] - 0.01 * weight.gradient, abs=1e-6
    )
    assert step.is_gradient_proportional_to_input(unit)
    assert step.follows_update_rule(weight)


def test_incorrect_student_code_runs_and_is_detected(script, pretrained, x):
    def compute_step(*edits):
        code = load_code(script(*edits))
        return compute_gradient_step(pretrained, x, 5, None, code.network, code.compute_cost)  # x is a 3

    correct, negated = compute_step(), compute_step(("dZ2 = A2 - Y", "dZ2 = Y - A2"))
    assert correct.cost_after < correct.cost_before < negated.cost_after
    assert negated.learning_rate <= correct.learning_rate  # so the learning rate is not the cause
    unit = correct.steepest_unit
    doubled = correct._replace(gradients=correct.gradients._replace(W1=2 * correct.gradients.W1))
    assert correct.is_gradient_proportional_to_input(unit) and correct.follows_update_rule(
        correct.find_steepest_weight(unit)
    )
    assert not doubled.is_gradient_proportional_to_input(unit)
    assert not doubled.follows_update_rule(doubled.find_steepest_weight(unit))


def test_costs_come_from_the_compute_cost_argument(pretrained, x):
    step = compute_gradient_step(pretrained, x, 5, compute_cost=lambda A2, Y: 7.0)
    assert (step.cost_before, step.cost_after) == (7.0, 7.0)
