"""End-to-end reading of pen strokes. The drawings are independent of the synthetic training data."""

import itertools
import subprocess
import sys

import numpy as np
import pytest

from mnist_core import evaluate, read_strokes
from mnist_core.recognition.strokes.ink import CANVAS_SIZE, extract_ink


def make_arc(x, y, x_radius, y_radius, start, end):
    angles = np.radians(np.linspace(start, end, 30))
    return list(zip(x + x_radius * np.cos(angles), y + y_radius * np.sin(angles), strict=True))


DRAWINGS = {  # All have height 100.
    "0": [make_arc(30, 50, 30, 50, 0, 360)],
    "0, slashed": [make_arc(30, 50, 30, 50, 0, 360), [(60, 0), (0, 100)]],
    "1": [[(5, 0), (0, 100)]],
    "1, flagged": [[(0, 45), (40, 0), (40, 100)]],
    "1, footed": [[(5, 25), (30, 0), (30, 100)], [(0, 100), (60, 100)]],
    "2": [[*make_arc(30, 27, 28, 27, 180, 390), (0, 100), (62, 100)]],
    "3": [make_arc(25, 24, 28, 24, 210, 450) + make_arc(25, 74, 32, 26, 270, 510)],
    "4, closed": [[(50, 100), (50, 0), (0, 68), (70, 68)]],
    "4, open": [[(15, 0), (0, 55), (65, 55)], [(48, 20), (48, 100)]],
    "5, with a detached bar": [[(10, 5), *make_arc(25, 68, 32, 32, 235, 500)], [(22, 0), (65, 0)]],
    "6": [make_arc(45, 70, 45, 70, 275, 180) + make_arc(30, 72, 30, 28, 180, -180)],
    "7": [[(0, 0), (65, 0), (25, 100)]],
    "7, crossed": [[(0, 0), (60, 0), (25, 100)], [(12, 52), (68, 52)]],
    "8, of two loops": [make_arc(30, 22, 24, 22, 0, 360), make_arc(30, 74, 30, 26, 0, 360)],
    "9, curled": [make_arc(30, 25, 28, 25, 0, 360) + make_arc(28, 70, 30, 30, 0, 160)],
}
LETTERS = {
    "A": [[(0, 100), (40, 0), (80, 100)], [(15, 62), (65, 62)]],
    "H": [[(0, 0), (0, 100)], [(70, 0), (70, 100)], [(3, 50), (66, 50)]],
    "K": [[(0, 0), (0, 100)], [(60, 0), (3, 55), (65, 100)]],
    "R": [[(0, 0), (0, 100)], [(3, 0), *make_arc(25, 25, 30, 25, 270, 450), (3, 50), (60, 100)]],
    "W": [[(0, 0), (28, 100), (55, 25), (82, 100), (110, 0)]],
    "X": [[(0, 0), (80, 100)], [(80, 0), (0, 100)]],
}


def transform_strokes(strokes, scale=1.5, offset=(80, 60)):
    return [(np.array(stroke) * scale + offset).tolist() for stroke in strokes]


@pytest.mark.parametrize("name", DRAWINGS)
def test_reading_is_invariant_to_scale_position_and_stroke_order(pretrained, name):
    reference = read_strokes(pretrained, transform_strokes(DRAWINGS[name]))
    assert (reference.text, reference.sure) == (name[0], True)
    for scale, offset in (0.15, (2, 2)), (2.7, (40, 5)), (0.5, (240, 225)), (4, (-30, -60)):
        transformed = read_strokes(pretrained, transform_strokes(DRAWINGS[name], scale, offset)[::-1])
        assert transformed.text == name[0]
        assert np.allclose(transformed.digits[0].glyph.pixels, reference.digits[0].glyph.pixels, atol=0.2)


@pytest.mark.parametrize("stray", [[], [(20, 260)], [(20, 20), (23, 22)], [(150, 50)] * 3])
def test_stray_dot_does_not_change_the_glyph(stray):
    strokes = transform_strokes(DRAWINGS["7, crossed"])
    (clean,), (with_dot,) = extract_ink(strokes).glyphs, extract_ink([stray, *strokes]).glyphs
    assert np.array_equal(clean.pixels, with_dot.pixels) and clean.box == with_dot.box


def test_numbers_are_read_left_to_right_in_any_stroke_order(pretrained, rng):
    for count in rng.integers(2, 5, 40):
        names = rng.choice(list(DRAWINGS), count)
        strokes = [
            stroke
            for index, name in enumerate(names)
            for stroke in transform_strokes(
                DRAWINGS[name], rng.uniform(0.65, 0.75), (10 + 68 * index, rng.uniform(95, 105))
            )
        ]
        reading = read_strokes(pretrained, [strokes[i] for i in rng.permutation(len(strokes))])
        assert reading.text == "".join(name[0] for name in names)


