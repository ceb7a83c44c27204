import json

import pytest

from mnist_app.ui.view_model import build_view_model
from mnist_app.workspace.commands.training_commands import start_run
from mnist_app.workspace.state import Tab
from tests.app.phone import SEVEN


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("tab", Tab)
def test_the_view_model_is_valid_json_before_during_and_after_training(client, audience, tab):
    audience.submit_drawing()
    client.send_command("addStroke", *SEVEN)
    client.dispatch(start_run)
    client.update_state(tab=tab)
    for slice_count in 0, 2, 48:
        client.advance_jobs(slice_count)
        view_model = json.loads(
            json.dumps(build_view_model(client.context, client.workspace), allow_nan=False)
        )
        assert (view_model["pollIntervalSeconds"] is None) == (client.run.job is None and tab != Tab.ROOM)
