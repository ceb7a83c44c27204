import pytest

from mnist_app.server.throttle import Throttle


@pytest.fixture
def throttle(clock):
    return Throttle(clock)


def get_delays(throttle):
    return throttle.get_stroke_interval(), throttle.get_poll_interval()


def add_user(throttle, key):
    throttle.drawing.add_event(key)
    throttle.training.add_event(key)


def test_a_single_user_is_not_throttled_however_active(throttle):
    idle_delays = get_delays(throttle)
    for _ in range(100):
        add_user(throttle, "key")
    assert get_delays(throttle) == idle_delays


@pytest.mark.parametrize("activity", ["drawing", "training"])
def test_delays_grow_monotonically_with_the_user_count(throttle, activity):
    history = []
    for key in range(50):
        getattr(throttle, activity).add_event(key)
        history.append(get_delays(throttle))
    columns = [list(column) for column in zip(*history, strict=True)]
    assert all(column == sorted(column) for column in columns)
    expected_growth = {"drawing": [True, True], "training": [False, True]}[activity]
    assert [column[-1] > column[0] for column in columns] == expected_growth


def test_delays_recover_when_the_other_users_stop(throttle, clock):
    idle_delays = get_delays(throttle)
    for key in range(50):
        add_user(throttle, key)
    for _ in range(10):
        clock.now += 1
        add_user(throttle, 0)
    assert (throttle.drawing.count_keys(), get_delays(throttle)) == (1, idle_delays)
