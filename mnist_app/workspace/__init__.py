"""The immutable state of one browser tab, and the commands that change it. Never imports Streamlit."""
