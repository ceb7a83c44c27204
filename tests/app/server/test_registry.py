import pytest

from mnist_app.persistence.store import get_workspace_id
from mnist_app.server.registry import INACTIVITY_TIMEOUT_SECONDS
from mnist_app.workspace.commands.run_commands import rename_run
from tests.app.client import KEY, Client

WORKSPACE_ID = get_workspace_id(KEY)


@pytest.fixture
def saved_client(client, pretrained):
    client.add_model("Mine", pretrained)
    client.run_maintenance()
    return client


def close_page(client):
    client.clock.now += INACTIVITY_TIMEOUT_SECONDS + 1
    client.run_maintenance()


def list_descriptions(registry, workspace_ids=None):
    return sorted(saved.description for saved in registry.list_saved_work(workspace_ids))


def test_a_deleted_workspace_is_removed_from_the_disk(saved_client):
    assert saved_client.registry.delete_workspace(WORKSPACE_ID)
    saved_client.run_maintenance()
    assert not list(saved_client.registry.store.root.iterdir())
    assert not saved_client.registry.save_workspace(saved_client.record)


def test_evicting_a_deleted_workspace_leaves_its_successor_alone(client, clock):
    """Maintenance iterates over a copy of the records, so it can hold one that has been deleted."""
    clock.now += 100
    client.registry.delete_workspace(WORKSPACE_ID)
    successor = Client(client.context)
    client.registry.evict_workspace(client.record)
    assert client.registry.records == [successor.record]


def test_a_list_for_some_ids_omits_all_other_work(saved_client, pretrained):
    Client(saved_client.context, "other").add_model("Theirs", pretrained)
    assert list_descriptions(saved_client.registry, {WORKSPACE_ID}) == ["1 run (Mine)"]
    assert list_descriptions(saved_client.registry) == ["1 run (Mine)", "1 run (Theirs)"]


def test_work_that_is_opened_by_id_stays_under_its_original_key(saved_client, create_context):
    registry = create_context().registry
    record = registry.open_record_by_id(WORKSPACE_ID)
    assert record.workspace.state.run.name == "Mine"
    assert registry.find_record(record.key) is record
    assert registry.open_record(KEY) is record
    assert record.key == KEY


@pytest.mark.parametrize("key", [WORKSPACE_ID, f"{WORKSPACE_ID}:", f"{WORKSPACE_ID}:{'0' * 32}"])
def test_an_id_is_not_a_key(saved_client, create_context, key):
    registry = create_context().registry
    registry.open_record_by_id(WORKSPACE_ID)
    assert registry.find_record(key) is None
    assert not registry.open_record(key).workspace.state.has_work


def test_a_second_server_gets_a_copy_of_open_work_and_cannot_delete_it(saved_client, create_context):
    second = Client(create_context(is_restart=False))
    assert "copy of the work in another server" in second.state.notification
    assert not second.registry.delete_workspace(WORKSPACE_ID)
    for client, name in (saved_client, "First"), (second, "Second"):
        client.send_command("renameRun", 1, name)
        client.run_maintenance()
    assert list_descriptions(second.registry) == ["1 run (First)", "1 run (Second)"]


def test_two_servers_that_create_the_same_workspace_both_keep_theirs(client, create_context, pretrained):
    second = Client(create_context(is_restart=False))
    for owner, name in (client, "First"), (second, "Second"):
        owner.add_model(name, pretrained)
        owner.run_maintenance()
    assert list_descriptions(client.registry) == ["1 run (First)", "1 run (Second)"]
    assert second.registry.find_record(second.record.key) is second.record


def test_work_moves_between_servers_once_its_page_is_closed(saved_client, create_context):
    close_page(saved_client)
    second = Client(create_context(is_restart=False))
    second.send_command("renameRun", 1, "Second")
    close_page(second)
    saved_client.run_maintenance()
    first = Client(saved_client.context)
    assert (first.record.key, first.run.name) == (KEY, "Second")


def test_a_page_that_wakes_does_not_overwrite_another_servers_change(saved_client, create_context):
    close_page(saved_client)
    second = Client(create_context(is_restart=False))
    second.send_command("renameRun", 1, "Second")
    close_page(second)
    saved_client.registry.find_record(KEY)
    saved_client.send_command("renameRun", 1, "First")
    saved_client.run_maintenance()
    assert list_descriptions(second.registry) == ["1 run (First)", "1 run (Second)"]


def test_a_room_is_found_after_a_restart_without_activating_its_workspace(client, audience, create_context):
    client.run_maintenance()
    registry = create_context().registry
    record = registry.find_room_record(client.state.room.code)
    assert registry.is_inactive(record)
    assert registry.open_record(KEY) is record


def test_a_room_that_another_server_has_open_is_not_found(client, audience, create_context):
    client.run_maintenance()
    assert create_context(is_restart=False).registry.find_room_record(client.state.room.code) is None


def test_unknown_room_codes_share_one_scan(saved_client, create_context, monkeypatch):
    registry, scanned_ids = create_context().registry, []
    monkeypatch.setattr(registry.store, "find_workspace", scanned_ids.append)
    assert [registry.find_room_record(code) for code in ("", "AAAAAA", "BBBBBB")] == [None] * 3
    assert scanned_ids == [WORKSPACE_ID]


def test_concurrent_saves_leave_the_latest_state_on_disk(saved_client, run_concurrently):
    def rename_and_save(prefix):
        for index in range(10):
            saved_client.dispatch(rename_run, 1, f"{prefix}{index}")
            assert saved_client.registry.save_workspace(saved_client.record)

    run_concurrently(lambda: rename_and_save("a"), lambda: rename_and_save("b"))
    assert list_descriptions(saved_client.registry) == [f"1 run ({saved_client.run.name})"]
