"""The Room tab."""
