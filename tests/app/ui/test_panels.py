"""The templates of the Inside and Mistakes tabs, rendered without a browser."""

import html
import itertools
import json
import re
from dataclasses import replace

import numpy as np
import pytest

from mnist_app.ui.common import panel
from mnist_app.ui.inside.attribution_view import DigitPair
from mnist_app.ui.inside.gradient_step_view import STAGE_FUNCTIONS
from mnist_app.ui.inside.inside_tab import render_inside_panels
from mnist_app.ui.inside.units_view import get_gallery_order
from mnist_app.ui.mistakes.mistakes_tab import render_mistakes_tab
from mnist_app.workspace.commands.canvas_commands import show_example
from mnist_app.workspace.commands.training_commands import start_run
from mnist_app.workspace.inspection import get_sample
from mnist_app.workspace.state import InsideView, Tab
from mnist_core import Model, Settings, train
from mnist_core.network import Parameters
from mnist_core.student import load_code

VIEWS = (Tab.MISTAKES, *InsideView)


class FakePage:
    def __init__(self):
        self._panels, self._sequences = [], itertools.count(1)

    def mount_component(self, name, data, key, clicks):
        self._panels.append((data["html"], clicks))

    def render_text(self, client, view):
        self._panels = []
        if view == Tab.MISTAKES:
            render_mistakes_tab(client.workspace)
        else:
            client.update_state(inside_view=view)
            render_inside_panels(client.workspace)
        return " ".join(html.unescape(re.sub(r'<("[^"]*"|[^>])*>', " ", self.html)).split())

    @property
    def html(self):
        return "".join(markup for markup, _ in self._panels)

    def click_button(self, *call):
        (handle_clicks,) = (
            handler for markup, handler in self._panels if f"data-command='{json.dumps(call)}'" in markup
        )
        handle_clicks([[next(self._sequences), list(call)]])


@pytest.fixture
def page(monkeypatch):
    monkeypatch.setattr(panel, "mount_component", (page := FakePage()).mount_component)
    monkeypatch.setattr(panel.st, "session_state", {})
    return page


def get_order(client):
    return get_gallery_order(client.state, get_sample(client.state))


def find_open_unit(page, client):
    return int(re.search(r"Unit (\d+) at work", page.render_text(client, InsideView.UNITS))[1])


def scale_weights(model, factor):
    return replace(model, parameters=Parameters(*(array * np.float32(factor) for array in model.parameters)))


