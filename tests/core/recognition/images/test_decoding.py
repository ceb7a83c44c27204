"""Image formats, color modes, size limits and damaged files."""

import io
import os
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import EpsImagePlugin, Image, ImageOps

from mnist_core import InputError, load_model, read_image
from mnist_core.pictures import ink_from_picture
from mnist_core.recognition.images import decoding
from mnist_core.recognition.images.decoding import MAX_FILE_BYTES, open_picture
from tests.core.recognition.scenes import encode_image, make_writer

MODEL = load_model()
INK_MASK = make_writer("72")((200, 140), 90, 7)
PAGE = ImageOps.invert(INK_MASK)


def make_transparent_image(gray, alpha=INK_MASK):
    return Image.merge("LA", [Image.new("L", INK_MASK.size, gray), alpha])


def encode_with_orientation(image_format, orientation, transposition):
    exif = Image.Exif()
    exif[274] = orientation
    return encode_image(PAGE.transpose(transposition), image_format, exif=exif)


def encode_heic(picture, **options):
    """Encode without registering the format with Pillow, which the code under test must do."""
    file = io.BytesIO()
    pillow_heif.from_pillow(picture.convert("RGB")).save(file, **options)
    file.seek(0)
    return file


def encode_rotated_heic():
    exif = Image.Exif()
    exif[274] = 6
    return encode_heic(PAGE.transpose(Image.Transpose.ROTATE_90), exif=exif.tobytes())


def make_png_header(width, height):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 6, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + struct.pack(">I", zlib.crc32(header)) + b"\0\0\0\0IDAT"


FILE_FACTORIES = {
    **{
        image_format: lambda image_format=image_format: encode_image(PAGE.convert("RGB"), image_format)
        for image_format in ["JPEG", "WEBP", "BMP", "TIFF", "PPM", "TGA", "ICO"]
    },
    "1 bit": lambda: encode_image(PAGE.convert("1"), "PNG"),
    "CMYK": lambda: encode_image(PAGE.convert("CMYK"), "JPEG"),
    "Lab": lambda: encode_image(PAGE.convert("RGB").convert("LAB"), "TIFF"),
    "palette": lambda: encode_image(PAGE.convert("RGB").quantize(8), "PNG"),
    "16 bits": lambda: encode_image(Image.fromarray(np.asarray(PAGE, np.uint16) * 200 + 3000), "PNG"),
    "floats": lambda: encode_image(Image.fromarray(np.asarray(INK_MASK, np.float32) / 255), "TIFF"),
    "black on transparent": lambda: encode_image(make_transparent_image(0).convert("RGBA"), "PNG"),
    "white on transparent": lambda: encode_image(make_transparent_image(255), "PNG"),
    "transparent color": lambda: encode_image(INK_MASK, "GIF", transparency=0),
    "transparent margin": lambda: encode_image(
        ImageOps.expand(PAGE.convert("RGBA"), 12, (0, 0, 0, 0)), "PNG"
    ),
    "animated": lambda: encode_image(PAGE, "GIF", save_all=True, append_images=[PAGE.rotate(90)]),
    "rotated JPEG": lambda: encode_with_orientation("JPEG", 6, Image.Transpose.ROTATE_90),
    "rotated TIFF": lambda: encode_with_orientation("TIFF", 8, Image.Transpose.ROTATE_270),
    "HEIC": lambda: encode_heic(PAGE),
    "rotated HEIC": encode_rotated_heic,
    "mirrored PNG": lambda: encode_with_orientation("PNG", 2, Image.Transpose.FLIP_LEFT_RIGHT),
    "damaged EXIF": lambda: encode_image(PAGE, "JPEG", exif=b"Exif\0\0II*\0\xff\xff\0\0"),
    "50 megapixels": lambda: encode_image(PAGE.resize((8400, 6000), Image.Resampling.NEAREST), "JPEG"),
}


@pytest.mark.parametrize("name", FILE_FACTORIES)
def test_every_format_and_mode_gives_the_same_text(name):
    assert read_image(MODEL, FILE_FACTORIES[name]()).text == "72"


def test_every_source_type_gives_the_same_text(tmp_path):
    path = tmp_path / "page.png"
    PAGE.save(path)
    read_descriptor, write_descriptor = os.pipe()
    os.write(write_descriptor, path.read_bytes())
    os.close(write_descriptor)
    with path.open("rb") as consumed_file, os.fdopen(read_descriptor, "rb") as pipe:
        consumed_file.read()
        assert {
            read_image(MODEL, source).text for source in (path, str(path), consumed_file, pipe, PAGE)
        } == {"72"}
        assert not consumed_file.closed


def test_source_image_is_not_modified():
    image = Image.open(encode_with_orientation("JPEG", 6, Image.Transpose.ROTATE_90))
    assert ink_from_picture(image).picture.size == (200, 140)
    assert (image.size, image.getexif()[274]) == ((140, 200), 6)


def test_fully_transparent_picture_has_no_glyphs():
    assert ink_from_picture(Image.new("RGBA", (50, 50))).glyphs == ()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"label,pixel0\n", "not a picture"),
        (b"%PDF-1.7\n", "save it as PNG or JPEG"),
        (encode_heic(PAGE).read()[:-200], "truncated"),
        (encode_image(PAGE, "PNG").read()[:300], "truncated"),
        (make_png_header(9000, 9000), "too large at 9,000 x 9,000"),
        (make_png_header(1, 40_000), "too large at 1 x 40,000"),
        (make_png_header(100_000, 100_000), "too large"),
    ],
    ids=["empty", "text", "PDF", "truncated HEIC", "truncated", "large", "long", "decompression bomb"],
)
def test_invalid_file_error_names_the_file_and_the_cause(content, cause):
    file = io.BytesIO(content)
    file.name = "upload.png"
    with pytest.raises(InputError, match=rf"^upload\.png: .*{cause}.*$"):
        open_picture(file)


def test_invalid_path_error_names_the_file_and_the_cause(tmp_path):
    with (tmp_path / "huge.png").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    for name, cause in ("huge.png", "200 MB"), ("absent.png", "No such file"):
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            open_picture(tmp_path / name)


def test_postscript_is_rejected_without_running_ghostscript(monkeypatch):
    calls = []
    monkeypatch.setattr(EpsImagePlugin, "Ghostscript", lambda *arguments: calls.append(arguments))
    for source in encode_image(PAGE, "EPS"), Image.open(encode_image(PAGE, "EPS")):
        with pytest.raises(InputError, match="EPS files are not read"):
            open_picture(source)
    assert not calls


@pytest.mark.parametrize("image_format", ["PNG", "JPEG", "GIF", "BMP", "WEBP"])
def test_corrupted_file_decodes_or_raises_a_one_line_error(image_format):
    rng = np.random.default_rng(0)
    for _ in range(25):
        content = np.frombuffer(encode_image(PAGE, image_format).read(), np.uint8).copy()
        content[rng.integers(200, size=2)] = rng.integers(256, size=2)
        try:
            assert open_picture(io.BytesIO(content.tobytes())).mode == "RGB"
        except InputError as error:
            assert "\n" not in str(error)


def test_programming_error_is_not_reported_as_a_damaged_file(monkeypatch):
    monkeypatch.setattr(decoding, "_flatten_alpha", None)
    with pytest.raises(TypeError):
        open_picture(make_transparent_image(0))
