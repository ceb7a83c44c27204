"""The drawing surface and the controls under it."""

from typing import Any

import streamlit as st
lazy from streamlit_drawable_canvas import st_canvas  # can be imported only inside a running page

from mnist_app.ui.common.bindings import bind_uploader, bind_widget, create_menu
from mnist_app.ui.common.component import mount_component
from mnist_app.ui.common.widgets import create_row
from mnist_app.workspace.commands.canvas_commands import load_picture, update_canvas
from mnist_app.workspace.workspace import Workspace
from mnist_core.recognition.strokes.ink import CANVAS_SIZE, PEN_WIDTH

PIXEL_RATIO = 2  # The canvas element has this many pixels per stroke coordinate, and is scaled to fit.
CANVAS_BUTTONS = (  # label, name in `CLIENT_COMMANDS`, help text
    ("Clear", "clearCanvas", "Wipe the canvas."),
    ("Undo", "undoCanvasEdit", "Take back the last change to the canvas."),
    ("Example", "showExample", "Read a random test image."),
)


def render_canvas() -> None:
    """streamlit-drawable-canvas displays the ink, and pen.js feeds it the points."""
    size = CANVAS_SIZE * PIXEL_RATIO
    with st.container(key="pad"):
        # Clearing the canvas would rerun the page. A form that is never submitted prevents that.
        with st.form("canvas_form", border=False):
            st_canvas(
                stroke_width=PEN_WIDTH * PIXEL_RATIO,
                stroke_color="#fff",
                width=size,
                height=size,
                update_streamlit=False,
                key="canvas",
            )
            st.form_submit_button(disabled=True, key="unused_submit")
        mount_component("pen")
        mount_component("overlay")


def render_canvas_tools(workspace: Workspace) -> None:
    with create_row("canvas_tools"):
        mount_component("canvas_tools", {"buttons": CANVAS_BUTTONS}, "tools")
        menu = create_menu("More", "Read a photo, or see how the ink is prepared.")
    if not menu.open:
        return
    canvas = workspace.state.canvas

    def bind_option(name: str, value: bool) -> dict[str, Any]:
        return bind_widget(name, value, lambda value: workspace.dispatch(update_canvas, **{name: value}))

    with menu:
        help_text = "See the ink cropped, scaled and centred on its way in."
        st.toggle("Show steps", help=help_text, **bind_option("show_steps", canvas.show_steps))
        help_text = "Turn off to squeeze the whole canvas to 28 × 28, with no cropping or centring."
        st.toggle("Normalise", help=help_text, **bind_option("normalize", canvas.normalize))
        if st.toggle("Use the camera", help="Browsers allow it on this computer, or over HTTPS."):
            arguments = bind_uploader(workspace, "camera", "More", load_picture)
            st.camera_input("Camera", label_visibility="collapsed", **arguments)
        else:
            arguments = bind_uploader(workspace, "picture", "More", load_picture)
            st.file_uploader("Photo: read the digits in a picture", max_upload_size=200, **arguments)
