"""Test a temporary copy of run.py with real virtual environments, and stubs for pip and the app."""

import ast
import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="The tests use POSIX signals and paths.")

LAUNCHER_PATH = Path(__file__).parents[1] / "run.py"
TIMEOUT_SECONDS = 60

# Each stub prints its name and process ID. If BLOCKING_STUB names it, it then waits for a line on stdin.
STUB_PREFIX = """
import os, sys
def report_start(name):
    print(name, os.getpid(), flush=True)
    if os.environ.get("BLOCKING_STUB") == name:
        sys.stdin.readline()
"""
PIP_STUB = STUB_PREFIX + "if __name__ == '__main__': report_start('pip'); sys.exit(os.getenv('PIP_ERROR'))"
APP_STUB = STUB_PREFIX + "def main(): report_start('app'); return len(sys.argv) - 1"
LAUNCHER_WRAPPER = """
import os, pathlib, runpy, shutil, sys, venv
def install_pip_stub(builder, context):
    shutil.copy("pip_stub.txt", next(pathlib.Path(context.env_dir).glob("lib/*/site-packages")) / "pip.py")
venv.EnvBuilder._setup_pip = install_pip_stub
{setup_code}
runpy.run_path("run.py", run_name="__main__")
"""


@pytest.fixture
def start_launcher(tmp_path):
    shutil.copy(LAUNCHER_PATH, tmp_path)
    (tmp_path / "requirements.txt").write_text("numpy")
    (tmp_path / "pip_stub.txt").write_text(PIP_STUB)
    (tmp_path / "mnist_app/cli").mkdir(parents=True)
    (tmp_path / "mnist_app/cli/main.py").write_text(APP_STUB)

    def start_process(*arguments, setup_code="", **variables):
        command = [sys.executable, "-c", LAUNCHER_WRAPPER.format(setup_code=setup_code), *arguments]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        process = subprocess.Popen(command, cwd=tmp_path, env=os.environ | variables, text=True, **pipes)
        cleanup.enter_context(process)
        cleanup.callback(process.kill)
        return process

    with ExitStack() as cleanup:
        yield start_process


def read_output(process, expected_status=0):
    output = process.communicate(timeout=TIMEOUT_SECONDS)[0]
    assert process.returncode == expected_status and "Traceback" not in output, output
    return output


def list_started_stubs(process):
    return [line[:3] for line in read_output(process).splitlines() if line.startswith(("pip ", "app "))]


def wait_for_stub(process, stub_name):
    """Wait until the stub starts, and return its process ID."""
    return next(int(line.split()[1]) for line in process.stdout if line.startswith(f"{stub_name} "))


def read_tree(directory):
    return {path: path.read_bytes() if path.is_file() else None for path in directory.rglob("*")}


def test_requirements_are_installed_once_and_again_when_they_change(start_launcher, tmp_path):
    assert list_started_stubs(start_launcher()) == ["pip", "app"]
    assert list_started_stubs(start_launcher()) == ["app"]
    (tmp_path / "requirements.txt").write_text("scipy")
    assert list_started_stubs(start_launcher()) == ["pip", "app"]


def test_arguments_and_the_exit_status_are_forwarded(start_launcher):
    read_output(start_launcher("two", "arguments"), expected_status=2)


def test_a_failed_installation_is_reported_and_retried(start_launcher):
    assert "needs a network" in read_output(start_launcher(PIP_ERROR="offline"), expected_status=1)
    assert list_started_stubs(start_launcher()) == ["pip", "app"]


@pytest.mark.parametrize("defect", ["missing packages", "missing interpreter", "old interpreter"])
def test_a_defective_environment_from_an_earlier_release_is_rebuilt(start_launcher, tmp_path, defect):
    read_output(start_launcher())
    environment = tmp_path / ".venv"
    (environment / "created-by-digit-lab").unlink()  # Earlier releases wrote only the install marker.
    (environment / "stale-file").touch()
    site_packages = next(environment.glob("lib/*/site-packages"))
    if defect == "missing packages":  # An upgraded interpreter looks in a directory named for its version.
        site_packages.parent.rename(environment / "lib/python3.0")
    elif defect == "missing interpreter":
        (environment / "bin/python").unlink()
        (environment / "bin/python").symlink_to(tmp_path / "absent")
    else:
        (site_packages / "sitecustomize.py").write_text("import sys; sys.version_info = (3, 14, 0)")
    assert list_started_stubs(start_launcher()) == ["pip", "app"]
    assert not (environment / "stale-file").exists()
    assert not (tmp_path / ".venv-digit-lab").exists()


