import json

import pytest


def test_the_default_data_is_the_mnist_test_set(run_cli):
    status, stdout, _ = run_cli("evaluate --json")
    report = json.loads(stdout)
    assert list(report) == ["count", "accuracy", "cost", "digit_accuracies", "confusion", "note"]
    assert (status, report["count"], report["note"]) == (0, 10_000, "")
    assert report["accuracy"] == pytest.approx(0.99, abs=0.005)
