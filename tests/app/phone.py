"""Makes a phone's requests to the room route, with no server and no socket."""

import itertools
import json

from mnist_app.server.room_endpoint import RoomEndpoint
from tests.app.event_loop import run_coroutine

SEVEN = [[(80, 60), (200, 60), (120, 240)]]
ONE = [[(140, 50), (138, 230)]]
SCRIBBLE = [[(40 + 9 * index, 130 + 25 * (index % 2)) for index in range(22)]]


def draw_seven(variant):
    """Return strokes whose pixels differ for every `variant` from 0 to 11."""
    return [[(80, 60), (200, 60), (100 + 8 * variant, 240)]]


class Audience:
    def __init__(self, context, code):
        self.code, self._serials = code, itertools.count(1)
        self.connect_to(context)

    def connect_to(self, context):
        self._endpoint = RoomEndpoint(context)

    def send_request(self, method="GET", chunks=(), code=None, path="/", headers=(), **scope):
        """Return the status and the text. Every chunk of the body that is read is removed from `chunks`."""
        query = f"room={code or self.code}".encode()
        headers = list(({b"host": b"localhost"} | dict(headers)).items())
        defaults = {"type": "http", "scheme": "http", "query_string": query, "headers": headers}
        scope = defaults | {"method": method, "path": path} | scope
        events = []

        async def receive():
            return {"type": "http.request", "body": chunks.pop(0), "more_body": bool(chunks)}

        async def send(event):
            events.append(event)

        run_coroutine(self._endpoint(scope, receive, send))
        return events[0]["status"], events[1]["body"].decode()

    def submit_drawing(self, label=7, strokes=SEVEN, phone=None, code=None, **fields):
        """Return the HTTP status. By default, every drawing comes from a new phone."""
        serial = next(self._serials)
        drawing = {"phone": phone or serial, "serial": serial, "label": label, "strokes": strokes}
        return self.send_request("POST", [json.dumps(drawing | fields).encode()], code)[0]
