"""Label the drawing, and fine-tune a copy of the model on it."""

from dataclasses import dataclass

from mnist_app.ui.common.panel import PanelCommands, make_selection_command, render_panel
from mnist_app.workspace.commands.dataset_commands import label_drawing
from mnist_app.workspace.commands.fine_tuning_commands import (
    can_undo_fine_tuning,
    fine_tune_copy,
    undo_fine_tuning,
)
from mnist_app.workspace.evaluation_set import find_held_out_set, find_scored_indices
from mnist_app.workspace.inspection import get_sample
from mnist_app.workspace.state import WorkspaceState
from mnist_app.workspace.workspace import AnyCommand, BoundCommand, SlowCommand, Workspace
from mnist_core import InputError


@dataclass(frozen=True)
class LabelSelection:
    label: int | None = None


def _count_taught_images(state: WorkspaceState) -> int:
    """Count the held-out images that the selected run's accuracy excludes."""
    examples = find_held_out_set(state) if state.run.fine_tuning else None
    return len(examples.labels) - len(find_scored_indices(state, examples)) if examples else 0


def render_fine_tuning_panel(workspace: Workspace, state: WorkspaceState) -> None:
    sample, run = get_sample(state), state.run

    def get_label(state: WorkspaceState) -> int | None:
        label = state.get_selection(LabelSelection, sample.x.tobytes()).label
        return sample.label if label is None else label

    def bind_label(command: AnyCommand) -> AnyCommand:
        """Look up the label at dispatch, because the click that picks it may arrive in the same rerun."""

        def prepare(state: WorkspaceState, *args: int) -> BoundCommand:
            if (label := get_label(state)) is None:
                raise InputError("Pick the digit that you meant first.")
            return workspace.prepare_command(command, sample.x, label, *args)

        return SlowCommand(prepare)

    commands: PanelCommands = {
        "label": make_selection_command(LabelSelection, sample.x.tobytes(), "label"),
        "fine_tune": bind_label(fine_tune_copy),
        "keep_label": bind_label(label_drawing),
        "undo": undo_fine_tuning,
    }
    values = {"sample": sample, "label": get_label(state), "labeled_count": len(state.labeled_drawings)}
    values |= {"can_undo": can_undo_fine_tuning(state), "taught_count": _count_taught_images(state)}
    render_panel(workspace, "mistakes/fine_tuning.html", commands, run=run, **values)
