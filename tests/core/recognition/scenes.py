"""Synthetic photos, scans and screenshots.

A scene function takes `write(size, height, stroke_width)`, which returns an ink mask, and a random generator.
"""

import functools
import io

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps

SIZE = 640, 480
INK_COLORS = [(20, 20, 25), (30, 40, 150), (190, 30, 40), (20, 110, 60), (90, 90, 95)]


def make_arc(x, y, x_radius, y_radius, start=0, stop=360):
    angles = np.radians(np.linspace(start, stop, 24))
    return [*zip(x + x_radius * np.cos(angles), y + y_radius * np.sin(angles), strict=True)]


DIGITS = {
    "0": [make_arc(0.3, 0.5, 0.3, 0.5)],
    "1": [[(0.1, 0), (0, 1)]],
    "2": [[*make_arc(0.3, 0.25, 0.28, 0.25, -170, 30), (0, 1), (0.65, 1)]],
    "3": [make_arc(0.27, 0.23, 0.28, 0.23, -150, 90), make_arc(0.27, 0.73, 0.32, 0.27, -90, 150)],
    "4": [[(0.15, 0), (0, 0.58), (0.7, 0.55)], [(0.55, 0.05), (0.5, 1)]],
    "5": [[(0.1, 0), (0.06, 0.44), *make_arc(0.26, 0.7, 0.3, 0.3, -110, 150)], [(0.2, 0), (0.65, 0)]],
    "6": [make_arc(0.5, 0.72, 0.5, 0.72, -90, -180), make_arc(0.28, 0.75, 0.28, 0.25)],
    "7": [[(0, 0.02), (0.62, 0), (0.22, 1)]],
    "8": [make_arc(0.3, 0.23, 0.25, 0.23), make_arc(0.28, 0.73, 0.28, 0.27)],
    "9": [make_arc(0.28, 0.25, 0.28, 0.25), [(0.56, 0.2), (0.45, 1)]],
}


def make_writer(text):
    lines = [[list(map(np.array, DIGITS[digit])) for digit in line] for line in text.split()]
    return functools.partial(render_mask, lines)


def render_mask(lines, size, height, stroke_width):
    """Return an ink mask. A line is a list of digits, and a digit is a list of strokes of height 1."""
    widths = [[max(stroke[:, 0].max() for stroke in digit) + 0.3 for digit in line] for line in lines]
    height = min(height, 0.85 * size[0] / max(map(sum, widths)), 0.95 * size[1] / (1.5 * len(lines) - 0.5))
    stroke_width = min(stroke_width, height / 6)
    mask = Image.new("L", (2 * size[0], 2 * size[1]))
    draw = ImageDraw.Draw(mask)
    y = (size[1] - height * (1.5 * len(lines) - 0.5)) / 2
    for line, advances in zip(lines, widths, strict=True):
        x = (size[0] - height * (sum(advances) - 0.3)) / 2
        for digit, advance in zip(line, advances, strict=True):
            for stroke in digit:
                points = 2 * (stroke * height + (x, y))
                draw.line(points.ravel().tolist(), 255, round(2 * stroke_width))
                for point in points:
                    draw.ellipse([*(point - stroke_width + 0.5), *(point + stroke_width - 0.5)], 255)
            x += advance * height
        y += 1.5 * height
    return mask.reduce(2)


def render_page(write, rng, height=None, stroke_width=None, paper=(232, 228, 220), ink=None, size=SIZE):
    sheet = paper if isinstance(paper, Image.Image) else Image.new("RGB", size, paper)
    mask = write(sheet.size, height or rng.uniform(90, 330), stroke_width or rng.uniform(2.5, 8))
    sheet.paste(ink or INK_COLORS[rng.integers(len(INK_COLORS))], mask=mask)
    return sheet


