"""Inside, "One learning step": one gradient descent step on the image, as pictures and as source code."""

import inspect
from dataclasses import dataclass
from typing import Any

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers.python import PythonLexer

from mnist_app.ui.common.panel import PanelCommands, make_selection_command, render_panel
from mnist_app.workspace.inspection import Sample, get_sample_scope
from mnist_app.workspace.state import WorkspaceState
from mnist_app.workspace.workspace import Workspace
from mnist_core import InputError, network
from mnist_core.analysis.gradient_step import LEARNING_RATES, choose_target_label, compute_gradient_step

STAGE_FUNCTIONS = {
    "Forward": "forward_propagation",
    "Cost": "compute_cost",
    "Backward": "backward_propagation",
    "Update": "update_parameters",
}
STAGE_FORMULAS = {  # f is the activation function, and m is the batch size, which is 1 here.
    "Forward": ("Z₁ = X W₁ + b₁", "A₁ = {f}(Z₁)", "Z₂ = A₁ W₂ + b₂", "A₂ = softmax(Z₂)"),
    "Cost": ("cost = −Σ Y × log(A₂) / m",),
    "Backward": ("dZ₂ = (A₂ − Y) / m", "dW₂ = A₁ᵀ dZ₂", "dZ₁ = dZ₂ W₂ᵀ × {f}′(Z₁)", "dW₁ = Xᵀ dZ₁"),
    "Update": ("W ← W − rate × dW", "b ← b − rate × db"),
}


@dataclass(frozen=True)
class StepSelection:
    """A field that is None is chosen so that the step has a visible effect."""

    label: int | None = None
    learning_rate: float | None = None


@dataclass(frozen=True)
class StageSelection:
    stage: str = ""  # a key of STAGE_FUNCTIONS, or "" for the overview


def render_gradient_step_view(workspace: Workspace, state: WorkspaceState, sample: Sample) -> None:
    scope, code = get_sample_scope(state, sample), state.config.code
    selection = state.get_selection(StepSelection, scope)
    stage = state.get_selection(StageSelection, None).stage
    if (label := selection.label) is None:
        label = choose_target_label(sample.probabilities, sample.label)
    values: dict[str, Any] = {"step": None, "error": "", "code": code, "model": state.model}
    try:
        compute_cost = code.compute_cost if code else network.compute_cost
        step = compute_gradient_step(
            state.model, sample.x, label, selection.learning_rate, state.config.network, compute_cost
        )
    except InputError as error:
        values["error"] = str(error)
    else:
        # The unit is cached, so that the pictures do not jump from unit to unit during training.
        unit = state.cache.get_or_compute("step unit", (scope, selection.label), lambda: step.steepest_unit)
        unit = unit if step.gradients.W1[:, unit].any() else step.steepest_unit
        weight = step.find_steepest_weight(unit)
        # The update may be far smaller than the weight, so show enough decimals to see it.
        change = abs(weight.new - weight.old)
        decimals = next((count for count in range(4, 9) if change * 10**count >= 100), 4)
        values |= {"step": step, "unit": unit, "weight": weight, "decimals": decimals}
    if function_name := STAGE_FUNCTIONS.get(stage):
        student_source = code and code.get_source(function_name)
        source = student_source or inspect.getsource(getattr(network, function_name))
        values["is_student_source"] = bool(student_source)
        values["formulas"] = [formula.format(f=state.model.activation) for formula in STAGE_FORMULAS[stage]]
        values["lines"] = highlight(source, PythonLexer(), HtmlFormatter(nowrap=True)).splitlines()

    commands: PanelCommands = {
        "label": make_selection_command(StepSelection, scope, "label"),
        "rate": lambda state, index: state.update_selection(
            StepSelection, scope, learning_rate=LEARNING_RATES[index]
        ),
        "stage": make_selection_command(StageSelection, None, "stage"),
    }
    values |= {"sample": sample, "label": label, "is_label_selected": selection.label is not None}
    values |= {"rates": LEARNING_RATES, "stages": STAGE_FUNCTIONS, "stage": stage}
    render_panel(workspace, "inside/gradient_step.html", commands, **values)
