from dataclasses import replace

import numpy as np
import pytest

from mnist_core import evaluate, training_steps


def test_curve_points_are_denser_at_the_start_and_exact_on_small_sets(small, variants):
    *snapshots, _ = training_steps(small, replace(variants["sparse"], batch_size=2, learning_rate=0.01))
    steps = np.array([point.step for point in snapshots[-1].curves])
    assert 25 <= len(steps) <= 50 and np.median(steps) < 300 / 4 and (steps[0], steps[-1]) == (0, 300)
    progress = snapshots[steps[15]]
    sets = (small.train_images[:300], small.train_labels[:300]), (small.test_images, small.test_labels)
    on_train, on_test = (evaluate(progress.model(), *subset) for subset in sets)
    expected = on_train.cost, on_train.accuracy, on_test.cost, on_test.accuracy
    assert progress.curves[-1][2:6] == pytest.approx(expected, abs=1e-5)
