"""Decode an image file of any supported format to an upright RGB image of bounded size."""

import functools
import logging
import math
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
lazy import pillow_heif

from mnist_core import files
from mnist_core.errors import InputError

type ImageSource = files.Source | Image.Image

MAX_FILE_BYTES = 200_000_000
MAX_SIDE_PX = 30_000
MAX_PIXELS = 70_000_000  # Decoded, at up to 4 bytes each.
MAX_JPEG_PIXELS = 120_000_000  # A JPEG is decoded directly at a reduced scale.
_LIMITS = (
    f"{MAX_PIXELS / 1e6:g} megapixels ({MAX_JPEG_PIXELS / 1e6:g} for JPEG) and {MAX_SIDE_PX:,} pixels a side"
)
TARGET_PIXELS = 1_200_000  # The result has 1 to 4 times this. More resolves smaller writing, but is slower.
STRIP_ROWS = 64  # Output rows per downscaling step. More needs more memory.
# An image with transparency is a page, not bare ink, if it exceeds this opaque fraction and gray range.
MIN_PAGE_OPAQUE_FRACTION, MIN_PAGE_GRAY_RANGE = 0.6, 32
MIN_LIGHT_INK_GRAY = 160  # Lighter bare ink is composited on black, and any other on white.
# Pillow would run Ghostscript for EPS, which an IPTC file can contain. It cannot decode the other formats.
UNSUPPORTED_FORMATS = {"EPS", "IPTC", "WMF", "BUFR", "GRIB", "HDF5", "MPEG"}


def decode_image(source: ImageSource) -> Image.Image:
    """Decode `source`, or raise an `InputError` that names the file and the cause."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")  # Damaged metadata, or a size that is checked here.
        if isinstance(source, Image.Image):
            with files.prefix_errors_with_filename(getattr(source, "filename", "") or "the picture"):
                return _decode_image(source)
        with files.open_source(source) as file:
            return _decode_image(read_image_header(file))


@contextmanager
def _translate_decoder_errors() -> Iterator[None]:
    """Wrap only Pillow's calls in this: its decoders raise almost any exception type on a damaged file."""
    try:
        yield
    except MemoryError:
        raise
    except UnidentifiedImageError:
        raise InputError("not a picture in a known format; save it as PNG or JPEG") from None
    except Image.DecompressionBombError:
        raise InputError(f"too large: the limit is {_LIMITS}") from None
    except Exception as error:
        raise InputError(" ".join(f"damaged or truncated ({error})".split())) from error


@functools.cache
def _register_heic_decoder() -> None:
    pillow_heif.register_heif_opener()


def read_image_header(file: BinaryIO) -> Image.Image:
    if (byte_count := file.seek(0, os.SEEK_END)) > MAX_FILE_BYTES:
        raise InputError(f"too large at {byte_count:,} bytes: the limit is {MAX_FILE_BYTES // files.MB} MB")
    _register_heic_decoder()
    with _translate_decoder_errors():
        image = Image.open(file)
    _check_size(image, MAX_JPEG_PIXELS)
    factor = _get_downscale_factor(image)
    with _translate_decoder_errors():
        image.draft(None, (max(1, image.width // factor), max(1, image.height // factor)))
    return image


def _check_size(image: Image.Image, max_pixels: int) -> None:
    if image.width * image.height > max_pixels or max(image.size) > MAX_SIDE_PX:
        raise InputError(f"too large at {image.width:,} x {image.height:,}: the limit is {_LIMITS}")


def _get_downscale_factor(image: Image.Image) -> int:
    return max(1, int(math.sqrt(image.width * image.height / TARGET_PIXELS)))


def _decode_image(image: Image.Image) -> Image.Image:
    if image.format in UNSUPPORTED_FORMATS:
        raise InputError(f"{image.format} files are not read; save it as PNG or JPEG")
    if 0 in image.size:
        raise InputError(f"it has no pixels: its size is {image.width} x {image.height}")
    _check_size(image, MAX_PIXELS)
    with _translate_decoder_errors():
        image.load()
        result = _downscale_image(image)  # Mode conversion fails on a damaged palette or transparency.
    if result.mode == "F":  # 16-bit and float images rarely use their full range, so map the maximum to 255.
        values = np.nan_to_num(np.asarray(result), posinf=0, neginf=0).astype(float)
        values -= min(values.min(), 0)
        result = Image.fromarray((values * 255 / (values.max() or 1)).astype(np.uint8)).convert("RGB")
    elif result.mode == "RGBA":
        result = _flatten_alpha(result)
    try:
        result.getexif()[ExifTags.Base.Orientation] = image.getexif().get(ExifTags.Base.Orientation, 1)
        ImageOps.exif_transpose(result, in_place=True)
    except Exception:  # Pillow's EXIF parser also raises many exception types. The pixels are still valid.
        logging.getLogger(__name__).info("Ignoring unreadable EXIF data", exc_info=True)
    return result


def _downscale_image(image: Image.Image) -> Image.Image:
    """Convert and downscale in strips, to avoid a second full-size copy in memory."""
    mode = "F" if image.mode[0] in "IF" else "RGBA" if image.has_transparency_data else "RGB"
    factor = _get_downscale_factor(image)
    result = Image.new(mode, (math.ceil(image.width / factor), math.ceil(image.height / factor)))
    for top in range(0, result.height, STRIP_ROWS):
        strip = image.crop((0, top * factor, image.width, min((top + STRIP_ROWS) * factor, image.height)))
        result.paste(strip.convert(mode).reduce(factor), (0, top))
    return result


def _flatten_alpha(image: Image.Image) -> Image.Image:
    """Composite a page on its own median gray, and bare ink on a contrasting background."""
    gray, alpha = (np.asarray(band) for band in image.convert("LA").split())
    opaque = alpha >= alpha.max() / 2
    background = int(np.median(gray[opaque]))
    if opaque.mean() <= MIN_PAGE_OPAQUE_FRACTION or np.ptp(gray[opaque]) <= MIN_PAGE_GRAY_RANGE:
        background = 255 if background < MIN_LIGHT_INK_GRAY else 0
    result = Image.new("RGB", image.size, (background,) * 3)
    result.paste(image, mask=image)
    return result
