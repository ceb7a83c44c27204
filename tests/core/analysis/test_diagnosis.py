from dataclasses import replace

import numpy as np
import pytest

from mnist_core import Model, Settings, Steering, train, training_steps
from mnist_core.analysis.diagnosis import count_dead_units, diagnose
from mnist_core.model import MetricsRecord, RateChange
from mnist_core.network import Parameters

FALLING, FLAT, SPIKING = (2.3, 0.5, 0.3, 0.2), (2.3, 0.5, 0.3, 0.299), (2.3, 9, 2.3, 2.3)
IMAGES = np.zeros((200, 784), np.uint8)
CODE_HINT = " If that does not help, look for a slip in the code with digit-lab check."


def create_model(
    train_costs=FLAT, test_costs=FLAT, accuracies=(0.9, 0.9), dead_count=0, outcome="finished", **settings
):
    b1 = np.where(np.arange(10) < dead_count, -1.0, 1.0)[None]
    parameters = Parameters(np.zeros((784, 10)), b1, np.zeros((10, 10)), np.zeros((1, 10)))
    curves = tuple(
        MetricsRecord(
            10 * epoch, epoch, train_costs[epoch], accuracies[0], test_costs[epoch], accuracies[1], True
        )
        for epoch in range(4)
    )
    return Model(parameters, "relu", Settings(hidden_units=10, **settings), curves, outcome)


CASES = [
    (create_model(), "Levelled off", "would gain little"),
    (create_model(FALLING), "Still improving", "The training cost was still falling, so more epochs"),
    (create_model(FALLING, accuracies=(1, 0.98)), "Levelled off", "would gain little"),
    (create_model(FLAT, FALLING), "Levelled off", "would gain little"),  # the test cost is ignored
    (create_model(FLAT, FALLING, validation=0.1), "Still improving", "The validation cost was still falling"),
    (create_model(FALLING, FLAT, validation=0.1), "Levelled off", "would gain little"),
    (create_model(accuracies=(0.99, 0.95)), "Levelled off", "would gain little"),
    (create_model(accuracies=(0.99, 0.93)), "Overfitting", "99% of its training images but 93% of new ones"),
    (create_model(accuracies=(0.99, 0.93)), "Overfitting", "more images, or distortion. Turn on validation"),
    (create_model(accuracies=(0.99, 0.8), validation=0.1), "Overfitting", "80% of held-out ones"),
    (create_model(SPIKING, accuracies=(0.4, 0.4)), "Overshooting", "went up instead of down. Lower the"),
    (create_model(SPIKING, accuracies=(0.6, 0.6)), "Levelled off", "would gain little"),
    (
        create_model(FALLING, accuracies=(0.4, 0.4)),
        "Learning too little",
        "more units, more epochs or a higher",
    ),
    (create_model(dead_count=2), "Levelled off", "would gain little"),
    (create_model(dead_count=4), "Dead units", "4 of 10. Lower the learning rate"),
    (create_model(dead_count=10, init_scale=0.0), "Identical units", "Raise the initial scale"),
    (create_model(outcome="diverged", learning_rate=30), "Diverged", "Lower the learning rate: try 0.1."),
    (create_model(outcome="diverged", learning_rate=0.3), "Diverged", "try 0.03."),
    (create_model(outcome="diverged", optimiser="adam"), "Diverged", "try 0.003."),
    (create_model(outcome="diverged", learning_rate=0.0003), "Diverged", "try 0.00003."),
    (create_model(outcome="diverged", learning_rate=0.00001), "Diverged", "Lower the learning rate."),
    (replace(create_model(outcome="diverged"), rate_changes=(RateChange(1, 0.5),)), "Diverged", "try 0.05."),
    (replace(create_model(outcome="diverged"), settings=None), "Diverged", "Lower the learning rate."),
]


@pytest.mark.parametrize(("model", "title", "expected_text"), CASES, ids=[title for _, title, _ in CASES])
def test_curves_get_the_expected_finding_without_advice_to_tune_on_the_test_set(model, title, expected_text):
    (finding,) = diagnose(model, IMAGES)
    assert finding.title == title
    assert expected_text in finding.advice
    assert "test" not in finding.advice
    assert ("Turn on validation" in finding.advice) == (title == "Overfitting" and model.scored_on == "test")

    (student_finding,) = diagnose(replace(model, code_name="mine.py"), IMAGES)
    is_failure = title in ("Diverged", "Dead units", "Overshooting", "Learning too little")
    assert student_finding.advice == finding.advice + (CODE_HINT if is_failure else "")


def test_most_serious_finding_is_first():
    findings = diagnose(create_model(dead_count=5, accuracies=(0.9, 0.5)), IMAGES)
    assert [finding.title for finding in findings] == ["Dead units", "Overfitting"]


def test_too_few_images_or_records_give_no_finding():
    model = create_model(dead_count=5)
    assert count_dead_units(model, IMAGES) == 5
    assert diagnose(replace(model, curves=model.curves[:1]), IMAGES[:199]) == []


def test_whole_set_record_is_not_compared_with_sampled_records():
    model = create_model()
    final_record = model.curves[-1]._replace(step=31, train_cost=0.1, sampled=False)
    assert diagnose(replace(model, curves=(*model.curves, final_record)))[0].title == "Levelled off"


@pytest.mark.parametrize(
    ("changes", "title"),
    [
        ({"learning_rate": 10.0}, "Dead units"),
        ({"train_images": 100, "epochs": 100, "batch_size": 16}, "Overfitting"),
        ({"batch_size": 64}, "Still improving"),
        ({"init_scale": 0.0}, "Identical units"),
        ({"learning_rate": 0.00001}, "Learning too little"),
    ],
)
def test_real_run_gets_the_expected_finding(changes, title, small):
    assert diagnose(train(small, Settings(**changes)), small.test_images)[0].title == title


def test_run_stopped_after_one_step_is_reported_as_stopped_early(small):
    steering = Steering(0.1)
    run = training_steps(small, Settings(epochs=2, batch_size=32), steering)
    next(run), next(run)
    steering.stop = True
    assert [finding.title for finding in diagnose(next(run).model())] == ["Stopped early"]
