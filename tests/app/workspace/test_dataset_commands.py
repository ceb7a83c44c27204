import numpy as np
import pytest

from mnist_app.workspace.commands import dataset_commands
from mnist_app.workspace.state import Tab
from mnist_core import Settings
from mnist_core.dataset import scale_pixels


@pytest.fixture(autouse=True)
def train_on_three_drawings(client, small):
    client.update_state(tab=Tab.DATA, settings=Settings(epochs=20, styles=1.0, validation=0.1))
    for x, label in zip(scale_pixels(small.train_images[:4]), [5, 0, 9, 1], strict=True):
        client.dispatch(dataset_commands.label_drawing, x, label)
    client.dispatch(dataset_commands.relabel_drawing, small.train_images[2].tobytes(), 4)
    client.dispatch(dataset_commands.remove_drawing, small.train_images[0].tobytes())
    for _ in range(2):  # a double click
        client.dispatch(dataset_commands.train_on_drawings)
    client.finish_jobs()


def test_a_run_on_drawings_trains_on_nothing_else(client):
    (run,) = client.state.user_runs
    assert (run.name, run.custom_dataset.train_labels.tolist()) == ("My 3 drawings", [0, 4, 1])
    assert run.model.trained_on.startswith("3 images of 3 drawings")
    assert "generated" not in run.model.trained_on


def test_a_run_on_drawings_is_tested_on_the_loaded_dataset(client, small):
    model = client.run.model
    assert model.dataset_name.endswith("tested on own data")
    assert model.accuracy == np.mean(model.predict(small.test_images) == small.test_labels)


def test_a_run_on_drawings_changes_neither_the_dataset_nor_the_sliders(client, small):
    assert client.state.dataset is small
    assert client.state.settings.styles == 1


def test_a_run_on_labeled_test_images_is_not_tested_on_them(client, small):
    client.dispatch(dataset_commands.label_drawing, scale_pixels(small.test_images[3]), 7)
    client.update_state(tab=Tab.DATA)
    assert len(client.dispatch(dataset_commands.train_on_drawings).run.custom_dataset.test_labels) == 499
