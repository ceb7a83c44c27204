from mnist_app.workspace.commands.sweep_commands import update_sweep_form
from mnist_app.workspace.state import RunsView, Tab
from mnist_core import Settings

SWEEP_SETTINGS = Settings(epochs=1, optimiser="momentum")


def fill_sweep_form(client):
    """Describe a sweep of six networks: 4, 8 and 16 hidden units, at learning rates of 0.1 and 0.2."""
    client.update_state(settings=SWEEP_SETTINGS, tab=Tab.RUNS, runs_view=RunsView.SWEEP)
    ranges = frozendict(hidden_units=(4, 16), learning_rate=(0.1, 0.2))
    client.dispatch(update_sweep_form, second_setting="learning_rate", ranges=ranges)


def advance_until_two_rows(client):
    while len(client.state.sweep.result.rows) < 2:
        client.advance_jobs()
