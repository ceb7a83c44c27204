import asyncio

import pytest

from mnist_app.server import streamlit_compat, uploads
from mnist_app.server.uploads import UploadBudget, UploadExpiry
from mnist_core.files import MB
from tests.app.event_loop import run_coroutine


@pytest.fixture
def stored_sizes(monkeypatch):
    """Replace Streamlit's store of uploads. The session "closed" has no connection."""
    sizes = {}
    monkeypatch.setattr(streamlit_compat, "get_upload_sizes", sizes.copy)
    monkeypatch.setattr(streamlit_compat, "discard_upload", lambda *file: sizes.pop(file))
    monkeypatch.setattr(streamlit_compat, "is_session_connected", lambda session_id: session_id != "closed")
    monkeypatch.setattr(streamlit_compat, "close_if_disconnected", lambda session_id: None)
    return sizes


def upload_concurrently(stored_sizes, files, stall=False):
    """Return the HTTP status of every file, and the number of files whose body was read."""
    statuses, read_indices = {}, []

    async def store_upload(scope, receive, send):
        size = (await receive())["size"]
        stored_sizes[tuple(scope["path"].split("/")[-2:])] = size
        await send({"status": 204})

    async def upload_file(budget, index, session_id, size):
        async def receive():
            read_indices.append(index)
            await asyncio.sleep(3600 if stall else 0)  # Even 0 lets the other uploads begin.
            return {"size": size}

        async def send(message):
            statuses.setdefault(index, message.get("status"))

        headers = [(b"content-length", b"%d" % size) if size else (b"transfer-encoding", b"chunked")]
        path = f"/base/_stcore/upload_file/{session_id}/{len(stored_sizes)}-{index}"
        await budget({"type": "http", "method": "PUT", "path": path, "headers": headers}, receive, send)

    async def upload_files():
        budget = UploadBudget(store_upload)
        await asyncio.gather(*(upload_file(budget, index, *file) for index, file in enumerate(files)))

    run_coroutine(upload_files())
    return [statuses[index] for index in range(len(files))], len(read_indices)


def test_uploads_in_flight_count_towards_the_sessions_budget(stored_sizes):
    assert upload_concurrently(stored_sizes, [("a", 110 * MB)] * 12) == ([204] * 4 + [413] * 8, 4)


def test_stored_uploads_count_towards_their_own_sessions_budget(stored_sizes):
    stored_sizes["a", "file"] = 440 * MB
    files = [("a", 61 * MB), ("a", 60 * MB), ("b", 110 * MB)]
    assert upload_concurrently(stored_sizes, files) == ([413, 204, 204], 2)


def test_all_sessions_share_one_total_budget(stored_sizes):
    assert upload_concurrently(stored_sizes, [(name, 300 * MB) for name in "abcd"]) == (
        [204, 204, 204, 507],
        3,
    )


def test_a_tiny_file_counts_as_one_megabyte(stored_sizes):
    stored_sizes["a", "file"] = 900 * MB
    assert upload_concurrently(stored_sizes, [("b", 1)] * 101)[0] == [204] * 100 + [507]


def test_an_upload_without_a_length_is_rejected_unread(stored_sizes):
    assert upload_concurrently(stored_sizes, [("a", None)]) == ([411], 0)


def test_a_stalled_upload_times_out(stored_sizes, monkeypatch):
    monkeypatch.setattr(uploads, "STALL_TIMEOUT_SECONDS", 0)
    assert upload_concurrently(stored_sizes, [("a", MB)], stall=True)[0] == [408]
    assert not stored_sizes


def test_uploads_expire_later_on_an_open_data_tab(stored_sizes):
    stored_sizes.update({(session_id, "file"): MB for session_id in ("closed", "loading", "returning")})
    expiry, remaining = UploadExpiry(), []
    for now in 0, 29, 31, 1799, 1801:
        expiry.discard_expired(now, {"closed", "loading", "returning"} if now else {"closed", "loading"})
        remaining.append(sorted(session_id for session_id, _ in stored_sizes))
    assert remaining == [["closed", "loading", "returning"]] * 2 + [["loading"]] * 2 + [[]]
