from types import SimpleNamespace

import pytest

from mnist_app.ui.common import sharing


@pytest.mark.parametrize(
    "url",
    [
        "http://localhost:8501",
        "http://127.0.0.2/",
        "http://[::1]:1",
        "http://0.0.0.0",
        "http://a.localhost",
        "",
    ],
)
def test_a_local_url_is_not_reachable_by_others(url):
    assert not sharing.is_reachable_by_others(url)


@pytest.mark.parametrize("url", ["http://192.0.2.7:8501", "https://lab.example/"])
def test_a_network_url_is_reachable_by_others(url):
    assert sharing.is_reachable_by_others(url)


@pytest.mark.parametrize(
    ("bind_address", "lan_address", "browser_url", "expected_url"),
    [
        ("0.0.0.0", "192.0.2.7", "http://localhost:8600/", "http://192.0.2.7:8600/"),
        ("::", "192.0.2.7", "http://[::1]:8600/digits/", "http://192.0.2.7:8600/digits/"),
        ("0.0.0.0", "192.0.2.7", "https://lab.test/digits/", "https://lab.test/digits/"),
        ("0.0.0.0", "127.0.0.1", "http://localhost:8600/", "http://localhost:8600/"),
        ("127.0.0.1", "192.0.2.7", "http://localhost:8600/", "http://localhost:8600/"),
    ],
)
def test_a_shared_server_replaces_localhost_by_its_lan_address(
    monkeypatch, bind_address, lan_address, browser_url, expected_url
):
    monkeypatch.setattr(sharing.st, "get_option", {"server.address": bind_address, "server.port": 8600}.get)
    monkeypatch.setattr(sharing.st, "session_state", SimpleNamespace(client={"address": browser_url}))
    monkeypatch.setattr(sharing.st, "context", SimpleNamespace(headers={}))
    monkeypatch.setattr(sharing, "get_lan_address", lambda: lan_address)
    assert sharing.get_public_url() == expected_url


def test_a_room_only_server_uses_its_lan_address_only_for_the_room(monkeypatch):
    monkeypatch.setattr(sharing.st, "get_option", {"server.address": "0.0.0.0", "server.port": 8600}.get)
    monkeypatch.setattr(sharing.st, "session_state", SimpleNamespace(client={"address": "http://localhost/"}))
    monkeypatch.setattr(sharing.st, "context", SimpleNamespace(headers={sharing.ROOM_ONLY_HEADER: "1"}))
    monkeypatch.setattr(sharing, "get_lan_address", lambda: "192.0.2.7")
    assert sharing.get_public_url() == "http://localhost/"
    assert sharing.get_public_url(is_room_link=True) == "http://192.0.2.7:8600/"
