"""Middleware that checks a request's host and client before Streamlit or one of the app's routes sees it."""

import ipaddress
from collections.abc import Mapping
from urllib.parse import urlencode, urlsplit

import streamlit as st
from starlette.datastructures import Headers, MutableHeaders, QueryParams
from starlette.responses import HTMLResponse, PlainTextResponse
from starlette.status import HTTP_403_FORBIDDEN, WS_1008_POLICY_VIOLATION
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from mnist_app.server.streamlit_compat import add_xsrf_token

WILDCARD_ADDRESSES = ("0.0.0.0", "::")
PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip")
WRONG_HOST_MESSAGE = "This server answers only as localhost, or through a proxy that sets X-Forwarded-For."
ROOM_ONLY_HEADER = "x-digit-lab-room-only"  # added to a local WebSocket, so that the page knows the mode
ROOM_ONLY_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Digit Lab</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<body style="max-width: 30rem; margin: auto; padding: 1rem; font: 1rem/1.4 system-ui, sans-serif">
<h1>Only the room is shared</h1>
<p>To join it, scan the QR code on the presenter's screen, or type the whole link below that code.</p>
<p>The rest of Digit Lab opens only on the presenter's computer, at <code>localhost</code>.</p>
"""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.split(".")[-1] == "localhost"


def is_local_request(headers: Mapping[str, str], client_host: str | None) -> bool:
    """Return whether a browser on this computer sent the request directly, to a loopback hostname.

    A local proxy also connects from loopback, but adds a forwarding header. A website that rebinds its DNS
    name to 127.0.0.1 is recognized by the Host header.
    """
    return is_loopback(client_host or "") and _has_loopback_host(headers) and not is_forwarded(headers)


def add_request_checks(app: ASGIApp, room_only: bool = False) -> ASGIApp:
    """If `room_only`, a request that is not local can reach only the room endpoint."""

    async def check_request(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await app(scope, receive, send)
        headers, handler = MutableHeaders(scope=scope), app
        client_host, _ = scope.get("client") or (None, None)
        if not _is_host_allowed(headers):
            handler = _reject_request(scope, PlainTextResponse(WRONG_HOST_MESSAGE, HTTP_403_FORBIDDEN))
        elif room_only and not is_local_request(headers, client_host):
            if _is_room_request(scope):
                scope = _keep_only_room_code(scope)
            else:
                handler = _reject_request(scope, HTMLResponse(ROOM_ONLY_PAGE, HTTP_403_FORBIDDEN))
        elif scope["type"] == "http":
            _authorize_same_origin(headers)
        elif room_only:
            headers[ROOM_ONLY_HEADER] = "1"
        await handler(scope, receive, send)

    return check_request


def _reject_request(scope: Scope, http_response: ASGIApp) -> ASGIApp:
    return http_response if scope["type"] == "http" else WebSocketClose(WS_1008_POLICY_VIOLATION)


def _is_room_request(scope: Scope) -> bool:
    is_room_method = scope["type"] == "http" and scope["method"] in ("GET", "HEAD", "POST")
    return is_room_method and "room" in QueryParams(scope["query_string"])


def _keep_only_room_code(scope: Scope) -> Scope:
    """Drop the path and all other query parameters, so that they cannot select another route."""
    query = urlencode({"room": QueryParams(scope["query_string"])["room"]})
    return {**scope, "path": "/", "raw_path": b"/", "query_string": query.encode()}


def is_forwarded(headers: Mapping[str, str]) -> bool:
    return any(name in headers for name in PROXY_HEADERS)


def _has_loopback_host(headers: Mapping[str, str]) -> bool:
    try:
        return is_loopback(urlsplit(f"//{headers.get('host', '')}").hostname or "")
    except ValueError:
        return False


def _is_host_allowed(headers: Headers) -> bool:
    """Prevent DNS rebinding, in which a website reaches a loopback server by resolving its name to 127.0.0.1.

    A local proxy also passes on an outside name, but it adds forwarding headers. A website cannot add those
    to a WebSocket request, and without a WebSocket it gets neither a page nor any saved work.
    """
    if not is_loopback(st.get_option("server.address") or "") or st.get_option("server.allowedHosts"):
        return True  # The server is meant to be shared, or Streamlit checks its own list of names.
    return is_forwarded(headers) or _has_loopback_host(headers)


def _authorize_same_origin(headers: MutableHeaders) -> None:
    """Accept a matching Origin header, which a page cannot forge, in place of Streamlit's XSRF cookie.

    Uploads need that cookie, but browsers withhold cookies inside another site's frame.
    """
    origin = headers.get("origin", "").partition("://")[2]
    if origin and origin == headers.get("host"):
        add_xsrf_token(headers)
