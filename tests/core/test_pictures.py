"""End-to-end detection and reading of digits in synthetic pictures."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from mnist_core import load_model, read_image
from mnist_core.pictures import MAX_PREVIEW_SIDE_PX, ink_from_picture
from mnist_core.recognition.glyph import MAX_DIGITS
from mnist_core.recognition.reading import read_ink
from tests.core.recognition import scenes
from tests.core.recognition.scenes import SCENES, SIZE, make_writer

MODEL = load_model()


def render_text(text, size=(400, 300), height=180, stroke_width=9):
    return ImageOps.invert(make_writer(text)(size, height, stroke_width))


def read_text(picture):
    return read_image(MODEL, picture).text


@pytest.mark.parametrize("scene", SCENES)
def test_digits_and_numbers_are_read_in_every_scene(scene):
    index = SCENES.index(scene)
    rng = np.random.default_rng(index)
    # The scenes from index 9 on have lines or edges, which must be distinguished from a 1.
    texts = [str(index + 1) if index < 9 else "1", "2068\n47539"]
    assert [read_text(scene(make_writer(text), rng)) for text in texts] == texts


@pytest.mark.parametrize("scene", SCENES)
def test_blank_scene_has_no_glyphs(scene):
    picture = scene(lambda size, *_: Image.new("L", size), np.random.default_rng(SCENES.index(scene)))
    assert ink_from_picture(picture).glyphs == ()


@pytest.mark.parametrize(
    "transform",
    [
        lambda image: image,
        ImageOps.invert,
        lambda image: image.resize((280, 280), Image.Resampling.NEAREST),
        lambda image: ImageOps.invert(image).resize((200, 200)),
        lambda image: ImageOps.expand(image, (2, 0, 9, 4)).resize((117, 96)),
    ],
    ids=["unchanged", "inverted", "enlarged", "inverted and smoothed", "off center"],
)
def test_mnist_image_files_and_arrays_give_the_same_predictions(transform, mnist):
    images = mnist.test_images[:30].reshape(-1, 28, 28)
    predictions = MODEL.forward(images.reshape(-1, 784) / np.float32(255)).A2.argmax(axis=1)
    texts = [read_text(scenes.encode_image(transform(Image.fromarray(image)), "PNG")) for image in images]
    assert texts == predictions.astype(str).tolist()


def test_boxes_and_ink_are_in_preview_coordinates():
    picture = Image.new("L", (2560, 1920), 40)  # Small writing on a page on a table: both crops apply.
    picture.paste(230, (300, 200, 2300, 1700))
    mask = make_writer("7")((100, 100), 70, 6)
    picture.paste(0, (1500, 600), mask)
    ink = ink_from_picture(picture)
    assert (ink.picture.mode, ink.picture.size, ink.full_image.shape) == ("RGB", (640, 480), (480, 640))
    expected = np.add(mask.getbbox(), (1500, 600) * 2) / 4
    assert [glyph.box for glyph in ink.glyphs] == [pytest.approx(expected, abs=2)]
    assert Image.fromarray(ink.full_image > 0).getbbox() == pytest.approx(expected, abs=2)


@pytest.mark.parametrize("stroke_width", [3, 25])
def test_single_full_height_line_is_a_one(stroke_width):
    picture = Image.new("L", (200, 300), 255)
    ImageDraw.Draw(picture).line([105, 0, 95, 300], 0, stroke_width)
    assert read_text(picture) == "1"


@pytest.mark.parametrize("width", [1, 2, 5])
def test_sharp_black_ruled_lines_are_erased(width):
    picture = render_text("62", SIZE, 200, 9)
    for y in range(30, 480, 70):
        ImageDraw.Draw(picture).line([0, y, 640, y], 0, width)
    assert read_text(picture) == "62"


def test_long_stroke_in_a_noisy_picture_is_not_a_ruled_line():
    picture = scenes.simulate_camera(
        render_text("4", (330, 420), 400, 10).convert("RGB"), np.random.default_rng(0), noise=8
    )
    assert read_text(picture) == "4"


def test_vignetting_is_not_detected_as_a_page():
    y, x = np.ogrid[-1:1:480j, -1:1:640j]
    light = (1 - 0.5 * np.maximum(abs(x), abs(y)))[..., None]
    picture = scenes.simulate_camera(
        render_text("3", SIZE, 420, 4).convert("RGB"), np.random.default_rng(0), light
    )
    assert read_text(picture) == "3"


def test_specks_punch_holes_and_clipped_neighbors_are_discarded():
    picture = render_text("5", SIZE, 200, 6)
    draw = ImageDraw.Draw(picture)
    for x in range(20, 640, 40):
        draw.circle((x, 25), 9, 0)
    draw.circle((120, 300), 4, 0)
    draw.circle((720, 240), 95, outline=0, width=6)
    assert read_text(picture) == "5"


def test_ring_around_the_writing_is_discarded():
    picture = render_text("42", SIZE, 150, 6)
    ImageDraw.Draw(picture).ellipse([70, 40, 570, 440], outline=0, width=6)
    assert read_text(picture) == "42"


def test_a_thumb_on_the_writing_is_not_ink():
    picture = render_text("85", SIZE, 200, 6)
    ImageDraw.Draw(picture).circle((96, 300), 85, 130)
    assert read_text(picture) == "85" and not ink_from_picture(picture).full_image[:, :165].any()


def test_ink_that_fades_along_a_text_line_is_read():
    mask = np.asarray(make_writer("20735\n86492")((900, 400), 100, 5)) * np.linspace(0.3, 1, 900)
    assert read_text(Image.fromarray(np.uint8(255 - mask))) == "20735\n86492"


def test_gap_in_a_stroke_does_not_split_a_digit():
    picture = render_text("0", height=240, stroke_width=5)
    ImageDraw.Draw(picture).line([195, 0, 205, 300], 255, 5)
    assert read_text(picture) == "0"


def test_touching_digits_are_split():
    digits = [
        np.asarray(mask.crop(mask.getbbox()))
        for mask in (make_writer(digit)((200, 200), 150, 8) for digit in "308")
    ]
    touching = np.hstack([digit[:150, 2:-2] for digit in digits])
    assert read_text(Image.fromarray(np.pad(touching, 30))) == "308"


def test_wide_digit_is_not_split():
    assert len(read_text(render_text("0").resize((900, 300)))) == 1


def test_digits_beyond_the_limit_are_reported_as_left_out():
    sheet = Image.fromarray(np.tile(render_text("3", (24, 30), 18, 2), (20, 26)))
    ink = ink_from_picture(sheet)
    reading = read_ink(MODEL, ink)
    assert (len(ink.glyphs), len(ink.left_out)) == (MAX_DIGITS, 520 - MAX_DIGITS)
    assert not reading.sure and "first 500 digits" in reading.doubt


def read_result(picture):
    reading = read_image(MODEL, picture)
    return reading.text, reading.sure


def test_a_point_a_comma_and_a_minus_sign_are_read():
    for mark in [(300, 310), (301, 311)], [(304, 295), (302, 320), (292, 342)]:
        picture = Image.new("L", SIZE, 255)
        picture.paste(render_text("4", (140, 200), 150, 8), (145, 140))
        picture.paste(render_text("2", (140, 200), 150, 8), (320, 140))
        ImageDraw.Draw(picture).line(mark, 0, 8)
        ImageDraw.Draw(picture).circle(mark[0], 6, 0)
        assert read_result(picture) == ("4.2", True)
        ImageDraw.Draw(picture).line([60, 240, 125, 238], 0, 8)
        assert read_result(picture) == ("-4.2", True)


@pytest.mark.parametrize(("text", "gap"), [("7", 22), ("1", 22), ("1", 45), ("35", 45)])
def test_an_underline_is_not_part_of_a_digit(text, gap):
    picture = render_text(text, SIZE, 180, 8)
    ImageDraw.Draw(picture).line([320 - 85 * len(text), 330 + gap, 320 + 85 * len(text), 332 + gap], 0, 8)
    assert read_result(picture) == (text, True)


@pytest.mark.parametrize(
    ("box", "angle"), [((220, 140, 420, 340), 0), ((260, 140, 380, 340), 4), ((100, 180, 540, 300), 4)]
)
def test_empty_rectangle_is_not_a_zero(box, angle):
    picture = Image.new("L", SIZE, 255)
    ImageDraw.Draw(picture).rectangle(box, outline=0, width=6)
    assert read_result(picture.rotate(angle, Image.Resampling.BILINEAR, fillcolor=255)) == ("", False)


@pytest.mark.parametrize(("height", "top"), [(35, 30), (35, 190), (60, 340), (100, 30)])
def test_small_digits_near_a_large_digit_are_read_or_reported_as_left_out(height, top):
    picture = Image.new("L", SIZE, 255)
    picture.paste(render_text("7", (260, 360), 300, 5), (30, 60))
    picture.paste(render_text("253", (320, 120), height, 5), (300, top))
    ink = ink_from_picture(picture)
    reading = read_ink(MODEL, ink)
    assert sorted(reading.text.replace("\n", "")) == list("2357") or (ink.left_out and not reading.sure)


@pytest.mark.parametrize(("height", "corner"), [(16, (930, 600)), (30, (1530, 270))])
def test_small_writing_in_a_large_photo_is_found(height, corner):
    picture = Image.new("L", (2000, 1330), 230)
    picture.paste(30, corner, make_writer("42")((80, 54), height, 2))
    assert read_text(scenes.simulate_camera(picture.convert("RGB"), np.random.default_rng(0))) == "42"


@pytest.mark.parametrize("digit", "023456789")
def test_thick_digit_with_no_margin_is_read_in_both_polarities(digit):
    mask = make_writer(digit)((200, 200), 120, 20)
    mask = mask.crop(mask.getbbox()).resize((32, 32))
    assert read_text(mask) == read_text(ImageOps.invert(mask)) == digit


@pytest.mark.parametrize("digit", "0234589")
def test_thin_stroke_in_a_thumbnail_is_read(digit):
    picture = scenes.render_page(
        make_writer(digit), np.random.default_rng(0), 200, 2.5, ink=(90, 90, 150), size=(280, 280)
    )
    assert read_text(picture.resize((28, 28), Image.Resampling.LANCZOS).crop((0, 0, 27, 28))) == digit


def test_dark_corner_is_not_a_minus_sign():
    picture = render_text("6", (280, 280), 220, 9)
    ImageDraw.Draw(picture).polygon([(0, 255), (75, 280), (0, 280)], 40)
    assert read_result(picture.resize((40, 40), Image.Resampling.LANCZOS)) == ("6", True)


def test_printed_background_pattern_is_discarded():
    y, x = np.mgrid[:120, :400]
    pattern = 255 - 95 * (np.sin((y + 14 * np.sin(x / 17)) * 0.45) > 0.8)
    assert (
        read_text(Image.fromarray(np.uint8(np.minimum(pattern, render_text("2758", (400, 120), 80, 5)))))
        == "2758"
    )


@pytest.mark.parametrize("seed", range(20))
def test_random_picture_gives_valid_ink(seed):
    rng = np.random.default_rng(seed)
    cells = rng.integers(0, 256, (*rng.integers(1, 40, 2), 4), np.uint8)
    size = tuple(rng.choice([1, 2, 7, 28, 90, 300, 1500], 2, replace=seed % 2))
    picture = Image.fromarray(cells).resize(size, rng.choice([0, 3])).convert(rng.choice(["RGBA", "L", "1"]))
    ink = ink_from_picture(picture)
    assert max(ink.picture.size) <= MAX_PREVIEW_SIDE_PX
    assert 0 <= ink.full_image.min() <= ink.full_image.max() <= 1
    for glyph in ink.glyphs:
        left, top, right, bottom = glyph.box
        assert 0 <= left < right <= ink.picture.width and 0 <= top < bottom <= ink.picture.height
        assert glyph.pixels.shape == (28, 28) and 0 <= glyph.pixels.min() < glyph.pixels.max() <= 1
