"""Predefined settings, tuned on a validation split of the training images (`benchmarks/validate.py`)."""

from dataclasses import replace

from mnist_core.settings import ALL, Settings

_ORIGINAL = Settings(hidden_units=64, learning_rate=0.1, epochs=1000, batch_size=ALL, seed=42)
_WHITENED = Settings(
    hidden_units=256,
    learning_rate=0.5,
    epochs=2,
    batch_size=128,
    optimiser="momentum",
    schedule="falling",
    label_smoothing=0.05,
    init_scale=0.05,
    whitening=64,
)
_DEMO = replace(
    _WHITENED, hidden_units=512, epochs=4, label_smoothing=0.02, distortion=0.5, styles=0.5, whitening=96
)
_BEST = replace(
    _WHITENED,
    hidden_units=1024,
    epochs=150,
    batch_size=256,
    weight_decay=0.0002,
    label_smoothing=0.03,
    distortion=1.0,
    styles=0.4,
    whitening=128,
)
_FAST = replace(_WHITENED, learning_rate=1.0, batch_size=256, whitening=48)
# No warm-up, so that the first steps have a visible effect. Weight decay removes the initial noise from W1.
_TEXTBOOK = Settings(
    hidden_units=16,
    learning_rate=0.3,
    epochs=5,
    batch_size=32,
    schedule="linear",
    weight_decay=0.001,
    init_scale=0.05,
    styles=0.5,
)

PRESETS = {"demo": _DEMO, "textbook": _TEXTBOOK, "fast": _FAST, "best": _BEST, "original": _ORIGINAL}
DEFAULT_PRESET = "demo"


def find_nearest_preset(settings: Settings) -> str:
    """Return the name of the preset that differs from `settings` in the fewest fields."""
    return min(PRESETS, key=lambda name: len(settings.get_changes_from(PRESETS[name])))
