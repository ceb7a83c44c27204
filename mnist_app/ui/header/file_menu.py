"""The File menu: download the selected model, or upload one."""

import re
from dataclasses import replace

import streamlit as st

from mnist_app.ui.common.bindings import bind_uploader
from mnist_app.ui.common.widgets import render_download, render_heading, render_note
from mnist_app.workspace.commands.run_commands import import_model
from mnist_app.workspace.run import RunStatus
from mnist_app.workspace.workspace import Workspace
from mnist_core import Model
from mnist_core.export import prediction_script, train_command, why_not_remakeable
from mnist_core.files import MB
from mnist_core.serialization.model_file import MAX_MODEL_BYTES, serialize_model


def _format_accuracy(model: Model, step: int) -> str:
    """Return text such as "about 21.0%" if the accuracy was measured at `step`, and otherwise ""."""
    if not model.curves or (metrics := model.curves[-1]).step != step:
        return ""
    return f"{'about ' if metrics.sampled else ''}{metrics.test_accuracy:.1%}"


def render_file_menu(workspace: Workspace) -> None:
    state = workspace.state
    if state.run.status == RunStatus.TRAINING and state.run.checkpoints and state.rewind_step is None:
        state = replace(state, rewind_step=state.run.checkpoints[-1].step)  # Its accuracy is known.
    model, title = state.full_model, state.run.name
    accuracy, stem = _format_accuracy(model, state.displayed_step), title
    if model.outcome != "finished":
        title += f" at step {state.displayed_step}"
        stem = f"{title} {accuracy.replace('%', ' percent')}"
    filename = (re.sub(r"[^\w.]+", "-", stem).strip("-.").lower() or "model") + ".npz"

    sentences = [f"It reads {accuracy} of its {model.scored_on} images."] if accuracy else []
    sentences.append(f"Trained on {model.trained_on}." if model.trained_on else "It came without a history.")
    sentences += ["The file has all its units on."] if state.disabled_units else []
    render_note(" ".join(sentences), f"{title}.")
    render_download("Download model", serialize_model(model), filename, type="primary")
    arguments = bind_uploader(workspace, "model_upload", "File", import_model)
    st.file_uploader("Upload a model (.npz)", max_upload_size=MAX_MODEL_BYTES // MB, **arguments)
    render_heading("Make it again")
    if command := train_command(model):
        st.code(command, "bash", wrap_lines=True)
    else:
        render_note(why_not_remakeable(model))
    render_heading("Use it with NumPy alone")
    st.code(script := prediction_script(model, filename), "python")
    render_download("Download script", script, "predict.py")