EDGE_CASE_BUILDERS = {
    "sigmoid": lambda data: train(data, Settings(activation="sigmoid", hidden_units=20)),
    "one unit": lambda data: train(data, Settings(hidden_units=1)),
    "all zero": lambda data: train(data, Settings(init_scale=0.0, epochs=1)),
    "diverged": lambda data: train(data, Settings(learning_rate=100.0, batch_size=8, init_scale=1.0)),
    "overflowing": lambda data: scale_weights(train(data, Settings(epochs=1)), 1e30),
    "weights only": lambda data: Model(train(data, Settings(epochs=1)).parameters),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("case", EDGE_CASE_BUILDERS)
def test_every_view_names_an_edge_case_model_and_shows_readable_numbers(page, client, small, case):
    client.add_model("<i>Odd</i>", EDGE_CASE_BUILDERS[case](small))
    for has_image in False, True:
        if has_image:
            client.dispatch(show_example, index=1)
        texts = [page.render_text(client, view) for view in VIEWS]
        for stage in *STAGE_FUNCTIONS, "":
            page.click_button("stage", stage)
            texts.append(page.render_text(client, InsideView.GRADIENT_STEP))
        for text in texts:
            assert "<i>Odd</i>" in text
            assert ("trained on unknown data" if case == "weights only" else "trained on own data") in text
            prose = text.partition(" def ")[0]
            assert not re.search(r"\b(nan|inf|None|1 images|1 \w+ units|\de[-+]\d)", prose), prose


@pytest.mark.parametrize("view", VIEWS)
def test_every_view_shows_and_restores_the_models_modifications(page, client, view):
    client.train_run()
    assert "finished at step 48" in page.render_text(client, view)
    client.update_state(rewind_step=0, disabled_units=frozenset([3]))
    assert "Rewound to step 0, 1 unit switched off" in page.render_text(client, view)
    page.click_button("restore")
    assert "Restore" not in page.render_text(client, view)
    assert client.state.model is client.run.model


@pytest.mark.parametrize("image_index", [None, *range(5)])
def test_the_gallery_opens_on_an_active_unit_and_lists_inactive_units_last(page, client, image_index):
    if image_index is not None:
        client.dispatch(show_example, index=image_index)
    activations = client.state.model.forward(get_sample(client.state).x[None]).A1[0]
    is_active = (activations[get_order(client)] >= 0.005).tolist()
    assert activations[find_open_unit(page, client)] > 0.1
    assert is_active == sorted(is_active, reverse=True)


def test_a_unit_clicked_in_the_lab_stays_open_until_the_drawing_changes(page, client):
    client.dispatch(show_example, index=0)
    client.update_state(inside_view=InsideView.ATTRIBUTION)
    client.send_command("openUnit", last_unit := get_order(client)[-1])
    assert (client.state.tab, client.state.inside_view) == ("Inside", "Hidden units")
    assert find_open_unit(page, client) == last_unit
    client.dispatch(show_example, index=1)
    assert find_open_unit(page, client) == get_order(client)[0] != last_unit


def test_the_gallery_keeps_its_order_during_training_and_is_sorted_afterwards(client):
    client.dispatch(start_run)
    client.advance_jobs()
    initial_order = list(get_order(client))
    for _ in range(48):
        client.advance_jobs()
        assert get_order(client) == initial_order
    client.finish_jobs()
    assert get_order(client) != initial_order


def test_the_gallery_turns_to_the_open_unit_and_marks_it(page, client, rng):
    for unit in rng.integers(1024, size=5).tolist():
        client.send_command("openUnit", unit)
        assert find_open_unit(page, client) == unit
        assert f'aria-label="Unit {unit}" aria-pressed="true"' in page.html
        page.click_button("page", int(re.search(r'\["page", (\d+)\]', page.html)[1]))


def test_a_digit_is_never_compared_with_itself(rng):
    for selected in itertools.product([None, *range(10)], repeat=2):
        digit, alternative = DigitPair(*selected).resolve_digits(rng.random(10))
        assert digit != alternative
        assert selected[0] in (None, digit)
        assert selected[1] in (None, digit, alternative)


def test_mistakes_counts_a_taught_test_image_out_and_keeps_the_other_indices(page, client, small):
    client.update_settings(epochs=4, learning_rate=0.5)
    client.train_run()
    client.dispatch(show_example, index=client.run.model.predict(small.test_images).tolist().index(4))
    page.render_text(client, Tab.MISTAKES)
    page.click_button("label", 9)
    page.click_button("fine_tune", client.run.id)
    text = page.render_text(client, Tab.MISTAKES)
    assert "of 499 test images" in text
    assert text.count("without the 1 image that it was taught") == 2
    index = int(re.search(r'aria-label="Image (\d+)"', page.html)[1])
    assert client.run.model.predict(small.test_images)[index] != small.test_labels[index]
    page.click_button("show_image", index)
    np.testing.assert_allclose(get_sample(client.state).x * 255, small.test_images[index], atol=1e-3)


def test_no_view_of_a_run_with_validation_shows_test_results_until_revealed(page, client):
    client.update_settings(validation=0.1)
    client.train_run()
    client.update_state(disabled_units=frozenset([0]))
    text = " ".join(page.render_text(client, view) for view in reversed(VIEWS))
    assert "of 300 validation images" in text and "own data validation accuracy" in text
    assert "test" not in re.findall(r"\w+", text.replace("Reveal the test images", "").lower())
    page.click_button("reveal_test", True)
    assert "of 500 test images They come from own data" in page.render_text(client, Tab.MISTAKES)


@pytest.mark.parametrize(
    ("faulty_line", "expected_text"),
    [
        ("dZ2 = Y - A2", "The answer moves away from"),
        ("dZ2 = A2 - Y + 1 // (len(Y) - 1)", "mine.py, line"),  # raises only for a batch of one
    ],
)
def test_the_gradient_step_runs_and_shows_the_students_code(
    page, create_client, script, faulty_line, expected_text
):
    client = create_client(load_code(script(("dZ2 = A2 - Y", faulty_line))))
    client.update_state(custom_dataset=None)
    assert expected_text in page.render_text(client, InsideView.GRADIENT_STEP)
    page.click_button("stage", "Backward")
    text = page.render_text(client, InsideView.GRADIENT_STEP)
    assert "your function, from mine.py" in text
    assert faulty_line.replace(" ", "") in text.replace(" ", "")
