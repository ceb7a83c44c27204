"""Mount a JavaScript component. Scripts only capture input and render; all values come from `mnist_core`."""

import base64
import functools
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import streamlit as st

from mnist_app.server.streamlit_compat import get_runtime
from mnist_core.network import Array

UI_DIRECTORY = Path(__file__).parents[1]
# Scripts are resent with every rerun, so the others omit streamlit_dom.js.
STREAMLIT_DOM_USERS = {"connection_status", "pen", "shortcuts", "upload_errors"}
SATURATION_RMS = 3  # Colors saturate at this multiple of a row's RMS, or one outlier would dim the image.


@functools.cache
def load_stylesheet() -> str:
    """Concatenate all styles. Shared ones come first, so that a tab's rules override them."""
    paths = [UI_DIRECTORY / "common/streamlit.css", UI_DIRECTORY / "page.css"]
    paths += sorted(UI_DIRECTORY.rglob("*.css"))
    return "\n".join(path.read_text() for path in dict.fromkeys(paths))


@functools.cache
def _register_component(name: str, runtime_id: int) -> Callable[..., Any]:
    """`runtime_id` is only a cache key: each Streamlit runtime has its own component registry."""
    scripts = ["runtime", "streamlit_dom", name] if name in STREAMLIT_DOM_USERS else ["runtime", name]
    js = "\n".join(next(UI_DIRECTORY.rglob(f"{script}.js")).read_text() for script in scripts)
    return st.components.v2.component(f"digit_lab_{name}", js=js, isolate_styles=False)


def mount_component(
    name: str, data: Mapping[str, Any] | None = None, key: str = "", **handlers: Callable[[Any], object]
) -> Any:
    """Mount `name`.js with `data`, or else with the part of the view model that has its name.

    Each of `handlers` receives the values that the script sends under that keyword.
    """
    key = key or name

    def handle_event(event: str) -> None:
        if (value := st.session_state[key].get(event)) is not None:
            handlers[event](value)

    callbacks = {f"on_{event}_change": functools.partial(handle_event, event) for event in handlers}
    payload = json.dumps({"name": name, "data": data}).encode()  # Streamlit would scan a dict for dataframes.
    return _register_component(name, id(get_runtime()))(key=key, data=payload, **callbacks)


def encode_pixels(values: Array, signed: bool = False) -> str:
    """Encode values from 0 to 1 as base64 bytes. If `signed`, scale each row separately, with 0 at 127."""
    if signed:
        scaled = values / np.maximum(np.abs(values).max(axis=-1, keepdims=True), 1e-20)
        nonzero_count = np.maximum(np.count_nonzero(scaled, axis=-1, keepdims=True), 1)
        rms = np.sqrt(np.square(scaled).sum(axis=-1, keepdims=True) / nonzero_count)
        values = 0.5 + 0.5 * scaled / np.clip(SATURATION_RMS * rms, 1e-20, 1)
    return base64.b64encode(np.round(np.clip(values, 0, 1) * 254).astype(np.uint8).tobytes()).decode()
