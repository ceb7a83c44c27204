from types import SimpleNamespace

import pytest

from mnist_app.ui import handshake


@pytest.mark.parametrize(
    ("address", "room_only", "client_ip", "headers", "expected"),
    [
        ("127.0.0.1", False, None, {}, True),
        ("127.0.0.1", False, None, {"x-forwarded-for": "192.0.2.7"}, False),
        ("127.0.0.1", False, None, {"origin": "https://lab.test"}, False),  # a proxy that adds no header
        ("0.0.0.0", False, None, {}, False),
        ("0.0.0.0", True, None, {}, True),
        ("0.0.0.0", True, "192.0.2.7", {}, False),
    ],
)
def test_only_a_direct_local_page_of_an_unshared_server_can_access_all_work(
    monkeypatch, address, room_only, client_ip, headers, expected
):
    headers = {"host": "localhost:8501", "origin": "http://localhost:8501"} | headers
    request = SimpleNamespace(headers=headers, ip_address=client_ip)
    monkeypatch.setattr(handshake, "st", SimpleNamespace(context=request, get_option=lambda _: address))
    assert handshake.can_access_all_work(SimpleNamespace(room_only=room_only)) is expected
