"""Predefined experiments, whose runs differ in one setting. The tests verify every conclusion."""

from dataclasses import dataclass, replace

from mnist_core.recognition.strokes.ink import Stroke
from mnist_core.settings import Settings
from mnist_core.training.presets import PRESETS


@dataclass(frozen=True, eq=False)
class Experiment:
    title: str
    question: str  # shown before the runs, so it must not reveal the result
    conclusion: str  # shown after the runs
    runs: dict[str, Settings]
    drawing: tuple[Stroke, ...] = ()  # placed on the canvas for the models to classify
    equal_time: bool = False  # whether later runs are limited to the compute time of the first run


_BASE = Settings(epochs=2, train_images=20_000)
_TUNED = replace(_BASE, hidden_units=128, optimiser="momentum", schedule="falling", init_scale=0.03)
_LONG = replace(_BASE, epochs=100, batch_size=32, learning_rate=0.2)
_LOW_RATE = replace(_TUNED, learning_rate=0.03)
_ORIGINAL = replace(PRESETS["original"], epochs=20)

EXPERIMENTS = (
    Experiment(
        "Learning rate",
        "The learning rate sets the length of each step. Do longer steps always learn faster?",
        "No. Too low a rate barely moves the cost, and too high a rate makes it leap and kills the units. "
        "Only the rate in between learns to read.",
        {
            "Rate 0.2": replace(_BASE, learning_rate=0.2),
            "Rate 0.001": replace(_BASE, learning_rate=0.001),
            "Rate 10": replace(_BASE, learning_rate=10.0),
        },
    ),
    Experiment(
        "Two units or many",
        "Can two hidden units tell ten digits apart?",
        "Not well. Two units must squeeze every image into two numbers, and accuracy stalls early. "
        "With 128 there is room for many different strokes and loops.",
        {"2 units": replace(_LOW_RATE, hidden_units=2), "128 units": _LOW_RATE},
    ),
    Experiment(
        "Overfitting",
        "If a network reads all its training images right, has it learned to read?",
        "Not always. Both reach 100% on their training images, but the one with 200 has memorised them: "
        "it misreads far more new images, and its test cost climbs. More images narrow the gap.",
        {"200 images": replace(_LONG, train_images=200), "5,000 images": replace(_LONG, train_images=5000)},
    ),
    Experiment(
        "Sigmoid or ReLU",
        "Each hidden unit bends its sum. Does the shape of that bend change how fast it learns?",
        "Yes. The sigmoid's slope is at most a quarter, so its gradients are small and it starts slowly. "
        "ReLU passes gradients on whole, and pulls ahead at the same rate.",
        {"Sigmoid": replace(_BASE, activation="sigmoid"), "ReLU": _BASE},
    ),
    Experiment(
        "All-zero start",
        "The weights start out random. Would starting them all at zero do as well?",
        "No. With every weight at zero no gradient reaches the hidden layer, so accuracy stays at chance. "
        "Tiny random weights are all it takes to get going.",
        {"Zero weights": replace(_BASE, init_scale=0.0), "Random weights": _BASE},
    ),
    Experiment(
        "Same time, smaller batches",
        "With the same computing time, which gets further: many rough steps, or a few exact ones?",
        "Many rough steps. A batch of 128 images gives nearly the same slope as all 60,000, "
        "so it takes a hundred or so useful steps in the time of one exact step.",
        # An epoch of small batches takes longer, so the time limit applies to the second run.
        {"All images at once": _ORIGINAL, "Batches of 128": replace(_ORIGINAL, batch_size=128)},
        equal_time=True,
    ),
    Experiment(
        "A flagged 1",
        "MNIST's writers drew 1 as a plain stick. Can a network read a 1 with a flag?",
        "Only if it has seen some. Adding generated handwriting styles teaches it this 1, "
        "though the test curves hardly differ: MNIST's test images have few flags either.",
        {"MNIST alone": _TUNED, "With styles": replace(_TUNED, styles=1.0)},
        drawing=([(70, 140), (120, 95), (165, 45), (165, 140), (165, 235)],),
    ),
)
