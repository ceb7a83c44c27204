import errno
import json
import re

import numpy as np
import pytest

from mnist_app.server import join_page, room_endpoint
from mnist_app.workspace.commands import audience_commands
from mnist_app.workspace.commands.dataset_commands import set_dataset
from mnist_app.workspace.commands.room_commands import close_room, delete_room, open_room
from tests.app.client import KEY, Client
from tests.app.phone import ONE, SCRIBBLE, SEVEN


def test_any_ten_consecutive_phones_cover_all_digits_in_every_round(audience):
    pages = [audience.send_request()[1] for _ in range(13)][3:]
    digits = np.array([json.loads(re.search(r'"digits": (\[.*?\])', page)[1]) for page in pages])
    assert np.sort(digits, axis=0).T.tolist() == [list(range(10))] * 10
    assert np.sort(digits, axis=1).tolist() == [list(range(10))] * 10


@pytest.mark.parametrize("path", ["/", "/lab/", "/course/lab/"])
def test_the_join_page_is_served_at_any_path_with_no_key_and_no_absolute_url(audience, path):
    status, page = audience.send_request(code=audience.code.lower(), path=path)
    assert status == 200
    assert KEY not in page and not re.search(r"""://|["'`]/""", page)


def test_an_unknown_or_deleted_room_is_not_found(client, audience):
    assert audience.send_request(code="<script>")[0] == 404
    client.dispatch(delete_room)
    assert audience.submit_drawing() == 404


def test_a_retried_drawing_counts_once_per_phone(client, audience):
    assert [audience.submit_drawing(phone=phone, serial=9) for phone in [5] * 20 + [6]] == [204] * 21
    assert len(client.state.room.rows) == 2


def test_a_closed_room_accepts_only_retries(client, audience):
    audience.submit_drawing(phone=5, serial=9)
    client.dispatch(close_room)
    assert (audience.submit_drawing(phone=5, serial=9), audience.submit_drawing()) == (204, 409)
    assert len(client.state.room.rows) == 1
    assert "closed" in re.search('"error": "(.*?)"', audience.send_request()[1])[1]


@pytest.mark.parametrize(
    "fields",
    [
        *({"label": label} for label in (10, -1, "7", 7.0, True, None)),
        *({"serial": serial} for serial in (2**64, [], "x")),
        *({"strokes": strokes} for strokes in ([], [[]], None, 7, "seven", [7], [[7]], {"a": 1}, SEVEN * 31)),
        *({"strokes": [[(x, 9), (x, 99)]]} for x in (float("nan"), 1e30, 10**400, "x", None, 5000)),
        {"strokes": [[(1, 1), (9, 99)] * 1001]},
    ],
    ids=lambda fields: str(fields)[:30],
)
def test_an_invalid_drawing_is_rejected_and_not_stored(client, audience, fields):
    assert (audience.submit_drawing(**fields), len(client.state.room.rows)) == (400, 0)


@pytest.mark.parametrize(
    "body", [b"", b"\xff", b"[]", b"null", b"[" * 20_000], ids=lambda body: str(body[:5])
)
def test_a_body_that_is_not_a_json_object_is_rejected(audience, body):
    assert audience.send_request("POST", [body])[0] == 400


@pytest.mark.parametrize(("headers", "unread_count"), [([(b"content-length", b"1000000")], 100), ([], 96)])
def test_an_oversized_body_is_rejected_as_early_as_possible(audience, headers, unread_count):
    chunks = [b" " * 10_000] * 100
    assert (audience.send_request("POST", chunks, headers=headers)[0], len(chunks)) == (413, unread_count)


def test_a_request_from_another_origin_is_rejected(audience):
    assert (
        audience.send_request("POST", [b"{}"], headers=[(b"origin", b"http://elsewhere.invalid")])[0] == 403
    )


def test_rate_limits_apply_per_phone_and_per_room_for_ten_seconds(audience, clock, monkeypatch):
    monkeypatch.setattr(room_endpoint, "MAX_SUBMISSIONS_PER_ROOM", 15)
    assert [audience.submit_drawing(phone=99) for _ in range(11)] == [204] * 10 + [429]
    assert [audience.submit_drawing() for _ in range(6)] == [204] * 5 + [429]
    clock.now += 10
    assert audience.submit_drawing(phone=99) == 204


def test_capacity_limits_apply_per_phone_and_per_room(audience, monkeypatch):
    monkeypatch.setattr(audience_commands, "MAX_DRAWINGS_PER_PHONE", 2)
    monkeypatch.setattr(audience_commands, "MAX_ROOM_DRAWINGS", 5)
    assert [audience.submit_drawing(phone=99) for _ in range(3)] == [204, 204, 409]
    assert [audience.submit_drawing() for _ in range(4)] == [204, 204, 204, 409]


