import io
import json
import sys
import zipfile

import pytest

from tests.app.client import Client


@pytest.fixture
def directory(client, pretrained, tmp_path, monkeypatch):
    """The directory of a saved workspace that no server has open."""
    monkeypatch.setenv("DIGIT_LAB_DATA", str(tmp_path))
    client.add_model("Mine", pretrained)
    client.run_maintenance()
    client.record.directory.release_lock()
    return client.record.directory


def test_list_describes_each_workspace(directory, run_cli):
    status, output, _ = run_cli("work list")
    row, total = output.splitlines()
    assert (status, row[:8], total[:12]) == (0, directory.workspace_id[:8], "1 workspace,")
    assert row.endswith(" MB  1 run (Mine)")
    (entry,) = json.loads(run_cli("work list --json")[1])
    assert entry["id"] == directory.workspace_id
    assert entry["bytes"] == sum(path.stat().st_size for path in directory.path.glob("[!.]*"))


def test_exported_work_can_be_deleted_and_unpacked_again(directory, run_cli, create_context):
    assert run_cli(f"work export {directory.workspace_id[:8]} --out work.zip")[0] == 0
    assert run_cli(f"work delete {directory.workspace_id[:8]} --yes")[0] == 0
    assert not directory.path.exists()
    with zipfile.ZipFile("work.zip") as archive:
        archive.extractall(directory.path.parent)
    assert Client(create_context()).run.name == "Mine"


@pytest.mark.parametrize("arguments", ["delete {} --yes", "export {} --out work.zip"])
def test_work_that_a_server_has_open_is_left_alone(directory, run_cli, arguments):
    directory.acquire_lock()
    status, _, error = run_cli(f"work {arguments.format(directory.workspace_id)}")
    assert (status, "is open in a server" in error) == (1, True)
    assert directory.read_index()


@pytest.mark.parametrize(
    ("is_terminal", "answer", "expected_status"), [(True, "y\n", 0), (True, "\n", 1), (False, "y\n", 2)]
)
def test_delete_needs_confirmation(directory, run_cli, monkeypatch, is_terminal, answer, expected_status):
    monkeypatch.setattr(sys, "stdin", io.StringIO(answer))
    monkeypatch.setattr(sys.stdin, "isatty", lambda: is_terminal)
    assert run_cli(f"work delete {directory.workspace_id}")[0] == expected_status
    assert directory.path.exists() == (expected_status != 0)


def test_an_unknown_id_is_an_error(directory, run_cli):
    status, _, error = run_cli("work delete xyz --yes")
    assert (status, "'xyz' matches 0 workspaces" in error) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "expected_host", "expected_options"),
    [
        ("", "127.0.0.1", (False, None)),
        ("--room-only --retention-days 90", "0.0.0.0", (True, 90)),
        ("--room-only --host ::", "::", (True, None)),
    ],
)
def test_serve_passes_on_its_options(run_cli, serve_calls, arguments, expected_host, expected_options):
    run_cli(f"serve {arguments}")
    (call,) = serve_calls
    assert (call.options[0], call.application[2:]) == (expected_host, expected_options)
