"""Digit Lab. Start it with `streamlit run streamlit_app.py`."""

import streamlit as st

from mnist_app.application import get_script_application

if __name__ == "__main__":  # Streamlit imports this file once to find `app`, then runs it for every rerun.
    get_script_application().render_page()
else:
    app = st.App(__file__, **get_script_application().build_app_options())
