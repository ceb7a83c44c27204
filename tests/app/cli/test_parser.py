import shutil
from pathlib import Path

import pytest

from mnist_core.serialization.model_file import MODELS_DIRECTORY

SLOW_LIBRARIES = {"pydantic", "streamlit", "scipy", "matplotlib", "pyarrow"}
LIST_MODULES_SCRIPT = """
import atexit, pathlib, sys
from mnist_app.cli.main import main

atexit.register(lambda: pathlib.Path("modules.txt").write_text(" ".join(sys.modules)))
sys.exit(main())
"""


@pytest.mark.parametrize(
    ("command_line", "unexpected_modules"),
    [
        ("--help", {"numpy", *SLOW_LIBRARIES}),
        ("check mine.py", SLOW_LIBRARIES),
        ("sweep --train-images 200 --epochs 1 --vary hidden_units=2,3", SLOW_LIBRARIES),
        ("serve --help", {"numpy", "tqdm", "mnist_core.training", "mnist_core.student", "mnist_core.export"}),
        ("read seven.png", {"streamlit", "tqdm", "pyarrow", "pandas", "matplotlib"}),
    ],
    ids=["help", "check", "sweep", "serve", "read"],
)
def test_a_command_imports_only_what_it_needs(run_python, script, command_line, unexpected_modules):
    script()
    result = run_python("-c", LIST_MODULES_SCRIPT, *command_line.split())
    assert result.returncode == 0, result.stderr
    modules = set(Path("modules.txt").read_text().split())
    assert "mnist_app.cli.parser" in modules
    assert not modules & unexpected_modules


def test_serve_is_the_default_command_and_listens_on_loopback(run_cli, serve_calls):
    run_cli("")
    assert [call.options for call in serve_calls] == [("127.0.0.1", None, "", True)]


def test_serve_options_reach_the_server(run_cli, serve_calls):
    run_cli("serve --host localhost --port 9000 --no-browser")
    assert [call.options for call in serve_calls] == [("localhost", 9000, "", False)]


def test_serve_passes_the_model_and_the_code_to_the_context(run_cli, serve_calls, script):
    script()
    shutil.copy(MODELS_DIRECTORY / "original.npz", "mine.npz")
    run_cli("serve --model mine.npz --code mine.py")
    ((extra_models, code, *_),) = (call.application for call in serve_calls)
    assert (list(extra_models), code.network.author) == (["mine.npz"], "mine.py")
