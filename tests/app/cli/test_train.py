import io
import json
import sys
from pathlib import Path

import numpy as np
import pytest

from mnist_app.cli import train as train_module
from mnist_core import Settings, load_model, train
from mnist_core.export import train_command
from mnist_core.training.trainer import iter_measured_steps

TRAIN_ON_CSV = "train --preset original --train digits.csv --epochs 3"
TRAIN_WITH_CODE = "train --preset textbook --train-images 500 --epochs 1 --styles 0 --code mine.py"


def test_evaluate_gives_the_saved_model_the_accuracy_that_train_printed(run_cli):
    status, stdout, _ = run_cli(
        f"{TRAIN_ON_CSV} --test digits.csv --hidden-units 8 --batch-size 5 --out old.npz"
    )
    model = load_model("old.npz")
    assert (status, model.hidden_units, model.settings.batch_size) == (0, 8, 5)
    report = json.loads(run_cli("evaluate --model old.npz --test digits.csv --json")[1])
    assert report["count"] == 50
    assert f"Test accuracy: {report['accuracy']:.2%}" in stdout


def test_the_held_out_image_count_is_printed(run_cli):
    assert "10 of the 50 images are held out" in run_cli(f"{TRAIN_ON_CSV} --out new.npz")[1]


def test_a_terminal_shows_a_progress_bar(run_cli, monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    run_cli(f"{TRAIN_ON_CSV} --out new.npz")
    assert "0/3" in terminal.getvalue()


def test_the_exported_command_reproduces_the_model(run_cli, mnist):
    model = train(mnist, Settings(hidden_units=5, learning_rate=1e-5, train_images=300, epochs=1, seed=9))
    assert run_cli(train_command(model).removeprefix("digit-lab"))[0] == 0
    np.testing.assert_array_equal(load_model("model.npz").parameters.W1, model.parameters.W1)


@pytest.mark.parametrize("flag", ["--train", "--test"])
@pytest.mark.parametrize(
    ("data_path", "output_path"), [("t-images.idx3", "t-labels.idx1"), ("set", "set/7/a.png")]
)
def test_out_never_overwrites_an_implicit_input_file(run_cli, flag, data_path, output_path):
    Path("t-images.idx3").write_bytes(b"\0\0\x08\x03\0\0\0\x01" + b"\0\0\0\x1c" * 2 + bytes(784))
    Path("t-labels.idx1").write_bytes(b"\0\0\x08\x01\0\0\0\x01\x07")
    Path("set/7").mkdir(parents=True)
    Path("seven.png").rename("set/7/a.png")
    original_content = Path(output_path).read_bytes()
    status, _, stderr = run_cli(f"train --preset original --epochs 1 {flag} {data_path} --out {output_path}")
    assert status == 1 and "one of the data files" in stderr
    assert Path(output_path).read_bytes() == original_content


def test_out_never_overwrites_the_code_file(run_cli, script):
    path = script()
    source = path.read_text()
    assert run_cli(f"{TRAIN_WITH_CODE} --out mine.py")[0] == 1
    assert path.read_text() == source


def test_ctrl_c_preserves_the_existing_output_file(run_cli, monkeypatch):
    def interrupt_after_first_step(*arguments):
        yield next(iter_measured_steps(*arguments))
        raise KeyboardInterrupt

    monkeypatch.setattr(train_module, "iter_measured_steps", interrupt_after_first_step)
    status, _, stderr = run_cli(f"{TRAIN_ON_CSV} --out old.npz")
    assert (status, stderr) == (130, "digit-lab: interrupted\n")
    assert Path("old.npz").read_bytes() == b"old"


def test_the_model_records_its_code_and_its_command_reproduces_it(run_cli, script):
    script()
    status, stdout, _ = run_cli(f"{TRAIN_WITH_CODE} --out first.npz")
    assert status == 0 and "mine.py, which sets --activation relu, --init-scale 0.01" in stdout
    model = load_model("first.npz")
    assert (model.code_name, model.settings.init_scale) == ("mine.py", 0.01)
    assert run_cli(train_command(model).removeprefix("digit-lab"))[0] == 0
    np.testing.assert_equal(load_model("model.npz").parameters, model.parameters)


def test_a_setting_that_conflicts_with_the_code_is_rejected(run_cli, script):
    script()
    status, _, stderr = run_cli(f"{TRAIN_WITH_CODE} --activation sigmoid --out a.npz")
    assert status == 2 and "activation must be relu with mine.py" in stderr


def test_a_failed_check_is_printed_before_the_accuracy(run_cli, script):
    script(("X @ W1 + b1", "X @ W1"))
    _, stdout, _ = run_cli(f"{TRAIN_WITH_CODE} --out a.npz")
    assert stdout.index("does not pass forward_propagation") < stdout.index("Test accuracy")
