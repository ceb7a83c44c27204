"""Data for the kiosk's message, its button, and the example strokes that it plays."""

from typing import TypedDict

from mnist_app.workspace.commands.kiosk_commands import IDLE_TIMEOUT_SECONDS
from mnist_app.workspace.state import Kiosk, WorkspaceState
from mnist_core.recognition.strokes.ink import CANVAS_SIZE, Stroke


class KioskGuideData(TypedDict):
    message: str
    isTraining: bool
    example: tuple[Stroke, ...]
    canvasSize: int
    idleTimeoutSeconds: float


def build_kiosk_guide(state: WorkspaceState, kiosk: Kiosk) -> KioskGuideData:
    message, is_training = state.notification or _format_message(state, kiosk), state.run.job is not None
    return {
        "message": message,
        "isTraining": is_training,
        "example": kiosk.example,
        "canvasSize": CANVAS_SIZE,
        "idleTimeoutSeconds": IDLE_TIMEOUT_SECONDS,
    }


def _format_message(state: WorkspaceState, kiosk: Kiosk) -> str:
    if kiosk.is_demo:
        return "Your turn: touch the screen and draw a digit."
    if state.run.is_builtin or state.run.is_initializing:
        return "Draw a digit, and a neural network reads it."
    accuracy = f"{state.run.source.curves[-1].test_accuracy:.0%} of test digits"
    if state.run.job:
        return f"Learning from nothing: it reads {accuracy}."
    return f"It has learned to read {accuracy}. Try yours."
