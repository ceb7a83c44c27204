from pathlib import Path

import numpy as np
import pytest

from mnist_core import Dataset, load_mnist, load_model


@pytest.fixture(scope="session")
def mnist():
    return load_mnist()


@pytest.fixture(scope="session")
def small(mnist):
    """3,000 training images, tested on 500 other training images."""
    images, labels = mnist.train_images, mnist.train_labels
    return Dataset(images[:3000], labels[:3000], images[-500:], labels[-500:])


@pytest.fixture(scope="session")
def pretrained():
    return load_model()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def script(tmp_path):
    """Write a student's script, with each (old, new) replacement made in it."""

    def write(*edits, name="mine.py"):
        text = (Path(__file__).parent / "fixtures" / "homework_script.py").read_text()
        for old, new in edits:
            assert text.count(old) == 1, old
            text = text.replace(old, new)
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return write