def test_lines_are_joined_by_a_newline(pretrained):
    strokes = transform_strokes(DRAWINGS["2"], 1, (100, 160)) + transform_strokes(DRAWINGS["7"], 1, (100, 20))
    assert read_strokes(pretrained, strokes).text == "7\n2"


def make_row(*names, gap=20, slant=0):
    """Return the strokes of the named digits side by side. A number in `names` adds that much gap."""
    strokes, x = [], 0
    for name in names:
        if isinstance(name, str):
            strokes += [np.add(stroke, (x, 0)) for stroke in DRAWINGS[name]]
            x = max(stroke[:, 0].max() for stroke in strokes) + gap
        else:
            x += name
    return [stroke @ [[1, 0], [-slant, 1]] for stroke in strokes]


def read_result(model, strokes, scale=0.6):
    reading = read_strokes(model, transform_strokes(strokes, scale, (60, 100)))
    return reading.text, reading.sure


@pytest.mark.parametrize("slant", [0, 0.3, 0.6])
@pytest.mark.parametrize("gap", [8, 15])
def test_close_and_slanted_neighbors_are_not_merged(pretrained, gap, slant):
    for names in (
        ("1", "0"),
        ("1", "1"),
        ("1", "3"),
        ("4, open", "7, crossed"),
        ("5, with a detached bar", "6"),
    ):
        assert read_result(pretrained, make_row(*names, gap=gap, slant=slant))[0] == names[0][0] + names[1][0]


def test_a_small_zero_is_read(pretrained):
    assert read_result(pretrained, [*make_row("2"), make_arc(105, 78, 17, 22, 0, 360)]) == ("20", True)


def test_four_with_a_detached_stem_is_one_digit(pretrained):
    assert read_result(pretrained, [[(20, 0), (0, 58), (45, 58)], [(56, 30), (54, 100)]])[0] == "4"


@pytest.mark.parametrize("gap", [5, 20, 30])
def test_stacked_loops_are_an_eight_or_not_sure(pretrained, gap):
    text, sure = read_result(
        pretrained, [make_arc(40, 0, 40, 40, 0, 360), make_arc(40, 80 + gap, 40, 40, 0, 360)], 1
    )
    assert text == "8" or not sure


def test_text_never_changes_between_two_sure_readings_as_an_underline_moves(pretrained):
    results = [
        read_result(pretrained, [*make_row("7"), [(5, 100 + gap), (85, 100 + gap)]])
        for gap in range(0, 24, 2)
    ]
    assert results[0][0] != "7" and results[-1] == ("7", True)
    for (text, sure), (next_text, next_sure) in itertools.pairwise(results):
        assert text == next_text or not (sure and next_sure)


POINTS = {
    "tap": [(0, 98)],
    "small ring": make_arc(0, 94, 5, 5, 0, 360),
    "comma": [(4, 88), (2, 105), (-8, 122)],
    "raised": [(0, 55), (1, 56)],
}


@pytest.mark.parametrize("point", POINTS)
@pytest.mark.parametrize(
    "names", [("1", "5, with a detached bar"), ("0", "6"), ("7", "2"), ("3", "1, flagged")]
)
def test_a_point_or_a_comma_between_digits_is_read(pretrained, names, point):
    point_x = max(stroke[:, 0].max() for stroke in make_row(names[0])) + 30
    strokes = [*make_row(names[0], 40, names[1]), np.add(POINTS[point], (point_x, 0))]
    assert read_result(pretrained, strokes) == (f"{names[0][0]}.{names[1][0]}", True)


@pytest.mark.parametrize("name", DRAWINGS)
def test_a_dash_before_a_number_is_a_minus_sign(pretrained, name):
    assert read_result(pretrained, [[(-65, 52), (-22, 50)], *make_row(name, "2")]) == (f"-{name[0]}2", True)


@pytest.mark.parametrize("dot", [(-20, 100), (85, 100), (30, 130)])
def test_dot_beside_a_single_digit_is_ignored(pretrained, dot):
    assert read_result(pretrained, [[dot], *make_row("3")]) == ("3", True)


@pytest.mark.parametrize("dot", [(30, 80), (30, 108), (75, 5)], ids=["inside", "under", "high"])
def test_stray_dot_in_a_number_is_not_a_decimal_point(pretrained, dot):
    assert read_result(pretrained, [[dot], *make_row("0", 10, "3")]) == ("03", True)


@pytest.mark.parametrize("names", [["7"], ["1"], ["4, open", "2"]])
def test_an_underline_is_not_part_of_a_digit(pretrained, names):
    strokes = [*make_row(*names), [(-15, 118), (75 * len(names), 116)]]
    assert read_result(pretrained, strokes) == ("".join(name[0] for name in names), True)