def test_a_room_counts_towards_the_memory_quota(client, audience, monkeypatch):
    client.dispatch(set_dataset, None)
    monkeypatch.setattr("mnist_app.workspace.state.QUOTA_BYTES", 5 * 784)
    assert [audience.submit_drawing() for _ in range(5)] == [204] * 4 + [409]


@pytest.mark.parametrize("is_evicted_first", [False, True])
def test_a_drawing_that_races_with_eviction_is_retried_and_stored_once(
    client, audience, clock, monkeypatch, is_evicted_first
):
    def dispatch_during_eviction(*arguments):
        monkeypatch.undo()
        if is_evicted_first:
            client.registry.evict_workspace(client.record)
        client.dispatch(*arguments)
        client.registry.evict_workspace(client.record)

    clock.now += 100
    monkeypatch.setattr(client.workspace, "dispatch", dispatch_during_eviction)
    assert audience.submit_drawing(phone=1, serial=1) == 503
    reopened = Client(client.context)
    assert audience.submit_drawing(phone=1, serial=1) == 204
    assert len(reopened.state.room.rows) == 1


def test_a_room_accepts_drawings_after_a_restart_without_its_presenter(client, audience, create_context):
    audience.submit_drawing(phone=1, serial=1)
    audience.connect_to(context := create_context())
    assert (audience.submit_drawing(phone=1, serial=1), audience.submit_drawing()) == (204, 204)
    state = Client(context).state
    assert (state.room.code, len(state.room.rows), state.tab) == (audience.code, 2, "Room")


def test_a_drawing_and_its_retries_succeed_only_once_it_is_on_disk(
    client, audience, restart_server, monkeypatch
):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(client.registry.store, "write_snapshot", raise_disk_full)
    assert [audience.submit_drawing(phone=1, serial=1) for _ in range(2)] == [503, 503]
    monkeypatch.undo()
    assert audience.submit_drawing(phone=1, serial=1) == 204
    assert restart_server().state.room.rows["serial"].tolist() == [1]


def test_polling_reports_whether_the_room_is_open_and_does_not_join_it(client, audience):
    statuses = []
    for command in close_room, open_room:
        client.dispatch(command)
        statuses.append(audience.send_request("HEAD")[0])
    assert (statuses, client.state.room.join_count) == ([409, 200], 0)


def test_only_the_presenter_downloads_the_uncovered_drawings(client, audience):
    def request_csv(key):
        query = f"room={audience.code}&download".encode()
        return audience.send_request("POST", [key.encode()], query_string=query)

    for label, strokes in (7, SEVEN), (3, SCRIBBLE), (2, SEVEN), (1, ONE):
        audience.submit_drawing(label, strokes)
    client.send_command("removeFromWall", 2)
    assert [line[0] for line in request_csv(KEY)[1].splitlines()[1:]] == ["7", "1"]
    other_key = Client(client.context, "b" * 32).record.key
    assert [request_csv(key)[0] for key in ("", audience.code, other_key)] == [403] * 3


@pytest.mark.parametrize(
    ("client_host", "headers", "expected_url"),
    [
        ("127.0.0.1", {}, ""),
        ("192.0.2.7", {b"host": b"192.0.2.7:8600"}, "http://localhost:8600/digits/"),
        ("192.0.2.7", {b"host": b"192.0.2.7:8600", b"forwarded": b"for=192.0.2.9"}, None),
        ("192.0.2.9", {b"host": b"192.0.2.7:8600"}, None),
    ],
)
def test_the_join_page_links_to_the_app_only_on_the_servers_computer(
    audience, monkeypatch, client_host, headers, expected_url
):
    options = {"server.address": "0.0.0.0", "server.baseUrlPath": "digits"}
    monkeypatch.setattr(join_page.st, "get_option", options.get)
    _, page = audience.send_request(headers=headers, client=(client_host, 50000), server=("192.0.2.7", 8600))
    assert json.loads(re.search('id="setup">(.*?)<', page)[1])["appUrl"] == expected_url


def test_a_second_tab_gets_the_drawings_but_not_the_phones(client, audience):
    audience.submit_drawing()
    copy = client.registry.copy_record(client.record).workspace
    assert [audience.submit_drawing(code=code) for code in (None, None, copy.state.room.code)] == [204] * 3
    assert (len(client.state.room.rows), len(copy.state.room.rows)) == (3, 2)
