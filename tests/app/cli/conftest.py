import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image

from mnist_app.cli import serve
from mnist_app.cli.main import main
from mnist_core.export import dataset_csv
from mnist_core.mnist import load_mnist_test_set


@pytest.fixture(scope="session")
def input_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("cli-inputs")
    images, labels, _ = load_mnist_test_set()
    (directory / "digits.csv").write_bytes(dataset_csv(images[:50], labels[:50]).encode())
    Image.fromarray(255 - images[0].reshape(28, 28)).resize((280, 280)).save(directory / "seven.png")
    Image.new("L", (99, 99), 255).save(directory / "blank.png")
    (directory / "old.npz").write_bytes(b"old")
    return directory


@pytest.fixture
def working_directory(input_directory, tmp_path, monkeypatch):
    """Change to a temporary directory that contains a copy of the input files."""
    shutil.copytree(input_directory, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_cli(working_directory, capsys):
    """Return a function that runs a command line, and returns its exit status, stdout and stderr."""
    return lambda command_line: (main(command_line.split()), *capsys.readouterr())


@pytest.fixture
def run_python(working_directory, monkeypatch):
    """Return a function that runs Python in a subprocess that can import the project."""
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[3]))
    return lambda *arguments, stdout=subprocess.PIPE: subprocess.run(
        [sys.executable, *arguments], stdout=stdout, stderr=subprocess.PIPE, text=True, timeout=120
    )


@pytest.fixture
def serve_calls(monkeypatch):
    """Replace the server with a stub, and return the list of its calls' arguments."""
    calls = []

    def run_server(application, host, port, prefix, open_browser):
        calls.append(SimpleNamespace(application=application, options=(host, port, prefix, open_browser)))

    stub = SimpleNamespace(Application=lambda *arguments: arguments, run_server=run_server)
    monkeypatch.setitem(sys.modules, "mnist_app.application", stub)
    # A lazy import binds its name once, so replace the bindings too. Reading them would resolve the import.
    for name, function in vars(stub).items():
        monkeypatch.setitem(vars(serve), name, function)
    return calls
