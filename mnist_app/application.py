"""Assemble the context, the endpoints and the page into a server, for `serve` and for `streamlit run`.

The server starts listening before NumPy and the rest of the app are imported. They load in the background
while the browser loads Streamlit's own scripts.
"""

import contextlib
import ctypes
import functools
import gc
import importlib
import logging
import socket
import sys
import threading
import time
import tomllib
from asyncio import CancelledError
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any
lazy import resource
lazy import webbrowser

import streamlit as st
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.middleware import Middleware
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocket

from mnist_app.server.request_checks import WILDCARD_ADDRESSES, add_request_checks
from mnist_app.server.streamlit_compat import patch_streamlit
from mnist_app.server.uploads import UploadBudget
from mnist_core.parallel import WORKER_COUNT, limit_blas_threads
lazy from mnist_app.persistence.store import WorkspaceStore, get_default_root
lazy from mnist_app.server.context import AppContext
lazy from mnist_app.server.room_endpoint import RoomEndpoint
lazy from mnist_app.server.websocket import serve_websocket
lazy from mnist_app.ui.page import render_page
lazy from mnist_app.ui.view_model import build_view_model
lazy from mnist_core import InputError, Model, load_mnist, load_model
lazy from mnist_core.serialization.model_file import MODELS_DIRECTORY
lazy from mnist_core.student import StudentCode

PRELOAD_DELAY_SECONDS = 3.0  # leaves the processor to the browser while it loads the first page
M_ARENA_MAX = -8  # from glibc's malloc.h
MIN_OPEN_FILE_LIMIT = 4096  # Each page holds two sockets and a file lock, and macOS allows 256 by default.


class Application:
    def __init__(
        self,
        extra_models: dict[str, Model] | None = None,
        code: StudentCode | None = None,
        room_only: bool = False,
        retention_days: int | None = None,
    ) -> None:
        """Pages open on the last of `extra_models`, or else on the pretrained model."""
        self._extra_models, self._code = extra_models or {}, code
        self._room_only, self._retention_days = room_only, retention_days
        self._context: AppContext | None = None
        self._lock = threading.Lock()
        patch_streamlit()
        # glibc gives threads up to eight heaps per core, and each heap stays as large as it ever was.
        with contextlib.suppress(AttributeError, OSError, TypeError):  # Other systems have no mallopt.
            ctypes.CDLL(None).mallopt(M_ARENA_MAX, WORKER_COUNT)
        _raise_open_file_limit()

    def get_context(self) -> AppContext:
        """Return the context. The first call creates it and starts its threads."""
        with self._lock:
            if self._context is None:
                models = {
                    "Pretrained": load_model(),
                    "Original script": load_model(MODELS_DIRECTORY / "original.npz"),
                }
                limit_blas_threads()
                store = WorkspaceStore(get_default_root(), self._retention_days)
                initial_index = -1 if self._extra_models else 0
                self._context = AppContext(
                    models | self._extra_models, store, initial_index, self._code, room_only=self._room_only
                )
                self._context.start_threads()
            return self._context

    def render_page(self) -> None:
        render_page(self.get_context())

    def build_app_options(self) -> dict[str, Any]:
        """Return the keyword arguments for `st.App`."""
        middleware = [
            Middleware(add_request_checks, room_only=self._room_only),
            Middleware(UploadBudget),
            Middleware(self._add_endpoints),
        ]
        return {"middleware": middleware, "lifespan": self._manage_lifespan}

    def _add_endpoints(self, app: ASGIApp) -> ASGIApp:
        """Route to the app's own endpoints under any path prefix, since a proxy may or may not strip one."""
        get_room_endpoint = functools.cache(lambda context: RoomEndpoint(context))

        async def route_request(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] == "websocket" and scope["path"].endswith("/api/pen"):
                context = await run_in_threadpool(self.get_context)
                await serve_websocket(context, build_view_model, WebSocket(scope, receive, send))
            elif scope["type"] == "http" and "room" in QueryParams(scope["query_string"]):
                await get_room_endpoint(await run_in_threadpool(self.get_context))(scope, receive, send)
            else:
                await app(scope, receive, send)

        return route_request

    @contextlib.asynccontextmanager
    async def _manage_lifespan(self, app: st.App) -> AsyncIterator[None]:
        logging.getLogger("uvicorn.error").addFilter(_is_unexpected_log_record)
        threading.Thread(target=self._open_browser_and_preload, daemon=True).start()
        try:
            yield
        finally:
            self.get_context().shut_down()

    def _open_browser_and_preload(self) -> None:
        if not st.get_option("server.headless"):
            host = st.get_option("server.address")
            host = "localhost" if host in WILDCARD_ADDRESSES else f"[{host}]" if ":" in host else host
            path = st.get_option("server.baseUrlPath").strip("/")
            webbrowser.open(f"http://{host}:{st.get_option('server.port')}/{path}".rstrip("/"))
        self.get_context()
        importlib.import_module("mnist_app.ui.page")
        load_mnist()
        time.sleep(PRELOAD_DELAY_SECONDS)
        importlib.import_module("scipy.sparse")  # for the first run's augmentation
        gc.freeze()  # Otherwise every full collection scans the libraries' objects while the pens wait.


@functools.cache
def get_script_application() -> Application:
    """Return the application for streamlit_app.py, which Streamlit executes again for every rerun."""
    return Application()


def _raise_open_file_limit() -> None:
    if sys.platform != "win32":
        soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft_limit < MIN_OPEN_FILE_LIMIT:
            with contextlib.suppress(OSError, ValueError):  # The hard limit may be lower.
                resource.setrlimit(resource.RLIMIT_NOFILE, (MIN_OPEN_FILE_LIMIT, hard_limit))


def _is_unexpected_log_record(record: logging.LogRecord) -> bool:
    """A second Ctrl-C cancels the shutdown. Starlette passes that to uvicorn as a formatted traceback."""
    return CancelledError.__name__ not in record.getMessage()


def _flatten_table(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    options: dict[str, Any] = {}
    for name, value in table.items():
        options |= (
            _flatten_table(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
        )
    return options


def run_server(
    application: Application, host: str, port: int | None, prefix: str, open_browser: bool
) -> None:
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
        try:
            if sys.platform != "win32":  # There, this option would allow binding a port that is in use.
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((host, port or 0))
        except OSError as error:
            raise InputError(
                f"cannot listen on --host {host} --port {port or 8501}: {error.strerror}"
            ) from error

    packaged_config = Path(__file__).with_name("config.toml")  # Only the wheel has this copy.
    config_path = (
        packaged_config if packaged_config.exists() else Path(__file__).parents[1] / ".streamlit/config.toml"
    )
    options = _flatten_table(tomllib.loads(config_path.read_text()))
    del options["browser.serverAddress"]  # Without it, Streamlit prints the address for other computers.
    options |= {"server.address": host, "server.baseUrlPath": prefix.strip("/")}
    options |= {"server.port": port} if port else {}
    options |= {} if open_browser else {"server.headless": True}
    st.App(application.render_page, **application.build_app_options()).run(config=options)
