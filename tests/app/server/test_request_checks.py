import pytest
from starlette.datastructures import Headers

from mnist_app.server import request_checks
from mnist_app.server.request_checks import ROOM_ONLY_HEADER, add_request_checks, is_local_request
from tests.app.event_loop import run_coroutine

REMOTE_CLIENT = "192.0.2.9"


@pytest.fixture(autouse=True)
def listen_on_all_addresses(monkeypatch):
    monkeypatch.setattr(request_checks.st, "get_option", {"server.address": "0.0.0.0"}.get)


def send_request(method, url, client_host=REMOTE_CLIENT, room_only=True):
    """Return the scope that reaches the app, or None, and the events that the middleware sends itself."""
    path, _, query = url.partition("?")
    scope = {"type": "websocket"} if method == "WEBSOCKET" else {"type": "http", "method": method}
    scope |= {"path": path, "query_string": query.encode(), "client": (client_host, 50000)}
    scope["headers"] = [(b"host", b"localhost:8501")]
    received_scopes, events = [None], []

    async def app(scope, receive, send):
        received_scopes.append(scope)

    async def send(event):
        events.append(event)

    run_coroutine(add_request_checks(app, room_only)(scope, None, send))
    return received_scopes[-1], events


@pytest.mark.parametrize(
    ("client_host", "headers", "expected"),
    [
        ("127.0.0.1", {"host": "localhost:8501"}, True),
        ("::1", {"host": "[::1]:8501"}, True),
        ("::ffff:127.0.0.1", {"host": "127.0.0.1"}, True),
        (REMOTE_CLIENT, {"host": "localhost:8501"}, False),
        (None, {"host": "localhost:8501"}, False),
        ("127.0.0.1", {"host": "localhost.example"}, False),
        ("127.0.0.1", {"host": "[::1"}, False),
        ("127.0.0.1", {}, False),
        ("127.0.0.1", {"host": "localhost", "X-Forwarded-For": "127.0.0.1"}, False),
        ("127.0.0.1", {"host": "localhost", "Forwarded": ""}, False),
    ],
)
def test_a_local_request_has_a_loopback_client_and_host_and_no_proxy(client_host, headers, expected):
    assert is_local_request(Headers(headers), client_host) is expected


@pytest.mark.parametrize(
    ("method", "url"),
    [
        *(("GET", url) for url in ("/", "/static/js/index.js", "/media/a.csv", "/_stcore/health")),
        *(("GET", f"/?{query}") for query in ("Room=A", "x=?room=A", "x=1;room=A", "x=1%26room=A")),
        *((method, "/_stcore/upload_file/a/b?room=A") for method in ("PUT", "DELETE", "OPTIONS")),
    ],
)
def test_room_only_answers_other_remote_requests_with_an_explanation(method, url):
    scope, (start, body) = send_request(method, url)
    assert (scope, start["status"]) == (None, 403)
    assert b"Only the room is shared" in body["body"]


@pytest.mark.parametrize("url", ["/_stcore/stream", "/_stcore/stream?room=A", "/api/pen?room=A"])
def test_room_only_closes_a_remote_websocket(url):
    scope, (event,) = send_request("WEBSOCKET", url)
    assert (scope, event["type"]) == (None, "websocket.close")


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize("path", ["/", "/digits/", "/media/a.csv", "/static/../_stcore/metrics"])
def test_room_only_passes_on_a_room_request_without_its_path_or_other_parameters(method, path):
    scope, _ = send_request(method, f"{path}?download&room=A&view=stand")
    assert (scope["path"], scope["query_string"]) == ("/", b"room=A")


@pytest.mark.parametrize(("client_host", "room_only"), [("127.0.0.1", True), (REMOTE_CLIENT, False)])
def test_the_whole_app_is_reachable_locally_or_without_room_only(client_host, room_only):
    assert send_request("PUT", "/upload", client_host, room_only)[0]["path"] == "/upload"
    scope, _ = send_request("WEBSOCKET", "/_stcore/stream", client_host, room_only)
    assert (ROOM_ONLY_HEADER in Headers(scope=scope)) == room_only
