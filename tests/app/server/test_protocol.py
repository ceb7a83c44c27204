import json

import pytest
from pydantic import ValidationError

from mnist_app.server.protocol import CLIENT_COMMANDS, CLIENT_MESSAGE, NO_ARGUMENTS
from mnist_core import InputError

STROKE = [(1, 1), (9, 90)]
INVALID_STROKES = [
    [],
    [1],
    [[1]],
    [[1, 2, 3]],
    [["x", 1]],
    [[None, 1]],
    [[float("nan"), 1]],
    [[1e30, 1]],
    "ab",
]


def test_a_resent_command_is_applied_once_and_in_order(client):
    commands = ("addStroke", STROKE), ("addStroke", STROKE), ("undoCanvasEdit",)
    for message in [client.build_message(*commands[:count]) for count in (1, 3, 2, 3)]:
        client.send_message(message)
    assert (len(client.state.canvas.content.strokes), client.state.acked_sequence) == (1, 3)


def test_a_message_from_an_earlier_page_load_changes_nothing(client):
    previous = client.state
    client.send_message(client.build_message(("addStroke", STROKE), clientId="earlier", activeStroke=STROKE))
    assert client.state is previous


@pytest.mark.parametrize(
    ("error", "expected_text", "is_logged"),
    [(KeyError("bug"), "internal error", True), (InputError("too many runs"), "too many runs", False)],
)
def test_a_failing_command_is_reported_and_acknowledged(
    client, monkeypatch, caplog, error, expected_text, is_logged
):
    def raise_error(state):
        raise error

    monkeypatch.setitem(CLIENT_COMMANDS, "clearCanvas", (raise_error, NO_ARGUMENTS))
    client.send_message(client.build_message(("clearCanvas",), ("addStroke", STROKE)))
    assert (client.state.acked_sequence, len(client.state.canvas.content.strokes)) == (2, 1)
    assert expected_text in client.state.notification
    assert [record.exc_info[1] for record in caplog.records] == ([error] if is_logged else [])


@pytest.mark.parametrize("name", ["recordActivity", "startKioskRun"])
def test_a_kiosk_command_is_ignored_outside_a_kiosk(client, name):
    client.send_command(name)
    assert (client.state.kiosk, client.state.user_runs, client.state.acked_sequence) == (None, (), 1)


@pytest.mark.parametrize(
    "fields",
    [
        {"key": None},
        {"clientId": 1},
        {"commands": None},
        {"commands": [[1, "clearCanvas"]]},
        {"commands": [["first", "clearCanvas", []]]},
        {"commands": [[1, "unknownCommand", []]]},
        {"commands": [[1, "clearCanvas", [1]]]},
        {"commands": [[1, "deleteRun", []]]},
        {"commands": [[1, "deleteRun", [1, False]]]},
        {"commands": [[1, "selectRun", [1.5]]]},
        {"commands": [[1, "renameRun", [1, None]]]},
        {"cachedWall": ["CODE", 1]},
        *({"commands": [[1, "addStroke", [stroke]]]} for stroke in INVALID_STROKES),
        *({"activeStroke": stroke} for stroke in INVALID_STROKES),
    ],
    ids=str,
)
def test_a_malformed_message_is_rejected_on_both_channels(fields):
    valid_message = {"key": "key", "clientId": "client", "commands": [], "activeStroke": None}
    CLIENT_MESSAGE.validate_python(valid_message)
    with pytest.raises(ValidationError):
        CLIENT_MESSAGE.validate_json(json.dumps(valid_message | fields))
    with pytest.raises(ValidationError):
        CLIENT_MESSAGE.validate_python(valid_message | fields)
