"""The phones' endpoint. `?room=CODE` serves one small page, which posts drawings to the same URL.

Streamlit's page would cost each phone megabytes and the server a session. This page holds no workspace key.
The presenter, who has that key, downloads the drawings from `?room=CODE&download`.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import Annotated, Any, TypedDict

from pydantic import Field, TypeAdapter, ValidationError
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from mnist_app.server.context import AppContext
from mnist_app.server.join_page import NO_ROOM_MESSAGE, build_join_page
from mnist_app.server.protocol import StrokePoints
from mnist_app.server.registry import WorkspaceRecord
from mnist_app.server.save_queue import SaveQueue
from mnist_app.server.streamlit_compat import is_origin_allowed
from mnist_app.server.throttle import SlidingWindowCounter
from mnist_app.workspace.commands import audience_commands as audience
from mnist_core import InputError
from mnist_core.network import DIGIT_COUNT
lazy from mnist_core.export import dataset_csv

MAX_BODY_BYTES = 32_000  # MAX_DRAWING_POINTS integer points take about 20,000.
BODY_TIMEOUT_SECONDS = 15
RATE_WINDOW_SECONDS = 10.0
MAX_SUBMISSIONS_PER_ROOM, MAX_SUBMISSIONS_PER_PHONE = 1000, 10  # in one window
NOT_SAVED_MESSAGE = "The server could not save the drawing. Press Send again, or tell the presenter."
RESPONSE_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}

type RandomId = Annotated[int, Field(ge=0, lt=2**53, strict=True)]


class Submission(TypedDict):
    phone: RandomId
    serial: RandomId
    label: Annotated[int, Field(ge=0, lt=DIGIT_COUNT, strict=True)]
    strokes: list[StrokePoints]


SUBMISSION = TypeAdapter(Submission)


class RoomEndpoint:
    def __init__(self, context: AppContext) -> None:
        self._context = context
        self._submissions = SlidingWindowCounter(RATE_WINDOW_SECONDS, context.registry.clock)
        self._executor = ThreadPoolExecutor(1, "room")  # One thread leaves the others to the presenter's pen.
        self._save_queue = SaveQueue(context.registry)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self._build_response(Request(scope, receive))
        response.headers.update(RESPONSE_HEADERS)
        await GZipMiddleware(response)(scope, receive, send)

    async def _build_response(self, request: Request) -> Response:
        if not is_origin_allowed(request.headers):
            return PlainTextResponse("This server does not answer at that address.", HTTPStatus.FORBIDDEN)
        code = request.query_params["room"].strip().upper()
        record = await asyncio.to_thread(self._context.registry.find_room_record, code)
        if request.method != "POST":
            return build_join_page(request, record)
        if record is None:
            return PlainTextResponse(NO_ROOM_MESSAGE, HTTPStatus.NOT_FOUND)
        try:
            body = await asyncio.wait_for(_read_body(request), BODY_TIMEOUT_SECONDS)
        except TimeoutError, ClientDisconnect:
            return PlainTextResponse("The drawing did not arrive completely.", HTTPStatus.REQUEST_TIMEOUT)
        if body is None:
            message = f"A drawing may take {MAX_BODY_BYTES:,} bytes at most."
            return PlainTextResponse(message, HTTPStatus.CONTENT_TOO_LARGE)
        if "download" in request.query_params:
            return await asyncio.to_thread(self._export_drawings, record, body.decode(errors="replace"))
        self._context.throttle.queued_submission_count += 1
        try:
            status, message = await asyncio.wrap_future(
                self._executor.submit(self._submit_drawing, record, body)
            )
        finally:
            self._context.throttle.queued_submission_count -= 1
        if status == HTTPStatus.NO_CONTENT:
            save = asyncio.wrap_future(self._save_queue.request_save(record))
            if not await asyncio.shield(save):  # Other requests wait for the same save.
                status, message = HTTPStatus.SERVICE_UNAVAILABLE, NOT_SAVED_MESSAGE
        return PlainTextResponse(message, status)

    def _export_drawings(self, record: WorkspaceRecord, key: str) -> Response:
        room = record.workspace.state.room
        if room is None or self._context.registry.find_record(key) is not record:
            return PlainTextResponse("Only the presenter can download the drawings.", HTTPStatus.FORBIDDEN)
        rows = room.rows[room.digit_ids]
        return Response(dataset_csv(rows["pixels"], rows["label"]), media_type="text/csv")

    def _submit_drawing(self, record: WorkspaceRecord, body: bytes) -> tuple[HTTPStatus, str]:
        status, message = HTTPStatus.NO_CONTENT, ""
        try:
            drawing, room = SUBMISSION.validate_json(body), record.workspace.state.room
            phone, serial = drawing["phone"], drawing["serial"]
            if not (room and room.has_drawing(phone, serial)):  # A retry succeeds without adding anything.
                audience.check_room_capacity(room, phone)
                if not self._check_rate_limits(
                    {record.key: MAX_SUBMISSIONS_PER_ROOM, (record.key, phone): MAX_SUBMISSIONS_PER_PHONE}
                ):
                    return (
                        HTTPStatus.TOO_MANY_REQUESTS,
                        "Too many drawings at once. Wait a few seconds, and press Send again.",
                    )
                record.workspace.dispatch(
                    audience.submit_drawing, phone, serial, drawing["label"], drawing["strokes"]
                )
        except ValidationError:
            message = "A drawing is JSON with the integers phone, serial and label (0 to 9), and its strokes."
            status = HTTPStatus.BAD_REQUEST
        except InputError as error:
            is_valid = isinstance(error, audience.SubmissionRejectedError)
            status, message = HTTPStatus.CONFLICT if is_valid else HTTPStatus.BAD_REQUEST, str(error)
        # Eviction empties the workspace, which looks like a closed room. A retry loads it from disk.
        if status == HTTPStatus.CONFLICT and not self._context.registry.has_record(record):
            return HTTPStatus.SERVICE_UNAVAILABLE, NOT_SAVED_MESSAGE
        return status, message

    def _check_rate_limits(self, limits: dict[Any, int]) -> bool:
        if any(self._submissions.count_events(key) >= limit for key, limit in limits.items()):
            return False
        for key in limits:
            self._submissions.add_event(key)
        return True


async def _read_body(request: Request) -> bytes | None:
    """Return None as soon as the body is known to exceed MAX_BODY_BYTES."""
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        return None
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > MAX_BODY_BYTES:
            return None
    return body
