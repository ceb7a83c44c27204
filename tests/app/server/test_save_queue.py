import threading

from mnist_app.server.save_queue import SaveQueue


def test_requests_during_a_save_share_the_next_one(client, monkeypatch):
    has_started, can_finish, saved_counts = threading.Event(), threading.Event(), []

    def save_workspace(record):
        saved_counts.append(record.workspace.state.trained_count)
        has_started.set()
        return can_finish.wait(60)

    monkeypatch.setattr(client.registry, "save_workspace", save_workspace)
    queue = SaveQueue(client.registry)
    saves = [queue.request_save(client.record)]
    assert has_started.wait(60)
    for count in range(1, 201):
        client.update_state(trained_count=count)
        saves.append(queue.request_save(client.record))
    can_finish.set()
    assert all(save.result(60) for save in saves)
    assert saved_counts == [0, 200]
