from mnist_app.ui.runs.sweep_chart import build_sweep_chart
from mnist_app.workspace.commands.sweep_commands import start_sweep
from mnist_core.student import load_code
from tests.app.sweep_setup import advance_until_two_rows, fill_sweep_form


def test_the_chart_marks_the_selected_cell(client):
    fill_sweep_form(client)
    client.dispatch(start_sweep)
    client.finish_jobs()
    client.send_command("selectSweepCell", 3)
    (cell,) = (cell for cell in build_sweep_chart(client.state)["cells"] if cell["isSelected"])
    assert cell["label"] == "hidden units 8, learning rate 0.2"
    assert cell["mean"] == client.state.sweep.result.rows[3]["validation_accuracy"]


def test_a_restored_sweep_shows_its_progress_and_its_dataset(client, restart_server):
    fill_sweep_form(client)
    client.dispatch(start_sweep)
    advance_until_two_rows(client)
    client.run_maintenance()
    chart = build_sweep_chart(restart_server().state)
    assert chart["status"] == "Stopped · 2 of 6 networks"
    assert "own data" in chart["subtitle"]


def test_the_subtitle_names_the_students_code(create_client, script):
    state = create_client(load_code(script())).dispatch(start_sweep)
    assert "code from mine.py" in build_sweep_chart(state)["subtitle"]
