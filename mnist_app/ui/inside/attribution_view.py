"""Inside, "Why this digit?": attribute the difference between two logits to the pixels."""

from dataclasses import dataclass

import numpy as np

from mnist_app.ui.common.panel import make_selection_command, render_panel
from mnist_app.workspace.inspection import Sample, get_sample_scope
from mnist_app.workspace.state import WorkspaceState
from mnist_app.workspace.workspace import Workspace
from mnist_core.analysis.attribution import attribute_logit_difference
from mnist_core.network import Array


@dataclass(frozen=True)
class DigitPair:
    digit: int | None = None
    alternative: int | None = None

    def resolve_digits(self, probabilities: Array) -> tuple[int, int]:
        """Return two different digits. One that the user has not picked follows the network's ranking."""
        ranking = np.argsort(-probabilities, kind="stable").tolist()
        digit = ranking[0] if self.digit is None else self.digit
        return digit, next(other for other in [self.alternative, *ranking] if other not in (None, digit))


def render_attribution_view(workspace: Workspace, state: WorkspaceState, sample: Sample) -> None:
    scope = get_sample_scope(state, sample)
    digit, alternative = state.get_selection(DigitPair, scope).resolve_digits(sample.probabilities)
    render_panel(
        workspace,
        "inside/attribution.html",
        {name: make_selection_command(DigitPair, scope, name) for name in ("digit", "alternative")},
        digit=digit,
        alternative=alternative,
        attribution=attribute_logit_difference(state.model, sample.x, digit, alternative),
        logits=state.model.forward(sample.x[None]).Z2[0],
    )
