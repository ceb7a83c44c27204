from dataclasses import dataclass, replace

import pytest

from mnist_app.workspace.commands.canvas_commands import show_example
from mnist_app.workspace.commands.run_commands import rewind_run, select_run
from mnist_app.workspace.inspection import get_sample, get_sample_scope
from mnist_app.workspace.state import WorkspaceState
from tests.app.client import PRETRAINED_ID


@dataclass(frozen=True)
class DigitSelection:
    digit: int | None = None


@pytest.mark.parametrize(
    "command",
    [
        lambda state: show_example(state, index=3),
        lambda state: select_run(state, PRETRAINED_ID),
        lambda state: rewind_run(state, 0),
        lambda state: replace(state, disabled_units=frozenset([1])),
    ],
    ids=["drawing", "model", "step", "units"],
)
def test_a_selection_resets_when_its_sample_changes(client, command):
    def get_scope():
        return get_sample_scope(client.state, get_sample(client.state))

    client.train_run()
    client.dispatch(WorkspaceState.update_selection, DigitSelection, get_scope(), digit=5)
    assert client.state.get_selection(DigitSelection, get_scope()) == DigitSelection(5)
    client.dispatch(command)
    assert client.state.get_selection(DigitSelection, get_scope()) == DigitSelection()
