"""Which network a view shows, what it was trained on, and at which step."""

from typing import NamedTuple

from mnist_app.formatting import format_count, format_value
from mnist_app.ui.common.run_labels import describe_modifications
from mnist_app.workspace.state import WorkspaceState


class ModelSummary(NamedTuple):
    name: str
    details: str
    modifications: str  # how the displayed model differs from the stored one


def summarize_model(state: WorkspaceState) -> ModelSummary:
    model = state.full_model
    details = [format_count(model.hidden_units, f"{format_value(model.activation)} unit")]
    details.append(
        f"trained on {model.dataset_name or 'unknown data'}"
        + (f" by {model.code_name}" if model.code_name else "")
    )
    if model.fine_tuned_labels:
        details.append(f"then taught {format_count(len(model.fine_tuned_labels), 'drawing')}")
    elif state.run.job or model.curves:
        status = state.run.status.lower() if state.rewind_step is None else "as it was"
        details.append(f"{status} at step {state.displayed_step:,}")
    modifications = ", ".join(describe_modifications(state)).capitalize()
    return ModelSummary(state.run.name, " · ".join(details), modifications)
