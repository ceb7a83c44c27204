"""Evaluate settings on a validation split: train on 50,000 training images and score the other 10,000.

python -m benchmarks.validate fast --seeds 5 learning_rate=0.2 epochs=3
"""

import argparse
import statistics
from dataclasses import replace

from mnist_core import PRESETS, load_mnist, train
from mnist_core.settings import SETTING_SPECS

VALIDATION_FRACTION = 1 / 6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("preset", choices=PRESETS)
    parser.add_argument("overrides", nargs="*", metavar="SETTING=VALUE")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_intermixed_args()
    assignments = (override.split("=") for override in options.overrides)
    overrides = {name: SETTING_SPECS[name].parse(text) for name, text in assignments}
    settings = replace(PRESETS[options.preset], **{"validation": VALIDATION_FRACTION} | overrides)
    models = [train(load_mnist(), replace(settings, seed=seed)) for seed in range(options.seeds)]
    accuracies = [model.curves[-1].test_accuracy for model in models]
    seconds = statistics.median(model.seconds for model in models)
    print(f"validation mean {statistics.mean(accuracies):.2%}, worst {min(accuracies):.2%}, {seconds:.2f} s")


if __name__ == "__main__":
    main()
