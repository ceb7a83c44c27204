import dataclasses

import numpy as np
import pytest

from mnist_app.cli.main import main
from mnist_core import Settings


def test_every_setting_has_a_flag(capsys):
    with pytest.raises(SystemExit):
        main(["train", "--help"])
    expected_flags = {"--" + field.name.replace("_", "-") for field in dataclasses.fields(Settings)}
    assert expected_flags <= set(capsys.readouterr().out.split())


@pytest.mark.parametrize("command_line", ["evaluate --test digits.csv", "read seven.png", "serve"])
def test_an_inferred_activation_is_reported(run_cli, serve_calls, pretrained, command_line):
    np.savez("weights.npz", *pretrained.parameters)
    status, stdout, stderr = run_cli(f"{command_line} --model weights.npz")
    assert status == 0
    assert "ReLU was taken" in stdout + stderr
