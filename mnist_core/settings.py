"""The training hyperparameters. Sliders, command-line options and URL parameters are generated from them."""

import numbers
from contextlib import suppress
from dataclasses import dataclass, field, fields
from typing import Any

from mnist_core.errors import InputError

SettingValue = int | float | str
ALL = 1_000_000  # as `batch_size` or `train_images`: the entire training set


@dataclass(frozen=True)
class SettingSpec:
    """A setting's label, help text and valid values."""

    label: str
    help: str
    slider_values: tuple[Any, ...]  # any number between the first and the last is also valid

    @property
    def value_type(self) -> type:
        return type(self.slider_values[0])

    @property
    def valid_values_text(self) -> str:
        """A description of the valid values, for help texts and error messages."""
        if self.value_type is str:
            return "one of " + ", ".join(self.slider_values)
        type_name = "whole number" if self.value_type is int else "number"
        return f"a {type_name} from {self.slider_values[0]} to {self.slider_values[-1]}"

    def is_valid(self, value: Any) -> bool:
        if self.value_type is str:
            return isinstance(value, str) and value in self.slider_values
        number_type = numbers.Integral if self.value_type is int else numbers.Real
        is_number = isinstance(value, number_type) and not isinstance(value, bool)
        return is_number and self.slider_values[0] <= value <= self.slider_values[-1]

    def parse(self, text: str) -> SettingValue:
        """Convert the text of a command-line option or URL parameter to a valid value."""
        if text in ("all", "full") and self.slider_values[-1] == ALL:
            return ALL
        with suppress(ValueError):
            if self.is_valid(value := self.value_type(text)):
                return value
        raise InputError(f"must be {self.valid_values_text}, not {text[:40]!r}")

    def format_value(self, value: SettingValue) -> str:
        """Return the text that `parse` converts back to `value`."""
        return "all" if value == ALL == self.slider_values[-1] else str(value)


def _define(default: SettingValue, label: str, help: str, slider_values: tuple[SettingValue, ...]) -> Any:
    return field(default=default, metadata={"spec": SettingSpec(label, help, slider_values)})


@dataclass(frozen=True)
class Settings:
    """The defaults are textbook mini-batch gradient descent. Training is reproducible on one machine."""

    hidden_units: int = _define(
        64,
        "Hidden units",
        "How many patterns the middle layer can look for.",
        (1, 2, 3, 4, 8, 16, 32, 64, 128, 256, 384, 512, 768, 1024),
    )
    learning_rate: float = _define(
        0.1,
        "Learning rate",
        "How far each step moves the weights: too small crawls, too large overshoots.",
        (0.00001, 0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.3, 0.5, 1.0, 3.0, 10.0, 30.0, 100.0),
    )
    epochs: int = _define(
        3,
        "Epochs",
        "How many times the network sees every training image.",
        (1, 2, 3, 4, 5, 8, 10, 15, 20, 30, 50, 100, 200, 500, 1000, 5000),
    )
    batch_size: int = _define(
        128,
        "Batch size",
        "How many images are looked at before each step.",
        (1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 4096, 16384, ALL),
    )
    train_images: int = _define(
        ALL,
        "Images used",
        "How many of the training images to learn from.",
        (1, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10000, 20000, 40000, ALL),
    )
    activation: str = _define(
        "relu", "Activation", "The bend that each hidden unit applies to its sum.", ("relu", "sigmoid")
    )
    optimiser: str = _define(
        "plain",
        "Optimiser",
        "Plain follows the slope, momentum gathers speed, and Adam (try a rate of 0.003) scales each step.",
        ("plain", "momentum", "adam"),
    )
    schedule: str = _define(
        "constant",
        "Schedule",
        "The rate stays put (constant), shrinks evenly to zero (linear), or warms up before that (falling).",
        ("constant", "linear", "falling"),
    )
    weight_decay: float = _define(
        0.0,
        "Weight decay",
        "How strongly each step shrinks the weights, which discourages memorising.",
        (0.0, 0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1),
    )
    label_smoothing: float = _define(
        0.0,
        "Label smoothing",
        "The share of each right answer that is spread over all digits, against overconfidence.",
        (0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5),
    )
    init_scale: float = _define(
        0.01,
        "Initial scale",
        "The typical size of the random weights at the start.",
        (0.0, 0.001, 0.003, 0.01, 0.03, 0.05, 0.1, 0.3, 1.0),
    )
    distortion: float = _define(
        0.0,
        "Distortion",
        "How strongly the images are turned, stretched and wobbled, afresh in each epoch.",
        (0.0, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0),
    )
    styles: float = _define(
        0.0,
        "Handwriting styles",
        "Generated drawings added for each real image: styles that MNIST lacks, and some non-digits.",
        (0.0, 0.1, 0.25, 0.5, 0.75, 1.0, 2.0),
    )
    whitening: int = _define(
        0,
        "Whitening",
        "Train on this many of the images' main patterns, evened out in strength, instead of on pixels.",
        (0, 16, 32, 48, 64, 80, 96, 128, 160, 256),
    )
    seed: int = _define(0, "Seed", "Picks the random starting weights and the shuffling.", (0, 2**32 - 1))
    validation: float = _define(
        0.0,
        "Validation",
        "The share of the training images that is held out, to judge runs by instead of the test images.",
        (0.0, 0.05, 0.1, 0.2, 0.3, 0.5),
    )

    def __post_init__(self) -> None:
        for name, spec in SETTING_SPECS.items():
            value = getattr(self, name)
            if not spec.is_valid(value):
                raise InputError(f"{name} must be {spec.valid_values_text}, not {value!r:.40}")
            # A NumPy scalar would promote float32 arrays to float64, and is not JSON-serializable.
            object.__setattr__(self, name, spec.value_type(value))

    def get_changes_from(self, other: Settings) -> dict[str, SettingValue]:
        return {name: value for name, value in vars(self).items() if value != getattr(other, name)}


SETTING_SPECS: dict[str, SettingSpec] = {field.name: field.metadata["spec"] for field in fields(Settings)}


def get_option_flag(setting: str) -> str:
    return "--" + setting.replace("_", "-")
