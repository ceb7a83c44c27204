"""A client without a browser, which sends the same messages as the page on the same two WebSockets.

It mirrors `handshake.js` and `connection.js` in `mnist_app/ui`. The schema is in `server/protocol.py`.
"""

import asyncio
import json
import random
import secrets
import time
from collections import defaultdict
from typing import Any

import numpy as np
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.asyncio.client import ClientConnection

from mnist_app.ui.connection import HEARTBEAT_INTERVAL_SECONDS
from mnist_core.recognition.strokes.ink import Stroke
from tests.browser.driver import FOUR, SEVEN

STROKES_PER_CLEAR = 3
STROKE_DURATION_SECONDS = 0.5
REPLY_TIMEOUT_SECONDS = 30


class ClientMetrics:
    def __init__(self) -> None:
        self.latencies: dict[str, list[float]] = defaultdict(list)  # round-trip seconds, by request type
        self.errors: list[str] = []


def generate_stroke(vertices: Stroke) -> list[list[float]]:
    """Interpolate 12 points along each segment, and translate the stroke by a random offset."""
    points = np.array(vertices) + np.random.uniform(-20, 20, 2)
    return np.linspace(points[:-1], points[1:], 12, axis=1).reshape(-1, 2).round(1).tolist()


class SimulatedClient:
    def __init__(
        self, streamlit_socket: ClientConnection, pen_socket: ClientConnection, metrics: ClientMetrics
    ) -> None:
        self.view_model: dict[str, Any] = {}
        self._streamlit_socket, self._streamlit_lock = streamlit_socket, asyncio.Lock()
        self._pen_socket, self._pen_lock = pen_socket, asyncio.Lock()
        self._metrics = metrics
        self._identity = {"key": secrets.token_hex(16), "clientId": secrets.token_hex(16)}
        self._widget_ids: dict[str, str] = {}  # by widget key
        self._fragment_ids: dict[str, str] = {}  # by widget key
        self._rendered_layout_hash = ""  # at Streamlit's last full rerun
        self._received_parts: dict[str, Any] = {}  # The pen socket sends only the parts that have changed.
        self._sequence = self._stroke_count = 0
        self._active_stroke: list[list[float]] | None = None
        self._last_send_time = 0.0
        self._query = self._selected_view = ""

    async def load_page(self, query: str = "") -> None:
        self._query = query
        await self.request_rerun("handshake")
        await self.request_rerun("page load")

    async def select_view(self, view: str) -> None:
        """Click an option of the Runs tab's view switch."""
        self._selected_view = view
        await self.request_rerun("select a view")

    async def request_rerun(self, request_type: str, fragment_key: str = "", button_key: str = "") -> None:
        """Rerun the page, or the fragment with the widget `fragment_key`, and wait until it finishes."""
        async with self._streamlit_lock, asyncio.timeout(REPLY_TIMEOUT_SECONDS):
            message = BackMsg()
            message.rerun_script.fragment_id = self._fragment_ids[fragment_key] if fragment_key else ""
            message.rerun_script.query_string = self._query
            widget_states = message.rerun_script.widget_states.widgets
            if handshake_id := self._widget_ids.get("handshake"):
                widget_states.add(id=handshake_id, json_value=json.dumps({"handshake": self._identity}))
            if self._selected_view:
                widget_states.add(id=self._widget_ids["view"]).string_array_value.data.append(
                    self._selected_view
                )
            if button_key:
                widget_states.add(id=self._widget_ids[button_key], trigger_value=True)
            start_time = time.monotonic()
            await self._streamlit_socket.send(message.SerializeToString())
            while True:
                reply = ForwardMsg.FromString(await self._streamlit_socket.recv(decode=False))
                self._handle_delta(reply)
                if (
                    reply.HasField("script_finished")
                    and reply.script_finished != reply.FINISHED_EARLY_FOR_RERUN
                ):
                    break
        self._metrics.latencies[request_type].append(time.monotonic() - start_time)

    def _handle_delta(self, reply: ForwardMsg) -> None:
        element = reply.delta.new_element
        if element.HasField("exception"):
            self._metrics.errors.append(element.exception.message)
        if element.button_group.id:
            self._widget_ids["view"] = element.button_group.id
        if widget_id := element.button.id or element.bidi_component.id:
            key = widget_id.split("-")[-1]
            self._widget_ids[key], self._fragment_ids[key] = widget_id, reply.delta.fragment_id
            if key == "connection":
                data = json.loads(element.bidi_component.bytes)["data"]
                self._rendered_layout_hash = data["layoutHash"]
                self._update_view_model(data["viewModel"])

    def _update_view_model(self, view_model: dict[str, Any]) -> None:
        """Ignore `view_model` if a newer one has already arrived on the other socket."""
        if view_model["revision"] >= self.view_model.get("revision", 0):
            self.view_model = view_model

    async def send_message(self, request_type: str, command: str = "", *arguments: Any) -> None:
        """Send the active stroke and an optional command on the pen socket, and wait for the reply."""
        start_time = time.monotonic()  # The latency includes waiting for the previous message's reply.
        async with self._pen_lock, asyncio.timeout(REPLY_TIMEOUT_SECONDS):
            message = self._identity | {"commands": [], "activeStroke": self._active_stroke}
            if command:
                self._sequence += 1
                message["commands"] = [(self._sequence, command, arguments)]
            self._last_send_time = time.monotonic()
            await self._pen_socket.send(json.dumps(message))
            self._received_parts = self._received_parts | json.loads(await self._pen_socket.recv())
            self._update_view_model(self._received_parts)
        self._metrics.latencies[request_type].append(time.monotonic() - start_time)

    async def draw_stroke(self) -> None:
        if self._stroke_count == STROKES_PER_CLEAR:
            self._stroke_count = 0
            await self.send_message("Clear", "clearCanvas")
        points, start_time = generate_stroke(random.choice(SEVEN + FOUR)), time.monotonic()
        while (offset := self._get_next_stroke_time() - start_time) < STROKE_DURATION_SECONDS:
            await asyncio.sleep(start_time + offset - time.monotonic())
            self._active_stroke = points[: 1 + round(len(points) * offset / STROKE_DURATION_SECONDS)]
            await self.send_message("mid-stroke")
        await asyncio.sleep(start_time + STROKE_DURATION_SECONDS - time.monotonic())
        self._active_stroke = None
        self._stroke_count += 1
        await self.send_message("pen-up", "addStroke", points)
        answer, strokes = self.view_model["diagram"]["answer"], self.view_model["pen"]["strokes"]
        if not answer["text"] or len(strokes) != self._stroke_count:
            self._metrics.errors.append("the reply to addStroke lacks the answer or the stroke")

    def _get_next_stroke_time(self) -> float:
        return max(self._last_send_time + self.view_model["strokeIntervalSeconds"], time.monotonic())

    async def draw_strokes(self, deadline: float, interval_seconds: float = 1) -> None:
        """Draw about one stroke every `interval_seconds` until `deadline`."""
        while (start_time := time.monotonic()) < deadline:
            await self.draw_stroke()
            await asyncio.sleep(start_time + interval_seconds * random.uniform(0.9, 1.1) - time.monotonic())

    async def poll_server(self, deadline: float, should_train: bool) -> None:
        """Send the page's automatic requests. If `should_train`, also click Train while no run is active."""
        last_rerun_time = time.monotonic()
        while (timestamp := time.monotonic()) < deadline:
            interval = self.view_model["pollIntervalSeconds"]  # None unless a run is active
            is_stale = self.view_model["layoutHash"] != self._rendered_layout_hash
            if is_stale or timestamp > last_rerun_time + HEARTBEAT_INTERVAL_SECONDS:
                last_rerun_time = timestamp
                await self.request_rerun("automatic rerun", fragment_key="connection")
            elif interval is None and should_train:
                await self.request_rerun("Train", button_key="train")
                if self.view_model["pollIntervalSeconds"] is None:
                    self._metrics.errors.append("Train started no run")
                    await asyncio.sleep(5)
            elif interval is not None and timestamp >= self._last_send_time + interval:
                await self.send_message("progress poll")
            else:
                await asyncio.sleep(0.25 if interval is None else self._last_send_time + interval - timestamp)
