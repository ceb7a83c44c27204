import re

from mnist_core.synthetic.digit_shapes import DIGIT_STYLES
from mnist_core.synthetic.non_digit_shapes import NON_DIGIT_STYLES
from mnist_core.synthetic.templates import expand_variants, parse_path


def test_brackets_expand_to_every_combination():
    assert expand_variants("[a|b]-[|c]") == ["a-", "a-c", "b-", "b-c"]


def test_comma_repeats_a_point_and_slash_starts_a_stroke():
    points, pen_down = parse_path("00 90, 09 / 99 00")
    assert points == [-0.5 - 0.5j, 0.5 - 0.5j, 0.5 - 0.5j, -0.5 + 0.5j, 0.5 + 0.5j, -0.5 - 0.5j]
    assert pen_down == [False, True, True, True, False, True]


def test_every_style_is_well_formed():
    stroke_pattern = r"\d\d(,? +\d\d)+"
    for styles in *DIGIT_STYLES.values(), NON_DIGIT_STYLES:
        for name, style in styles.items():
            for path in expand_variants(style):
                assert re.fullmatch(f"{stroke_pattern}( / {stroke_pattern})*", path.strip()), name
