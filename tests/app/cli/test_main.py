import errno
import os
import re
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

from mnist_app.cli import evaluate

requires_linux = pytest.mark.skipif(sys.platform != "linux", reason="Uses RLIMIT_AS, /proc or /dev/full.")

# Runs `evaluate` with the address space limited to 4 MB above its current size.
LOW_MEMORY_SCRIPT = """
import pathlib, resource, sys, threading
from mnist_app.cli import evaluate
from mnist_app.cli.main import main

def run_command(options):
    page_count = int(pathlib.Path("/proc/self/statm").read_text().split()[0])
    limit = page_count * resource.getpagesize() + 4_000_000
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    {statement}

evaluate.run_command = run_command
sys.exit(main(["evaluate"]))
"""


def read_files():
    return {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    ("command_line", "expected_status", "expected_pattern"),
    [
        ("trian", 2, "invalid choice: 'trian'"),
        ("train", 2, "required: --out"),
        ("train --out a --epochs 0", 2, "--epochs: must be a whole number from 1"),
        ("train --out a --learning-rate nan", 2, "--learning-rate: must be"),
        ("train --out a --preset quick", 2, "--preset"),
        (
            "train --train absent.csv --out absent/a.npz",
            1,
            "--out absent/a.npz: its directory does not exist",
        ),
        ("train --out .", 1, "--out .: it is a directory"),
        ("train --train digits.csv --out ./digits.csv", 1, "one of the data files"),
        ("train --train absent.csv --out a", 1, "absent.csv: No such file"),
        (
            "train --preset original --train digits.csv --epochs 3 --batch-size 1 --learning-rate 100 "
            "--init-scale 1 --out old.npz",
            1,
            "Lower the learning rate",
        ),
        ("evaluate --color", 2, "--color"),
        ("evaluate --model old.npz", 1, "old.npz: it is not a .npz"),
        ("evaluate --test seven.png", 1, "seven.png: it is .*not a CSV"),
        ("read digits.csv", 1, "digits.csv"),
        ("serve --port 65536", 2, "--port: must be"),
        ("serve --host=", 2, "--host"),
        ("--model old.npz", 1, "old.npz"),
        ("--json read seven.png", 2, "must come before"),
    ],
)
def test_invalid_input_prints_one_line_and_changes_no_file(
    run_cli, serve_calls, command_line, expected_status, expected_pattern
):
    original_files = read_files()
    status, _, stderr = run_cli(command_line)
    assert (status, stderr.count("\n")) == (expected_status, 1)
    assert re.search(expected_pattern, stderr), stderr
    assert read_files() == original_files
    assert not serve_calls


@pytest.mark.parametrize(
    ("error", "expected_text"),
    [
        (MemoryError(), "not enough memory"),
        (OSError(errno.ENOMEM, "Cannot allocate memory"), "not enough memory"),
        (OSError(errno.EACCES, "Permission denied", "data.csv"), "Permission denied: 'data.csv'"),
    ],
)
def test_a_system_error_prints_one_line(run_cli, monkeypatch, error, expected_text):
    monkeypatch.setattr(evaluate, "run_command", Mock(side_effect=error))
    status, _, stderr = run_cli("evaluate")
    assert (status, stderr.count("\n")) == (1, 1)
    assert expected_text in stderr


@requires_linux
@pytest.mark.parametrize(
    "statement", ["threading.stack_size(2**23); threading.Thread().start()", "import numpy"]
)
def test_lack_of_memory_for_a_thread_or_a_library_prints_one_line(run_python, statement):
    result = run_python("-c", LOW_MEMORY_SCRIPT.format(statement=statement))
    assert (result.returncode, result.stderr.count("\n")) == (1, 1), result.stderr
    assert "not enough memory" in result.stderr


@pytest.mark.parametrize("error_type", [RuntimeError, ImportError, KeyError])
def test_a_programming_error_is_not_hidden(run_cli, monkeypatch, error_type):
    monkeypatch.setattr(evaluate, "run_command", Mock(side_effect=error_type("cannot allocate memory")))
    with pytest.raises(error_type):
        run_cli("evaluate")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows reports a closed pipe as a different error.")
@pytest.mark.parametrize("command_line", ["read seven.png", "evaluate --test digits.csv", "--help"])
def test_a_closed_pipe_prints_no_error(run_python, command_line):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with os.fdopen(write_descriptor, "wb") as pipe:
        result = run_python("-m", "mnist_app", *command_line.split(), stdout=pipe)
    assert (result.returncode, result.stderr) == (141, "")


@requires_linux
def test_a_full_disk_on_stdout_prints_one_line(run_python):
    with Path("/dev/full").open("wb") as full_device:
        result = run_python("-m", "mnist_app", "--help", stdout=full_device)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "cannot print" in result.stderr