@pytest.mark.parametrize(
    "extra_strokes",
    [
        pytest.param([[(80, 50), (125, 50)]], id="3-2"),
        pytest.param([[(-70, 40), (-25, 40)], [(-70, 62), (-25, 62)]], id="=32"),
        pytest.param([[(-20, 100)]], id=".32"),
    ],
)
def test_unread_writing_is_reported_and_makes_the_reading_not_sure(pretrained, extra_strokes):
    strokes = transform_strokes([*make_row("3", 70, "2"), *extra_strokes], 0.6, (60, 100))
    reading, (box, *_) = read_strokes(pretrained, strokes), extract_ink(strokes).left_out
    assert (reading.text.lstrip("-"), reading.sure) == ("32", False) and "not read" in reading.doubt
    assert any(
        box[0] <= x <= box[2] and box[1] <= y <= box[3] for (x, y), *_ in strokes[-len(extra_strokes) :]
    )


@pytest.mark.parametrize("scale", [0.15, 0.25, 0.4, 0.6])
@pytest.mark.parametrize("top", [0, 120], ids=["beside", "below"])
def test_small_digits_near_a_large_digit_are_read_or_not_sure(pretrained, scale, top):
    small = transform_strokes(make_row("2", "6", "3"), scale, (85, top + 30))
    text, sure = read_result(pretrained, [*make_row("7"), *small], 1.8)
    assert text.replace("\n", "") == "7263" or not sure


@pytest.mark.parametrize("strokes", [[], [[]], [[], []]])
def test_empty_drawing_gives_empty_text(pretrained, strokes):
    reading = read_strokes(pretrained, strokes)
    assert (reading.text, reading.sure) == ("", False)


@pytest.mark.parametrize(
    "strokes",
    [
        pytest.param([[(140, 140)]], id="dot"),
        pytest.param([[(140, 140), (140, 143)]], id="smudged dot"),
        pytest.param([[(40, 140), (240, 150)]], id="dash"),
        pytest.param([[(x, y) for y in range(0, 281, 8) for x in (0, 280)]], id="filled canvas"),
        pytest.param([[(x, 0), (x, 280)] for x in range(0, 281, 8)], id="filled stroke by stroke"),
        *(pytest.param(transform_strokes(strokes), id=letter) for letter, strokes in LETTERS.items()),
    ],
)
def test_non_digit_gets_a_prediction_but_is_not_sure(pretrained, strokes):
    reading = read_strokes(pretrained, strokes)
    assert reading.text and not reading.sure


def test_scribbles_are_not_sure(pretrained, rng):
    scribbles = [[rng.uniform(30, 250, (count, 2))] for count in rng.integers(10, 40, 100)]
    assert sum(read_strokes(pretrained, strokes).sure for strokes in scribbles) <= 5


def test_drawing_with_many_strokes_is_segmented_into_digits(pretrained):
    names = ["4, open", "7, crossed", "0, slashed", "1, footed", "8, of two loops"]
    positions = itertools.product(range(4), enumerate(names))
    strokes = [
        stroke
        for y, (x, name) in positions
        for stroke in transform_strokes(DRAWINGS[name], 0.45, (10 + 52 * x, 10 + 68 * y))
    ]
    assert read_strokes(pretrained, strokes).text.splitlines() == ["47018"] * 4


def test_any_finite_drawing_gives_unadjusted_softmax_probabilities(pretrained, rng):
    W1, b1, W2, b2 = pretrained.parameters
    for _ in range(60):
        scale, shift = 10 ** rng.uniform(-4, 5), rng.uniform(-400, 600, 2)
        strokes = [
            rng.integers(0, 3, (size, 2)) * scale + shift for size in rng.integers(1, 6, rng.integers(1, 5))
        ]
        reading = read_strokes(pretrained, strokes)
        assert reading.digits
        for digit in reading.digits:
            exponentials = np.exp(np.maximum(digit.glyph.pixels.ravel() @ W1 + b1, 0) @ W2 + b2)[0]
            assert np.allclose(digit.probabilities, exponentials / exponentials.sum(), atol=1e-4)
            left, top, right, bottom = digit.glyph.box
            assert 0 <= left < right <= CANVAS_SIZE and 0 <= top < bottom <= CANVAS_SIZE


def test_reading_strokes_does_not_import_slow_libraries(pytestconfig):
    code = """
import sys, mnist_core
from mnist_core.pictures import ink_from_picture
mnist_core.read_strokes(mnist_core.load_model(), [[(80, 60), (200, 60), (120, 240)]])
print(*{"scipy", "pillow_heif", "matplotlib"}.intersection(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=pytestconfig.rootpath).split() == []


def test_pretrained_model_reaches_its_mnist_accuracy(pretrained, mnist):
    assert evaluate(pretrained, mnist.test_images, mnist.test_labels).accuracy >= 0.993
