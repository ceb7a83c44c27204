"""Verify the conclusion of every experiment."""

import functools
from dataclasses import replace

import pytest

from mnist_core import load_mnist, read_strokes, train
from mnist_core.analysis.diagnosis import count_dead_units
from mnist_core.training.experiments import EXPERIMENTS

BY_TITLE = {experiment.title: experiment for experiment in EXPERIMENTS}


@functools.cache
def train_cached(settings):
    return train(load_mnist(), settings)


def train_experiment(title):
    return [train_cached(settings) for settings in BY_TITLE[title].runs.values()]


def test_only_the_middle_learning_rate_converges(mnist):
    middle, low, high = train_experiment("Learning rate")
    assert middle.test_accuracy > 0.85
    assert low.curves[-1].test_cost > 2.2
    assert max(point.test_cost for point in high.curves) > 4
    assert count_dead_units(high, mnist.test_images) > high.hidden_units / 2


def test_two_units_are_much_less_accurate_than_many():
    two, many = train_experiment("Two units or many")
    assert 0.3 < two.test_accuracy < many.test_accuracy - 0.2


def test_200_images_overfit_and_the_test_cost_rises():
    model, larger_model = train_experiment("Overfitting")
    assert larger_model.curves[-1].train_accuracy == 1
    assert larger_model.test_accuracy > model.test_accuracy + 0.1
    assert model.curves[-1].train_accuracy == 1
    assert model.test_accuracy < 0.85
    costs = [point.test_cost for point in model.curves[:-1]]
    assert costs[-1] > 1.2 * min(costs)


def test_relu_learns_faster_than_the_sigmoid():
    sigmoid, relu = train_experiment("Sigmoid or ReLU")
    assert relu.test_accuracy > sigmoid.test_accuracy + 0.1


def test_zero_weights_stay_zero():
    zero, random = train_experiment("All-zero start")
    assert not zero.parameters.W1.any()
    assert zero.test_accuracy < 0.12 < 0.8 < random.test_accuracy


def test_mini_batches_are_more_accurate_with_a_tenth_of_the_epochs():
    full_batch, mini_batch = BY_TITLE["Same time, smaller batches"].runs.values()
    assert train_cached(full_batch).test_accuracy < 0.7
    assert train_cached(replace(mini_batch, epochs=full_batch.epochs // 10)).test_accuracy > 0.9


def test_only_the_run_with_styles_classifies_the_flagged_one():
    mnist_only, styled = (
        read_strokes(model, BY_TITLE["A flagged 1"].drawing) for model in train_experiment("A flagged 1")
    )
    assert mnist_only.digits[0].probabilities[1] < 0.1
    assert styled.digits[0].probabilities[1] > 0.8


@pytest.mark.parametrize("title", BY_TITLE)
def test_experiment_varies_one_setting_and_uses_no_whitening(title):
    first, *others = BY_TITLE[title].runs.values()
    assert len({name for other in others for name in other.get_changes_from(first)}) == 1
    assert not first.whitening
