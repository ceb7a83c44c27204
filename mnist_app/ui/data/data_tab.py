"""The Data tab: an overview of the training data, uploads, and the user's labeled drawings."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import streamlit as st

from mnist_app.formatting import format_count
from mnist_app.ui.common.bindings import bind_widget, consume_upload, get_widget_key
from mnist_app.ui.common.component import encode_pixels, mount_component
from mnist_app.ui.common.widgets import (
    create_card,
    create_row,
    render_button,
    render_download,
    render_heading,
    render_note,
)
from mnist_app.workspace.commands import dataset_commands
from mnist_app.workspace.state import WorkspaceState
from mnist_app.workspace.workspace import Workspace
from mnist_core.data.summary import compute_mean_digits, count_digits
from mnist_core.dataset import scale_pixels
from mnist_core.export import dataset_csv
from mnist_core.network import DIGIT_COUNT, Array
from mnist_core.synthetic.generator import generate_drawings
from mnist_core.training.augmentation import distort_images

SAMPLE_COUNT = 20
MAX_BAR_HEIGHT_REM = 3.4
FORMATS_HELP = (
    "A CSV or Parquet file, an IDX pair of images and labels, a .npz such as Keras's, "
    "or a zip of pictures in folders named 0 to 9; any may be gzipped."
)


def render_data_tab(workspace: Workspace) -> None:
    with st.container(key="data_tab"):
        with create_card("overview"):
            _render_overview(workspace.state)
        with create_card("files"):
            _render_uploaders(workspace)
        with create_card("labeled"):
            _render_labeled_drawings(workspace)


def _render_tiles(
    key: str,
    X: Array,
    captions: Iterable[object],
    on_select: Callable[[int], object] | None = None,
    selected_index: int | None = None,
) -> None:
    data = {"pixels": encode_pixels(X), "captions": list(map(str, captions)), "size": 44 if on_select else 56}
    selection = {"isSelectable": bool(on_select), "selectedIndex": selected_index}
    mount_component("tiles", data | selection, key, select=on_select or (lambda _: None))


def _render_overview(state: WorkspaceState) -> None:
    dataset, settings, seed = state.dataset, state.next_settings, st.session_state.get("sample_seed", 0)
    rng, train_count = np.random.default_rng(seed), len(dataset.train_labels)
    with create_row("data_title"):
        with st.container(gap=None):
            render_heading(dataset.name)
            train = format_count(train_count, "training image")
            test = format_count(len(dataset.test_labels), "test image")
            render_note(f"New runs learn from its {train}, and are tested on its {test}.")
        advance_seed = partial(st.session_state.update, sample_seed=seed + 1)
        st.button("Shuffle", help="Show other samples.", on_click=advance_seed)
    if dataset.note:
        render_note(dataset.note, "While loading:", "loading-note")
    indices = rng.choice(train_count, min(SAMPLE_COUNT, train_count), replace=False)
    X, labels = scale_pixels(dataset.train_images[indices]), dataset.train_labels[indices]
    text = "Each is 28 × 28 pixels, with its label: the right answer."
    render_note(text, "Some training images.", "caption")
    _render_tiles("samples", X, labels)
    if settings.distortion:
        text = f"The next run sees them changed afresh in each epoch (Distortion is {settings.distortion:g})."
        render_note(text, "The same, distorted.", "caption")
        _render_tiles("distorted", distort_images(X, settings.distortion, rng, 1), labels)
    if settings.styles:
        text = (
            f"The next run mixes these in, with some non-digits (Handwriting styles is {settings.styles:g})."
        )
        render_note(text, "Generated drawings.", "caption")
        X, Y = generate_drawings(SAMPLE_COUNT, rng)
        _render_tiles("styles", X, [target.argmax() if target.max() > 0.5 else "none" for target in Y])
    with st.container(key="by_digit", gap="xsmall"):
        render_note("How many training images there are, and their average.", "Digit by digit.", "caption")
        counts = count_digits(dataset)
        bars = ""
        for digit, count in enumerate(counts):
            height = count / max(counts) * MAX_BAR_HEIGHT_REM
            bars += f'<div><em>{count:,}</em><i style="height:{height:.2f}rem"></i><b>{digit}</b></div>'
        st.html(f'<div class="bars">{bars}</div>')
        _render_tiles("means", compute_mean_digits(dataset), [""] * DIGIT_COUNT)


def _render_uploaders(workspace: Workspace) -> None:
    def load_files() -> None:
        with (
            workspace.report_input_errors(),
            consume_upload("train_files") as train,
            consume_upload("test_files") as test,
        ):
            if train:  # The second click of a double click finds none.
                workspace.dispatch(dataset_commands.import_dataset, train, test)

    render_heading("Your own data")
    render_uploader = partial(st.file_uploader, accept_multiple_files=True)
    train_files = render_uploader("Training files", key=get_widget_key("train_files"), help=FORMATS_HELP)
    help_text = "In the same forms; without them, a tenth of the training images is held out."
    render_uploader("Test files (optional)", key=get_widget_key("test_files"), help=help_text)
    with create_row():
        # The stylesheet disables this button during an upload, which only the browser knows about.
        help_text = "Use these files for new runs."
        st.button(
            "Load", key="load", type="primary", help=help_text, disabled=not train_files, on_click=load_files
        )
        if workspace.state.custom_dataset:
            help_text = "Use MNIST for new runs again."
            render_button(workspace, "Back to MNIST", dataset_commands.set_dataset, None, help=help_text)


def _render_labeled_drawings(workspace: Workspace) -> None:
    drawings = workspace.state.labeled_drawings
    render_heading(f"Your labelled drawings: {len(drawings):,}")
    if not drawings:
        return render_note("Label a drawing on the Mistakes tab, and it is kept here.")
    keys, pixels = list(drawings.label_by_pixels), st.session_state.get("selected_drawing")
    _render_tiles(
        "labeled",
        scale_pixels(drawings.images),
        drawings.labels,
        on_select=lambda index: st.session_state.update(selected_drawing=keys[index]),
        selected_index=keys.index(pixels) if pixels in keys else None,
    )
    if pixels in keys:
        with st.container(key="edit_drawing", gap="xsmall"):
            relabel = workspace.make_callback(dataset_commands.relabel_drawing, pixels)
            label = drawings.label_by_pixels[pixels]
            arguments = bind_widget(f"label_{hash(pixels)}", label, relabel, "default")
            help_text = "The digit that this drawing shows."
            st.segmented_control("Its label", range(DIGIT_COUNT), required=True, help=help_text, **arguments)
            help_text = "Delete this drawing."
            render_button(workspace, "Remove", dataset_commands.remove_drawing, pixels, help=help_text)
    else:
        render_note("Click one to relabel or remove it.")
    with create_row():
        help_text = "Start a run on these drawings alone, and test it on the loaded test images."
        render_button(workspace, "Train on them", dataset_commands.train_on_drawings, help=help_text)
        content = dataset_csv(drawings.images, drawings.labels)
        help_text = "A file that loads again as training data."
        render_download("Download CSV", content, "drawings.csv", help=help_text)
