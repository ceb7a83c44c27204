"""Slant estimation, segment merging and reading order."""

import numpy as np
import pytest

from mnist_core.recognition.strokes.layout import Segment, estimate_slant, find_reading_order, merge_segments


@pytest.mark.parametrize("slant", [0, 0.3, 0.6, 1])
def test_slant_of_parallel_strokes_is_estimated(slant):
    y = np.linspace(0, 100, 60)
    assert estimate_slant(np.concatenate([x - slant * y + 1j * y for x in (3, 48, 95)]), 100) == slant


def test_merged_segments_get_points_in_proportion_to_their_length():
    short, long = Segment(np.linspace(0, 10, 100) + 0j, 0.1, 1), Segment(np.linspace(0, 30, 10) + 5j, 3, 1)
    merged = merge_segments([short, long])
    assert np.mean(merged.points.imag == 5) == 0.75 and merged.length == pytest.approx(40)


def test_shuffled_boxes_on_sloping_lines_are_sorted_into_reading_order(rng):
    for slope in rng.uniform(-0.15, 0.15, 10):
        corners = [(80 * column, 160 * row + 80 * column * slope) for row in range(3) for column in range(12)]
        order = rng.permutation(36)
        lines = find_reading_order([(x, y, x + 55, y + 100) for x, y in np.array(corners)[order]])
        assert np.array_equal(order[np.array(lines)], np.arange(36).reshape(3, 12))
