"""The message that a page sends, over the WebSocket or else through Streamlit, and how it is applied.

The page numbers its commands and resends each until a view model acknowledges it. Each command is therefore
applied exactly once, and in order.
"""

from dataclasses import replace
from typing import Annotated, Any, NamedTuple, NotRequired, TypedDict

from pydantic import AfterValidator, Field, TypeAdapter

from mnist_app.server.context import AppContext
from mnist_app.server.error_logging import report_error
from mnist_app.server.registry import WorkspaceRecord
from mnist_app.workspace import inspection
from mnist_app.workspace.commands import (
    canvas_commands,
    experiment_commands,
    kiosk_commands,
    playback_commands,
    room_commands,
    run_commands,
    sweep_commands,
)
from mnist_app.workspace.state import WorkspaceState
from mnist_app.workspace.workspace import AnyCommand, BoundCommand, Workspace

type Coordinate = Annotated[float, Field(gt=-1e6, lt=1e6)]
type StrokePoints = Annotated[tuple[tuple[Coordinate, Coordinate], ...], Field(min_length=1)]

NO_ARGUMENTS = TypeAdapter[Any](tuple[()])
ONE_INTEGER = TypeAdapter[Any](tuple[int])

# By name in the message: the command, and the schema of its arguments.
CLIENT_COMMANDS: dict[str, tuple[AnyCommand, TypeAdapter[Any]]] = {
    "addStroke": (canvas_commands.add_stroke, TypeAdapter(tuple[StrokePoints])),
    "clearCanvas": (canvas_commands.clear_canvas, NO_ARGUMENTS),
    "undoCanvasEdit": (canvas_commands.undo_canvas_edit, NO_ARGUMENTS),
    "showExample": (canvas_commands.show_example, NO_ARGUMENTS),
    "selectDigit": (canvas_commands.select_digit, ONE_INTEGER),
    "openUnit": (inspection.open_unit, ONE_INTEGER),
    "toggleTraining": (playback_commands.toggle_training, NO_ARGUMENTS),
    "requestStep": (playback_commands.request_step, NO_ARGUMENTS),
    "showNextExperiment": (experiment_commands.show_next_experiment, NO_ARGUMENTS),
    "showPreviousExperiment": (experiment_commands.show_previous_experiment, NO_ARGUMENTS),
    "exitPresenterMode": (lambda state: replace(state, is_presenting=False), NO_ARGUMENTS),
    "rewindRun": (run_commands.rewind_run, TypeAdapter(tuple[int | None])),
    "selectRun": (run_commands.select_run, ONE_INTEGER),
    "renameRun": (run_commands.rename_run, TypeAdapter(tuple[int, str])),
    "setRunPlotted": (run_commands.set_run_plotted, TypeAdapter(tuple[int, bool])),
    "copyRunSettings": (run_commands.copy_run_settings, ONE_INTEGER),
    "revealTestAccuracy": (run_commands.reveal_test_accuracy, ONE_INTEGER),
    "deleteRun": (run_commands.delete_run, ONE_INTEGER),
    "selectSweepCell": (sweep_commands.select_sweep_cell, ONE_INTEGER),
    "uncoverDrawing": (room_commands.uncover_drawing, ONE_INTEGER),
    "removeFromWall": (room_commands.remove_from_wall, ONE_INTEGER),
    "removeCoveredDrawings": (room_commands.remove_covered_drawings, NO_ARGUMENTS),
    "undoRemoval": (room_commands.undo_removal, NO_ARGUMENTS),
    "showWallDrawing": (room_commands.show_wall_drawing, ONE_INTEGER),
    "turnWallPage": (room_commands.turn_wall_page, ONE_INTEGER),
    "recordActivity": (kiosk_commands.record_activity, NO_ARGUMENTS),
    "startKioskRun": (kiosk_commands.start_kiosk_run, NO_ARGUMENTS),
}
KIOSK_ONLY_COMMANDS = {"recordActivity", "startKioskRun"}
KIOSK_COMMANDS = {"addStroke", "clearCanvas", "selectDigit", *KIOSK_ONLY_COMMANDS}  # Others would leave it.


class ClientCommand(NamedTuple):
    sequence: int
    name: str
    arguments: tuple[Any, ...]


def _validate_command(command: ClientCommand) -> ClientCommand:
    if command.name not in CLIENT_COMMANDS:
        raise ValueError(f"unknown command {command.name!r}")
    return command._replace(arguments=CLIENT_COMMANDS[command.name][1].validate_python(command.arguments))


class ClientMessage(TypedDict):
    key: str
    clientId: str
    commands: list[Annotated[ClientCommand, AfterValidator(_validate_command)]]
    activeStroke: StrokePoints | None
    cachedWall: NotRequired[tuple[str, int, int] | None]  # room code, and first and last cached drawing id


CLIENT_MESSAGE = TypeAdapter(ClientMessage)


def handle_client_message(context: AppContext, record: WorkspaceRecord, message: ClientMessage) -> None:
    workspace, client_id = record.workspace, message["clientId"]
    for command in message["commands"]:
        if command.sequence > workspace.state.acked_sequence:
            _apply_command(workspace, client_id, command)
    workspace.dispatch(_update_client_state, message)
    if message["commands"] or message["activeStroke"]:
        context.throttle.drawing.add_event(record.key)


def _apply_command(workspace: Workspace, client_id: str, command: ClientCommand) -> None:
    def apply_once(state: WorkspaceState, apply: BoundCommand) -> WorkspaceState:
        if state.client_id != client_id or command.sequence <= state.acked_sequence:
            return state
        return replace(apply(state), acked_sequence=command.sequence)

    if command.name not in KIOSK_COMMANDS if workspace.state.kiosk else command.name in KIOSK_ONLY_COMMANDS:
        workspace.dispatch(apply_once, lambda state: state)
        return
    try:
        workspace.dispatch(
            apply_once, workspace.prepare_command(CLIENT_COMMANDS[command.name][0], *command.arguments)
        )
    except Exception as error:  # A failed command is acknowledged too, or the page would resend it forever.
        message = report_error(error, f"The command {command.name}")
        workspace.dispatch(apply_once, lambda state: state.add_notification(message))


def _update_client_state(state: WorkspaceState, message: ClientMessage) -> WorkspaceState:
    if state.client_id != message["clientId"]:
        return state
    if message["activeStroke"] != state.canvas.active_stroke:
        state = canvas_commands.update_canvas(state, active_stroke=message["activeStroke"])
    code, first_id, last_id = message.get("cachedWall") or ("", 0, -1)
    if state.room:
        cached_ids = range(first_id, last_id + 1) if code == state.room.code else range(0)
        if cached_ids != state.room.client_cached_ids:
            state = room_commands.update_room(state, client_cached_ids=cached_ids)
    return state