def generate_noise(rng, size, grid_shape):
    """Return low-frequency noise in [0, 1], with shape (height, width, 1)."""
    coarse = Image.fromarray(rng.random(grid_shape, np.float32))
    return np.asarray(coarse.resize(size, Image.Resampling.BICUBIC)).clip(0, 1)[..., None]


def simulate_camera(picture, rng, light=1.0, noise=3.0, blur=0.8, quality=70):
    pixels = np.asarray(picture.filter(ImageFilter.GaussianBlur(blur)), np.float32)
    pixels = pixels * light * (1 - 0.25 * generate_noise(rng, picture.size, (2, 3)))
    pixels += noise * rng.standard_normal((*pixels.shape[:2], 1), np.float32)
    return Image.open(encode_image(Image.fromarray(np.uint8(pixels.clip(0, 255))), "JPEG", quality=quality))


def encode_image(picture, image_format, **options):
    file = io.BytesIO()
    picture.save(file, image_format, **options)
    file.seek(0)
    return file


def render_ruled_sheet(rng, is_squared, color=None, max_angle=8):
    sheet = Image.new("RGB", (1800, 1800), (235, 233, 226))
    draw = ImageDraw.Draw(sheet)
    color = color or [(150, 175, 215), (150, 150, 150), (190, 200, 205)][rng.integers(3)]
    step, width = int(rng.integers(50, 220)), int(rng.integers(3, 7))
    for offset in range(rng.integers(step), 1800, step):
        draw.line([0, offset, 1800, offset], color, width)
        if is_squared:
            draw.line([offset, 0, offset, 1800], color, width)
    if not is_squared:
        draw.line([380, 0, 380, 1800], (215, 110, 120), width)
    corners = np.array([260, 420, 260, 1380, 1540, 1380, 1540, 420]) + rng.uniform(-25, 25, 8)
    sheet = sheet.reduce(2).rotate(rng.uniform(-max_angle, max_angle), Image.Resampling.BILINEAR)
    return sheet.transform(SIZE, Image.Transform.QUAD, list(corners / 2), Image.Resampling.BILINEAR)


def paste_on_table(sheet, rng, scale):
    color = [(70, 45, 30), (25, 25, 28), (165, 120, 75), (170, 170, 172)][rng.integers(4)]
    table = Image.fromarray(np.uint8(color * (1.15 - 0.3 * generate_noise(rng, SIZE, (90, 5)))))
    sheet = ImageOps.scale(sheet.convert("RGBA"), scale)
    sheet = sheet.rotate(rng.uniform(-10, 10), Image.Resampling.BICUBIC, expand=True)
    corner = (np.subtract(SIZE, sheet.size) / 2 + rng.uniform(-30, 30, 2)).astype(int)
    table.paste(sheet, tuple(corner), sheet)
    return table


def render_plain(write, rng):
    return simulate_camera(render_page(write, rng), rng)


def render_faint_pencil(write, rng):
    return simulate_camera(render_page(write, rng, stroke_width=2.5, ink=(185, 183, 180)), rng, noise=2)


def render_highlighter(write, rng):
    return simulate_camera(render_page(write, rng, 300, 26, ink=(235, 230, 80)), rng)


def render_thick_marker(write, rng):
    return simulate_camera(render_page(write, rng, 380, rng.uniform(25, 60)), rng)


def render_small_writing(write, rng):
    return simulate_camera(render_page(write, rng, rng.uniform(35, 60), 3, size=(1600, 1200)), rng)


def render_sticky_note(write, rng):
    paper = [(250, 235, 90), (250, 150, 190), (120, 205, 240)][rng.integers(3)]
    return simulate_camera(render_page(write, rng, paper=paper, ink=INK_COLORS[rng.integers(2)]), rng)


def render_low_light(write, rng):
    return simulate_camera(render_page(write, rng, stroke_width=6), rng, light=0.35, noise=6, quality=30)


def render_out_of_focus(write, rng):
    return simulate_camera(render_page(write, rng, 280, 10), rng, blur=5)


