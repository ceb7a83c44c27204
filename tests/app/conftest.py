import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from mnist_core import Settings
lazy from mnist_app.persistence.store import WorkspaceStore
lazy from mnist_app.server.context import AppContext
lazy from mnist_app.workspace.commands.room_commands import open_room
lazy from tests.app.client import Client, FakeClock
lazy from tests.app.phone import Audience


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def create_context(pretrained, clock, tmp_path):
    """Create a context on the same directory. A restart releases all locks, as the end of a process does."""
    contexts = []

    def release_locks():
        for context in contexts:
            for record in context.registry.records:
                record.directory.release_lock()

    def create(code=None, is_restart=True):
        if is_restart:
            release_locks()
        contexts.append(
            AppContext({"Pretrained": pretrained}, WorkspaceStore(tmp_path / "work"), 0, code, clock)
        )
        return contexts[-1]

    yield create
    release_locks()


@pytest.fixture
def create_client(create_context, small):
    """The client trains at full speed on 3,000 images, for 2 epochs of 24 steps."""

    def create(code=None):
        client = Client(create_context(code))
        client.update_state(custom_dataset=small, settings=Settings(epochs=2), full_speed=True)
        return client

    return create


@pytest.fixture
def client(create_client):
    return create_client()


@pytest.fixture
def restart_server(create_context):
    """Return a client that has reopened the saved workspace on a new context."""
    return lambda: Client(create_context())


@pytest.fixture
def audience(client):
    yield Audience(client.context, client.dispatch(open_room).room.code)
    assert client.context.throttle.queued_submission_count == 0  # Otherwise training would stay throttled.


@pytest.fixture
def run_concurrently():
    """Run two functions on two threads that one barrier releases, and switch between them very often."""
    barrier, switch_interval = threading.Barrier(2, timeout=60), sys.getswitchinterval()

    def call_after_barrier(function):
        barrier.wait()
        return function()

    sys.setswitchinterval(1e-6)
    with ThreadPoolExecutor(2) as executor:
        yield lambda first, second: list(executor.map(call_after_barrier, [first, second]))
    sys.setswitchinterval(switch_interval)
