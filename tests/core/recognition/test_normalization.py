import pytest

from mnist_core.recognition.normalization import skip_normalization
from mnist_core.recognition.strokes.ink import extract_ink


def test_skip_normalization_keeps_the_position_of_the_ink():
    ink = extract_ink([[(10, 10), (50, 10), (20, 60)]])
    pixels = skip_normalization(ink).glyphs[0].pixels
    assert pixels[:8, :8].sum() == pytest.approx(pixels.sum()) and pixels.any()
    assert ink.glyphs[0].pixels[:8, :8].sum() < 0.1 * ink.glyphs[0].pixels.sum()
