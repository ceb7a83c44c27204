"""The Mistakes tab: the confusion matrix, and the images in each of its cells."""

from dataclasses import dataclass, replace

import numpy as np
import streamlit as st

from mnist_app.ui.common.model_summary import summarize_model
from mnist_app.ui.common.pagination import get_page
from mnist_app.ui.common.panel import PanelCommands, make_selection_command, render_panel
from mnist_app.ui.mistakes.fine_tuning_panel import render_fine_tuning_panel
from mnist_app.workspace.commands.canvas_commands import show_example
from mnist_app.workspace.commands.run_commands import restore_model
from mnist_app.workspace.evaluation_set import (
    EvaluationSet,
    evaluate_model,
    find_evaluation_set,
    find_scored_indices,
    set_test_revealed,
)
from mnist_app.workspace.run import RunStatus
from mnist_app.workspace.state import Tab, WorkspaceState
from mnist_app.workspace.workspace import Workspace
from mnist_core.dataset import scale_pixels

PAGE_SIZE = 24


@dataclass(frozen=True)
class CellSelection:
    cell: tuple[int, int] | None = None  # (true, predicted), or None for all errors
    page: int = 0


@np.errstate(all="ignore")  # A diverged network may overflow.
def render_mistakes_tab(workspace: Workspace) -> None:
    state = workspace.state
    examples = find_evaluation_set(state)
    scored_indices = find_scored_indices(state, examples).tolist() if examples else []
    with st.container(key="mistakes"):
        render_panel(
            workspace,
            "mistakes/evaluation_header.html",
            {"restore": restore_model, "reveal_test": set_test_revealed},  # "refresh" only needs the rerun.
            summary=summarize_model(state),
            is_training=state.run.status == RunStatus.TRAINING and state.rewind_step is None,
            has_validation=state.full_model.scored_on == "validation",
            examples=examples,
            scored_count=len(scored_indices),
        )
        if examples and scored_indices:
            _render_errors(workspace, state, examples, scored_indices)
        render_fine_tuning_panel(workspace, state)


def _render_errors(
    workspace: Workspace, state: WorkspaceState, examples: EvaluationSet, scored_indices: list[int]
) -> None:
    evaluation, scope = evaluate_model(state, examples), (state.run.id, examples.dataset_name, examples.split)
    selection, confusion = state.get_selection(CellSelection, scope), evaluation.confusion
    rows = evaluation.sort_by_confidence(selection.cell).tolist()
    page = get_page(rows, selection.page, PAGE_SIZE)
    image_indices = [scored_indices[row] for row in page.items]

    def select_cell(state: WorkspaceState, *cell: int) -> WorkspaceState:
        return state.update_selection(CellSelection, scope, cell=cell or None, page=0)

    commands: PanelCommands = {
        "cell": select_cell,
        "page": make_selection_command(CellSelection, scope, "page"),
        "show_image": lambda state, index: replace(show_example(state, examples, index), tab=Tab.LAB),
    }
    render_panel(
        workspace,
        "mistakes/errors.html",
        commands,
        examples=examples,
        evaluation=evaluation,
        confusion=confusion.tolist(),
        error_count=int(confusion.sum() - confusion.trace()),
        max_cell_errors=max(1, (confusion - np.diag(confusion.diagonal())).max()),
        cell=selection.cell,
        match_count=len(rows),
        taught_count=len(examples.labels) - len(scored_indices),
        page=page,
        image_indices=image_indices,
        images=scale_pixels(examples.images[image_indices]),
    )
