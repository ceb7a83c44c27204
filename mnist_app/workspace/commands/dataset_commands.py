"""Commands for the Data tab."""

import zlib
from dataclasses import replace
from typing import BinaryIO

from mnist_app.formatting import format_count
from mnist_app.workspace.commands.training_commands import start_run
from mnist_app.workspace.state import KeyedCache, Tab, WorkspaceState, count_dataset_bytes
from mnist_app.workspace.workspace import BoundCommand, SlowCommand
from mnist_core import Dataset
from mnist_core.analysis.fine_tuning import find_untaught_indices
from mnist_core.network import Array
lazy from mnist_core.data.loading import load_dataset


def set_dataset(state: WorkspaceState, dataset: Dataset | None) -> WorkspaceState:
    return replace(state, custom_dataset=dataset, cache=KeyedCache())  # The old cache holds the old dataset.


@SlowCommand
def import_dataset(state: WorkspaceState, train: list[BinaryIO], test: list[BinaryIO]) -> BoundCommand:
    with state.config.reserve_memory() as reserve:
        dataset = load_dataset(train, test or None, reserve_memory=reserve)
    set_dataset(state, None).check_memory(count_dataset_bytes(dataset))
    return lambda state: set_dataset(state, dataset)


def label_drawing(state: WorkspaceState, x: Array, label: int) -> WorkspaceState:
    return replace(state, labeled_drawings=state.labeled_drawings.add(x, label))


def relabel_drawing(state: WorkspaceState, pixels: bytes, label: int) -> WorkspaceState:
    return replace(state, labeled_drawings=state.labeled_drawings.relabel(pixels, label))


def remove_drawing(state: WorkspaceState, pixels: bytes) -> WorkspaceState:
    return replace(state, labeled_drawings=state.labeled_drawings.remove(pixels))


def train_on_drawings(state: WorkspaceState) -> WorkspaceState:
    """Train on the labeled drawings only. They are too few to split, so test on the loaded test set."""
    if not state.labeled_drawings or state.tab == Tab.LAB:  # the second click of a double click
        return state
    loaded, images, labels = state.dataset, state.labeled_drawings.images, state.labeled_drawings.labels
    description = format_count(len(labels), "drawing")
    checksum = f"{zlib.crc32(images.tobytes() + labels.tobytes()):08x}"[:6]  # as in a loaded file's name
    name = f"{description} ({checksum}), tested on {loaded.name}"
    indices = find_untaught_indices(loaded.test_images, images)  # A labeled test image is no longer a test.
    dataset = Dataset(images, labels, loaded.test_images[indices], loaded.test_labels[indices], name)
    settings = replace(state.next_settings, styles=0, validation=0)
    return replace(start_run(state, dataset, settings, f"My {description}"), tab=Tab.LAB)
