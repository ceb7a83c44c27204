import zipfile

import numpy as np
import pytest
from PIL import Image

from mnist_core import evaluate, load_dataset
from mnist_core.data.loading import load_test_set
from tests.core.data.sample_files import IMAGES, LABELS, PNGS, ROWS, create_upload, encode_png, encode_zip


@pytest.mark.parametrize("is_zipped", [False, True])
@pytest.mark.parametrize("pattern", ["{split}/{label}/{index:02}.png", "set/{split}/{label}_{index:02}.PNG"])
def test_labeled_image_files_load_exactly_with_their_test_split(pattern, is_zipped, tmp_path):
    split_names = np.where(np.arange(60) < 40, "training", "testing")
    files = {pattern.format(split=split_names[i], label=LABELS[i], index=i): PNGS[i] for i in range(60)}
    source = create_upload(encode_zip(files | {"notes.txt": "", "__MACOSX/7/._a.png": ""}))
    if not is_zipped:
        zipfile.ZipFile(source).extractall(source := tmp_path)
    data = load_dataset(source)
    assert sorted(np.column_stack([data.train_labels, data.train_images]).tolist()) == sorted(ROWS[:40])
    assert sorted(np.column_stack([data.test_labels, data.test_images]).tolist()) == sorted(ROWS[40:])


def test_large_images_are_cropped_and_may_be_mixed_with_28x28_images(pretrained):
    files = {}
    for index, image in enumerate(255 - IMAGES[:20].reshape(-1, 28, 28)):
        page = np.pad(Image.fromarray(image).resize((112, 112)), ((10, 50), (90, 20)), constant_values=255)
        files[f"{LABELS[index]}/{index}.png"] = encode_png(page if index % 2 else image)
    files["7/blank.png"] = encode_png(np.full((99, 99), 255, np.uint8))
    images, labels, note = load_test_set(create_upload(encode_zip(files)))
    assert len(labels) == 21 and images.mean(axis=1).max() < 100 and "1 of the pictures showed no" in note
    assert evaluate(pretrained, images, labels).accuracy >= 0.8 and "cut out" in note
