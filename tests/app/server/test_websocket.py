import json

import pytest
from starlette.websockets import WebSocket

from mnist_app.server.websocket import serve_websocket
from tests.app.event_loop import run_coroutine


def exchange_messages(client, *texts, origin=b"http://localhost"):
    """Send `texts` over an in-memory WebSocket, and return the server's ASGI events."""
    incoming = [{"type": "websocket.receive", "text": text} for text in texts]
    incoming = [{"type": "websocket.connect"}, *incoming, {"type": "websocket.disconnect", "code": 1000}]
    scope, events = {"type": "websocket", "headers": [(b"host", b"localhost"), (b"origin", origin)]}, []

    async def receive():
        return incoming.pop(0)

    async def send(event):
        events.append(event)

    def build_view_model(context, workspace, is_partial):
        return {"ackedSequence": workspace.state.acked_sequence, "constant": None}

    run_coroutine(serve_websocket(client.context, build_view_model, WebSocket(scope, receive, send)))
    return events


def test_a_reply_holds_only_the_parts_that_changed(client):
    idle_text, command_text = (
        json.dumps(client.build_message(*commands)) for commands in ([], [("clearCanvas",)])
    )
    _, *replies = exchange_messages(client, idle_text, command_text, idle_text)
    expected = [{"ackedSequence": 0, "constant": None}, {"ackedSequence": 1}, {}]
    assert [json.loads(reply["text"]) for reply in replies] == expected


@pytest.mark.parametrize("fields", [{"key": "unknown"}, {"commands": None}])
def test_an_invalid_message_closes_the_socket(client, fields):
    _, event = exchange_messages(client, json.dumps(client.build_message(**fields)))
    assert (event["type"], event["code"]) == ("websocket.close", 1008)


def test_another_origin_is_never_accepted(client):
    (event,) = exchange_messages(client, origin=b"http://elsewhere.invalid")
    assert (event["type"], event["code"]) == ("websocket.close", 1008)
