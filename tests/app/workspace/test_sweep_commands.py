import pytest

from mnist_app.server import memory
from mnist_app.workspace.commands import sweep_commands
from mnist_app.workspace.commands.dataset_commands import set_dataset
from mnist_app.workspace.commands.sweep_commands import start_sweep, update_sweep_form
from mnist_core import PRESETS, InputError, sweep
from mnist_core.settings import SETTING_SPECS
from mnist_core.student import load_code
from tests.app.sweep_setup import SWEEP_SETTINGS, advance_until_two_rows, fill_sweep_form


@pytest.fixture(autouse=True)
def fill_form(client):
    fill_sweep_form(client)


def test_a_sweep_gives_the_same_rows_as_the_library(client, small):
    client.dispatch(start_sweep)
    client.finish_jobs()
    expected = sweep(small, SWEEP_SETTINGS, hidden_units=[4, 8, 16], learning_rate=[0.1, 0.2])
    assert (client.state.sweep.result.rows, client.state.sweep.status) == (expected.rows, "Finished")


def test_a_double_click_starts_one_sweep(client):
    assert client.dispatch(start_sweep).sweep is client.dispatch(start_sweep).sweep


def test_a_selected_cell_trains_the_same_network_once(client):
    client.dispatch(start_sweep)
    client.finish_jobs()
    client.send_command("selectSweepCell", 3)
    for _ in range(2):
        client.dispatch(sweep_commands.train_selected_cell)
    client.finish_jobs()
    (run,), row = client.state.user_runs, client.state.sweep.result.rows[3]
    assert (run.model.scored_on, run.model.accuracy) == ("validation", row["validation_accuracy"])


@pytest.mark.parametrize("preset", PRESETS)
def test_every_default_range_contains_the_current_value(client, preset):
    for name in sweep_commands.list_sweepable_settings(client.state):
        client.dispatch(
            update_sweep_form, first_setting=name, second_setting=name, base=preset, ranges=frozendict()
        )
        (values,) = sweep_commands.build_sweep_plan(client.state).vary.values()
        assert len(values) == min(5, len(SETTING_SPECS[name].slider_values))
        assert min(values) <= getattr(PRESETS[preset], name) <= max(values)


def test_an_oversized_grid_is_rejected(client):
    client.dispatch(sweep_commands.set_sweep_range, "hidden_units", (1, 1024))
    client.dispatch(sweep_commands.set_sweep_range, "learning_rate", (0.00001, 100.0))
    with pytest.raises(InputError, match=r"224 networks.*at most 200"):
        client.dispatch(start_sweep)


def test_a_sweep_finishes_while_its_page_is_away(client, clock):
    client.dispatch(start_sweep)
    clock.now += 100
    client.run_maintenance()
    client.finish_jobs()
    assert (client.state.sweep.status, len(client.state.sweep.result.rows)) == ("Finished", 6)


def test_a_stopped_sweep_keeps_its_rows_and_frees_its_memory(client):
    client.dispatch(start_sweep)
    client.dispatch(set_dataset, None)  # The sweep still holds the dataset's 3,500 images.
    advance_until_two_rows(client)
    assert memory.count_used_bytes(client.registry) > 3500 * 784 + 2048 * 784 * 4  # and a block of batches
    rows = client.state.sweep.result.rows
    client.dispatch(sweep_commands.stop_sweep)
    client.finish_jobs()
    assert (memory.count_used_bytes(client.registry), client.state.sweep.result.rows) == (0, rows)


@pytest.mark.parametrize("was_stopped", [False, True])
def test_an_unfinished_sweep_is_restored_with_its_rows(client, restart_server, was_stopped):
    client.dispatch(start_sweep)
    advance_until_two_rows(client)
    if was_stopped:
        client.dispatch(sweep_commands.stop_sweep)
    client.run_maintenance()
    restored = restart_server().state
    assert (restored.sweep.result.rows, restored.jobs) == (client.state.sweep.result.rows, {})
    assert ("cut short" in restored.notification) == (not was_stopped)


@pytest.mark.parametrize(
    ("gradient", "min_accuracy", "max_accuracy"), [("A2 - Y", 0.7, 1), ("Y - A2", 0, 0.3)]
)
def test_a_sweep_trains_with_the_students_code(create_client, script, gradient, min_accuracy, max_accuracy):
    client = create_client(load_code(script(("dZ2 = A2 - Y", f"dZ2 = {gradient}"))))
    fill_sweep_form(client)
    client.update_settings(epochs=10)
    client.dispatch(sweep_commands.set_sweep_range, "hidden_units", (16, 16))
    client.dispatch(start_sweep)
    client.finish_jobs()
    best_accuracy = max(row["validation_accuracy"] or 0 for row in client.state.sweep.result.rows)
    assert min_accuracy <= best_accuracy < max_accuracy


def test_settings_that_the_students_code_fixes_cannot_be_swept(create_client, script):
    code = load_code(script())
    assert code.fixed_settings
    assert set(code.fixed_settings).isdisjoint(
        sweep_commands.list_sweepable_settings(create_client(code).state)
    )
