"""`?view=stand`: the canvas, the diagram and two buttons, for an unattended screen."""

import streamlit as st

from mnist_app.ui.common.component import mount_component
from mnist_app.ui.lab.canvas_tools import CANVAS_BUTTONS, render_canvas


def render_kiosk_page() -> None:
    with st.container(key="kiosk"):
        render_canvas()
        mount_component("canvas_tools", {"buttons": CANVAS_BUTTONS[:1]}, "tools")
        mount_component("kiosk_guide")
        mount_component("diagram")
