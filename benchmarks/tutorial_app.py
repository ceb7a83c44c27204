"""A typical tutorial app, for comparison: it reruns its script, resizes the canvas and draws a bar chart.

To make the comparison conservative, it uses a small, cached NumPy model and imports no ML framework.
"""

import numpy as np
import streamlit as st
from PIL import Image
from streamlit_drawable_canvas import st_canvas


@st.cache_resource
def load_weights() -> dict[str, np.ndarray]:
    return dict(np.load("original.npz"))


st.title("Digit recogniser")
canvas = st_canvas(
    stroke_color="#fff", background_color="#000", width=280, height=280, return_image_data=True, key="canvas"
)
if canvas.image_data is not None:
    X = np.asarray(Image.fromarray(canvas.image_data).convert("L").resize((28, 28))).reshape(1, 784) / 255
    weights = load_weights()
    A1 = np.maximum(X @ weights["W1"] + weights["b1"], 0)
    exponentials = np.exp(A1 @ weights["W2"] + weights["b2"])[0]
    probabilities = exponentials / exponentials.sum()
    attributes = f'data-testid="answer" data-probabilities="{probabilities.tolist()}"'
    st.html(f"<h2 {attributes}>{probabilities.argmax()}</h2>")
    st.bar_chart(probabilities)
