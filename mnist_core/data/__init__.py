"""Load labeled images from files."""
