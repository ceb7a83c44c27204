"""Measure a model on labelled images."""

from argparse import ArgumentParser, Namespace
lazy import json

import mnist_core
from mnist_app.cli.options import add_data_argument, add_json_argument, add_model_argument
lazy from mnist_core.data.loading import load_test_set
lazy from mnist_core.mnist import load_mnist_test_set


def add_arguments(parser: ArgumentParser) -> None:
    add_model_argument(parser)
    add_json_argument(parser)
    add_data_argument(parser, "test")


def run_command(options: Namespace) -> int:
    model = mnist_core.load_model(options.model)
    images, labels, data_note = load_test_set(options.test) if options.test else load_mnist_test_set()
    note = f"{model.note} {data_note}".strip()
    result = mnist_core.evaluate(model, images, labels)
    if options.json:
        report = {
            "count": len(labels),
            "accuracy": result.accuracy,
            "cost": result.cost,
            "digit_accuracies": result.digit_accuracies,
            "confusion": result.confusion.tolist(),
            "note": note,
        }
        print(json.dumps(report))
        return 0
    if note:
        print(note)
    print(f"Accuracy: {result.accuracy:.2%} ({result.confusion.trace():,} of {len(labels):,} images)")
    for digit, accuracy in enumerate(result.digit_accuracies):
        if accuracy is not None:
            print(f"  {digit}: {accuracy:.2%}")
    return 0
