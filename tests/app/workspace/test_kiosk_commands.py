import gc
import tracemalloc

import numpy as np
import pytest

from mnist_app.server.protocol import CLIENT_COMMANDS
from mnist_app.workspace.commands.kiosk_commands import advance_kiosk, enter_kiosk
from mnist_core.recognition.reading import read_strokes
from mnist_core.synthetic.example_strokes import generate_example_strokes
from tests.app.phone import SEVEN


@pytest.fixture(autouse=True)
def start_kiosk(client):
    client.dispatch(enter_kiosk, "client")
    client.update_settings(epochs=1, styles=0)
    client.dispatch(advance_kiosk, 0)


def test_the_kiosk_resets_twenty_seconds_after_the_last_activity(client):
    client.send_command("addStroke", *SEVEN)
    for now in 15, 30:
        client.send_command("recordActivity")
        client.dispatch(advance_kiosk, now)
    state = client.dispatch(advance_kiosk, 49.9)
    assert (state.read_canvas().text, state.kiosk.example) == ("7", ())
    state = client.dispatch(advance_kiosk, 50)
    assert (state.read_canvas().text, state.canvas.history) == ("", ())
    assert state.kiosk.example


def test_strokes_do_not_count_as_activity(client):
    examples = []
    for now in np.arange(20, 40, 0.5):
        client.dispatch(advance_kiosk, now)
        client.send_command("addStroke", *SEVEN)
        if client.state.kiosk.example not in examples:
            examples.append(client.state.kiosk.example)
    assert len(examples) == 4


def test_activity_ends_the_demo(client):
    assert client.dispatch(advance_kiosk, 20).kiosk.is_demo
    client.send_command("recordActivity")
    for now in 40, 59.9:
        kiosk = client.dispatch(advance_kiosk, now).kiosk
        assert (kiosk.example, kiosk.is_demo) == ((), False)


def test_a_second_click_leaves_the_run_and_the_drawing_alone(client):
    client.send_command("addStroke", *SEVEN)
    client.send_command("startKioskRun")
    run = client.run
    client.send_command("startKioskRun")
    assert (client.state.user_runs, client.state.kiosk.example) == ((run,), ())


def test_the_idle_timeout_starts_when_training_ends(client, pretrained):
    client.send_command("startKioskRun")
    for now in 0, 100:  # as on a very busy server
        client.dispatch(advance_kiosk, now)
    client.finish_jobs()
    run = client.dispatch(advance_kiosk, 119).run
    assert run.name == "New network"
    assert run.model.accuracy > 0.7
    state = client.dispatch(advance_kiosk, 120)
    assert state.full_model is pretrained
    assert not state.retained_runs


def test_every_run_replaces_the_last_and_a_blank_canvas_gets_an_example(client):
    for _ in range(2):
        client.send_command("startKioskRun")
        assert client.state.kiosk.example
        assert (len(client.state.user_runs), client.run.step) == (1, 0)
        client.finish_jobs()


@pytest.mark.parametrize("styles", [0, 0.5])
def test_a_discarded_run_is_freed_without_the_garbage_collector(client, styles):
    """A server that holds few objects may run for hours between full collections."""
    client.update_settings(styles=styles)
    collected_bytes = []
    gc.disable()
    tracemalloc.start()
    try:
        for _ in range(2):
            client.send_command("startKioskRun")
            client.dispatch(advance_kiosk, 0)
            client.finish_jobs()
            assert not client.dispatch(advance_kiosk, 20).user_runs
            client.scheduler.claim_job()  # as an idle worker does
            allocated_bytes = tracemalloc.get_traced_memory()[0]
            gc.collect()
            collected_bytes.append(allocated_bytes - tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
        gc.enable()
    assert max(collected_bytes) < 500_000  # A collection also empties some of Python's own caches.


@pytest.mark.parametrize("name", sorted(CLIENT_COMMANDS.keys() - {"startKioskRun"}))
def test_no_client_command_leaves_the_kiosk(client, pretrained, name):
    argument_count = CLIENT_COMMANDS[name][1].json_schema()["maxItems"]
    arguments = {"addStroke": SEVEN, "renameRun": [1, "Name"]}.get(name, [1] * argument_count)
    client.send_command(name, *arguments)
    state = client.state
    assert (state.tab, state.experiment, state.has_work, state.acked_sequence) == ("Lab", None, False, 1)
    assert state.full_model is pretrained


def test_a_kiosk_is_never_saved_and_is_evicted_with_its_page(client, clock):
    client.send_command("startKioskRun")
    client.advance_jobs()
    client.run_maintenance()
    assert client.registry.records == [client.record]
    clock.now += 100
    client.run_maintenance()
    assert not client.registry.records
    assert not client.registry.store.root.exists()


def test_examples_are_legible_fit_the_canvas_and_cover_all_digits(pretrained):
    rng, texts = np.random.default_rng(0), set()
    for _ in range(100):
        strokes = generate_example_strokes(pretrained, rng)
        points = np.concatenate(strokes)
        assert points.min() > 20 and points.max() < 260 and np.ptp(points, axis=0).max() > 170
        assert len(points) < 225  # The page draws 50 per second, and the next example starts after five.
        texts.add(read_strokes(pretrained, strokes).text)
    assert texts == set("0123456789")
