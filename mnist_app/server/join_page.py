"""The page on which a phone draws for a room. Its markup, styles and script are in `phone/`."""

import functools
import json
import string
from http import HTTPStatus
from pathlib import Path
from typing import Any

import streamlit as st
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from mnist_app.server.registry import WorkspaceRecord
from mnist_app.server.request_checks import WILDCARD_ADDRESSES, is_forwarded, is_local_request
from mnist_app.workspace.commands import audience_commands as audience
from mnist_core.network import DIGIT_COUNT
from mnist_core.recognition.strokes.ink import CANVAS_SIZE, PEN_WIDTH

NO_ROOM_MESSAGE = "There is no room with this code. Compare it with the link on the presenter's screen."


def build_join_page(request: Request, record: WorkspaceRecord | None) -> Response:
    """The status tells whether the room is open, so a waiting phone polls it with HEAD."""
    room = record.workspace.state.room if record else None
    status = HTTPStatus.NOT_FOUND if room is None else HTTPStatus.OK if room.is_open else HTTPStatus.CONFLICT
    if request.method == "HEAD":
        return Response(status_code=status)
    setup: dict[str, Any] = {"canvasSize": CANVAS_SIZE, "penWidth": PEN_WIDTH}
    setup |= {"maxStrokes": audience.MAX_DRAWING_STROKES, "maxPoints": audience.MAX_DRAWING_POINTS}
    setup |= {"closedMessage": audience.ROOM_CLOSED_MESSAGE, "appUrl": _find_app_url(request)}
    if record and status == HTTPStatus.OK and (room := record.workspace.dispatch(audience.join_room).room):
        # Any ten consecutive phones are asked for ten different digits in each round.
        setup["digits"] = [(7 * room.join_count + 3 * index) % DIGIT_COUNT for index in range(DIGIT_COUNT)]
    else:
        setup["error"] = audience.ROOM_CLOSED_MESSAGE if room else NO_ROOM_MESSAGE
    return HTMLResponse(_load_join_template().replace("$setup", json.dumps(setup)), status)


def _find_app_url(request: Request) -> str | None:
    """Return the app's URL, relative to this page, if the browser is on the server's computer."""
    client_host = request.client.host if request.client else ""
    if is_local_request(request.headers, client_host):
        return ""
    server_host, port = request.scope.get("server") or (None, None)
    is_same_computer = client_host == server_host and not is_forwarded(request.headers)
    if is_same_computer and st.get_option("server.address") in WILDCARD_ADDRESSES:
        # The room's link has the network address, but the presenter's work is at localhost.
        path = f"{st.get_option('server.baseUrlPath')}/".lstrip("/")
        return f"{request.scope['scheme']}://localhost:{port}/{path}"
    return None


@functools.cache
def _load_join_template() -> str:
    """Inline the styles and the script, so that joining takes one request."""
    directory = Path(__file__).with_name("phone")
    html, css, js = (
        (directory / f"join.{extension}").read_text("utf-8") for extension in ("html", "css", "js")
    )
    return string.Template(html).safe_substitute(css=css, js=js)
