import numpy as np
import pytest

from mnist_app.ui.lab import diagram
from mnist_app.ui.view_model import build_view_model
from mnist_app.workspace.commands.training_commands import start_run
from tests.app.phone import ONE, SEVEN

TOP_UNITS = [1023, 1022, 1021, 1020, 1019, 1018, 1017]


def get_units(client):
    return build_view_model(client.context, client.workspace)["diagram"]["units"]


@pytest.fixture
def scores(client, monkeypatch):
    """Draw a digit for which the units rank by index. Then change the scores, but not the drawing."""
    scores = np.arange(1024, dtype="f")
    monkeypatch.setattr(diagram.attribution, "compute_unit_contributions", lambda *_: scores.copy())
    client.send_command("addStroke", *SEVEN)
    assert get_units(client) == TOP_UNITS
    scores[[5, 6, 1021, 1017]] = 5000, 1100, 0, 2000
    return scores


def test_a_small_network_shows_every_unit(client):
    client.update_settings(hidden_units=16)
    client.dispatch(start_run)
    assert get_units(client) == list(range(16))


def test_rows_do_not_change_before_a_stroke_ends(client, scores):
    assert get_units(client) == TOP_UNITS
    client.send_message(client.build_message(activeStroke=ONE[0]))
    assert get_units(client) == TOP_UNITS


def test_only_a_much_higher_score_takes_over_a_row(client, scores):
    client.send_command("addStroke", *ONE)
    assert get_units(client) == [1023, 1022, 5, 1020, 1019, 1018, 1017]
