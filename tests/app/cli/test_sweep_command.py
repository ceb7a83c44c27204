import json
from dataclasses import replace

import pytest

from mnist_app.cli.main import main
from mnist_core import PRESETS, Settings, sweep


def test_command_prints_the_same_rows_as_the_python_api(mnist, capsys):
    arguments = ["sweep", "--train-images", "500", "--vary", "hidden-units=4,32", "--seeds", "2"]
    expected = sweep(mnist, replace(PRESETS["fast"], train_images=500), seeds=2, hidden_units=[4, 32])
    assert main([*arguments, "--json"]) == 0
    output = json.loads(capsys.readouterr().out)
    assert (output["rows"], Settings(**output["best"])) == (list(expected.rows), expected.best)
    assert main(arguments) == 0
    assert repr(expected) in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "expected_status", "expected_text"),
    [
        ("", 2, "--vary"),
        ("--vary layers=2", 2, "no setting called 'layers'"),
        ("--vary epochs", 2, "each value of epochs must be"),
        ("--vary epochs=1,2 --epochs 3", 2, "both varied and fixed"),
        ("--vary epochs=1,2 --seeds 101", 2, "at most 200"),
        ("--vary learning_rate=100 --train-images 3000", 1, "diverged"),
    ],
)
def test_error_is_reported_in_one_line(arguments, expected_status, expected_text, capsys):
    assert main(["sweep", *arguments.split()]) == expected_status
    (line,) = capsys.readouterr().err.splitlines()
    assert expected_text in line
