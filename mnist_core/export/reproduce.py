"""Generate the command that reproduces a model, and a standalone script that predicts with it."""

import os
import re

from mnist_core.dataset import MNIST_NAME
from mnist_core.model import Model
from mnist_core.settings import SETTING_SPECS, get_option_flag
from mnist_core.training.presets import DEFAULT_PRESET, PRESETS, find_nearest_preset
lazy from mnist_core.student.adapter import UNSEEDED_SUFFIX, WRONG_FORWARD_SUFFIX

SHELL_SAFE_FILENAME = r"\w[\w.-]*"

ACTIVATION_EXPRESSIONS = {"relu": "np.maximum(Z1, 0)", "sigmoid": "0.5 + 0.5 * np.tanh(0.5 * Z1)"}
SCRIPT_TEMPLATE = '''\
import numpy as np

model = np.load({filename!a})

def predict(images):
    """The digit in each 28 x 28 image, in which 0 is paper and 255 is ink."""
    X = np.reshape(images, (-1, 784)) / 255
    Z1 = X @ model["W1"] + model["b1"]
    A1 = {expression}  # {activation}
    return (A1 @ model["W2"] + model["b2"]).argmax(axis=1)

image = np.zeros((28, 28))
image[4:24, 13:16] = 255  # an upright stroke
print(predict(image)[0])
'''


def why_not_remakeable(model: Model) -> str:
    """Return the reason why no command reproduces `model`, or "" if a command does."""
    if model.settings is None:
        return "Its file does not say how it was trained."
    if model.fine_tuned_labels:
        return "It was taught drawings after training."
    if model.rate_changes:
        return "Its learning rate was changed while it trained."
    if model.code_name.endswith(UNSEEDED_SUFFIX):
        return "Its code started from unseeded weights, which differ every time."
    return {
        "training": "It has not finished training.",
        "stopped": "It was stopped before the end.",
        "diverged": "It diverged, and the command saves no model from such a run.",
        "finished": "",
    }[model.outcome]


def train_command(model: Model, out: str = "model.npz") -> str | None:
    """Return the shortest command that reproduces `model`, or None if there is none."""
    if model.settings is None or why_not_remakeable(model):
        return None
    preset = find_nearest_preset(model.settings)
    arguments = [f"--preset {preset}"] if preset != DEFAULT_PRESET else []
    for name, value in model.settings.get_changes_from(PRESETS[preset]).items():
        arguments.append(f"{get_option_flag(name)} {SETTING_SPECS[name].format_value(value)}")
    if model.dataset_name.startswith(f"{MNIST_NAME}, tested on "):
        arguments.append("--test TEST_FILE")
    elif model.dataset_name != MNIST_NAME:
        arguments.append("--train TRAIN_FILE --test TEST_FILE")
    if model.code_name:
        # The filename comes from an untrusted model file, and quoting rules differ between shells.
        script = model.code_name.removesuffix(WRONG_FORWARD_SUFFIX)
        arguments.append(f"--code {script if re.fullmatch(SHELL_SAFE_FILENAME, script) else 'CODE_FILE'}")
    return " ".join(["digit-lab train", *arguments, "--out", out])


def prediction_script(model: Model, filename: str | os.PathLike[str]) -> str:
    """Return the source of a script that needs only NumPy and the model file `filename`."""
    expression = ACTIVATION_EXPRESSIONS[model.activation]
    return SCRIPT_TEMPLATE.format(filename=str(filename), expression=expression, activation=model.activation)
