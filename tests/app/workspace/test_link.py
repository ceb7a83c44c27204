from dataclasses import replace

import numpy as np
import pytest

from mnist_app.workspace.commands.room_commands import delete_room, open_room
from mnist_app.workspace.link import apply_query, build_page_query, build_settings_query
from mnist_app.workspace.state import Tab
from mnist_core import PRESETS
from mnist_core.settings import SETTING_SPECS
from tests.app.client import Client


@pytest.mark.parametrize("seed", range(20))
def test_a_link_restores_the_settings_the_tab_and_the_view(client, seed):
    rng = np.random.default_rng(seed)
    preset, names = str(rng.choice(list(PRESETS))), rng.choice(list(SETTING_SPECS), 5)
    changes = {str(name): rng.choice(SETTING_SPECS[name].slider_values) for name in names}
    settings = replace(PRESETS[preset], **changes)
    client.update_state(
        preset=preset, settings=settings, tab=list(Tab)[seed % 5], is_presenting=seed % 2 == 1
    )
    restored = Client(client.context, "other").dispatch(apply_query, build_page_query(client.state))
    for name in "preset", "settings", "tab", "is_presenting", "notification":
        assert getattr(restored, name) == getattr(client.state, name)


@pytest.mark.parametrize("name", [*SETTING_SPECS, "preset", "tab", "view", "unknown"])
def test_an_invalid_parameter_is_named_and_ignored(create_context, name):
    context = create_context()
    for text in "", "nan", "-1", "1e999", "9" * 5000, "<b>":
        state = Client(context, key=text).dispatch(apply_query, {name: text})
        assert build_page_query(state) == {}
        assert f"({name})" in state.notification


@pytest.mark.parametrize(
    ("build_query", "expected_preset"), [(build_settings_query, "demo"), (build_page_query, "textbook")]
)
def test_default_settings_override_sliders_in_a_shared_link_only(
    create_context, build_query, expected_preset
):
    sender = Client(create_context())
    recipient = Client(sender.context, "b" * 32)
    recipient.update_state(preset="textbook", settings=PRESETS["textbook"])
    assert recipient.dispatch(apply_query, build_query(sender.state)).settings == PRESETS[expected_preset]


def test_a_link_opens_the_room_tab_only_while_there_is_a_room(client):
    client.dispatch(open_room)
    assert client.dispatch(apply_query, {"tab": "room"}).tab == "Room"
    client.dispatch(delete_room)
    assert client.dispatch(apply_query, {"tab": "room"}).tab == "Lab"
