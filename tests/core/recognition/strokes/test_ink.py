"""Stroke validation, size limits and bounding boxes."""

import numpy as np
import pytest

from mnist_core import InputError, read_strokes
from mnist_core.recognition.strokes.ink import CANVAS_SIZE, MAX_POINTS, MAX_STROKES, extract_ink


def test_bounding_box_includes_the_pen_radius():
    (glyph,) = extract_ink([[(80, 60), (200, 60), (120, 240)]]).glyphs
    assert np.allclose(glyph.box, (74, 54, 206, 246), atol=1)


@pytest.mark.parametrize(
    ("strokes", "cause"),
    [
        *(([[(0, 0), (invalid, 5)]], "numbers between") for invalid in (np.nan, np.inf, -1e300, None)),
        *(
            (invalid, "list of")
            for invalid in (None, "7", [(1, 2)], [[(1, 2, 3)]], [[(1, 2), (3,)]], [[("a", "b")]])
        ),
        ([[(1, 2)] * (MAX_POINTS + 1)], "at most .* got 1 and 50,001"),
        ([[(1, 2)]] * (MAX_STROKES + 1), "at most .* got 501 and 501"),
    ],
)
def test_invalid_strokes_raise_an_error_that_names_the_cause(strokes, cause):
    with pytest.raises(InputError, match=cause):
        extract_ink(strokes)


def test_drawing_at_the_size_limits_is_accepted(pretrained, rng):
    strokes = rng.uniform(0, CANVAS_SIZE, (MAX_STROKES, MAX_POINTS // MAX_STROKES, 2))
    assert not read_strokes(pretrained, strokes).sure