@pytest.mark.parametrize("method_name", ["ensure_directories", "_setup_pip"])
def test_an_interrupted_first_setup_is_repeated_in_the_same_directory(start_launcher, tmp_path, method_name):
    setup_code = f"venv.EnvBuilder.{method_name} = lambda *arguments: os._exit(9)"
    read_output(start_launcher(setup_code=setup_code), expected_status=9)
    assert list_started_stubs(start_launcher()) == ["pip", "app"]
    assert not (tmp_path / ".venv-digit-lab").exists()


@pytest.mark.parametrize("kind", ["environment", "empty directory", "symlink"])
def test_a_venv_that_the_user_created_is_not_modified(start_launcher, tmp_path, kind):
    environment = tmp_path / ".venv"
    if kind == "environment":
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    elif kind == "empty directory":
        environment.mkdir()
    else:
        (tmp_path / "other-checkout").mkdir()
        (tmp_path / "other-checkout/installed-requirements.txt").touch()
        environment.symlink_to(tmp_path / "other-checkout")
    original_tree = read_tree(environment)
    assert list_started_stubs(start_launcher()) == ["pip", "app"]
    assert list_started_stubs(start_launcher()) == ["app"]
    assert read_tree(environment) == original_tree
    assert (tmp_path / ".venv-digit-lab/installed-requirements.txt").exists()


def test_a_fallback_directory_that_the_user_created_is_not_modified(start_launcher, tmp_path):
    for name in ".venv", ".venv-digit-lab":
        (tmp_path / name).mkdir()
    assert "Rename one" in read_output(start_launcher(), expected_status=1)
    assert not list(tmp_path.glob(".venv*/*"))


@pytest.mark.parametrize("stub_name", ["pip", "app"])
def test_sigterm_leaves_no_process_running(start_launcher, stub_name):
    process = start_launcher(BLOCKING_STUB=stub_name)
    stub_pid = wait_for_stub(process, stub_name)
    process.terminate()
    process.wait(TIMEOUT_SECONDS)
    with pytest.raises(ProcessLookupError):
        os.kill(stub_pid, 0)


def test_on_windows_ctrl_c_waits_for_the_app_to_exit(start_launcher):
    setup_code = f"""
exec_command = runpy.run_path("run.py")["exec_command"]
sys.platform = "win32"
sys.exit(exec_command([sys.executable, "-c", {APP_STUB + "\nmain(); sys.exit(7)"!r}]))
"""
    process = start_launcher(setup_code=setup_code, BLOCKING_STUB="app")
    assert wait_for_stub(process, "app") != process.pid
    process.send_signal(signal.SIGINT)
    read_output(process, expected_status=7)


def test_a_second_launcher_waits_for_a_running_installation(start_launcher):
    first_process = start_launcher(BLOCKING_STUB="pip")
    wait_for_stub(first_process, "pip")
    second_process = start_launcher()
    assert "Waiting" in second_process.stdout.readline()
    assert list_started_stubs(first_process) == list_started_stubs(second_process) == ["app"]


@pytest.mark.parametrize("version", [(3, 8, 10), (3, 14, 0)])
def test_an_old_python_is_told_which_version_to_install(start_launcher, version):
    # `list` is replaced because `list[str]` fails on Python 3.8, so the check must come before any use.
    setup_code = f"sys.version_info = {version}; exec(open('run.py').read(), {{'list': object}})"
    output = read_output(start_launcher(setup_code=setup_code), expected_status=1)
    assert "needs Python 3.15" in output and "python.org/downloads" in output


def test_the_launcher_uses_no_syntax_that_an_old_python_rejects():
    tree = ast.parse(LAUNCHER_PATH.read_text(), feature_version=(3, 7))
    # The parser does not check these, which are from Python 3.5 and 3.6.
    assert not any(isinstance(node, ast.JoinedStr | ast.AnnAssign | ast.Starred) for node in ast.walk(tree))


def test_the_tests_run_if_the_test_requirements_cannot_be_installed(start_launcher, tmp_path):
    read_output(start_launcher())
    (tmp_path / "requirements-test.txt").write_text("playwright")
    (tmp_path / "pytest.py").write_text("print('tested')")
    assert "will be skipped.\ntested" in read_output(start_launcher("test", PIP_ERROR="offline"))


def test_a_python_without_ensurepip_names_the_package_to_install(start_launcher, tmp_path):
    output = read_output(start_launcher(setup_code="sys.modules['ensurepip'] = None"), expected_status=1)
    assert "apt install python3." in output
    assert not (tmp_path / ".venv").exists()