def render_shadow(write, rng):
    shadow_mask = Image.new("L", SIZE, 255)
    x, y = rng.uniform(0, SIZE[0]), rng.uniform(300, 520)
    ImageDraw.Draw(shadow_mask).circle((x, y), rng.uniform(100, 260), int(rng.integers(100, 170)))
    light = np.asarray(shadow_mask.filter(ImageFilter.GaussianBlur(rng.uniform(4, 30))))[..., None] / 255
    return simulate_camera(render_page(write, rng), rng, light)


def render_ruled_paper(write, rng):
    return simulate_camera(render_page(write, rng, paper=render_ruled_sheet(rng, False)), rng)


def render_squared_paper(write, rng):
    return simulate_camera(render_page(write, rng, paper=render_ruled_sheet(rng, True)), rng)


def render_black_lines(write, rng):
    paper = render_ruled_sheet(rng, rng.random() < 0.5, (40, 40, 40), max_angle=3)
    return simulate_camera(render_page(write, rng, stroke_width=6, paper=paper, ink=INK_COLORS[0]), rng)


def render_on_table(write, rng):
    return simulate_camera(
        paste_on_table(render_page(write, rng, stroke_width=7), rng, rng.uniform(0.45, 1)), rng
    )


def render_notebook_on_table(write, rng):
    sheet = render_page(
        write, rng, stroke_width=7, paper=render_ruled_sheet(rng, rng.random() < 0.5, max_angle=0)
    )
    return simulate_camera(paste_on_table(sheet, rng, rng.uniform(0.6, 1)), rng)


def render_chalkboard(write, rng):
    board = Image.fromarray(np.uint8((40, 65, 55) + 22 * generate_noise(rng, SIZE, (7, 9))))

    def write_with_texture(*arguments):
        mask = np.asarray(write(*arguments)) * (1 - 0.6 * generate_noise(rng, SIZE, (160, 210))[..., 0])
        return Image.fromarray(np.uint8(mask))

    return simulate_camera(
        render_page(write_with_texture, rng, stroke_width=9, paper=board, ink=(240, 240, 235)), rng
    )


def render_screenshot(write, rng):
    paper, ink = [("white", "black"), ("black", "white")][rng.integers(2)]
    picture = render_page(write, rng, stroke_width=rng.uniform(3, 24), paper=paper, ink=ink)
    for side in rng.permutation(4)[: rng.integers(1, 5)]:
        border = np.eye(4, dtype=int)[side] * rng.choice([1, 3, 12, 40])
        picture = ImageOps.expand(picture, tuple(border), ["grey", ink, "#2b579a", "#ddd"][rng.integers(4)])
    return picture


def render_framed(write, rng):
    picture = ImageOps.expand(render_page(write, rng, rng.uniform(120, 200), size=(480, 280)), 20, "#e8e4dc")
    picture = ImageOps.expand(ImageOps.expand(picture, 3, "#333"), int(rng.integers(20, 90)), "#e8e4dc")
    return simulate_camera(
        picture.rotate(rng.uniform(-3, 3), Image.Resampling.BILINEAR, fillcolor="#e8e4dc"), rng
    )


def render_tight_crop(write, rng):
    mask = write(SIZE, rng.uniform(40, 300), rng.uniform(4, 24))
    box = mask.getbbox()
    if box and box[2] - box[0] < (box[3] - box[1]) / 3:  # A tightly cropped 1 would be a solid rectangle.
        box = box[0] - 30, box[1], box[2] + 30, box[3]
    return ImageOps.invert(mask.crop(box)) if rng.random() < 0.7 else mask.crop(box)


SCENES = [
    render_plain, render_faint_pencil, render_highlighter, render_thick_marker, render_small_writing,
    render_sticky_note, render_low_light, render_out_of_focus, render_shadow, render_ruled_paper,
    render_squared_paper, render_black_lines, render_on_table, render_notebook_on_table, render_chalkboard,
    render_screenshot, render_framed, render_tight_crop,
]  # fmt: skip
