"""The low-latency path from the pen to the answer, which bypasses Streamlit's reruns.

A rerun keeps the browser busy several times as long as reading a digit takes. This is a WebSocket because an
HTTP response is written in two parts, and TCP can delay the second by 40 ms or more.
"""

import contextlib
import json
import math
import time
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.status import WS_1008_POLICY_VIOLATION
from starlette.websockets import WebSocket, WebSocketDisconnect

from mnist_app.server.context import AppContext
from mnist_app.server.protocol import CLIENT_MESSAGE, handle_client_message
from mnist_app.server.streamlit_compat import is_origin_allowed
from mnist_app.workspace.workspace import Workspace

FULL_UPDATE_INTERVAL_SECONDS = 0.25  # During a stroke, other replies hold only what depends on the ink.

type ViewModelBuilder = Callable[[AppContext, Workspace, bool], Mapping[str, Any]]


async def serve_websocket(context: AppContext, build_view_model: ViewModelBuilder, socket: WebSocket) -> None:
    if not is_origin_allowed(socket.headers):
        return await socket.close(WS_1008_POLICY_VIOLATION)
    await socket.accept()
    connection = _Connection(context, build_view_model)
    with contextlib.suppress(WebSocketDisconnect):
        while (event := await socket.receive())["type"] == "websocket.receive":
            if not (reply := await run_in_threadpool(connection.build_reply, event.get("text") or "")):
                return await socket.close(WS_1008_POLICY_VIOLATION, "not a valid message from an open page")
            await socket.send_text(reply)


class _Connection:
    def __init__(self, context: AppContext, build_view_model: ViewModelBuilder) -> None:
        self._context, self._build_view_model = context, build_view_model
        self._sent_parts: dict[str, Any] = {}
        self._next_full_update = -math.inf

    def build_reply(self, text: str) -> str | None:
        """Apply a message, and return the parts of the view model that differ from those already sent."""
        try:
            message = CLIENT_MESSAGE.validate_json(text)
        except ValidationError:
            return None
        if (record := self._context.registry.find_record(message["key"])) is None:
            return None
        handle_client_message(self._context, record, message)
        is_partial = bool(message["activeStroke"]) and time.monotonic() < self._next_full_update
        if not is_partial:
            self._next_full_update = time.monotonic() + FULL_UPDATE_INTERVAL_SECONDS
        parts = self._build_view_model(self._context, record.workspace, is_partial)
        changes = {name: part for name, part in parts.items() if self._sent_parts.get(name, ...) != part}
        self._sent_parts |= changes
        return json.dumps(changes)
