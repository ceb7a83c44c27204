"""A budget and an expiry for uploaded files, which Streamlit keeps in memory without any limit."""

import asyncio
from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mnist_app.server import streamlit_compat

MAX_SESSION_UPLOAD_BYTES = 500_000_000
MAX_TOTAL_UPLOAD_BYTES = 1_000_000_000
MIN_COUNTED_BYTES = 1_000_000  # Each file counts as at least this, which also limits the number of files.
STALL_TIMEOUT_SECONDS = 60.0
DATASET_EXPIRY_SECONDS = 1800.0  # for files that wait for the Data tab's Load button
UNUSED_EXPIRY_SECONDS = 30.0  # Every other uploader consumes its file at once.

# By HTTP status. Streamlit displays only the status, so upload_errors.js substitutes these messages.
UPLOAD_ERRORS = {
    408: "The upload stalled. Try it again.",
    411: "The browser did not say how large the file is.",
    413: f"Your uploads may add up to {MAX_SESSION_UPLOAD_BYTES // 10**6} MB. Remove a file, or gzip it.",
    507: "The server is holding too many uploads just now. Try again in a minute.",
}


class UploadBudget:
    """Middleware that rejects an upload by its Content-Length, before any of it is read."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._in_flight: list[tuple[str, int]] = []  # session id and size

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "PUT" or not (match := streamlit_compat.UPLOAD_PATH.search(scope["path"])):
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        length = "" if "transfer-encoding" in headers else headers.get("content-length", "")
        if status := self._find_error_status(match["session_id"], int(length)) if length.isdecimal() else 411:
            return await PlainTextResponse(UPLOAD_ERRORS[status], status)(scope, receive, send)

        async def receive_with_timeout() -> Message:
            try:
                return await asyncio.wait_for(receive(), STALL_TIMEOUT_SECONDS)
            except TimeoutError:
                raise ClientDisconnect from None

        self._in_flight.append(upload := (match["session_id"], int(length)))
        try:
            await self._app(scope, receive_with_timeout, send)
        except ClientDisconnect:
            await PlainTextResponse(UPLOAD_ERRORS[408], 408)(scope, receive, send)
        finally:
            self._in_flight.remove(upload)

    def _find_error_status(self, session_id: str, new_size: int) -> int | None:
        stored = [(owner, size) for (owner, _), size in streamlit_compat.get_upload_sizes().items()]
        files = [
            (owner, max(size, MIN_COUNTED_BYTES))
            for owner, size in [*stored, *self._in_flight, (session_id, new_size)]
        ]
        if sum(size for owner, size in files if owner == session_id) > MAX_SESSION_UPLOAD_BYTES:
            return 413
        return 507 if sum(size for _, size in files) > MAX_TOTAL_UPLOAD_BYTES else None


class UploadExpiry:
    """Frees uploaded files that will not be used, such as those of a closed page."""

    def __init__(self) -> None:
        self._arrival_times: dict[tuple[str, str], float] = {}
        self._abandoned: set[tuple[str, str]] = set()  # The Data tab's uploaders are empty when it reopens.

    def discard_expired(self, now: float, data_tab_session_ids: Collection[str]) -> None:
        self._arrival_times = {
            file: self._arrival_times.get(file, now) for file in streamlit_compat.get_upload_sizes()
        }
        self._abandoned &= set(self._arrival_times)
        for file, arrival_time in self._arrival_times.items():
            session_id, _ = file
            if not (session_id in data_tab_session_ids and streamlit_compat.is_session_connected(session_id)):
                self._abandoned.add(file)
            if now - arrival_time > (
                UNUSED_EXPIRY_SECONDS if file in self._abandoned else DATASET_EXPIRY_SECONDS
            ):
                streamlit_compat.discard_upload(*file)
                streamlit_compat.close_if_disconnected(session_id)
