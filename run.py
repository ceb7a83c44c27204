"""Create a virtual environment on first use, then run Digit Lab in it.

python run.py             the app
python run.py test        the tests
python run.py train ...   any digit-lab command

An old Python must be able to parse this file and reach the version check, so the file avoids newer syntax,
even f-strings.
"""

import sys

if sys.version_info < (3, 15):  # noqa: UP036
    sys.exit(
        "Digit Lab needs Python 3.15 or newer, and this is Python " + sys.version.split()[0] + ".\n"
        "Install it from https://www.python.org/downloads/, then run: python3.15 run.py "
        "(on Windows: py -3.15 run.py)"
    )

import importlib.util
import os
import shutil
import signal
import subprocess
import time
import venv
from pathlib import Path
from typing import BinaryIO

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

ROOT = Path(__file__).resolve().parent
ENVIRONMENTS = ROOT / ".venv", ROOT / ".venv-digit-lab"  # The second is used if the user created the first.
PYTHON = "Scripts/python.exe" if sys.platform == "win32" else "bin/python"  # Relative to an environment.
REQUIREMENTS, TEST_REQUIREMENTS = "requirements.txt", "requirements-test.txt"
OWNER_MARKER = "created-by-digit-lab"  # Written first, so that an interrupted setup is recognized too.


def get_install_marker(environment: Path, requirements: str) -> Path:
    """Return the path at which a successful installation stores a copy of its requirements file."""
    return environment / ("installed-" + requirements)


def is_owned(environment: Path) -> bool:
    """Return whether this script created `environment`. Earlier releases wrote only the install marker."""
    markers = environment / OWNER_MARKER, get_install_marker(environment, REQUIREMENTS)
    return not environment.is_symlink() and any(marker.is_file() for marker in markers)


def is_usable(environment: Path) -> bool:
    """After a system upgrade, an environment's Python may be missing, too old, or without its packages."""
    if not ((environment / PYTHON).exists() and get_install_marker(environment, REQUIREMENTS).exists()):
        return False
    probe = "import pip, sys; sys.exit(sys.version_info < (3, 15))"
    return subprocess.run([environment / PYTHON, "-I", "-c", probe], capture_output=True).returncode == 0


def is_installed(environment: Path, requirements: str) -> bool:
    marker = get_install_marker(environment, requirements)
    return marker.exists() and marker.read_text() == (ROOT / requirements).read_text()


def choose_environment() -> Path:
    """Return the directory that this script owns, or else the first that does not exist."""
    candidates = [path for path in ENVIRONMENTS if is_owned(path)]
    candidates += [path for path in ENVIRONMENTS if not os.path.lexists(path)]
    if not candidates:
        sys.exit("Digit Lab did not create " + " or ".join(map(str, ENVIRONMENTS)) + ". Rename one of them.")
    return candidates[0]


def create_environment(environment: Path) -> None:
    """Create or rebuild `environment`. If this is interrupted, the markers make the next start repeat it."""
    if not importlib.util.find_spec("ensurepip"):
        command = "sudo apt install python3." + str(sys.version_info.minor) + "-venv"
        sys.exit("This Python cannot create virtual environments. On Debian or Ubuntu, run: " + command)
    environment.mkdir(exist_ok=True)
    (environment / OWNER_MARKER).touch()
    get_install_marker(environment, REQUIREMENTS).unlink(missing_ok=True)
    for path in environment.iterdir():
        if path.is_dir(follow_symlinks=False):
            shutil.rmtree(path)
        elif path.name != OWNER_MARKER:
            path.unlink()
    venv.create(environment, with_pip=True, symlinks=sys.platform != "win32")


def install_requirements(environment: Path, requirements: str) -> None:
    print("Installing", requirements, "into", str(environment) + ". This happens once.", flush=True)
    content = (ROOT / requirements).read_text()
    command = [str(environment / PYTHON), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    command += ["-r", requirements]
    if subprocess.call(command, cwd=ROOT) == 0:
        get_install_marker(environment, requirements).write_text(content)
    elif requirements == REQUIREMENTS:
        sys.exit("The packages could not be installed. The first start needs a network.")
    else:
        print("They could not be installed, so the tests that need them will be skipped.", flush=True)


def acquire_lock(file: BinaryIO) -> bool:
    """Return False if another process holds the lock. The OS releases it when that process exits."""
    try:
        if sys.platform == "win32":
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):  # fmt: skip
        return False
    return True


def prepare_environment(requirements_files: list[str]) -> Path:
    """Return an environment with `requirements_files` installed. If one exists, no network is needed."""
    for environment in filter(is_owned, ENVIRONMENTS):
        if all(is_installed(environment, name) for name in requirements_files) and is_usable(environment):
            return environment
    with (ROOT / ".venv.lock").open("ab") as lock_file:
        if not acquire_lock(lock_file):
            print("Another process is installing the packages. Waiting for it.", flush=True)
            while not acquire_lock(lock_file):
                time.sleep(0.2)
        environment = choose_environment()
        if not is_usable(environment):
            create_environment(environment)
        for requirements in requirements_files:
            if not is_installed(environment, requirements):
                install_requirements(environment, requirements)
    return environment


def exec_command(command: list[str]) -> int:
    """Replace this process with `command`, so that signals reach it directly."""
    if sys.platform != "win32":
        os.execv(command[0], command)
    # Windows cannot replace a process, and sends Ctrl-C to the child too. On KeyboardInterrupt, `subprocess`
    # would kill the child while it is still saving, so this process ignores the signal and waits.
    signal.signal(signal.SIGINT, lambda number, frame: None)
    return subprocess.call(command)


def main(arguments: list[str]) -> int:
    # Convert SIGTERM to SystemExit, on which `subprocess` kills a running pip.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    is_test = arguments[:1] == ["test"]
    try:
        environment = prepare_environment([REQUIREMENTS, TEST_REQUIREMENTS] if is_test else [REQUIREMENTS])
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit("Digit Lab could not set up its virtual environment: " + str(error))
    python = str(environment / PYTHON)
    if is_test:
        os.chdir(ROOT)
        command, arguments = [python, "-m", "pytest"], arguments[1:]
    else:
        path_setup = "import sys; sys.path[0] = " + repr(str(ROOT))
        command = [python, "-c", path_setup + "; from mnist_app.cli.main import main; sys.exit(main())"]
    return exec_command(command + arguments)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
