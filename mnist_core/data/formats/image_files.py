"""Read datasets that are stored as image files, with one directory per digit."""

import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePath

import numpy as np
lazy from PIL import Image

from mnist_core.data.conversion import convert_arrays
from mnist_core.data.memory_tracking import CONVERSION_BYTES_PER_VALUE, MemoryTracker
from mnist_core.data.orientation import has_light_background
from mnist_core.dataset import LabeledImages
from mnist_core.errors import InputError
from mnist_core.files import MB, Source, check_size, get_display_name, open_source, peek_bytes
from mnist_core.network import IMAGE_SIZE, PIXEL_COUNT, Labels
from mnist_core.parallel import WORKER_COUNT, limit_blas_threads, map_parallel
lazy from mnist_core.pictures import extract_image_ink
lazy from mnist_core.recognition.images.decoding import decode_image, read_image_header

IMAGE_SUFFIXES = ".png .jpg .jpeg .heic .heif .webp .avif .bmp .gif .tif .tiff .pgm .ppm .pbm"
TEST_DIRECTORY = re.compile(r"(.*[-_ ])?test(ing)?([-_ ]?(set|data|images))?", re.IGNORECASE)
ICO_MAGIC = b"\0\0\1\0"
MAX_IMAGES = 100_000
MAX_IMAGE_FILE_BYTES = 32 * MB
MAX_DECODING_BYTES = 200 * MB  # 25 megapixels in LINE_BY_LINE_FORMATS, and 12.5 in the others
LINE_BY_LINE_FORMATS = {"PNG", "JPEG", "MPO", "BMP", "GIF", "PPM"}  # Other decoders copy the whole image.
BATCH_SIZE = 4 * WORKER_COUNT  # decoded images in memory; fewer leaves workers idle
MAX_BATCH_PIXELS = 2_000_000  # A batch ends once it exceeds this, so large images are processed singly.
DETECTION_BYTES_PER_PIXEL = 40  # of a decoded image: the image, and the arrays that locate its digit


def is_image_path(path: PurePath) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES.split()


def is_hidden(path: PurePath) -> bool:
    """Match the metadata and checkpoint files that macOS and Jupyter add to directories and zips."""
    return any(part.startswith((".", "__MACOSX")) for part in path.parts)


def list_images(directory: Path) -> list[PurePath]:
    paths = (path.relative_to(directory) for path in directory.rglob("*") if is_image_path(path))
    return [path for path in paths if not is_hidden(path) and (directory / path).is_file()]


def read_image_splits(
    paths: list[PurePath], get_source: Callable[[PurePath], Source], memory: MemoryTracker
) -> list[LabeledImages]:
    """Read the images outside any test directory, then those inside. `paths` are relative to the dataset."""
    if not paths:
        raise InputError("it holds no images; give a data file, or images in directories named 0 to 9")
    train_paths: list[PurePath] = []
    test_paths: list[PurePath] = []
    for path in sorted(paths):
        (test_paths if any(map(TEST_DIRECTORY.fullmatch, path.parts[:-1])) else train_paths).append(path)
    return [
        read_images(
            map(get_source, split_paths), np.array([_parse_label(path) for path in split_paths]), memory
        )
        for split_paths in filter(None, (train_paths, test_paths))
    ]


def _parse_label(path: PurePath) -> int:
    if match := re.fullmatch("([0-9])", path.parent.name) or re.match("([0-9])[-_ .]", path.name):
        return int(match[1])
    raise InputError(f"{get_display_name(path)} has no label; put every image in a directory named 0 to 9")


def read_images(sources: Iterable[Source], labels: Labels, memory: MemoryTracker) -> LabeledImages:
    """Use 28 x 28 images unchanged. In an image of any other size, detect, crop and center the digit."""
    if len(labels) > MAX_IMAGES:
        raise InputError(f"it has {len(labels):,} images, more than the limit of {MAX_IMAGES:,}")
    size = IMAGE_SIZE, IMAGE_SIZE
    memory.hold(len(labels) * PIXEL_COUNT)
    pixels = np.empty((len(labels), *size), np.uint8)
    glyph_counts: list[int] = []  # one entry per image that is not 28 x 28
    outputs = iter(pixels)
    for batch in _decode_batches(sources, memory):
        nonstandard_images = [image for image in batch if image.size != size]
        with limit_blas_threads():
            detections = [ink.glyphs for ink in map_parallel(extract_image_ink, nonstandard_images)]
        glyph_counts += map(len, detections)
        for image, output in zip(batch, outputs, strict=False):
            if image.size != size and (glyphs := detections.pop(0)):
                output[:] = np.rint(255 * max(glyphs, key=lambda glyph: glyph.crop.sum()).pixels)
            else:
                output[:] = np.asarray(image.convert("L").resize(size))
        del batch[:], nonstandard_images, image  # Free the images before the next batch is decoded.

    memory.reserve(pixels.size * (1 + CONVERSION_BYTES_PER_VALUE))  # Inversion makes two copies.
    # Cropped digits are light on dark, so the other images must have the same polarity.
    is_inverted = has_light_background(pixels) & any(glyph_counts)
    pixels[is_inverted] = 255 - pixels[is_inverted]
    counts = {
        "had their digit cut out and centred": np.count_nonzero(glyph_counts),
        "had several marks, of which the largest was taken": sum(count > 1 for count in glyph_counts),
        "showed no digit and were resized whole": glyph_counts.count(0),
        "were dark on light and were inverted": is_inverted.sum(),
    }
    notes = [f"{count:,} of the pictures {description}." for description, count in counts.items() if count]
    return convert_arrays(pixels.reshape(len(pixels), -1), labels).append_note(*notes)


def _decode_batches(sources: Iterable[Source], memory: MemoryTracker) -> Iterator[list[Image.Image]]:
    """Check every image's header, and reserve its memory, before decoding it."""
    batch: list[Image.Image] = []
    pixel_count = 0
    for source in sources:
        with warnings.catch_warnings(), open_source(source) as file:
            warnings.filterwarnings(
                "ignore", module="PIL"
            )  # Damaged metadata, or a size that is checked here.
            check_size(file_bytes := file.seek(0, os.SEEK_END), MAX_IMAGE_FILE_BYTES)
            if peek_bytes(file, 4) == ICO_MAGIC:  # Pillow decodes an icon of any size when it opens it.
                raise InputError("ICO files are not read in a data set; save it as PNG or JPEG")
            decoding_bytes = _estimate_decoding_bytes(read_image_header(file))
            check_size(decoding_bytes, MAX_DECODING_BYTES)
        memory.reserve(2 * file_bytes + decoding_bytes + pixel_count * DETECTION_BYTES_PER_PIXEL)
        batch.append(decode_image(source))
        pixel_count += batch[-1].width * batch[-1].height
        memory.reserve(file_bytes + pixel_count * DETECTION_BYTES_PER_PIXEL)
        if len(batch) == BATCH_SIZE or pixel_count > MAX_BATCH_PIXELS:
            yield batch
            batch, pixel_count = [], 0
    if batch:
        yield batch


def _estimate_decoding_bytes(image: Image.Image) -> int:
    pixel_count = image.width * image.height
    if image.info.get("progressive"):  # Such a JPEG is buffered at full size, whatever scale was requested.
        pixel_count *= (getattr(image, "decoderconfig", ()) or (1,))[0] ** 2
    return pixel_count * (8 if image.format in LINE_BY_LINE_FORMATS else 16)
