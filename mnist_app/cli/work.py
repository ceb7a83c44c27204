"""List, export or delete the work that the app has saved."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
lazy import io
lazy import json
lazy import zipfile
lazy from datetime import datetime

from mnist_app.cli.options import UsageError, add_json_argument, print_error
from mnist_core.errors import InputError
lazy from mnist_app.formatting import format_count
lazy from mnist_app.persistence.directory import INDEX_FILE_NAME
lazy from mnist_app.persistence.store import SavedWorkspace, WorkspaceStore, get_default_root
lazy from mnist_core.files import MB, replace_unprintable, write_atomically

SHORT_ID_LENGTH = 8
ID_HELP = "A workspace's id from `digit-lab work list`, or the start of it."
LOCKED_MESSAGE = "is open in a server; close its page and wait two minutes, or stop the server"


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    add_json_argument(actions.add_parser("list", help="List every saved workspace, newest first."))
    export_parser = actions.add_parser("export", help="Copy a workspace's files to a zip file.")
    export_parser.add_argument("id", metavar="ID", help=ID_HELP)
    export_parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="The zip to write.")
    delete_parser = actions.add_parser("delete", help="Delete workspaces permanently.")
    delete_parser.add_argument("ids", nargs="+", metavar="ID", help=ID_HELP)
    delete_parser.add_argument("--yes", action="store_true", help="Do not ask for confirmation.")


def run_command(options: Namespace) -> int:
    store = WorkspaceStore(get_default_root())
    actions = {"list": _list_workspaces, "export": _export_workspace, "delete": _delete_workspaces}
    return actions[options.action](store, options)


def _list_workspaces(store: WorkspaceStore, options: Namespace) -> int:
    workspaces = store.list_workspaces()
    if options.json:
        rows = [
            {
                "id": saved.workspace_id,
                "saved": datetime.fromtimestamp(saved.saved_at).astimezone().isoformat(timespec="seconds"),
                "bytes": saved.byte_count,
                "has_work": saved.has_work,
                "content": saved.description,
            }
            for saved in workspaces
        ]
        print(json.dumps(rows))
        return 0
    for saved in workspaces:
        print(_format_row(saved))
    megabytes = sum(saved.byte_count for saved in workspaces) / MB
    print(f"{format_count(len(workspaces), 'workspace')}, {megabytes:,.1f} MB, in {store.root}")
    return 0


def _export_workspace(store: WorkspaceStore, options: Namespace) -> int:
    directory = store.open_directory(_resolve_id(store, options.id).workspace_id)
    if not directory.acquire_lock():
        raise InputError(f"{options.id} {LOCKED_MESSAGE}")
    try:
        with zipfile.ZipFile(buffer := io.BytesIO(), "w", strict_timestamps=False) as archive:
            for name in INDEX_FILE_NAME, *sorted(directory.measure_data_files()):
                archive.write(directory.path / name, f"{directory.workspace_id}/{name}")
    finally:
        directory.release_lock()
    write_atomically(options.out, buffer.getvalue())
    print(f"Saved {options.out}")
    return 0


def _delete_workspaces(store: WorkspaceStore, options: Namespace) -> int:
    workspaces, status = list(dict.fromkeys(_resolve_id(store, prefix) for prefix in options.ids)), 0
    if not options.yes:
        if not (sys.stdin and sys.stdin.isatty()):
            raise UsageError("work delete needs --yes when it cannot ask on a terminal")
        print(*map(_format_row, workspaces), "Delete permanently? [y/N] ", sep="\n", end="", flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            return print_error("nothing was deleted")
    for saved in workspaces:
        short_id = saved.workspace_id[:SHORT_ID_LENGTH]
        if store.delete_workspace(store.open_directory(saved.workspace_id)):
            print(f"Deleted {short_id}")
        else:
            status = print_error(f"{short_id} {LOCKED_MESSAGE}")
    return status


def _resolve_id(store: WorkspaceStore, prefix: str) -> SavedWorkspace:
    workspaces = store.list_workspaces(max_age_seconds=60) if prefix else []
    matches = [saved for saved in workspaces if saved.workspace_id.startswith(prefix)]
    if len(matches) != 1:
        raise InputError(f"the id {prefix!r} matches {len(matches)} workspaces; see `digit-lab work list`")
    return matches[0]


def _format_row(saved: SavedWorkspace) -> str:
    saved_at = datetime.fromtimestamp(saved.saved_at).astimezone()
    size, description = f"{saved.byte_count / MB:6.1f} MB", replace_unprintable(saved.description)
    return f"{saved.workspace_id[:SHORT_ID_LENGTH]}  {saved_at:%Y-%m-%d %H:%M}  {size}  {description}"
