import re

from mnist_app.server.protocol import CLIENT_COMMANDS
from mnist_app.ui.common.component import UI_DIRECTORY
from mnist_app.ui.lab.canvas_tools import CANVAS_BUTTONS
from mnist_app.ui.page import PRESENTER_KEYS

COMMAND_PATTERNS = (
    r'sendCommand\("(\w+)"',
    r'createTapButton\(.*"(\w+)"\)',
    r'\+\+page\.lastSequence, "(\w+)"',
)


def test_the_scripts_send_exactly_the_commands_that_the_server_accepts():
    source = "\n".join(path.read_text() for path in UI_DIRECTORY.rglob("*.js"))
    names = {name for pattern in COMMAND_PATTERNS for name in re.findall(pattern, source)}
    names.update(re.findall(r'<button name="(\w+)"', (UI_DIRECTORY / "runs/run_table.js").read_text()))
    names.update(
        PRESENTER_KEYS.values(), (name for _, name, _ in CANVAS_BUTTONS)
    )  # Python passes these to the scripts.
    assert names == CLIENT_COMMANDS.keys()
