from dataclasses import replace

import pytest

from mnist_app.workspace.evaluation_set import evaluate_model, find_evaluation_set, set_test_revealed


@pytest.fixture(autouse=True)
def train_with_validation(client):
    client.update_settings(validation=0.1)
    client.train_run()


def test_a_run_with_validation_is_evaluated_on_its_validation_set(client):
    examples = find_evaluation_set(client.state)
    assert (examples.split, len(examples.labels)) == ("validation", 300)
    assert evaluate_model(client.state, examples).accuracy == pytest.approx(client.run.model.accuracy)


def test_the_test_set_is_used_once_it_is_revealed(client, small):
    examples = find_evaluation_set(client.dispatch(set_test_revealed, True))
    assert examples.split == "test"
    assert examples.images is small.test_images


def test_there_is_no_evaluation_set_if_the_runs_dataset_is_not_loaded(client):
    client.dispatch(set_test_revealed, True)  # applies to the first run only
    client.add_model("Uploaded", replace(client.run.model, dataset_name="a file that is not loaded"))
    assert find_evaluation_set(client.state) is None
