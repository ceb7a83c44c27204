"""Diagnose a run from its learning curves and activations.

The advice never suggests tuning on the test set, because that would bias the test accuracy.
"""

from typing import NamedTuple

import numpy as np

from mnist_core.dataset import Images, scale_pixels
from mnist_core.model import Model
from mnist_core.settings import SETTING_SPECS

MIN_DEAD_FRACTION = 0.3  # of the hidden units; a few dead units are normal
MIN_IMAGE_COUNT = 200  # for the dead unit check; on fewer images, working units can be inactive too
MAX_ACCURACY_GAP = 0.05  # between training and test accuracy; sampling noise alone gives 0.02
PLATEAU_COST_RATIO = 0.97  # the final cost divided by the cost at two thirds of the run
SATURATED_ACCURACY = 0.995  # above this training accuracy, more epochs cannot help
MIN_ACCURACY = 0.5  # any working configuration soon exceeds this
OVERSHOOT_COST_RATIO = 1.2  # the highest cost divided by the initial cost


class Finding(NamedTuple):
    title: str
    advice: str


def count_dead_units(model: Model, images: Images) -> int:
    """Return the number of hidden units that are inactive on all of a sample of about 500 `images`."""
    sample = scale_pixels(images[:: max(1, len(images) // 500)])
    return int((model.forward(sample).A1.max(axis=0) < 1e-6).sum())


def diagnose(model: Model, images: Images | None = None) -> list[Finding]:
    """Return findings, most serious first. The dead unit check needs at least MIN_IMAGE_COUNT `images`."""
    curves, settings = model.curves, model.settings
    # With a student's functions, the cause may be a bug instead of the settings.
    hint = (
        " If that does not help, look for a slip in the code with digit-lab check." if model.code_name else ""
    )
    if model.outcome == "diverged":
        advice = "Each step overshot further than the last. Lower the learning rate"
        return [Finding("Diverged", f"{advice}{_suggest_learning_rate(model)}.{hint}")]

    findings = []
    dead = count_dead_units(model, images) if images is not None and len(images) >= MIN_IMAGE_COUNT else 0
    if settings and settings.init_scale == 0:
        advice = "Units that start alike stay alike. Raise the initial scale above zero."
        findings.append(Finding("Identical units", advice))
    elif dead >= MIN_DEAD_FRACTION * model.hidden_units:
        advice = f"Hidden units that never fire: {dead:,} of {model.hidden_units:,}. Lower the learning rate."
        findings.append(Finding("Dead units", advice + hint))
    if len(curves) < 2:
        return findings

    last, has_validation = curves[-1], model.scored_on == "validation"
    if last.train_accuracy - last.test_accuracy > MAX_ACCURACY_GAP:
        advice = (
            f"It reads {last.train_accuracy:.0%} of its training images but {last.test_accuracy:.0%} of "
            f"{'held-out' if has_validation else 'new'} ones. Use more images, or distortion."
            f"{'' if has_validation else ' Turn on validation to compare runs.'}"
        )
        findings.append(Finding("Overfitting", advice))
    is_inaccurate = last.train_accuracy < MIN_ACCURACY
    return findings or [_diagnose_low_accuracy(model, hint) if is_inaccurate else _diagnose_trend(model)]


def _diagnose_low_accuracy(model: Model, hint: str) -> Finding:
    if max(record.train_cost for record in model.curves) > OVERSHOOT_COST_RATIO * model.curves[0].train_cost:
        return Finding("Overshooting", f"The cost went up instead of down. Lower the learning rate.{hint}")
    if model.outcome == "stopped" and model.curves[-1].epoch < 1:
        advice = "It ended before it had seen each image once. Let the next run go on."
        return Finding("Stopped early", advice)
    advice = "It misreads most of its training images. Give it more units, more epochs or a higher rate."
    return Finding("Learning too little", advice + hint)


def _diagnose_trend(model: Model) -> Finding:
    last, has_validation = model.curves[-1], model.scored_on == "validation"
    # A record of the whole set is not comparable with records of a sample.
    records = [record for record in model.curves if record.sampled == model.curves[0].sampled]
    earlier = min(records, key=lambda record: abs(record.step - last.step * 2 / 3))
    costs = [record.test_cost if has_validation else record.train_cost for record in (earlier, records[-1])]
    if costs[1] < PLATEAU_COST_RATIO * costs[0] and last.train_accuracy < SATURATED_ACCURACY:
        cost_name = "validation cost" if has_validation else "training cost"
        return Finding("Still improving", f"The {cost_name} was still falling, so more epochs should help.")
    return Finding("Levelled off", "More epochs of the same recipe would gain little.")


def _suggest_learning_rate(model: Model) -> str:
    """Return ": try RATE" with a tenth of the rate that diverged, capped at a typical rate; or ""."""
    if not model.settings:
        return ""
    last_rate = model.rate_changes[-1].learning_rate if model.rate_changes else model.settings.learning_rate
    rate = min(last_rate / 10, 0.003 if model.settings.optimiser == "adam" else 0.1)
    is_valid = SETTING_SPECS["learning_rate"].is_valid(rate)
    return f": try {np.format_float_positional(rate, 6)}" if is_valid else ""
